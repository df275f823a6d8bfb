"""Makes worlds in this process."""

import inspect
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import gymnasium as gym

from worldbridge.protocol.errors import InvalidInput
from worldbridge.worlds.loading import Factory, import_plugin, load_factory, load_object, takes
from worldbridge.worlds.local import LocalEnv
from worldbridge.worlds.randomness import watch_generators
from worldbridge.worlds.shared import SharedWorld
from worldbridge.worlds.spec import WORLD_SEEDS, WorldName, Wrapper, check_wrappers, name_of
from worldbridge.worlds.stack import WorldFactory, WrapperRefused


def make_world(
    world: WorldName,
    kwargs: Mapping[str, Any] | None = None,
    wrappers: Sequence[Wrapper] = (),
    exposed: Collection[str] | None = None,
) -> Any:
    """A world of a Python simulator, with global generators of its own.

    Args:
        world: The simulator.
        kwargs: Its settings.
        wrappers: Built around it, innermost first, and again whenever it is rebuilt.
        exposed: The constructor keywords and attributes to offer. None offers them all.

    Returns:
        A `LocalEnv`, or a `SharedWorld` for a PettingZoo env.
    """
    watch_generators()
    make, constructor, keywords = load_factory(world, kwargs or {})
    loaded, seed = load_wrappers(wrappers), next(iter(WORLD_SEEDS.get()), None)
    renders = takes(constructor, "render_mode")
    factory = WorldFactory(name_of(world), make, keywords, loaded, exposed, seed, True, renders)
    stack = factory.build({})
    kind = LocalEnv if isinstance(stack.env, gym.Env) else SharedWorld
    source, _, _ = world.rpartition(":") if isinstance(world, str) else ("", "", "")
    registrar = [import_plugin(source)] if source and world not in gym.registry else []
    return kind(factory, stack, [constructor, *registrar, *(wrapper for wrapper, _ in loaded)])


def wrap_world(world: Any, wrappers: Sequence[Wrapper]) -> LocalEnv:
    """A remote env inside wrappers that run here. Within a run they share its generators."""
    loaded, seed = load_wrappers(wrappers), next(iter(WORLD_SEEDS.get()), None)
    if seed is not None:
        watch_generators()
    factory = WorldFactory(world.simulator, lambda: world, {}, loaded, None, seed, seed is not None)
    return LocalEnv(factory, factory.build({}), [wrapper for wrapper, _ in loaded])


def load_wrappers(wrappers: Sequence[Wrapper]) -> list[tuple[Factory, Mapping[str, Any]]]:
    """Each wrapper's class or function, with its keywords."""
    loaded = []
    for index, wrapper in enumerate(check_wrappers(wrappers)):
        name = wrapper["name"]
        try:
            make = load_object(name) if isinstance(name, str) else name
            loaded.append((make, _with_tuples(make, wrapper["kwargs"])))
        except InvalidInput as error:
            raise WrapperRefused(f"cannot load the wrapper {name}: {error}", index) from None
    return loaded


def _with_tuples(wrapper: Factory, keywords: Mapping[str, Any]) -> Mapping[str, Any]:
    """A document has only lists, and `ResizeObservation`, for one, insists on a tuple."""
    lists = [key for key, value in keywords.items() if isinstance(value, list)]
    declared = inspect.signature(wrapper).parameters if lists else {}
    kinds = {key: str(declared[key].annotation).lower() for key in lists if key in declared}
    wanted = [key for key, kind in kinds.items() if "tuple" in kind and "list" not in kind]
    return {**keywords, **{key: tuple(keywords[key]) for key in wanted}}
