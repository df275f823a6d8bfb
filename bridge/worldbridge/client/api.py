"""The ways to get an env: launch a server of one's own, or connect to one."""

import os
import secrets
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from worldbridge.client.options import DEFAULT_TIMEOUT, Lane, SessionOptions
from worldbridge.client.server_process import Server
from worldbridge.protocol.access import Access
from worldbridge.protocol.errors import InvalidInput, suggest
from worldbridge.protocol.limits import MAX_WORLDS_PER_SESSION
from worldbridge.transport.processes import usable_cores
from worldbridge.worlds.spec import WorldName, WorldSpec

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
Source = tuple["RemoteWorlds", list["Endpoint"]]


def launch(world: WorldName, **options: Any) -> "RemoteEnv":
    """Start a server for `world`, connect to it, and own it.

    `lane`, `timeout`, `render_mode`, `python` (another environment's interpreter) and `plugins`
    are for the bridge. Other keywords, and those in `kwargs={}`, go to the simulator.
    """
    return _single(_launched(world, **options))


def connect(address: str, **options: Any) -> "RemoteEnv":
    """Use a running server. It takes `lane`, `timeout`, `render_mode`, `token` and `tls`."""
    return _single(_connected([address], **options))


def launch_parallel(world: WorldName, **options: Any) -> "RemoteParallelEnv":
    """As `launch`, for a world with several agents: a PettingZoo `ParallelEnv`."""
    return _parallel(lambda: _launched(world, **options))


def connect_parallel(address: str, **options: Any) -> "RemoteParallelEnv":
    """As `connect`, for a world with several agents: a PettingZoo `ParallelEnv`."""
    return _parallel(lambda: _connected([address], **options))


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
    return _vector(source, num_envs, autoreset_mode, workers, per_agent)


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
    return _vector(source, num_envs, autoreset_mode, workers, per_agent)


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
    kwargs: Mapping[str, Any] | None = None,
    **settings: Any,
) -> Server:
    """Start a server for any number of clients, as `worldbridge serve` does. It has `.address`."""
    tls = [None if path is None else Path(path) for path in (tls_certificate, tls_key)]
    access = Access(listen, token, tls[0], tls[1], insecure, max_sessions)
    exposed = [expose] if isinstance(expose, str) else expose
    spec = WorldSpec.of(world, {**(kwargs or {}), **settings}, plugins, exposed, _path_for(python))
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
    kwargs: Mapping[str, Any] | None = None,
    **settings: Any,
) -> Source:
    settings = {**(kwargs or {}), **settings}
    options = SessionOptions(lane, timeout, settings.pop("render_mode", None))
    spec = WorldSpec.of(world, settings, plugins, path=_path_for(python))
    access = Access(token=secrets.token_hex(32))
    server = Server(spec, access, python, describe_first=False)
    from worldbridge.client.worlds import RemoteWorlds
    from worldbridge.transport.grpc_stream import Endpoint

    server.wait_until_ready(options.seconds_to_start)
    return RemoteWorlds(options, server), [Endpoint(server.address, access.token)]


def _connected(
    addresses: list[str],
    *,
    lane: Lane = "auto",
    timeout: float = DEFAULT_TIMEOUT,
    render_mode: str | None = None,
    token: str | None = None,
    tls: "Tls" = False,
    **unknown: Any,
) -> Source:
    from worldbridge.client.worlds import RemoteWorlds
    from worldbridge.transport.grpc_stream import Endpoint

    for name in unknown:
        known = ["lane", "timeout", "render_mode", "token", "tls"]
        raise InvalidInput(
            f"connect takes no {name!r}. {suggest(name, known)} A simulator's settings are chosen "
            "by whoever starts its server."
        )
    if not addresses:
        raise InvalidInput("give at least one address.")
    worlds = RemoteWorlds(SessionOptions(lane, timeout, render_mode))
    return worlds, [Endpoint(address, token, tls) for address in addresses]


def _path_for(python: PathLike | None) -> list[str]:
    return [] if python else [str(Path(entry).resolve()) for entry in sys.path]


def _single(source: Source) -> "RemoteEnv":
    from worldbridge.client.env import RemoteEnv

    return _open(source, RemoteEnv)


def _parallel(source: Callable[[], Source]) -> "RemoteParallelEnv":
    from worldbridge.client.parallel import RemoteParallelEnv

    return _open(source(), RemoteParallelEnv)


def _vector(
    source: Callable[[], Source], count: int, mode: Any, workers: int | None, per_agent: bool
) -> "RemoteVector":
    from gymnasium.vector import AutoresetMode

    from worldbridge.client.agent_vector import AgentVectorEnv
    from worldbridge.client.vector import RemoteVectorEnv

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

    def make(worlds: "RemoteWorlds") -> "RemoteVector":
        if per_agent and worlds.description.multi_agent:
            return AgentVectorEnv(worlds)
        return RemoteVectorEnv(worlds, mode)

    return _open(source(), make, count, count if per_agent else workers)


def _open(
    source: Source, make: Callable[["RemoteWorlds"], Env], count: int = 1, workers: int | None = 1
) -> Env:
    worlds, endpoints = source
    each = workers or max(usable_cores(), -(-count // MAX_WORLDS_PER_SESSION))
    try:
        worlds.open(endpoints, count, sessions=min(count, each * len(endpoints)))
        return make(worlds)
    except BaseException:
        worlds.close()
        raise
