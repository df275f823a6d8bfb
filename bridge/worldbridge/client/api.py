"""The ways to get an env: launch a server of one's own, or connect to one."""

import os
import secrets
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar, cast

from worldbridge.client.options import DEFAULT_TIMEOUT, Lane, SessionOptions
from worldbridge.client.server_process import Server
from worldbridge.protocol.access import Access
from worldbridge.protocol.errors import InvalidInput, suggest
from worldbridge.protocol.limits import MAX_WORLDS_PER_SESSION
from worldbridge.transport.processes import usable_cores
from worldbridge.worlds.spec import (
    WORLD_SEEDS,
    WorldName,
    WorldSpec,
    Wrapper,
    check_wrappers,
    kind_of,
    seeding_worlds,
)

# The envs are imported late, so that a launched server starts while gRPC and Gymnasium load.
if TYPE_CHECKING:
    from gymnasium.vector import AutoresetMode

    from worldbridge.client.env import RemoteEnv
    from worldbridge.client.parallel import RemoteParallelEnv
    from worldbridge.client.vector import RemoteVector
    from worldbridge.client.worlds import RemoteWorlds
    from worldbridge.transport.grpc_stream import Endpoint, Tls

PathLike = str | os.PathLike[str]
Env = TypeVar("Env")


class _Source(NamedTuple):
    worlds: "RemoteWorlds"
    endpoints: list["Endpoint"]
    wrappers: Sequence[Wrapper]
    """Those that cannot be built beside the world, and so stay in this process."""


def launch(world: WorldName, **options: Any) -> "RemoteEnv":
    """Start a server for `world`, connect to it, and own it.

    `lane`, `timeout`, `render_mode`, `wrappers`, `python` (another environment's interpreter) and
    `plugins` are for the bridge. Other keywords, and those in `kwargs={}`, go to the simulator.
    """
    return cast("RemoteEnv", _single(_launched(world, **options)))


def connect(address: str, **options: Any) -> "RemoteEnv":
    """Use a running server, with `lane`, `timeout`, `render_mode`, `wrappers`, `token`, `tls`."""
    return cast("RemoteEnv", _single(_connected([address], **options)))


def launch_parallel(world: WorldName, **options: Any) -> "RemoteParallelEnv":
    """As `launch`, for a world with several agents: a PettingZoo `ParallelEnv`."""
    return cast("RemoteParallelEnv", _parallel(lambda: _launched(world, **options)))


def connect_parallel(address: str, **options: Any) -> "RemoteParallelEnv":
    """As `connect`, for a world with several agents: a PettingZoo `ParallelEnv`."""
    return cast("RemoteParallelEnv", _parallel(lambda: _connected([address], **options)))


def launch_vector(
    world: WorldName,
    num_envs: int = 1,
    *,
    autoreset_mode: "AutoresetMode | str | None" = None,
    workers: int | None = None,
    per_agent: bool = False,
    **options: Any,
) -> "RemoteVector":
    """As `launch`, for `num_envs` worlds spread over `workers` processes (one for each core).

    With `per_agent`, each agent of each world is a row.
    """
    source = lambda: _launched(world, **options)  # noqa: E731
    return cast("RemoteVector", _vector(source, num_envs, autoreset_mode, workers, per_agent))


def connect_vector(
    address: str | Sequence[str],
    num_envs: int = 1,
    *,
    autoreset_mode: "AutoresetMode | str | None" = None,
    workers: int | None = None,
    per_agent: bool = False,
    **options: Any,
) -> "RemoteVector":
    """As `launch_vector`, on one running server or spread over several, with `workers` on each."""
    addresses = [address] if isinstance(address, str) else list(address)
    source = lambda: _connected(addresses, **options)  # noqa: E731
    return cast("RemoteVector", _vector(source, num_envs, autoreset_mode, workers, per_agent))


def serve(
    world: WorldName,
    *,
    listen: str = "127.0.0.1:0",
    expose: Iterable[str] = (),
    token: str | None = None,
    tls_certificate: PathLike | None = None,
    tls_key: PathLike | None = None,
    insecure: bool = False,
    max_sessions: int | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    python: PathLike | None = None,
    plugins: Iterable[PathLike] = (),
    wrappers: Sequence[Wrapper] = (),
    kwargs: Mapping[str, Any] | None = None,
    **settings: Any,
) -> Server:
    """Start a server for any number of clients, as `worldbridge serve` does. It has `.address`."""
    tls = [None if path is None else Path(path) for path in (tls_certificate, tls_key)]
    access = Access(listen, token, tls[0], tls[1], insecure, max_sessions)
    exposed = [expose] if isinstance(expose, str) else expose
    settings = {**(kwargs or {}), **settings}
    spec = WorldSpec.of(world, settings, plugins, exposed, _path_for(python), wrappers)
    seconds_to_start = SessionOptions(timeout=timeout).seconds_to_start
    server = Server(spec, access, python, describe_first=True)
    server.wait_until_ready(seconds_to_start)
    return server


def _launched(
    world: WorldName,
    *,
    lane: Lane = "auto",
    timeout: float = DEFAULT_TIMEOUT,
    python: PathLike | None = None,
    plugins: Iterable[PathLike] = (),
    wrappers: Sequence[Wrapper] = (),
    kwargs: Mapping[str, Any] | None = None,
    **settings: Any,
) -> _Source:
    settings = {**(kwargs or {}), **settings}
    options = SessionOptions(lane, timeout, settings.pop("render_mode", None))
    here, there = (check_wrappers(wrappers), ()) if wrappers and kind_of(world) else ((), wrappers)
    spec = WorldSpec.of(world, settings, plugins, None, _path_for(python), there)
    access = Access(token=secrets.token_hex(32))
    server = Server(spec, access, python, describe_first=False)
    from worldbridge.client.worlds import RemoteWorlds
    from worldbridge.transport.grpc_stream import Endpoint

    server.wait_until_ready(options.seconds_to_start)
    return _Source(RemoteWorlds(options, server), [Endpoint(server.address, access.token)], here)


def _connected(
    addresses: list[str],
    *,
    lane: Lane = "auto",
    timeout: float = DEFAULT_TIMEOUT,
    render_mode: str | None = None,
    token: str | None = None,
    tls: "Tls" = False,
    wrappers: Sequence[Wrapper] = (),
    **unknown: Any,
) -> _Source:
    from worldbridge.client.worlds import RemoteWorlds
    from worldbridge.transport.grpc_stream import Endpoint

    for name in unknown:
        known = ["lane", "timeout", "render_mode", "wrappers", "token", "tls"]
        raise InvalidInput(
            f"connect takes no {name!r}. {suggest(name, known)} A simulator's settings are chosen "
            "by whoever starts its server."
        )
    if not addresses:
        raise InvalidInput("give at least one address.")
    worlds = RemoteWorlds(SessionOptions(lane, timeout, render_mode))
    endpoints = [Endpoint(address, token, tls) for address in addresses]
    return _Source(worlds, endpoints, check_wrappers(wrappers))


def _path_for(python: PathLike | None) -> list[str]:
    return [] if python else [str(Path(entry).resolve()) for entry in sys.path]


def _single(source: _Source) -> Any:
    return _open(source, lambda worlds: _wrapped(worlds, source.wrappers))


def _wrapped(worlds: "RemoteWorlds", wrappers: Sequence[Wrapper], index: int = 0) -> Any:
    from worldbridge.client.env import RemoteEnv

    if not wrappers:
        return RemoteEnv(worlds)
    from worldbridge.worlds.making import wrap_world

    with seeding_worlds(WORLD_SEEDS.get()[index : index + 1]):
        return wrap_world(RemoteEnv(worlds), wrappers)


def _parallel(get_source: Callable[[], _Source]) -> Any:
    from worldbridge.client.parallel import RemoteParallelEnv
    from worldbridge.worlds.making import load_wrappers

    source = get_source()

    def make(worlds: "RemoteWorlds") -> Any:
        env = RemoteParallelEnv(worlds)
        for wrapper, keywords in load_wrappers(source.wrappers):
            env = wrapper(env, **keywords)
        return env

    return _open(source, make)


def _vector(
    get_source: Callable[[], _Source], count: int, mode: Any, workers: int | None, per_agent: bool
) -> Any:
    from gymnasium.vector import AutoresetMode

    from worldbridge.client.agent_vector import AgentVectorEnv
    from worldbridge.client.vector import RemoteVectorEnv
    from worldbridge.worlds.batch import LocalBatch

    for name, number in {"num_envs": count, "workers": 1 if workers is None else workers}.items():
        if not (isinstance(number, int) and number > 0):
            raise InvalidInput(f"{name} is a positive integer, not {number!r}.")
    modes = {each.value: each for each in AutoresetMode}
    default = AutoresetMode.SAME_STEP if per_agent else AutoresetMode.NEXT_STEP
    mode = default if mode is None else modes.get(mode, mode)
    if not isinstance(mode, AutoresetMode):
        raise InvalidInput(f"there is no autoreset mode {mode!r}. {suggest(mode, modes)}")
    if per_agent and mode is not default:
        raise InvalidInput("with per_agent=True, autoreset is always same-step.")

    source = get_source()

    def make(worlds: "RemoteWorlds") -> Any:
        if per_agent and worlds.description.multi_agent:
            if source.wrappers:
                raise InvalidInput(
                    f"wrappers for {worlds.name} would run here, around one world, which "
                    "per_agent does not give. Wrap the vector env instead."
                )
            return AgentVectorEnv(worlds)
        if not source.wrappers:
            return RemoteVectorEnv(worlds, mode)
        each = [_wrapped(own, source.wrappers, index) for index, own in enumerate(worlds.split())]
        return LocalBatch(each, mode, are_remote=True)

    return _open(source, make, count, count if per_agent else workers)


def _open(
    source: _Source, make: Callable[["RemoteWorlds"], Env], count: int = 1, workers: int | None = 1
) -> Env:
    worlds, endpoints, wrappers = source
    each = workers or max(usable_cores(), -(-count // MAX_WORLDS_PER_SESSION))
    try:
        worlds.open(endpoints, count, min(count, each * len(endpoints)), one_each=bool(wrappers))
        return make(worlds)
    except BaseException:
        worlds.close()
        raise
