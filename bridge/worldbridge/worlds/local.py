"""Gives any Python world `configure`, `get_data` and state, by the same rules as a remote one."""

import copy
import inspect
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any

import gymnasium as gym
import numpy as np

from worldbridge.protocol.errors import InvalidInput, suggest
from worldbridge.protocol.parameters import Configured, complete_parameters
from worldbridge.protocol.values import encode_value, is_value
from worldbridge.worlds.classic_control import check_physics, read_physics, write_physics

Rebuild = Callable[[dict[str, Any]], Any]


class Controls:
    """What can be done to `env` between steps.

    `rebuild` makes the world again with some keywords changed, and `keywords` are those that it
    started with. Keywords and attributes can be paths or secrets, so with `exposed` only those
    named there are offered.
    """

    env: Any

    def take_control(
        self,
        name: str,
        rebuild: Rebuild,
        keywords: Mapping[str, Any],
        exposed: Collection[str] | None,
    ) -> None:
        self._name, self._rebuild, self._exposed = name, rebuild, exposed
        self._physics: dict[str, float] = {}
        declared = self._declared(self.env)
        if declared is None:
            offered = {k: v for k, v in keywords.items() if self._offers(k) and is_value(v)}
            self._physics = read_physics(self.env.unwrapped)
            self._built_with = {k: v for k, v in offered.items() if k not in self._physics}
            declared = offered | self._physics
        else:
            self._built_with = {} if self._own("configure") else copy.deepcopy(declared)
        self.parameters: dict[str, Any] = copy.deepcopy(declared)
        """Each parameter's starting value."""
        self._starting_keywords = dict(self._built_with)
        self._applied = copy.deepcopy(declared)
        self._successor: tuple[Any, dict[str, Any]] | None = None
        self._last_seed: int | None = None
        self._rebuilds = 0

    def configure(self, parameters: Mapping[str, Any], check_only: bool = False) -> Configured:
        """Set the parameters. One that is left out goes back to its starting value."""
        complete = copy.deepcopy(complete_parameters(parameters, self.parameters, self._name))
        check_physics({name: complete[name] for name in self._physics})
        if check := self._own("check_parameters"):
            try:
                complete = check(complete) or complete
            except ValueError as error:
                raise InvalidInput(str(error)) from error
        keywords = {name: complete[name] for name in self._built_with}
        successor = None if _same(keywords, self._built_with) else self._build(keywords)
        if check_only:
            if successor is not None:
                successor.close()
        else:
            self._change_in_place(complete)
            self._drop_successor()
            self._successor = None if successor is None else (successor, keywords)
        return Configured(copy.deepcopy(complete), needs_reset=successor is not None)

    @property
    def data_keys(self) -> tuple[str, ...]:
        return (*(self._own("data_keys") or ()), *(self._exposed or ()))

    def get_data(self, keys: Sequence[str]) -> dict[str, Any]:
        """The world's own data, or else its attributes. It never advances the world."""
        if isinstance(keys, str):
            raise InvalidInput(f"get_data takes a list of keys: write [{keys!r}].")
        own, declared = self._own("get_data"), self._own("data_keys")
        asked = [key for key in keys if own and (declared is None or key in declared)]
        data = dict(own(asked)) if asked else {}
        return {key: data[key] if key in data else self._attribute(key) for key in keys}

    @property
    def has_state(self) -> bool:
        return bool(self._own("get_state") and self._own("set_state"))

    def get_state(self) -> Any:
        """A value from which `set_state` restores the world."""
        self._require_state()
        clocks = [limit._elapsed_steps for limit in self._time_limits()]
        return {"world": self._own("get_state")(), "elapsed_steps": clocks}

    def set_state(self, state: Any) -> None:
        self._require_state()
        if not isinstance(state, Mapping) or state.keys() != {"world", "elapsed_steps"}:
            raise InvalidInput("set_state takes what get_state gave.")
        self._own("set_state")(state["world"])
        for limit, elapsed in zip(self._time_limits(), state["elapsed_steps"], strict=True):
            limit._elapsed_steps = elapsed

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        if seed is not None:
            self._last_seed, self._rebuilds = seed, 0
        if self._successor is not None:
            (successor, self._built_with), self._successor = self._successor, None
            self._install(successor)
            write_physics(self.env.unwrapped, {name: self._applied[name] for name in self._physics})
            if seed is None and self._last_seed is not None:
                # A new world has new random numbers, and one seed must still give one run.
                self._rebuilds += 1
                seed = int(np.random.default_rng([self._last_seed, self._rebuilds]).integers(2**31))
        return self.env.reset(seed=seed, options=options)

    def close(self) -> None:
        self._drop_successor()
        self.env.close()

    def spaces_of(self, env: Any) -> Any:
        return env.observation_space, env.action_space

    def _install(self, successor: Any) -> None:
        self.env.close()
        self.env = successor

    def _change_in_place(self, complete: dict[str, Any]) -> None:
        own = self._own("configure")
        if self._physics:
            write_physics(self.env.unwrapped, {name: complete[name] for name in self._physics})
        elif own and self._declared(self.env) is not None:
            before = self.spaces_of(self.env.unwrapped)
            try:
                own(copy.deepcopy(complete))
                self._require_same_spaces(before, self.spaces_of(self.env.unwrapped))
            except Exception:
                own(copy.deepcopy(self._applied))
                raise
        self._applied = complete

    def _build(self, keywords: dict[str, Any]) -> Any:
        changed = {k: v for k, v in keywords.items() if not _same(v, self._starting_keywords[k])}
        try:
            # One declared parameter's default may follow another, so all of those are passed.
            successor = self._rebuild(changed if self._declared(self.env) is None else keywords)
        except Exception as error:
            # It was built before, so the keywords are at fault. Many constructors say so by assert.
            cause = str(error) or type(error).__name__
            raise InvalidInput(f"{self._name} cannot be built with {changed}: {cause}") from error
        try:
            self._require_same_spaces(self._spaces_to_keep(), self.spaces_of(successor))
        except InvalidInput:
            successor.close()
            raise
        return successor

    def _spaces_to_keep(self) -> Any:
        return self.spaces_of(self.env)

    def _require_same_spaces(self, before: Any, after: Any) -> None:
        if before != after:
            raise InvalidInput(
                f"these parameters would change {self._name}'s spaces from {before} to {after}. "
                "Spaces are fixed while a world lives: start another world for that."
            )

    def _drop_successor(self) -> None:
        if self._successor is not None:
            self._successor[0].close()
            self._successor = None

    def _own(self, name: str) -> Any:
        return _find(self.env, name)

    def _declared(self, env: Any) -> dict[str, Any] | None:
        declared = _find(env, "parameters")
        return dict(declared) if isinstance(declared, Mapping) else None

    def _offers(self, name: str) -> bool:
        return self._exposed is None or name in self._exposed

    def _attribute(self, key: str) -> Any:
        attributes = [name for name in dir(self.env.unwrapped) if self._offers(name)]
        if key in attributes:
            return getattr(self.env.unwrapped, key)
        known = [*self.data_keys, *(name for name in attributes if not name.startswith("_"))]
        hint = "" if self._exposed is None else " Its server offers attributes with --expose NAME."
        raise InvalidInput(f"{self._name} has no data {key!r}. {suggest(key, known)}{hint}")

    def _require_state(self) -> None:
        if not self.has_state:
            raise InvalidInput(f"{self._name} has no get_state and set_state.")

    def _time_limits(self) -> list[Any]:
        return [layer for layer in layers(self.env) if isinstance(layer, gym.wrappers.TimeLimit)]


class Configurable(Controls, gym.Wrapper[Any, Any, Any, Any]):
    """An in-process env with the `configure`, `get_data` and state of a remote one.

    Without `rebuild`, an env from `gymnasium.make` is rebuilt from its spec, beneath its wrappers.
    """

    def __init__(
        self,
        env: gym.Env[Any, Any],
        name: str | None = None,
        rebuild: Rebuild | None = None,
        keywords: Mapping[str, Any] | None = None,
        exposed: Collection[str] | None = None,
    ) -> None:
        gym.Wrapper.__init__(self, env)
        # The caller may have seeded these, and a rebuilt world's would be new.
        self.observation_space, self.action_space = self.spaces_of(env)
        kind, spec = type(env.unwrapped), env.unwrapped.spec
        self._keeps_wrappers = rebuild is None
        if rebuild is None:
            given = dict(spec.kwargs) if spec else {}
            keywords = keywords_of(kind, given) if spec else {}

            def rebuild(changed: dict[str, Any]) -> Any:
                return gym.make(spec, **changed).unwrapped if spec else kind(**changed)

        name = name or (spec.id if spec else kind.__name__)
        self.take_control(name, rebuild, keywords or {}, exposed)

    def _spaces_to_keep(self) -> Any:
        return self.spaces_of(self.env.unwrapped if self._keeps_wrappers else self.env)

    def _install(self, successor: Any) -> None:
        holder = list(layers(self))[-2] if self._keeps_wrappers else self
        holder.env.close()
        holder.env = successor


def find_configurable(env: Any) -> Any:
    """The layer of `env` that is a `Configurable` or a remote env, or None."""
    return next((layer for layer in layers(env) if hasattr(type(layer), "has_state")), None)


def keywords_of(constructor: Callable[..., Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """The keywords that a constructor runs with: its defaults, and those given."""
    parameters = inspect.signature(constructor).parameters.values()
    defaults = {each.name: each.default for each in parameters if each.default is not each.empty}
    return {name: value for name, value in {**defaults, **given}.items() if name != "render_mode"}


def layers(env: Any) -> Iterator[Any]:
    """An env's wrappers from the outside in, then the env itself."""
    yield env
    while env is not env.unwrapped and (env := vars(env).get("env")) is not None:
        yield env


def _find(env: Any, name: str) -> Any:
    return next((getattr(layer, name) for layer in layers(env) if hasattr(layer, name)), None)


def _same(first: Any, second: Any) -> bool:
    if isinstance(first, dict) and isinstance(second, dict):
        return first.keys() == second.keys() and all(_same(first[k], second[k]) for k in first)
    # A document can write a constructor's tuple only as a list.
    if isinstance(first, list | tuple) and isinstance(second, list | tuple):
        return len(first) == len(second) and all(map(_same, first, second))
    try:
        return bool(first == second)
    except ValueError:  # It holds arrays.
        return encode_value(first) == encode_value(second)
