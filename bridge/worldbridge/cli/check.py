"""`worldbridge check`."""

from typing import Annotated

import typer

from worldbridge.cli.access import Address, Tls, TokenFile, Trusted, credentials
from worldbridge.cli.terminal import one_line


def check(
    address: Address,
    token_file: TokenFile = None,
    tls: Tls = False,
    trust: Trusted = None,
    timeout: Annotated[float, typer.Option(help="Seconds to wait for each call.")] = 60,
) -> None:
    """Test that a server keeps to the protocol. Exits 1 if it does not.

    Example: worldbridge check 127.0.0.1:50051
    """
    from worldbridge.client.conformance import check_server
    from worldbridge.transport.grpc_stream import Endpoint

    failed = False
    endpoint = Endpoint(address, **credentials(token_file, tls, trust))
    for name, verdict, detail in check_server(endpoint, timeout):
        print(f"{verdict:<4}  {name:<13} {one_line(detail)}", flush=True)
        failed |= verdict == "FAIL"
    raise typer.Exit(failed)
