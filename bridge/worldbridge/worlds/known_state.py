"""Where the state is in Gymnasium's own wrappers and envs, and in ALE's."""

from collections import deque
from typing import Any, NamedTuple

import numpy as np


class Attributes(NamedTuple):
    """The attributes of one class that change after it is made."""

    episode: tuple[str, ...] = ()
    """A reset starts these again."""
    lasting: tuple[str, ...] = ()
    """These outlive an episode, and so pass to a rebuilt world and to a probe's."""
    ignored: tuple[str, ...] = ()
    """These affect no observation, reward or end flag."""


_WRAPPERS = {
    "AtariPreprocessing": Attributes(("lives", "game_over", "obs_buffer")),
    "Autoreset": Attributes(("autoreset",)),
    "DelayObservation": Attributes(("observation_queue",)),
    "FrameStackObservation": Attributes(("obs_queue", "padding_value"), ignored=("stacked_obs",)),
    "HumanRendering": Attributes(ignored=("screen_size", "window", "clock")),
    "MaxAndSkipObservation": Attributes(("_obs_buffer",)),
    "NormalizeObservation": Attributes(lasting=("obs_rms",), ignored=("_update_running_mean",)),
    "NormalizeReward": Attributes(
        lasting=("return_rms", "discounted_reward"), ignored=("_update_running_mean",)
    ),
    "OrderEnforcing": Attributes(("_has_reset",)),
    "PassiveEnvChecker": Attributes(),
    "RecordEpisodeStatistics": Attributes(
        ("episode_returns", "episode_lengths"),
        ("episode_count", "time_queue", "return_queue", "length_queue"),
        ("episode_start_time",),
    ),
    "RecordVideo": Attributes(
        lasting=("episode_id", "step_id"),
        ignored=("_video_name", "recorded_frames", "recording", "render_history"),
    ),
    "RenderCollection": Attributes(ignored=("frame_list",)),
    "StickyAction": Attributes(
        ("last_action", "is_sticky_actions", "num_repeats", "repeats_taken")
    ),
    "TimeAwareObservation": Attributes(("timesteps",)),
    "TimeLimit": Attributes(("_elapsed_steps",)),
}
_PETTINGZOO_WRAPPERS = {
    "OrderEnforcingWrapper": Attributes(("_has_reset", "_has_updated")),
    "aec_to_parallel_wrapper": Attributes(("agents",)),
}
_ENVS = {
    "AcrobotEnv": Attributes(("state",)),
    "CartPoleEnv": Attributes(("state", "steps_beyond_terminated")),
    "Continuous_MountainCarEnv": Attributes(("state",)),
    "MountainCarEnv": Attributes(("state",)),
    "PendulumEnv": Attributes(("state", "last_u")),
    "BlackjackEnv": Attributes(
        ("dealer", "player", "dealer_top_card_suit", "dealer_top_card_value_str")
    ),
    "CliffWalkingEnv": Attributes(("s", "lastaction")),
    "FrozenLakeEnv": Attributes(("s", "lastaction")),
    "TaxiEnv": Attributes(("s", "lastaction", "fickle_step", "taxi_orientation")),
}
_MUJOCO = Attributes(
    ("goal", "goal_pos", "cylinder_pos", "init_qpos"), ignored=("data", "mujoco_renderer")
)
_ATARI = Attributes(ignored=("ale", "step", "reset"))


def wrapper_attributes(kind: type) -> Attributes | None:
    """The attributes of exactly this class of wrapper, if it is a known one."""
    tables = {"gymnasium": _WRAPPERS, "pettingzoo": _PETTINGZOO_WRAPPERS}
    is_batched = kind.__module__.startswith("gymnasium.wrappers.vector")
    table = {} if is_batched else tables.get(kind.__module__.partition(".")[0], {})
    return table.get(kind.__name__)


def env_state(env: Any) -> tuple[Attributes, "MujocoState | AtariState | None"] | None:
    """The attributes and the engine of a known env. A subclass may have more, so it is unknown."""
    module, name = type(env).__module__, type(env).__name__
    if module.startswith("gymnasium.envs.mujoco."):
        return _MUJOCO, MujocoState(env)
    if (module, name) == ("ale_py.env", "AtariEnv"):
        return _ATARI, AtariState(env)
    return (_ENVS[name], None) if module.startswith("gymnasium.envs.") and name in _ENVS else None


class MujocoState:
    """MuJoCo's state for the next integration, and the results of the last that envs read."""

    # Ant and Humanoid measure their speed from these, which lag the positions by one integration.
    _RESULTS = (
        *("xpos", "xquat", "xmat", "xipos", "ximat", "geom_xpos", "site_xpos", "subtree_com"),
        *("cinert", "cvel", "cfrc_ext", "qfrc_actuator", "qfrc_constraint", "sensordata"),
    )

    def __init__(self, env: Any) -> None:
        self._env = env

    def get_state(self) -> dict[str, Any]:
        import mujoco

        model, data, parts = self._env.model, self._env.data, mujoco.mjtState.mjSTATE_INTEGRATION
        inputs = np.empty(mujoco.mj_stateSize(model, parts))
        mujoco.mj_getState(model, data, inputs, parts)
        return {"inputs": inputs} | {name: getattr(data, name).copy() for name in self._RESULTS}

    def set_state(self, state: dict[str, Any]) -> None:
        import mujoco

        model, data, parts = self._env.model, self._env.data, mujoco.mjtState.mjSTATE_INTEGRATION
        mujoco.mj_setState(model, data, state["inputs"], parts)
        mujoco.mj_forward(model, data)
        mujoco.mj_setState(model, data, state["inputs"], parts)
        for name in self._RESULTS:
            getattr(data, name)[:] = state[name]


class AtariState:
    """The emulator's state, with the action that its sticky actions would repeat.

    ALE neither saves nor shows that action. It depends only on the last actions and on random
    numbers that ALE does save, so playing those actions again from an earlier state brings it back.
    """

    # The chance that so many frames in a row all repeat an earlier action is negligible.
    _STEPS = 64

    def __init__(self, env: Any) -> None:
        self._env, self._step, self._reset = env, env.step, env.reset
        self._stretches: deque[tuple[Any, list[Any]]] = deque(maxlen=2)
        # On the instance, beneath any wrapper that takes steps of its own.
        env.step, env.reset = self._noting_step, self._noting_reset

    def get_state(self) -> dict[str, Any]:
        stretches = [
            ((emulator.serialize(), random), list(actions))
            for (emulator, random), actions in self._stretches
        ]
        return {"stretches": stretches, "now": self._clone()[0].serialize()}

    def set_state(self, state: dict[str, Any]) -> None:
        from ale_py import ALEState

        self._noting_reset()
        for (emulator, random), actions in state["stretches"]:
            self._env.ale.restoreState(ALEState(emulator))
            self._env.np_random.bit_generator.state = random
            self._stretches.append((self._clone(), list(actions)))
            for action in actions:
                self._step(action)
        self._env.ale.restoreState(ALEState(state["now"]))

    def _clone(self) -> tuple[Any, Any]:
        return self._env.ale.cloneState(include_rng=True), self._env.np_random.bit_generator.state

    def _noting_step(self, action: Any) -> Any:
        if not self._stretches or len(self._stretches[-1][1]) == self._STEPS:
            self._stretches.append((self._clone(), []))
        outcome = self._step(action)
        self._stretches[-1][1].append(np.array(action) if self._env.continuous else int(action))
        return outcome

    def _noting_reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        self._stretches.clear()
        return self._reset(seed=seed, options=options)
