"""Notices when a world replaces, changes or seeds its spaces."""

import itertools
import operator
from typing import Any

import gymnasium as gym
import numpy as np

from worldbridge.protocol.descriptions import generators_in, subspaces
from worldbridge.worlds.interface import layers
from worldbridge.worlds.stack import spaces_of

# Larger bounds are those of pictures, which take longer to compare than a reset does.
_MOST_COMPARED = 1024


class SpaceWatch:
    """The spaces of one world, as its client last heard of them. Call `take` first."""

    def __init__(self, world: Any) -> None:
        self._world = world
        self._generators: list[Any] = []

    def take(self) -> list[Any]:
        """Note the spaces as they are now, and give the generators that are new since last time."""
        self._env = env = self._world.env
        self.pairs = self._pairs()
        parts = [part for pair in self.pairs for space in pair for part in subspaces(space)]
        self._dicts = [vars(part).values() for part in parts]
        self._attributes = [*itertools.chain(*self._dicts)]
        arrays = [each for each in self._attributes if type(each) is np.ndarray]
        self._arrays = [each for each in arrays if each.size <= _MOST_COMPARED]
        self._bounds = [each.tobytes() for each in self._arrays]
        self._holders = [_holder(env, name) for name in ("observation_space", "action_space")]
        before, self._generators = self._generators, generators_in(self.pairs)
        return [None if any(new is old for old in before) else new for new in self._generators]

    def is_replaced(self) -> bool:
        """Whether a Gymnasium env has another space. Quick enough to follow every step."""
        (observations, actions), (first, second) = self.pairs[0], self._holders
        return first.observation_space is not observations or second.action_space is not actions

    def has_changed(self) -> bool:
        if self._world.env is not self._env:
            return True
        attributes, flat = [*itertools.chain(*self._dicts)], itertools.chain.from_iterable
        return not (
            all(map(operator.is_, flat(self._pairs()), flat(self.pairs)))
            and len(attributes) == len(self._attributes)
            and all(map(operator.is_, attributes, self._attributes))
            and [each.tobytes() for each in self._arrays] == self._bounds
        )

    def _pairs(self) -> list[Any]:
        found = spaces_of(self._world.env)
        return found if isinstance(found, list) else [found]


def _holder(env: Any, name: str) -> Any:
    """The layer that has the space, beneath the wrappers that only pass it on."""
    for layer in layers(env):
        passes_on = isinstance(layer, gym.Wrapper) and vars(layer).get(f"_{name}") is None
        if not passes_on or getattr(type(layer), name) is not getattr(gym.Wrapper, name):
            return layer
    return env
