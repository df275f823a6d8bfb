"""One world or a batch of them, seen as the same stream of batched steps."""

import math
from typing import Any, NamedTuple

from gymnasium.vector import AutoresetMode, VectorEnv
from numpy.typing import NDArray

from worldbridge.continual.batch import Batch
from worldbridge.continual.vector_info import split
from worldbridge.protocol.errors import InvalidInput
from worldbridge.train.learners.adapter import ActionAdapter, ObservationAdapter
from worldbridge.train.learners.inputs import MASK, Inputs
from worldbridge.train.learners.masks import Allowed, MaskReader
from worldbridge.worlds.action_masks import ACTION_MASK


class Transitions(NamedTuple):
    """What each world answered to an action."""

    rewards: list[float]
    next_inputs: Inputs
    """Where an episode ended, these are the next one's first."""
    ends: dict[int, Inputs | None]
    """For each world whose episode ended: None if it terminated, or else where it was cut short."""


class Stream:
    """A run's env in the forms that a network takes and gives."""

    def __init__(
        self, env: Any, observations: ObservationAdapter, actions: ActionAdapter, masks: MaskReader
    ) -> None:
        self._env, self._observations, self._actions = env, observations, actions
        self._masks, self._is_batch = masks, isinstance(env, VectorEnv)
        self.worlds: int = env.num_envs if self._is_batch else 1
        self._step_info: dict[str, Any] = {}
        if self._is_batch and Batch.of(env).mode is not AutoresetMode.SAME_STEP:
            raise InvalidInput('a learner needs a vector env with autoreset_mode="SameStep".')

    @property
    def regime(self) -> str | None:
        """The regime of the latest step, if there is a schedule. An alias gives its original."""
        keys = ("alias_of", "regime")
        info = split(self._step_info, self.worlds, keys)[0] if self._is_batch else self._step_info
        return next((info[key] for key in keys if info.get(key)), None)

    def current(self) -> Inputs:
        return self._inputs(*self._env.reset())

    def step(self, actions: NDArray[Any], allowed: Allowed | None) -> Transitions:
        ends: dict[int, Inputs | None] = {}
        if self._is_batch:
            result = self._env.step(self._actions.to_world(actions, allowed))
            observations, rewards, terminated, truncated, info = result
            rewards, self._step_info = rewards.tolist(), info
            for world in (terminated | truncated).nonzero()[0].tolist():
                ends[world] = None if terminated[world] else self._final_inputs(info, world)
        else:
            result = self._env.step(self._actions.one_to_world(actions[0], allowed))
            observations, reward, terminated, truncated, info = result
            rewards, self._step_info = [float(reward)], info
            if terminated or truncated:
                ends[0] = None if terminated else self._inputs(observations, info)
                observations, info = self._env.reset()
        if not math.isfinite(sum(rewards)):
            raise InvalidInput(f"the world paid {rewards}, and rewards must be finite.")
        return Transitions(rewards, self._inputs(observations, info), ends)

    def _inputs(self, observations: Any, info: dict[str, Any]) -> Inputs:
        if ACTION_MASK not in info and not self._masks.observed:
            return self._observations.to_inputs(observations)
        if not self._is_batch:
            return self._inputs_of_one(observations, info)
        inputs = self._observations.to_inputs(observations)
        return _masked(inputs, self._masks.of_vector_env(observations, info, self.worlds))

    def _final_inputs(self, info: dict[str, Any], world: int) -> Inputs:
        finals = split(info.get("final_info", {}), self.worlds, [ACTION_MASK])
        return self._inputs_of_one(info["final_obs"][world], finals[world])

    def _inputs_of_one(self, observation: Any, info: dict[str, Any]) -> Inputs:
        inputs = self._observations.to_inputs(observation)
        return _masked(inputs, self._masks.of_worlds(observation, [info]))


def _masked(inputs: Inputs, allowed: Allowed | None) -> Inputs:
    return inputs if allowed is None else inputs | {MASK: allowed}
