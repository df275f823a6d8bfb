"""From the names of a Python simulator and its wrappers to the code that makes them."""

import importlib
import importlib.util
import inspect
import os
import sys
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from functools import partial, reduce
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec

from worldbridge.protocol.errors import InvalidInput, suggest
from worldbridge.worlds.randomness import own_random_numbers
from worldbridge.worlds.registration import register_remote
from worldbridge.worlds.spec import WORLD_SEEDS, WorldName, name_of

Factory = Callable[..., Any]

register_remote()

_OF_MAKE = ("max_episode_steps", "disable_env_checker")


def import_plugin(module_or_file: str | os.PathLike[str]) -> ModuleType:
    """Import a module, or a loose file: `./my_env.py` becomes `my_env`."""
    # What a module draws as it loads must be the same in each process of a run.
    with own_random_numbers(0) if WORLD_SEEDS.get() else nullcontext():
        return _import(os.fspath(module_or_file))


def _import(name: str) -> ModuleType:
    _make_importable(Path.cwd())
    if name.endswith(".py"):
        return _import_file(Path(name).resolve())
    if not all(part.isidentifier() for part in name.split(".")):
        raise InvalidInput(f"{name!r} is neither a module's name nor a .py file.")
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        if not f"{name}.".startswith(f"{error.name}."):
            raise
        raise InvalidInput(
            f"there is no module {name!r} in {Path.cwd()} or among the installed packages."
        ) from None


def load_object(name: str) -> Any:
    """What `package.module:name` or `file.py:name` names."""
    source, _, attribute = name.rpartition(":")
    if not source:
        raise InvalidInput(f"{name!r} should be package.module:name or file.py:name.")
    module = import_plugin(source)
    try:
        return reduce(getattr, attribute.split("."), module)
    except AttributeError:
        public = [key for key, value in vars(module).items() if callable(value) and key[0] != "_"]
        raise InvalidInput(f"{source} has no {attribute!r}. {suggest(attribute, public)}") from None


def load_factory(
    world: WorldName, given: Mapping[str, Any]
) -> tuple[Factory, Factory, dict[str, Any]]:
    """A function that makes the world, the constructor behind it, and that one's keywords.

    The function takes only the keywords that are to differ from `given`.
    """
    factory, constructor, preset = _find(world)
    if "render_mode" in given and not takes(constructor, "render_mode"):
        # The factory chooses the mode itself, and whoever asked for one checks which it chose.
        given = {name: value for name, value in given.items() if name != "render_mode"}
    not_passed_on = () if factory is constructor else _OF_MAKE
    passed_on = {name: value for name, value in given.items() if name not in not_passed_on}
    _check_keywords(name_of(world), constructor, passed_on)

    def make(**changed: Any) -> Any:
        return _build(factory, {**given, **changed})

    return make, constructor, keywords_of(constructor, {**preset, **given})


def keywords_of(constructor: Factory, given: Mapping[str, Any]) -> dict[str, Any]:
    """The keywords that a constructor runs with: its defaults, and those given."""
    parameters = inspect.signature(constructor).parameters.values()
    defaults = {each.name: each.default for each in parameters if each.default is not each.empty}
    return {name: value for name, value in {**defaults, **given}.items() if name != "render_mode"}


def _build(factory: Factory, keywords: Mapping[str, Any]) -> Any:
    try:
        return factory(**keywords)
    except TypeError as error:
        # gymnasium.make adds every keyword to the message, and some may be no client's business.
        original: BaseException = error
        while original.__context__ and "from the environment creator" in str(original):
            original = original.__context__
        raise original from original.__cause__


def _find(world: WorldName) -> tuple[Factory, Factory, dict[str, Any]]:
    """What makes the world, the constructor behind that, and the keywords that it is given."""
    if callable(world):
        return world, world, {}
    if isinstance(world, str) and world not in gym.registry:
        source, _, last = world.rpartition(":")
        if not source and (installed := entry_points(group="worldbridge.worlds", name=world)):
            return _find(installed[world].load())
        if source:
            module = import_plugin(source)
            is_id = last in gym.registry or not last.replace(".", "_").isidentifier()
            if hasattr(module, last) or not is_id:
                return _find(_callable(load_object(world), world))
        world = last
    try:
        spec = world if isinstance(world, EnvSpec) else gym.spec(world)
    except gym.error.Error:
        known = [*gym.registry, *entry_points(group="worldbridge.worlds").names]
        raise InvalidInput(
            f"there is no simulator {world!r}. {suggest(world, known, most=0)} If a package "
            "registers it, write package:ID."
        ) from None
    entry = spec.entry_point
    constructor = entry if callable(entry) else load_object(str(entry))
    return partial(gym.make, spec), constructor, dict(spec.kwargs)


def _callable(found: Any, name: str) -> Factory:
    if not callable(found):
        raise InvalidInput(f"{name} is not a function or class that makes an env.")
    return found  # type: ignore[no-any-return]


def _check_keywords(name: str, constructor: Factory, given: Mapping[str, Any]) -> None:
    taken = inspect.signature(constructor).parameters
    for keyword, value in given.items():
        if not takes(constructor, keyword):
            raise InvalidInput(f"{name} takes no {keyword!r}. {suggest(keyword, taken)}")
        # Any text counts as true, so a misspelt "false" would switch it on.
        if keyword in taken and _is_switch(taken[keyword]) and isinstance(value, str):
            raise InvalidInput(f"{name}'s {keyword!r} takes true or false, not {value!r}.")


def takes(constructor: Factory, keyword: str) -> bool:
    """Whether it can be called with this keyword."""
    taken = inspect.signature(constructor).parameters
    return keyword in taken or any(each.kind == each.VAR_KEYWORD for each in taken.values())


def _is_switch(keyword: inspect.Parameter) -> bool:
    return type(keyword.default) is bool and keyword.annotation in (bool, "bool", keyword.empty)


def _import_file(path: Path) -> ModuleType:
    if not path.is_file():
        raise InvalidInput(f"there is no file {path}.")
    _make_importable(path.parent)
    importlib.invalidate_caches()
    name = path.stem.replace(".", "_")
    if name in sys.modules:
        if Path(sys.modules[name].__file__ or "").resolve() == path:
            return sys.modules[name]
        raise InvalidInput(f"{path} has the name of another module, {name!r}. Rename the file.")
    spec: Any = importlib.util.spec_from_file_location(name, path)
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise
    return module


def _make_importable(folder: Path) -> None:
    # Last, so that a user's random.py cannot stand in for the standard library's.
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
