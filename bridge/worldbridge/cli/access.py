"""The options with which commands prove who they are."""

from pathlib import Path
from typing import Annotated, Any

import typer

from worldbridge.protocol.errors import InvalidInput

TokenFile = Annotated[
    Path | None,
    typer.Option(exists=True, dir_okay=False, help="A file with the token. Or: WORLDBRIDGE_TOKEN."),
]
Tls = Annotated[bool, typer.Option("--tls", help="Use TLS with the system's trusted roots.")]
Trusted = Annotated[
    Path | None, typer.Option(exists=True, dir_okay=False, help="Use TLS and trust this PEM file.")
]


def read_token(file: Path | None) -> str | None:
    if file is None:
        return None
    if not (token := file.read_text("utf-8-sig", errors="replace").strip()):
        raise InvalidInput(f"{file} is empty. Write a token to it: openssl rand -hex 32")
    return token


def credentials(token_file: Path | None, tls: bool, trusted: Path | None) -> dict[str, Any]:
    return {"token": read_token(token_file), "tls": trusted or tls}
