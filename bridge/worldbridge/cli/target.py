"""What `check`, `describe` and `train` look at: a server, or a simulator that they start."""

import contextlib
import re
import secrets
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any

import typer

from worldbridge.cli.settings import parse_settings
from worldbridge.protocol.errors import InvalidInput

if TYPE_CHECKING:
    from worldbridge.transport.grpc_stream import Endpoint

Target = Annotated[
    str, typer.Argument(help="A server as HOST:PORT, or any simulator, such as godot:my_game.")
]
Settings = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="A simulator's setting.")
]
Plugins = Annotated[list[str] | None, typer.Option(help="A module or file to import first.")]

_ADDRESS = re.compile(r"(?!godot:)(\[.*\]|[^:]*):-?\d+")


def is_address(target: str) -> bool:
    """Whether this names a running server, and not a simulator."""
    return bool(_ADDRESS.fullmatch(target))


@contextlib.contextmanager
def reaching(
    target: str, settings: list[str] | None, plugins: list[str] | None, access: dict[str, Any]
) -> Iterator["Endpoint"]:
    """The target's endpoint. A simulator is served, to this process alone, for the block."""
    import worldbridge
    from worldbridge.transport.grpc_stream import Endpoint

    if is_address(target):
        if settings or plugins:
            raise InvalidInput("a server's settings and plugins are chosen by whoever starts it.")
        yield Endpoint(target, **access)
        return
    token, kwargs = secrets.token_hex(32), parse_settings(settings)
    try:
        server = worldbridge.serve(
            target, token=token, kwargs=kwargs, plugins=plugins or (), timeout=600
        )
    except InvalidInput as error:
        if re.fullmatch(r"[a-z\d.]+", target) and "godot:" not in str(error):
            raise InvalidInput(f"{error} A running server is named HOST:PORT.") from None
        raise
    with server:
        yield Endpoint(server.address, token)
