"""The wrapper that shifts a world."""

from collections.abc import Mapping
from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv, VectorEnv, VectorWrapper

from worldbridge.continual.batches import Batch, BatchStep, reset_within_step, resets_itself
from worldbridge.continual.clock import Clock
from worldbridge.continual.controls import AnyEnv, find_controls, require_unrecorded
from worldbridge.continual.schedule import Schedule
from worldbridge.protocol.errors import InvalidInput
from worldbridge.worlds.local import Configurable, layers


class Scheduled(gym.Wrapper[Any, Any, Any, Any], gym.utils.RecordConstructorArgs):
    """Takes a world, or a vector env's worlds, through a schedule of regimes.

    Each step's `info` has `regime`, `alias_of` for an alias, and `applied` when the world was
    configured just before it. A shift that builds the world again truncates the old regime's last
    step and sets `info["needs_reset"]`. The clock runs across resets.

    >>> regimes = [{"regime_id": "moon", "duration_steps": 100, "gravity": 1.6}]
    >>> env = Scheduled(gym.make("CartPole-v1"), {"regimes": regimes})
    """

    def __new__(cls, env: Any = None, *args: Any, **kwargs: Any) -> Any:
        if isinstance(env, VectorEnv):
            return ScheduledBatch(env, *args, **kwargs)
        return super().__new__(cls)

    def __init__(self, env: Any, schedule: Schedule | Mapping[str, Any]) -> None:
        gym.utils.RecordConstructorArgs.__init__(self, schedule=schedule)
        schedule = _for_unscheduled(env, schedule)
        super().__init__(_configurable(env) if schedule.parameter_names else env)
        self.clock = Clock(schedule, find_controls(self.env))
        self._needs_reset = False

    def reset(self, **kwargs: Any) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(**kwargs)
        self._needs_reset = False
        return observation, {**info, "regime": self.clock.labels["regime"]}

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        if self._needs_reset:
            raise InvalidInput(_RESET_FIRST)
        observation, reward, terminated, truncated, info = self.env.step(action)
        if "regime" in info:
            raise InvalidInput(_SCHEDULED_TWICE)
        info = {**info, **self.clock.labels}
        if self.clock.tick():
            self._needs_reset = info["needs_reset"] = truncated = True
        return observation, reward, terminated, truncated, info


class ScheduledBatch(VectorWrapper[Any, Any, Any, Any, Any]):
    """What `Scheduled` gives for a vector env: all its worlds shift together."""

    def __init__(self, env: Batch, schedule: Schedule | Mapping[str, Any]) -> None:
        super().__init__(env)
        schedule = _for_unscheduled(env, schedule)
        self._resets_itself = resets_itself(env)
        self._needs_reset = False
        controls, batch = find_controls(env), env.unwrapped
        if isinstance(batch, SyncVectorEnv) and schedule.parameter_names:
            batch.envs = [_configurable(world) for world in batch.envs]
        elif isinstance(batch, AsyncVectorEnv):
            controls = controls if all(batch.call("has_wrapper_attr", "has_state")) else None
        self.clock = Clock(schedule, controls)

    def reset(self, **kwargs: Any) -> tuple[Any, dict[str, Any]]:
        self._needs_reset = False
        return self.env.reset(**kwargs)

    def step(self, actions: Any) -> BatchStep:
        if self._needs_reset:
            raise InvalidInput(_RESET_FIRST)
        observations, rewards, terminated, truncated, info = self.env.step(actions)
        if "regime" in info:
            raise InvalidInput(_SCHEDULED_TWICE)
        labels = dict(self.clock.labels)
        if self.clock.tick():
            labels["needs_reset"] = True
            truncated = np.ones(self.num_envs, bool)
            self._needs_reset = not self._resets_itself
            if self._resets_itself:
                observations, info = reset_within_step(self.env, observations, info, truncated)
        for key, value in labels.items():
            info[key] = np.full(self.num_envs, value, object)
            info[f"_{key}"] = np.ones(self.num_envs, bool)
        return observations, rewards, terminated, truncated, info


def find_clocks(env: AnyEnv) -> list[Clock]:
    """The clock that shifts `env`; or one for each world of a batch; or none."""
    for layer in layers(env):
        if isinstance(layer, Scheduled | ScheduledBatch):
            return [layer.clock]
    worlds = layer.envs if isinstance(layer, SyncVectorEnv) else []
    return [clock for world in worlds for clock in find_clocks(world)]


def _for_unscheduled(env: AnyEnv, schedule: Schedule | Mapping[str, Any]) -> Schedule:
    if find_clocks(env):
        raise InvalidInput(_SCHEDULED_TWICE)
    require_unrecorded(env, "Scheduled")
    return Schedule.parse(schedule)


def _configurable(env: gym.Env[Any, Any]) -> gym.Env[Any, Any]:
    return env if find_controls(env) is not None else Configurable(env)


_RESET_FIRST = "the new regime builds the world again: call reset() before the next step."
_SCHEDULED_TWICE = (
    "this env already has a schedule, or sets info['regime'] itself. Keep one of the two."
)
