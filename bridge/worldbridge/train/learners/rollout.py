"""The steps that PPO has taken since its last update."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from worldbridge.train.learners.inputs import Inputs, chunks, join


class Steps(NamedTuple):
    """A rollout as arrays. Row `step * worlds + world` is that world's step."""

    inputs: Inputs
    outputs: NDArray[Any]
    values: NDArray[Any]
    actions: NDArray[Any]
    rewards: NDArray[Any]
    ended: NDArray[np.bool_]
    cut_rows: NDArray[np.int64]
    """The steps after which an episode was cut short."""
    cut_inputs: Inputs
    """Where each of those had got to."""


class Rollout:
    """Keeps each step's arrays as they are, and joins them only for an update."""

    def __init__(self, worlds: int) -> None:
        self.worlds = worlds
        self.steps: list[tuple[Inputs, Any, Any, Any, Any]] = []
        """The first five fields of `Steps`, for each step."""
        self._ends: dict[int, Inputs | None] = {}

    def end_episode(self, world: int, cut_at: Inputs | None) -> None:
        """Unless it is known to have ended, this world's episode did so with the latest step."""
        if self.steps:
            self._ends.setdefault((len(self.steps) - 1) * self.worlds + world, cut_at)

    def joined(self) -> Steps:
        inputs, outputs, values, actions, rewards = zip(*self.steps, strict=True)
        ended = np.zeros(len(self.steps) * self.worlds, bool)
        ended[list(self._ends)] = True
        cuts = {row: cut_at for row, cut_at in sorted(self._ends.items()) if cut_at}
        return Steps(
            join(inputs),
            np.concatenate(outputs),
            np.concatenate(values),
            np.concatenate(actions),
            np.array(rewards, np.float64).ravel(),
            ended,
            np.array(list(cuts), np.int64),
            join(list(cuts.values())),
        )

    def get_state(self) -> dict[str, Any]:
        return self.joined()._asdict() if self.steps else {}

    def set_state(self, state: dict[str, Any]) -> None:
        if state:
            saved = Steps(**state)
            columns = (np.split(column, len(column) // self.worlds) for column in saved[1:5])
            self.steps = list(zip(chunks(saved.inputs, self.worlds), *columns, strict=True))
            cuts = zip(saved.cut_rows.tolist(), chunks(saved.cut_inputs, 1), strict=True)
            self._ends = dict.fromkeys(np.flatnonzero(saved.ended).tolist()) | dict(cuts)
