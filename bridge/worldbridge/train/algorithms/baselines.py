"""Two learners that need nothing but NumPy, to prove a set-up and to measure others against."""

import bisect
import json
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from worldbridge.continual.sections import ConfigError
from worldbridge.protocol.errors import InvalidInput
from worldbridge.train.algorithms.interface import generators_of
from worldbridge.train.algorithms.stepwise import StepwiseAlgorithm


class RandomActions(StepwiseAlgorithm):
    """Samples the action space."""

    def __init__(
        self, observation_space: gym.Space[Any], action_space: gym.Space[Any], seed: int
    ) -> None:
        super().__init__(observation_space, action_space, seed)
        action_space.seed(seed)

    def act(self, observation: Any) -> Any:
        return self.action_space.sample()

    def save(self, folder: Path) -> None:
        states = [generator.state for generator in generators_of(self.action_space)]
        (folder / "random.json").write_text(json.dumps(states))

    def load(self, folder: Path) -> None:
        states = json.loads((folder / "random.json").read_text())
        for generator, state in zip(generators_of(self.action_space), states, strict=True):
            generator.state = state


class DiscreteHillClimbing(StepwiseAlgorithm):
    """Draws actions from a softmax over preferences, whatever it observes.

    Each window tries the best preferences so far plus Gaussian noise, and keeps them if the window
    did better. Outside `learn`, it acts on the best.
    """

    def __init__(
        self,
        observation_space: gym.Space[Any],
        action_space: gym.Space[Any],
        seed: int,
        n_actions: int | None = None,
        noise: float = 0.1,
    ) -> None:
        super().__init__(observation_space, action_space, seed)
        if not isinstance(action_space, spaces.Discrete):
            raise InvalidInput(
                f"discrete_hill_climbing needs Discrete actions, and the env's are {action_space}."
            )
        if n_actions not in (None, action_space.n):
            raise ConfigError(
                f"the env has {action_space.n} actions, not {n_actions}.", ("n_actions",)
            )
        if not 0 <= noise < math.inf:
            raise ConfigError(f"should be a finite number from 0, not {noise}.", ("noise",))
        self._first_action, self._noise = int(action_space.start), noise
        self._random = np.random.default_rng(seed)
        self._best, self._best_reward = np.zeros(action_space.n), -math.inf
        self._trial = self._best
        self._act_on(self._best)

    def learn(self, env: Any, steps: int) -> Mapping[str, Any]:
        self._reward_sum, self._count = 0.0, 0
        self._act_on(self._trial)
        return super().learn(env, steps)

    def act(self, observation: Any) -> int:
        return self._first_action + bisect.bisect(self._thresholds, self._random.random())

    def observe(self, observation: Any, action: Any, reward: float, *_: Any) -> None:
        self._reward_sum += reward
        self._count += 1

    def update(self) -> dict[str, Any]:
        reward = self._reward_sum / self._count
        if improved := reward > self._best_reward:
            self._best, self._best_reward = self._trial, reward
        self._trial = self._best + self._random.normal(0, self._noise, len(self._best))
        self._act_on(self._best)
        return {"best_reward": self._best_reward, "improved": improved}

    def _act_on(self, preferences: Any) -> None:
        weights = np.exp(preferences - preferences.max())
        self._thresholds: list[float] = (weights.cumsum() / weights.sum())[:-1].tolist()

    def save(self, folder: Path) -> None:
        state = {
            "best": self._best.tolist(),
            "best_reward": self._best_reward,
            "trial": self._trial.tolist(),
            "random": self._random.bit_generator.state,
        }
        (folder / "climber.json").write_text(json.dumps(state))

    def load(self, folder: Path) -> None:
        state = json.loads((folder / "climber.json").read_text())
        self._best, self._best_reward = np.array(state["best"]), state["best_reward"]
        self._random.bit_generator.state = state["random"]
        self._trial = np.array(state["trial"])
        self._act_on(self._best)
