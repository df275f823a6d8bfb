"""`worldbridge describe`."""

from worldbridge.cli.access import Address, Tls, TokenFile, Trusted, credentials
from worldbridge.cli.terminal import one_line


def describe(
    address: Address, token_file: TokenFile = None, tls: Tls = False, trust: Trusted = None
) -> None:
    """Print a server's spaces, parameters and data.

    Example: worldbridge describe 127.0.0.1:50051
    """
    from worldbridge.client.description import ask_description, summarize
    from worldbridge.transport.grpc_stream import Endpoint

    endpoint = Endpoint(address, **credentials(token_file, tls, trust))
    for label, text in summarize(ask_description(endpoint)):
        print(f"{label:<13} {one_line(text)}")
