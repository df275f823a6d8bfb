"""The transitions that DQN and SAC learn from."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from worldbridge.train.learners.inputs import Inputs, Table
from worldbridge.train.learners.stream import Transitions


class Sample(NamedTuple):
    """Transitions as the world gave them, with a row for each."""

    inputs: Inputs
    next_inputs: Inputs
    actions: NDArray[Any]
    rewards: NDArray[Any]
    terminated: NDArray[Any]


class Replay:
    """The latest `capacity` transitions, rounded down to whole steps of all the worlds."""

    def __init__(self, capacity: int, worlds: int) -> None:
        self._worlds, self._capacity = worlds, max(capacity // worlds, 1) * worlds
        self._tables = [Table(self._capacity) for _ in range(3)]
        self._position = 0

    @property
    def size(self) -> int:
        return self._tables[0].size

    def add(self, inputs: Inputs, actions: NDArray[Any], step: Transitions) -> None:
        first, terminated = self._position, np.zeros(self._worlds, bool)
        rows, size = slice(first, first + self._worlds), max(self.size, first + self._worlds)
        before, after, results = self._tables
        before.put(rows, inputs, size)
        after.put(rows, step.next_inputs, size)
        for world, cut_at in step.ends.items():
            if cut_at:
                after.put(slice(first + world, first + world + 1), cut_at, size)
            else:
                terminated[world] = True
        rewards = np.array(step.rewards, np.float32)
        results.put(rows, {"actions": actions, "rewards": rewards, "terminated": terminated}, size)
        self._position = rows.stop % self._capacity

    def sample(self, count: int, random: np.random.Generator) -> Sample:
        rows = random.integers(self.size, size=count)
        inputs, next_inputs, results = (table.take(rows) for table in self._tables)
        return Sample(inputs, next_inputs, **results)

    def latest_inputs(self, count: int) -> Inputs:
        steps_back = np.arange(-min(count, self.size), 0)
        return self._tables[0].take((self._position + steps_back) % self.size)

    def get_state(self) -> dict[str, Any]:
        return {"tables": [table.get_state() for table in self._tables], "position": self._position}

    def set_state(self, state: dict[str, Any]) -> None:
        for table, saved in zip(self._tables, state["tables"], strict=True):
            table.set_state(saved)
        self._position = state["position"]
