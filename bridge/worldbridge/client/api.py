"""The ways to get an env: launch a server of one's own, or connect to one."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast, overload

from worldbridge.client.building import build_parallel, build_single, build_vector
from worldbridge.client.options import DEFAULT_TIMEOUT, SessionOptions
from worldbridge.client.reopening import Reopen
from worldbridge.client.server_process import Server
from worldbridge.client.targets import PathLike, connected, import_path, launched
from worldbridge.protocol.access import Access
from worldbridge.worlds.spec import WorldName, WorldSpec, Wrapper

# The envs are imported late, so that a launched server starts while gRPC loads.
if TYPE_CHECKING:
    from gymnasium.vector import AutoresetMode

    from worldbridge.client.env import RemoteEnv
    from worldbridge.client.parallel import RemoteParallelEnv
    from worldbridge.client.pool import RemotePool
    from worldbridge.client.vector import RemoteVector


def launch(world: WorldName, **options: Any) -> "RemoteEnv":
    """Start a server for `world`, connect to it, and own it.

    `lane`, `timeout`, `render_mode`, `wrappers`, `copy`, `python` (another environment's
    interpreter) and `plugins` are for the bridge. Other keywords, and those in `kwargs={}`, go to
    the simulator.
    """
    return cast("RemoteEnv", build_single(launched, Reopen.of(launch, world, options)))


def connect(address: str, **options: Any) -> "RemoteEnv":
    """Use a running server.

    It takes `lane`, `timeout`, `render_mode`, `wrappers`, `copy`, `token`, `tls` and `compression`.
    """
    return cast("RemoteEnv", build_single(connected, Reopen.of(connect, address, options)))


def launch_parallel(world: WorldName, **options: Any) -> "RemoteParallelEnv":
    """As `launch`, for a world with several agents: a PettingZoo `ParallelEnv`."""
    call = Reopen.of(launch_parallel, world, options)
    return cast("RemoteParallelEnv", build_parallel(launched, call))


def connect_parallel(address: str, **options: Any) -> "RemoteParallelEnv":
    """As `connect`, for a world with several agents: a PettingZoo `ParallelEnv`."""
    call = Reopen.of(connect_parallel, address, options)
    return cast("RemoteParallelEnv", build_parallel(connected, call))


@overload
def launch_vector(
    world: "WorldName | Sequence[WorldName]",
    num_envs: int | None = None,
    *,
    batch_size: None = None,
    **options: Any,
) -> "RemoteVector": ...
@overload
def launch_vector(
    world: "WorldName | Sequence[WorldName]",
    num_envs: int | None = None,
    *,
    batch_size: int,
    **options: Any,
) -> "RemotePool": ...
def launch_vector(
    world: "WorldName | Sequence[WorldName]",
    num_envs: int | None = None,
    *,
    autoreset_mode: "AutoresetMode | str | None" = None,
    workers: int | None = None,
    per_agent: bool = False,
    batch_size: int | None = None,
    **options: Any,
) -> Any:
    """As `launch`, for a batch. It takes the place of `make_vec` or of `AsyncVectorEnv`.

    Args:
        world: The simulator, or a list with a factory for each world.
        num_envs: How many worlds: 1 by default, or the length of that list.
        autoreset_mode: As in Gymnasium.
        workers: The processes to spread the worlds over, one for each core by default.
        per_agent: Make each agent of each world a row.
        batch_size: Make a pool, which gives this many worlds at a time as they become ready.
        **options: Those of `launch`, `observation_mode`, and `make_vec`'s keywords.

    Returns:
        A Gymnasium vector env or, with `batch_size`, a `RemotePool`.
    """
    batch = {"num_envs": num_envs, "autoreset_mode": autoreset_mode, "workers": workers}
    options |= batch | {"per_agent": per_agent, "batch_size": batch_size}
    return build_vector(launched, Reopen.of(launch_vector, world, options))


@overload
def connect_vector(
    address: str | Sequence[str], num_envs: int = 1, *, batch_size: None = None, **options: Any
) -> "RemoteVector": ...
@overload
def connect_vector(
    address: str | Sequence[str], num_envs: int = 1, *, batch_size: int, **options: Any
) -> "RemotePool": ...
def connect_vector(
    address: str | Sequence[str],
    num_envs: int = 1,
    *,
    autoreset_mode: "AutoresetMode | str | None" = None,
    workers: int | None = None,
    per_agent: bool = False,
    batch_size: int | None = None,
    **options: Any,
) -> Any:
    """As `launch_vector`, on one running server or spread over several, with `workers` on each."""
    batch = {"num_envs": num_envs, "autoreset_mode": autoreset_mode, "workers": workers}
    options |= batch | {"per_agent": per_agent, "batch_size": batch_size}
    return build_vector(connected, Reopen.of(connect_vector, address, options))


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
    spec = WorldSpec.of(world, settings, plugins, exposed, import_path(python), wrappers)
    seconds_to_start = SessionOptions(timeout=timeout).seconds_to_start
    server = Server(spec, access, python, describe_first=True)
    server.wait_until_ready(seconds_to_start)
    return server
