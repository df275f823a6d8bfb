"""The state of a world's layers, each of which saves and restores its own."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import gymnasium as gym
import numpy as np

from worldbridge.protocol.descriptions import generators_in, give_generators
from worldbridge.protocol.errors import InvalidInput
from worldbridge.protocol.values import same
from worldbridge.worlds.changes import ChangeDetector, attributes_set_by
from worldbridge.worlds.interface import World, WrapperState, own_attribute
from worldbridge.worlds.known_state import Attributes, env_state, wrapper_attributes
from worldbridge.worlds.saved_values import from_saved, numbers_of, set_numbers, to_saved
from worldbridge.worlds.sources import is_users

NOT_A_STATE = "set_state takes what get_state gave."


class LayerState:
    """One wrapper or env: the attributes that are known to change, and its own `get_state`."""

    def __init__(self, layer: Any, is_env: bool) -> None:
        self.layer = layer
        self.name: str = own_attribute(layer, "state_name") or type(layer).__name__
        self.detector: ChangeDetector | None = None
        has_methods = own_attribute(layer, "get_state") and own_attribute(layer, "set_state")
        self._own = layer if has_methods else None
        if is_env:
            known = None if has_methods else env_state(layer)
            attributes, self._own = known or (Attributes(), self._own)
            self.is_known = known is not None
        else:
            inherited = filter(None, map(wrapper_attributes, type(layer).__mro__))
            attributes = Attributes(*(sum(names, ()) for names in zip(*inherited, strict=True)))
            self.is_known = wrapper_attributes(type(layer)) is not None
        self.saves_itself = bool(has_methods)
        self.attributes = attributes
        self.set_by_wrappers: set[str] = set()
        """Of an env: attributes that its own `get_state` cannot know to have changed."""
        self._is_guessed = not (is_env or self.is_known or has_methods)
        self._first_numbers = self.own_numbers()

    def get_state(self, lasting_only: bool = False) -> dict[str, Any]:
        names = self.attributes.lasting + (() if lasting_only else self.attributes.episode)
        held = vars(self.layer)
        state = {name: to_saved(held[name]) for name in names if name in held}
        if self._own:
            own = self._own.get_state()
            state["own"] = own if isinstance(self.layer, World) else to_saved(own)
        if numbers := self._changed_numbers():
            state["numbers"] = numbers
        if not lasting_only:
            if isinstance(held.get("_np_random"), np.random.Generator):
                state["_np_random"] = to_saved(held["_np_random"])
            if any(generators := generators_in([self._spaces()])):
                state["spaces"] = to_saved(generators)
        return state

    def set_state(self, state: Mapping[str, Any]) -> list[str]:
        """Returns the names of parts that a world within this layer could not restore."""
        missing = []
        if isinstance(self.layer, World):
            missing = self.layer.set_state(state["own"])
        elif self._own and "own" in state:
            self._own.set_state(from_saved(state["own"]))
        numbers = state.get("numbers", {})
        may_set = numbers.keys() if self._is_guessed else self.set_by_wrappers & numbers.keys()
        set_numbers(self.layer, {name: numbers[name] for name in may_set})
        for name in (*self.attributes.lasting, *self.attributes.episode, "_np_random"):
            if name in state:
                setattr(self.layer, name, from_saved(state[name], vars(self.layer).get(name)))
        give_generators([self._spaces()], from_saved(state.get("spaces", [])))
        return missing

    def own_numbers(self) -> dict[str, Any]:
        """The numbers in a wrapper that cannot save itself."""
        return numbers_of(self.layer) if self._is_guessed else {}

    def take_as_configured(self, before: Mapping[str, Any]) -> None:
        """The numbers that differ from `before` come from parameters, and are not to be saved."""
        self._first_numbers |= _differing(self.own_numbers(), before)

    def _changed_numbers(self) -> dict[str, Any]:
        """For a wrapper that cannot save itself, the numbers in it that have changed.

        They are what a hand-written normaliser needs, though nothing says that they are all.
        """
        if not self._is_guessed:
            return numbers_of(self.layer, self.set_by_wrappers) if self.set_by_wrappers else {}
        changed = _differing(self.own_numbers(), self._first_numbers)
        handled = sum(self.attributes, ())
        return {name: value for name, value in changed.items() if name not in handled}

    def _spaces(self) -> list[Any]:
        names = ("observation_space", "action_space", "_observation_space", "_action_space")
        held = (vars(self.layer).get(name) for name in names)
        return [space for space in held if isinstance(space, gym.Space)]


def _differing(now: Mapping[str, Any], before: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in now.items() if not same(value, before.get(name))}


class StackState:
    """The layers of one world, from the outside in. The last is the env, or another `World`.

    Args:
        stack: The layers.
        configured: Attributes of the env that `configure` sets, and that are saved with it.
    """

    def __init__(self, stack: Sequence[Any], configured: Sequence[str]) -> None:
        self._env = LayerState(stack[-1], is_env=True)
        self._wrappers = [LayerState(layer, is_env=False) for layer in stack[:-1]]
        self._inner = stack[-1] if isinstance(stack[-1], World) else None
        if self._env.saves_itself and self._inner is None:
            for wrapper in stack[:-1]:
                self._env.set_by_wrappers |= attributes_set_by(wrapper, stack[-1])
        watched = [each for each in self._wrappers if not (each.is_known or each.saves_itself)]
        # A wrapper of the user's may change a known env in more ways than the env does itself.
        if self._env.is_known and not all(each.is_known for each in self._wrappers):
            watched.append(self._env)
        for each in watched if self.has_state else ():
            ignored = [*sum(each.attributes, ()), *configured, "_np_random", "_np_random_seed"]
            each.detector = ChangeDetector(each.layer, ignored, stack, each is self._env)

    @property
    def has_state(self) -> bool:
        if self._inner is not None:
            return self._inner.has_state
        return self._env.is_known or self._env.saves_itself

    def get_state(self) -> dict[str, Any]:
        return {
            "wrappers": [(each.name, each.get_state()) for each in self._wrappers],
            "env": self._env.get_state(),
            "unsaved": self._changed(),
        }

    def set_state(self, state: Mapping[str, Any]) -> list[str]:
        """Returns the names of the layers that are not as they were."""
        if [name for name, _ in state["wrappers"]] != [each.name for each in self._wrappers]:
            raise InvalidInput("this state is of a world with other wrappers.")
        for wrapper, (_, saved) in zip(self._wrappers, state["wrappers"], strict=True):
            wrapper.set_state(saved)
        missing = self._env.set_state(state["env"])
        return list(dict.fromkeys([*state["unsaved"], *self._changed(), *missing]))

    def upgrade(self, old: Any) -> dict[str, Any]:
        """The state for one of format 1, which held the env's own and its time limits' clocks."""
        clocks: list[int] = []
        if self._inner is None:
            if not isinstance(old, Mapping) or old.keys() != {"world", "elapsed_steps"}:
                raise InvalidInput(NOT_A_STATE)
            old, clocks = old["world"], list(old["elapsed_steps"])
        wrappers, unsaved = [], []
        for each in reversed(self._wrappers):
            saved = {}
            if isinstance(each.layer, gym.wrappers.TimeLimit) and clocks:
                saved["_elapsed_steps"] = clocks.pop()
            elif each.name not in ("OrderEnforcing", "Scheduled") and (
                any(each.attributes[:2]) or each.saves_itself or is_users(type(each.layer))
            ):
                unsaved.append(each.name)
            wrappers.append((each.name, saved))
        return {"wrappers": wrappers[::-1], "env": {"own": old}, "unsaved": unsaved}

    def get_wrapper_state(self, with_inner: bool = True) -> WrapperState:
        states = [(each.name, each.get_state(lasting_only=True)) for each in self._wrappers]
        inner = self._inner.get_wrapper_states()[0] if self._inner and with_inner else []
        return [entry for entry in states if entry[1]] + inner

    def set_wrapper_state(self, state: WrapperState, frozen: bool, with_inner: bool = True) -> None:
        left = list(state)
        for wrapper in self._wrappers:
            names = [name for name, _ in left]
            if wrapper.name in names:
                wrapper.set_state(left.pop(names.index(wrapper.name))[1])
                if frozen and own_attribute(wrapper.layer, "update_running_mean") is not None:
                    wrapper.layer.update_running_mean = False
        if self._inner and with_inner:
            self._inner.set_wrapper_states([left], frozen)

    @contextmanager
    def configuring(self) -> Iterator[None]:
        """Changes within the block come from parameters, and so are not state."""
        detectors = [each.detector for each in (*self._wrappers, self._env) if each.detector]
        for detector in detectors:
            detector.before_configure()
        before = [each.own_numbers() for each in self._wrappers]
        try:
            yield
        finally:
            for wrapper, numbers in zip(self._wrappers, before, strict=True):
                wrapper.take_as_configured(numbers)
            for detector in detectors:
                detector.after_configure()

    def _changed(self) -> list[str]:
        watched = (each for each in (*self._wrappers, self._env) if each.detector)
        return [each.name for each in watched if each.detector and each.detector.has_changed]
