"""`worldbridge serve`."""

import contextlib
import signal
import time
from pathlib import Path
from typing import Annotated

import typer

from worldbridge.cli.access import TokenFile, read_token
from worldbridge.cli.settings import parse_settings, parse_value


def serve(
    world: Annotated[
        str,
        typer.Argument(
            help="A Gymnasium id, package.module:factory, file.py:factory, discoveryworld, "
            "operations, godot:PATH or attach:HOST:PORT."
        ),
    ],
    listen: Annotated[
        str, typer.Option(help="HOST:PORT. Port 0 takes a free one.")
    ] = "127.0.0.1:50051",
    settings: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="A simulator's setting.")
    ] = None,
    expose: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A constructor keyword or attribute to offer clients."),
    ] = None,
    plugin: Annotated[
        list[str] | None, typer.Option(help="A module or file to import first.")
    ] = None,
    wrapper: Annotated[
        list[str] | None,
        typer.Option(
            metavar="MODULE:CLASS",
            help="A wrapper for each world, innermost first, or {name: ..., kwargs: {...}}.",
        ),
    ] = None,
    token_file: TokenFile = None,
    tls_certificate: Annotated[
        Path | None, typer.Option(help="The server's PEM certificate.")
    ] = None,
    tls_key: Annotated[Path | None, typer.Option(help="Its PEM private key.")] = None,
    insecure: Annotated[
        bool, typer.Option("--insecure", help="Listen beyond loopback without TLS and a token.")
    ] = False,
    max_sessions: Annotated[
        int | None, typer.Option(min=1, help="Refuse sessions past this.")
    ] = None,
) -> None:
    """Offer a simulator over gRPC until Ctrl-C.

    Example: worldbridge serve FrozenLake-v1 --set map_name=8x8 --expose is_slippery
    """
    from worldbridge.protocol.access import Access
    from worldbridge.server.grpc_server import serving
    from worldbridge.server.simulators import find_simulator
    from worldbridge.worlds.spec import WorldSpec

    access = Access(
        listen, read_token(token_file), tls_certificate, tls_key, insecure, max_sessions
    )
    wrappers = [parse_value(text, "--wrapper") for text in wrapper or ()]
    spec = WorldSpec.of(world, parse_settings(settings), plugin or (), expose or (), (), wrappers)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with (
        contextlib.suppress(KeyboardInterrupt),
        serving(find_simulator(spec), access, describe_first=True) as address,
    ):
        print(f"listening on {address}", flush=True)
        while True:
            time.sleep(0.5)
