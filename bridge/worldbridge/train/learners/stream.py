"""One world or a batch of them, seen as the same stream of batched steps."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from gymnasium.vector import VectorEnv
from numpy.typing import NDArray

from worldbridge.continual.batch import Batch
from worldbridge.train.learners.adapter import ActionAdapter, ObservationAdapter


class Transitions(NamedTuple):
    """What each world answered to an action, with observations as the network takes them."""

    rewards: NDArray[np.float32]
    terminated: NDArray[np.bool_]
    ended: NDArray[np.bool_]
    # These two differ where an episode ended: its last observation, and the next one's first.
    final_obs: Any
    next_obs: Any


def each_part(function: Callable[..., Any], *batches: Any) -> Any:
    """Apply `function` to arrays, or key by key to dicts of arrays."""
    if isinstance(batches[0], dict):
        return {key: function(*(batch[key] for batch in batches)) for key in batches[0]}
    return function(*batches)


def parts(batch: Any) -> list[Any]:
    return list(batch.values()) if isinstance(batch, dict) else [batch]


class Stream:
    """A run's env in the forms that a network takes and gives."""

    def __init__(self, env: Any, observations: ObservationAdapter, actions: ActionAdapter) -> None:
        self._batch, self._observations = Batch.of(env), observations
        self.worlds = self._batch.size
        is_batch = isinstance(env, VectorEnv)
        self._to_world = (
            actions.to_world if is_batch else lambda rows: actions.one_to_world(rows[0])
        )

    def current(self) -> Any:
        return self._observations.to_network(self._batch.reset()[0])

    def step(self, actions: NDArray[Any]) -> Transitions:
        batch, rewards, terminated, _, finals = self._batch.advance(self._to_world(actions))
        final_obs = next_obs = self._observations.to_network(batch)
        ended = np.zeros(self.worlds, bool)
        if finals:
            final_obs = each_part(np.copy, next_obs)
            for world, final in finals.items():
                ended[world], final = True, self._observations.one_to_network(final)
                for rows, row in zip(parts(final_obs), parts(final), strict=True):
                    rows[world] = row
        scores = np.array(rewards, np.float32), np.array(terminated, bool)
        return Transitions(*scores, ended, final_obs, next_obs)
