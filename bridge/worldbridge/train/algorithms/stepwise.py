"""The training loop of an algorithm that takes one step at a time."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

import gymnasium as gym

from worldbridge.continual.batch import Batch
from worldbridge.train.algorithms.interface import each_step


class StepwiseAlgorithm(ABC):
    """Turns `act`, `observe` and `update` into `learn`, for one world or a batch."""

    ignores_windows = True

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        is_stepwise = (cls.learn, cls.update) == (StepwiseAlgorithm.learn, StepwiseAlgorithm.update)
        if "ignores_windows" not in vars(cls) and not is_stepwise:
            cls.ignores_windows = False

    def __init__(
        self, observation_space: gym.Space[Any], action_space: gym.Space[Any], seed: int
    ) -> None:
        self.observation_space = observation_space
        self.action_space = action_space
        self.seed = seed

    @abstractmethod
    def act(self, observation: Any) -> Any:
        """The action for one world's observation."""

    def observe(  # noqa: B027
        self,
        observation: Any,
        action: Any,
        reward: float,
        next_observation: Any,
        terminated: bool,
        truncated: bool,
    ) -> None:
        """Take note of one world's step."""

    def update(self) -> Mapping[str, Any]:
        """Learn from the window that has just ended, and return its figures."""
        return {}

    def learn(self, env: Any, steps: int) -> Mapping[str, Any]:
        batch, act = Batch.of(env), self.act
        rows, stack, advance = batch.rows, batch.stack, batch.advance
        observes = getattr(self.observe, "__func__", None) is not StepwiseAlgorithm.observe
        observations = rows(env.reset()[0])
        for _ in each_step(env, steps):
            actions = [*map(act, observations)]
            result, rewards, terminated, truncated, final_obs = advance(stack(actions))
            next_obs = rows(result)
            if observes:
                for world, action in enumerate(actions):
                    self.observe(
                        observations[world],
                        action,
                        float(rewards[world]),
                        final_obs[world] if world in final_obs else next_obs[world],
                        terminated[world],
                        truncated[world],
                    )
            observations = next_obs
        return self.update()
