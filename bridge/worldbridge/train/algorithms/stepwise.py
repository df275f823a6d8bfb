"""The training loop of an algorithm that takes one step at a time."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import gymnasium as gym

from worldbridge.continual.actors import takes_info, with_info
from worldbridge.continual.batch import Batch
from worldbridge.train.algorithms.interface import each_step, starting_episodes


class StepwiseAlgorithm(ABC):
    """Turns `act`, `observe` and `update` into `learn`, for one world or a batch.

    A subclass may define `on_episode_start()`, which is called before each episode's first action.
    """

    ignores_windows = True
    world_index = 0
    """Which world of a batch `act`, `observe` or `on_episode_start` is being called for."""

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
        """The action for one world's observation. It may take `info` and `sample` too."""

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
        batch = Batch.of(env)
        rows, stack, advance = batch.rows, batch.stack, batch.advance
        observes = getattr(self.observe, "__func__", None) is not StepwiseAlgorithm.observe
        observations, choose = rows(batch.reset()[0]), self._chooser(batch)
        flags = starting_episodes(env, batch.size)
        starting: Iterable[int] = [world for world, flag in enumerate(flags) if flag]
        for _ in each_step(env, steps):
            actions = choose(observations, starting)
            result, rewards, terminated, truncated, final_obs = advance(stack(actions))
            next_obs = rows(result)
            if observes:
                for world, action in enumerate(actions):
                    self.world_index = world
                    self.observe(
                        observations[world],
                        action,
                        float(rewards[world]),
                        final_obs[world] if world in final_obs else next_obs[world],
                        terminated[world],
                        truncated[world],
                    )
                self.world_index = 0
            observations, starting = next_obs, final_obs
        return self.update()

    def _chooser(self, batch: Batch) -> Callable[[Sequence[Any], Iterable[int]], list[Any]]:
        """What gives each world's action, from the observations and the worlds that start anew."""
        act, start = with_info(self.act, sample=True), getattr(self, "on_episode_start", None)
        reads_info = takes_info(self.act)

        def choose(observations: Sequence[Any], starting: Iterable[int]) -> list[Any]:
            infos, actions = batch.info_rows(batch.info) if reads_info else None, []
            for self.world_index, observation in enumerate(observations):
                if start and self.world_index in starting:
                    start()
                actions.append(act(observation, infos and infos[self.world_index]))
            self.world_index = 0
            return actions

        return choose
