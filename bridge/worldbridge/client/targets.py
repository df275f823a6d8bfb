"""Where an env's sessions are to open: on a server that we launch, or on running ones."""

import dataclasses
import os
import secrets
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from worldbridge.client.options import DEFAULT_TIMEOUT, Lane, SessionOptions
from worldbridge.client.server_process import Server
from worldbridge.protocol.access import Access
from worldbridge.protocol.errors import InvalidInput, suggest
from worldbridge.worlds.spec import WorldSpec, Wrapper, check_wrappers, kind_of

if TYPE_CHECKING:
    from worldbridge.client.worlds import RemoteWorlds
    from worldbridge.transport.grpc_stream import Endpoint, Tls

PathLike = str | os.PathLike[str]


class Target(NamedTuple):
    worlds: "RemoteWorlds"
    """With no session yet."""
    endpoints: list["Endpoint"]
    wrappers: Sequence[Wrapper]
    """Those that cannot be built beside the world, and so stay in this process."""


def launched(
    world: Any,
    *,
    lane: Lane = "auto",
    timeout: float = DEFAULT_TIMEOUT,
    copy: bool = True,
    python: PathLike | None = None,
    plugins: Iterable[PathLike] = (),
    wrappers: Sequence[Wrapper] | None = None,
    kwargs: Mapping[str, Any] | None = None,
    **settings: Any,
) -> Target:
    settings, wrappers = {**(kwargs or {}), **settings}, wrappers or ()
    options = SessionOptions(lane, timeout, settings.pop("render_mode", None), copy=copy)
    options = dataclasses.replace(options, has_many_factories=isinstance(world, list | tuple))
    here, there = (check_wrappers(wrappers), ()) if wrappers and kind_of(world) else ((), wrappers)
    spec = WorldSpec.of(world, settings, plugins, None, import_path(python), there)
    access = Access(token=secrets.token_hex(32))
    server = Server(spec, access, python, describe_first=False)
    from worldbridge.client.worlds import RemoteWorlds
    from worldbridge.transport.grpc_stream import Endpoint

    server.wait_until_ready(options.seconds_to_start)
    worlds = RemoteWorlds(options, server)
    worlds.is_ours = python is None and spec.name.partition(":")[0] != "attach"
    return Target(worlds, [Endpoint(server.address, access.token)], here)


def connected(
    address: str | Sequence[str],
    *,
    lane: Lane = "auto",
    timeout: float = DEFAULT_TIMEOUT,
    render_mode: str | None = None,
    copy: bool = True,
    compression: bool | None = None,
    token: str | None = None,
    tls: "Tls" = False,
    wrappers: Sequence[Wrapper] | None = None,
    **unknown: Any,
) -> Target:
    from worldbridge.client.worlds import RemoteWorlds
    from worldbridge.transport.grpc_stream import Endpoint

    for name in unknown:
        known = [
            "lane",
            "timeout",
            "render_mode",
            "wrappers",
            "token",
            "tls",
            "copy",
            "compression",
        ]
        raise InvalidInput(
            f"connect takes no {name!r}. {suggest(name, known)} A simulator's settings are chosen "
            "by whoever starts its server."
        )
    addresses = (
        list(address)
        if isinstance(address, Iterable) and not isinstance(address, str)
        else [address]
    )
    if not addresses:
        raise InvalidInput("give at least one address.")
    worlds = RemoteWorlds(
        SessionOptions(lane, timeout, render_mode, copy=copy, compression=compression)
    )
    endpoints = [Endpoint(each, token, tls) for each in addresses]
    return Target(worlds, endpoints, check_wrappers(wrappers or ()))


def import_path(python: PathLike | None) -> list[str]:
    """Where a worker imports from, beyond its own interpreter's places."""
    return [] if python else [str(Path(entry).resolve()) for entry in sys.path]
