"""`worldbridge check`."""

from typing import Annotated

import typer

from worldbridge.cli.access import Tls, TokenFile, Trusted, credentials
from worldbridge.cli.target import Plugins, Settings, Target, reaching
from worldbridge.cli.terminal import one_line


def check(
    target: Target,
    settings: Settings = None,
    plugin: Plugins = None,
    token_file: TokenFile = None,
    tls: Tls = False,
    trust: Trusted = None,
    timeout: Annotated[float, typer.Option(help="Seconds to wait for each call.")] = 60,
) -> None:
    """Test that a simulator keeps to the protocol and is fit to train on. Exits 1 if not.

    Example: worldbridge check godot:my_game
    """
    from worldbridge.client.conformance import check_server

    failed = False
    with reaching(target, settings, plugin, credentials(token_file, tls, trust)) as endpoint:
        for name, verdict, detail in check_server(endpoint, timeout):
            print(f"{verdict:<4}  {name:<13} {one_line(detail)}", flush=True)
            failed |= verdict == "FAIL"
    raise typer.Exit(failed)
