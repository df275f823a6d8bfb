"""Opens a target's sessions, and builds each kind of env on them."""

import dataclasses
import numbers
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from gymnasium import Space
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_differing_spaces

from worldbridge.client.reopening import Reopen
from worldbridge.client.targets import Target, launched
from worldbridge.protocol.errors import InvalidInput, suggest
from worldbridge.protocol.limits import MAX_WORLDS_PER_SESSION
from worldbridge.transport.processes import usable_cores
from worldbridge.worlds.spec import WORLD_SEEDS, Wrapper, seeding_worlds

if TYPE_CHECKING:
    from worldbridge.client.worlds import RemoteWorlds

Reach = Callable[..., Target]
"""`launched` or `connected`."""

# These choose how AsyncVectorEnv moves its data and starts its processes, and change no result.
_OF_ASYNC_VECTOR_ENV = ("shared_memory", "context", "daemon")
_MOST_WORKERS_FOR_A_POOL = 16


def build_single(reach: Reach, call: Reopen) -> Any:
    if reach is launched and isinstance(call.target, list | tuple):
        raise InvalidInput("launch takes one simulator. Give a list to launch_vector.")
    target = reach(call.target, **call.keywords())
    with _opened(target, call, follows_spaces=True) as worlds:
        return _copyable(_wrapped(worlds, target.wrappers, 0), call)


def build_parallel(reach: Reach, call: Reopen) -> Any:
    from worldbridge.client.parallel import RemoteParallelEnv
    from worldbridge.worlds.making import load_wrappers

    target = reach(call.target, **call.keywords())
    with _opened(target, call, follows_spaces=True) as worlds:
        env = _copyable(RemoteParallelEnv(worlds), call)
        for wrapper, keywords in load_wrappers(target.wrappers):
            env = wrapper(env, **keywords)
        return env


def build_vector(reach: Reach, call: Reopen) -> Any:
    options = call.keywords()
    factories = (
        len(call.target) if reach is launched and isinstance(call.target, list | tuple) else 0
    )
    count, workers, per_agent = map(options.pop, ("num_envs", "workers", "per_agent"))
    count = _positive("num_envs", (factories or 1) if count is None else count)
    workers = None if workers is None else _positive("workers", workers)
    if (batch_size := options.pop("batch_size", None)) is not None:
        batch_size = _positive("batch_size", batch_size)
    if factories and count != factories:
        raise InvalidInput(f"num_envs is {count}, but the list has {factories} factories.")
    mode, observation_mode = _take_modes(options, per_agent, is_list=bool(factories))
    if batch_size:
        _require_pool(count, batch_size, mode, per_agent, observation_mode)
    target = reach(call.target, **options)
    from worldbridge.client.agent_vector import AgentVectorEnv
    from worldbridge.client.vector import RemoteVectorEnv
    from worldbridge.worlds.batch import LocalBatch

    may_differ = observation_mode != "same"
    workers = count if per_agent else workers
    if batch_size:
        return _build_pool(target, call, count, workers, mode, batch_size, may_differ)
    with _opened(target, call, count, workers, spaces_may_differ=may_differ) as worlds:
        envs: Any
        if per_agent and worlds.description.multi_agent:
            if target.wrappers:
                raise InvalidInput(
                    f"wrappers for {worlds.name} would run here, around one world, which "
                    "per_agent does not give. Wrap the vector env instead."
                )
            envs = AgentVectorEnv(worlds)
        elif target.wrappers:
            each = [_wrapped(own, target.wrappers, at) for at, own in enumerate(worlds.split())]
            envs = LocalBatch(each, mode, are_remote=True)
        else:
            envs = RemoteVectorEnv(worlds, mode)
        if observation_mode == "different":
            envs.observation_space = batch_differing_spaces(envs.get_attr("observation_space"))
        elif may_differ:
            envs.observation_space, envs.single_observation_space = observation_mode
        return _copyable(envs, call)


def _require_pool(count: int, size: int, mode: Any, per_agent: bool, observation_mode: Any) -> None:
    if size > count:
        raise InvalidInput(
            f"batch_size is how many of the {count} world(s) come back at a time, so it cannot be "
            f"{size}. Give a simulator's own setting of that name as kwargs={{'batch_size': ...}}."
        )
    if per_agent or mode is AutoresetMode.DISABLED or isinstance(observation_mode, tuple):
        raise InvalidInput(
            "a pool takes no per_agent, no disabled autoreset and no spaces as its "
            "observation_mode. Leave out that, or batch_size."
        )


def _build_pool(
    target: Target,
    call: Reopen,
    count: int,
    workers: int | None,
    mode: AutoresetMode,
    size: int,
    may_differ: bool,
) -> Any:
    from worldbridge.client.pool import RemotePool

    if target.wrappers:
        target.worlds.close()
        raise InvalidInput(
            "these wrappers would run in this process, a step at a time, which a pool has no place "
            "for. Give them to serve(), or leave out batch_size."
        )
    # A slow world holds up its worker's others. The rest must still make a batch, and each batch
    # that is under way needs a worker of its own.
    wanted = -(-count // max(min(size, count - size), 1)) if size < count else 1
    least = min(-(-wanted // len(target.endpoints)), _MOST_WORKERS_FOR_A_POOL)
    workers = workers or max(_default_workers(count), least)
    with _opened(target, call, count, workers, spaces_may_differ=may_differ) as worlds:
        if any(s.worlds > 1 and not s.description.steps_some_worlds for s in worlds.sessions):
            worlds.reopen_one_each(target.endpoints)
        return _copyable(RemotePool(worlds, mode, size), call)


def _default_workers(count: int) -> int:
    return max(usable_cores(), -(-count // MAX_WORLDS_PER_SESSION))


def _take_modes(options: dict[str, Any], per_agent: bool, is_list: bool) -> tuple[Any, Any]:
    """Takes Gymnasium's own keywords out of `options`, and gives the two that matter here."""
    kind = options.pop("vectorization_mode", None)
    if getattr(kind, "value", kind) not in (None, "sync", "async"):
        raise InvalidInput(
            f"a launched batch is of separate worlds, and has no vectorization_mode {kind!r}. "
            "Leave it out."
        )
    given = dict(options.pop("vector_kwargs", None) or {})
    if "copy" in given:
        options.setdefault("copy", given.pop("copy"))
    # Beside a simulator's name, those of AsyncVectorEnv may be settings of the simulator.
    for name in ("autoreset_mode", "observation_mode", *(_OF_ASYNC_VECTOR_ENV * is_list)):
        if (value := options.pop(name, None)) is not None:
            given[name] = value
    known = ("autoreset_mode", "observation_mode", "copy", *_OF_ASYNC_VECTOR_ENV)
    for name in given.keys() - set(known):
        raise InvalidInput(f"a launched batch has no {name!r}. {suggest(name, known)}")

    modes = {each.value: each for each in AutoresetMode}
    default = AutoresetMode.SAME_STEP if per_agent else AutoresetMode.NEXT_STEP
    mode = given.get("autoreset_mode", default)
    if not isinstance(mode := modes.get(mode, mode), AutoresetMode):
        raise InvalidInput(f"there is no autoreset mode {mode!r}. {suggest(mode, modes)}")
    if per_agent and mode is not default:
        raise InvalidInput("with per_agent=True, autoreset is always same-step.")
    seen = given.get("observation_mode", "same")
    is_pair = isinstance(seen, tuple) and [isinstance(each, Space) for each in seen] == [True] * 2
    if not is_pair and seen not in ("same", "different"):
        raise InvalidInput(
            "observation_mode is 'same', 'different', or the batch's space and one world's, not "
            f"{seen!r}."
        )
    return mode, seen


def _positive(name: str, number: Any) -> int:
    if not (isinstance(number, numbers.Integral) and int(number) > 0):
        raise InvalidInput(f"{name} is a positive integer, not {number!r}.")
    return int(number)


@contextmanager
def _opened(
    target: Target, call: Reopen, count: int = 1, workers: int | None = 1, **options: Any
) -> Iterator["RemoteWorlds"]:
    """The target's worlds with their sessions open. They are closed if the block fails."""
    worlds, endpoints, wrappers = target
    worlds.options, worlds.reopen = dataclasses.replace(worlds.options, **options), call
    each = workers or _default_workers(count)
    try:
        worlds.open(endpoints, count, min(count, each * len(endpoints)), one_each=bool(wrappers))
        yield worlds
    except BaseException:
        worlds.close()
        raise


def _wrapped(worlds: "RemoteWorlds", wrappers: Sequence[Wrapper], index: int) -> Any:
    from worldbridge.client.env import RemoteEnv

    if not wrappers:
        return RemoteEnv(worlds)
    from worldbridge.worlds.making import wrap_world

    with seeding_worlds(WORLD_SEEDS.get()[index : index + 1]):
        return wrap_world(RemoteEnv(worlds), wrappers)


def _copyable(env: Any, call: Reopen) -> Any:
    env.reopen = call
    return env
