"""Reward and the episode's end, written in Python over a scene's data."""

from collections.abc import Mapping
from typing import Any, SupportsFloat

import gymnasium as gym

import worldbridge
from worldbridge.protocol.errors import InvalidInput
from worldbridge.worlds.loading import load_object

_PARTS = ("agent_data", "world_data")
_METHODS = ("reward", "terminated", "truncated")


class Tasked(gym.Wrapper[Any, Any, Any, Any]):
    """A remote scene, judged by a task.

    A task defines any of `reward(data)`, `terminated(data)` and `truncated(data)`, and perhaps
    `reset(data)`. `data` holds its `data_keys`, by default "agent_data" and "world_data". Its
    reward, a number or a dict of components, replaces the scene's. Either may end the episode.
    """

    def __init__(self, env: Any, task: Any) -> None:
        super().__init__(env)
        if not any(hasattr(task, method) for method in _METHODS):
            raise InvalidInput(
                f"the task {type(task).__name__} must define reward(data), terminated(data) or "
                "truncated(data)."
            )
        self._task, self._scene = task, env.unwrapped
        offered = [part for part in _PARTS if part in self._scene.data_keys]
        self._keys = getattr(task, "data_keys", offered)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        first = self.env.reset(seed=seed, options=options)
        data = self._scene.get_data(self._keys)
        if hasattr(self._task, "reset"):
            self._task.reset(data)
        return first

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        task, data = self._task, self._scene.get_data(self._keys)
        if hasattr(task, "reward"):
            earned = task.reward(data)
            info.pop("reward_components", None)
            if isinstance(earned, Mapping):
                info["reward_components"] = {name: float(part) for name, part in earned.items()}
                earned = sum(info["reward_components"].values())
            reward = float(earned)
        if hasattr(task, "terminated"):
            terminated |= bool(task.terminated(data))
        if hasattr(task, "truncated"):
            truncated |= bool(task.truncated(data))
        return observation, reward, terminated, truncated, info


def launch_with_task(
    world: str, task: str | type, settings: dict[str, Any], render_mode: str | None = None
) -> Tasked:
    judge = (load_object(task) if isinstance(task, str) else task)()
    # The client that opened this session keeps the deadline.
    env = worldbridge.launch(world, kwargs=settings, render_mode=render_mode, timeout=10**6)
    try:
        return Tasked(env, judge)
    except BaseException:
        env.close()
        raise
