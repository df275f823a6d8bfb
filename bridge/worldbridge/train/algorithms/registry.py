"""The names that algorithms go by, and the checking of their params."""

import inspect
from collections.abc import Callable, Mapping
from importlib.metadata import entry_points
from pkgutil import resolve_name
from typing import Any, TypeVar, overload

import pydantic

from worldbridge.continual.sections import ConfigError, first_error, whole_as_int
from worldbridge.protocol.errors import InvalidInput, suggest
from worldbridge.train.algorithms.interface import Algorithm

AlgorithmFactory = Callable[..., Algorithm]
Factory = TypeVar("Factory", bound=AlgorithmFactory)

# The built-in ones are named by path, so that torch is imported only for a run that uses it.
_registry: dict[str, AlgorithmFactory | str] = {
    "random": "worldbridge.train.algorithms.baselines:RandomActions",
    "discrete_hill_climbing": "worldbridge.train.algorithms.baselines:DiscreteHillClimbing",
    "frozen": "worldbridge.train.frozen:Frozen",
    "ppo": "worldbridge.train.learners:PPO",
    "dqn": "worldbridge.train.learners:DQN",
    "sac": "worldbridge.train.learners:SAC",
}


@overload
def register_algorithm(name: str) -> Callable[[Factory], Factory]: ...
@overload
def register_algorithm(name: str, factory: Factory) -> Factory: ...
def register_algorithm(name: str, factory: Any = None) -> Any:
    """Let documents use `factory` as `algorithm.name`. With only a name, this is a decorator."""
    if factory is None:
        return lambda decorated: register_algorithm(name, decorated)
    if isinstance(_registry.get(name), str):
        raise InvalidInput(f"{name!r} is a built-in algorithm. Register yours under another name.")
    _registry[name] = factory
    return factory


def find_algorithm(name: str) -> AlgorithmFactory:
    """The built-in, registered or installed algorithm of this name."""
    entry = _registry.get(name) or _installed().get(name)
    if entry is None:
        raise InvalidInput(
            f"there is no algorithm {name!r}. {suggest(name, {**_registry, **_installed()})} "
            "One of your own needs its --plugin, or the form module:Class."
        )
    factory: AlgorithmFactory = resolve_name(entry) if isinstance(entry, str) else entry
    return factory


def _installed() -> dict[str, str]:
    return {entry.name: entry.value for entry in entry_points(group="worldbridge.algorithms")}


def check_params(factory: AlgorithmFactory, name: str, params: Mapping[str, Any]) -> dict[str, Any]:
    """`params`, checked against the names and the plain types in `factory`'s signature."""
    checked = dict(params)
    declared = list(inspect.signature(factory).parameters.values())[3:]
    named = {p.name: p for p in declared if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)}
    takes_any = any(p.kind is p.VAR_KEYWORD for p in declared)
    for key, value in params.items():
        if key not in named and not takes_any:
            hint = suggest(key, [*named, "seed"])
            raise ConfigError(f"{name} has no parameter {key!r}. {hint}", (key,))
        if key in named and named[key].annotation in _PLAIN_TYPES:
            try:
                adapter = pydantic.TypeAdapter(named[key].annotation)
                checked[key] = adapter.validate_python(whole_as_int(value), strict=True)
            except pydantic.ValidationError as error:
                raise ConfigError(first_error(error).problem, (key,)) from None
    for key, parameter in named.items():
        if parameter.default is parameter.empty and key not in params:
            raise InvalidInput(f"{name} needs the parameter {key!r}.")
    return checked


_PLAIN_TYPES = [form for kind in (bool, int, float, str) for form in (kind, kind | None)]
