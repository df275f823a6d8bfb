"""The wrapper that shifts a world."""

from collections.abc import Mapping
from typing import Any

import gymnasium as gym
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv, VectorEnv

from worldbridge.continual.clock import SCHEDULED_TWICE, Clock, Configure
from worldbridge.continual.schedule import Schedule
from worldbridge.continual.wrapper import BatchWrapper, require_unrecorded
from worldbridge.protocol.errors import InvalidInput
from worldbridge.protocol.parameters import Configured
from worldbridge.worlds.adopted import adopt
from worldbridge.worlds.interface import World, WrapperState, find_world, layers

SCHEDULE_KEY = "regime_schedule"
"""Where in `metadata` an env shows its schedule, even from another process."""


class Scheduled(BatchWrapper, gym.utils.RecordConstructorArgs):
    """Takes a world, or all the worlds of a vector env together, through a schedule of regimes.

    Each step's `info` has `regime`, `alias_of` for an alias, and `applied` when the world was
    configured just before it. A shift that builds the world again truncates the old regime's last
    step and sets `info["needs_reset"]`. The clock runs across resets.

    Args:
        env: An env, or a vector env with any autoreset mode.
        schedule: The regimes and their order.

    >>> regimes = [{"regime_id": "moon", "duration_steps": 100, "gravity": 1.6}]
    >>> env = Scheduled(gym.make("CartPole-v1"), {"regimes": regimes})
    """

    state_name = "Scheduled"

    def __init__(self, env: Any, schedule: Schedule | Mapping[str, Any]) -> None:
        gym.utils.RecordConstructorArgs.__init__(self, schedule=schedule)
        if SCHEDULE_KEY in env.metadata:
            raise InvalidInput(SCHEDULED_TWICE)
        require_unrecorded(env, "Scheduled")
        schedule = Schedule.parse(schedule)
        if schedule.parameter_names and not isinstance(env, VectorEnv):
            env = adopt(env)
        super().__init__(env, ["regime"])
        self.metadata = {**env.metadata, SCHEDULE_KEY: schedule.model_dump(exclude_defaults=True)}
        self.clock = Clock(schedule, _find_configure(env) if schedule.parameter_names else None)
        self._needs_reset = False

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> Any:
        observations, info = super().reset(seed=seed, options=options)
        self._needs_reset = False
        return observations, self.batch.labelled(info, self.clock.regime_labels)

    def step(self, action: Any) -> Any:
        batch = self.batch
        if not self._needs_reset:
            step = batch.step(action)
        elif batch.mode is AutoresetMode.NEXT_STEP:
            step, self._needs_reset = batch.reset_as_step(), False
        else:
            raise InvalidInput(
                "the new regime builds the world again: call reset() before the next step."
            )
        if self.clock.process(step):
            self._needs_reset = batch.mode is not AutoresetMode.SAME_STEP
            if not self._needs_reset:
                batch.restart(step, step.truncated)
        elif step.precedes_shift:
            batch.restart_after_shift(step)
        return batch.result(step)

    def get_state(self) -> dict[str, Any]:
        return self.clock.get_state() | {"needs_reset": self._needs_reset}

    def set_state(self, state: Mapping[str, Any]) -> None:
        if self.clock.set_state(state):
            self.env.reset()  # Builds the regime's world, whose own state may be restored next.
        self._needs_reset = state.get("needs_reset", False)


def schedule_of(env: Any) -> Schedule | None:
    """The schedule of a `Scheduled` anywhere inside `env`, here or in a worker."""
    return Schedule.parse(env.metadata[SCHEDULE_KEY]) if SCHEDULE_KEY in env.metadata else None


def set_clock(env: Any, steps: int, held: str | None = None) -> None:
    """Move the clock of a `Scheduled` inside `env`, here or in a worker. A reset must follow.

    Args:
        env: An env that has a schedule.
        steps: How many steps have been taken.
        held: A regime to stay in, in place of the schedule.
    """
    state = {"steps": steps, "held": held}
    for layer in layers(env):
        if isinstance(layer, Scheduled):
            layer.clock.set_state(state)
            return
        if isinstance(layer, World):
            layer.set_wrapper_states([[(Scheduled.state_name, {"own": state})]] * layer.num_worlds)
            return


def without_clock(state: WrapperState) -> WrapperState:
    return [(name, saved) for name, saved in state if name != Scheduled.state_name]


def _find_configure(env: Any) -> Configure | None:
    if world := find_world(env):
        return world.configure
    batch = env.unwrapped
    if isinstance(batch, SyncVectorEnv):
        batch.envs = [adopt(each) for each in batch.envs]
    elif not (
        isinstance(batch, AsyncVectorEnv) and all(batch.call("has_wrapper_attr", "has_state"))
    ):
        return None

    def configure(parameters: Mapping[str, Any], check_only: bool = False) -> Configured:
        return Configured.join(batch.call("configure", parameters, check_only=check_only))

    return configure
