"""An env or a vector env as rows, one for each world. One world is a batch of one.

Schedules, reward terms, traces and the learners are each written once, for rows, and the two
adapters here give them either kind of env. Rows are lists, since arrays of one element would take
longer than a small world's step.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import Space
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import iterate

from worldbridge.continual.vector_info import (
    Info,
    InfoRows,
    after_reset,
    require_floats,
    set_entry,
    split,
)
from worldbridge.protocol.layouts import stack
from worldbridge.worlds.action_masks import ACTION_MASK
from worldbridge.worlds.own_reward import BOUNDS, LIFE_LOST, WORLD_REWARD
from worldbridge.worlds.saved_values import to_saved

LABELS = ("regime", "alias_of", "applied", "needs_reset", "cut_short")
"""What a schedule adds to `info`."""
REPORTED = ("action_valid", "reward_components", *BOUNDS, WORLD_REWARD, LIFE_LOST)
"""What a world may report in `info`, for the trace."""

Result = tuple[Any, Any, Any, Any, Info]
_NO_LABELS: Mapping[str, Any] = {}


class Step:
    """What every world gave for one action. To change a list, put a new one in its place."""

    labels = _NO_LABELS
    """To be added to each world's `info`."""
    hidden: Sequence[str] = ()
    """Keys of `info` that no longer describe the rewards, and are to be left out."""
    cut_short: Sequence[bool] = ()
    """If a shift truncated this step, which worlds had not ended their episodes themselves."""
    precedes_shift = False
    """The worlds were given another regime's parameters, in place, after this step."""
    action_masks: Sequence[Any] = ()
    """Each world's, or None, if a change of parameters has outdated those in its `info`."""
    resetting: Sequence[bool] = ()
    """If any world spent this step on a next-step autoreset, which ones did."""

    def __init__(
        self,
        result: Result,
        rewards: list[Any],
        terminated: list[Any],
        truncated: list[Any],
        infos: list[Info],
    ) -> None:
        self.result = result
        """As the env returned it."""
        self.rewards, self.terminated, self.truncated = rewards, terminated, truncated
        self.infos = infos
        """Of the step itself, even where a reset followed. In a batch, only the keys asked for."""


class Batch(ABC):
    """The rows of `env`. Actions and observations stay in the env's own form."""

    size: int
    is_vector: bool
    mode: AutoresetMode
    info: Info
    """As the env gave it with the observations that `reset` or `advance` last returned."""
    observation_space: Space[Any]
    """Of one world, as is `action_space`."""
    action_space: Space[Any]

    def __init__(self, env: Any, keys: Sequence[str]) -> None:
        self.env, self._keys = env, keys

    @staticmethod
    def of(env: Any, keys: Sequence[str] = ()) -> "Batch":
        """The batch for either kind of env. `keys` are those of `info` that the caller reads."""
        return (_Vector if isinstance(env, VectorEnv) else _Single)(env, keys)

    def reset(self, **keywords: Any) -> tuple[Any, Info]:
        observations, self.info = self.env.reset(**keywords)
        return observations, self.info

    @abstractmethod
    def step(self, actions: Any) -> Step: ...

    def reset_as_step(self) -> Step:
        """Spend a step on resetting every world, as only next-step autoreset does."""
        raise NotImplementedError

    @abstractmethod
    def result(self, step: Step) -> Result:
        """What the env's kind returns for this step, with the changes that were made to it."""

    @abstractmethod
    def restart(self, step: Step, worlds: Sequence[bool]) -> tuple[Any, Info]:
        """Reset these worlds within the step, and give the observations and `info` that follow."""

    def restart_after_shift(self, step: Step) -> None:  # noqa: B027
        """Reset again the worlds that reset themselves in this step, under the old regime."""

    @abstractmethod
    def advance(self, actions: Any) -> tuple[Any, Any, Any, Any, Mapping[int, Any]]:
        """Step, and reset the worlds that end, as a learner does.

        Returns:
            The next observations; the rewards and the two end flags, each a sequence; and the
            final observation of each world that ended, by its row.
        """

    @abstractmethod
    def rows(self, observations: Any) -> Sequence[Any]:
        """Each world's observation."""

    @abstractmethod
    def info_rows(self, info: Info) -> Sequence[Info]:
        """Each world's `info`."""

    @abstractmethod
    def stack(self, actions: list[Any]) -> Any:
        """Each world's action, in the form that the env takes."""

    @abstractmethod
    def per_world(self, values: list[Any]) -> Any:
        """A seed for each world, in the form that the env takes."""

    @abstractmethod
    def labelled(self, info: Info, labels: Mapping[str, Any]) -> Info:
        """`info` with these entries for every world."""


class _Single(Batch):
    size, is_vector, mode = 1, False, AutoresetMode.DISABLED

    def __init__(self, env: Any, keys: Sequence[str]) -> None:
        super().__init__(env, keys)
        self.observation_space, self.action_space = env.observation_space, env.action_space

    def step(self, actions: Any) -> Step:
        _, reward, terminated, truncated, info = result = self.env.step(actions)
        return Step(result, [reward], [terminated], [truncated], [info])

    def result(self, step: Step) -> Result:
        info = step.infos[0]
        if step.labels:
            info = {**info, **step.labels}
        if step.action_masks and step.action_masks[0] is not None:
            info = {**info, ACTION_MASK: step.action_masks[0]}
        if step.cut_short:
            info = {**info, "cut_short": step.cut_short[0]}
        if step.hidden:
            info = _without(info, step.hidden)
        return step.result[0], step.rewards[0], step.terminated[0], step.truncated[0], info

    def restart(self, step: Step, worlds: Sequence[bool]) -> tuple[Any, Info]:
        # Copied, since a world may reuse its observation's array for the next episode.
        step.result = (to_saved(step.result[0]), *step.result[1:])
        return self.reset()

    def advance(self, actions: Any) -> tuple[Any, Any, Any, Any, Mapping[int, Any]]:
        observation, reward, terminated, truncated, self.info = self.env.step(actions)
        if terminated or truncated:
            return self.reset()[0], (reward,), (terminated,), (truncated,), {0: observation}
        return observation, (reward,), (terminated,), (truncated,), _NO_FINALS

    def rows(self, observations: Any) -> Sequence[Any]:
        return (observations,)

    def info_rows(self, info: Info) -> Sequence[Info]:
        return (info,)

    def stack(self, actions: list[Any]) -> Any:
        return actions[0]

    def per_world(self, values: list[Any]) -> Any:
        return values[0]

    def labelled(self, info: Info, labels: Mapping[str, Any]) -> Info:
        return {**info, **labels}


class _Vector(Batch):
    is_vector = True

    def __init__(self, env: Any, keys: Sequence[str]) -> None:
        super().__init__(env, keys)
        self.size = env.num_envs
        self.mode = AutoresetMode(env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP))
        self.observation_space = env.single_observation_space
        self.action_space = env.single_action_space
        self._ended = np.zeros(self.size, bool)
        self._everyone = np.ones(self.size, bool)
        self._no_infos: list[Info] = [{}] * self.size

    def reset(self, **keywords: Any) -> tuple[Any, Info]:
        self._ended &= ~np.asarray((keywords.get("options") or {}).get("reset_mask", True), bool)
        return super().reset(**keywords)

    def step(self, actions: Any) -> Step:
        return self._as_step(self.env.step(actions))

    def reset_as_step(self) -> Step:
        observations, info = self.env.reset()
        flags = np.zeros((2, self.size), bool)
        return self._as_step((observations, np.zeros(self.size), flags[0], flags[1], info))

    def _as_step(self, result: Result) -> Step:
        _, rewards, terminated, truncated, info = result
        self._given = np.asarray(rewards).tolist(), np.asarray(truncated).tolist()
        ends = np.asarray(terminated).tolist()
        step = Step(result, self._given[0], ends, self._given[1], self._infos(info))
        if self.mode is AutoresetMode.NEXT_STEP and self._ended.any():
            step.resetting = self._ended.tolist()
        return step

    def result(self, step: Step) -> Result:
        if step.action_masks:
            self._renew_masks(step)
        observations, rewards, terminated, truncated, info = step.result
        if step.rewards is not self._given[0]:
            rewards = np.array(step.rewards)
        if step.truncated is not self._given[1]:
            truncated = np.array(step.truncated)
        if self.mode is AutoresetMode.NEXT_STEP:
            self._ended = np.logical_or(terminated, truncated)
        if step.hidden:
            info = _without(info, step.hidden)
            if "final_info" in info:
                info["final_info"] = _without(info["final_info"], step.hidden)
        if step.cut_short:
            info["cut_short"], info["_cut_short"] = np.array(step.cut_short), self._everyone.copy()
        return observations, rewards, terminated, truncated, self.labelled(info, step.labels)

    def restart(self, step: Step, worlds: Sequence[bool]) -> tuple[Any, Info]:
        self._renew_masks(step)  # First, since a new episode has a mask of its own.
        observations, *scores, info = step.result
        chosen, rows = np.array(worlds, bool), self.rows(observations)
        final_obs = info.get("final_obs", np.full(self.size, None))
        for world in np.flatnonzero(
            chosen & ~info.get("_final_obs", np.zeros_like(chosen))
        ).tolist():
            final_obs[world] = to_saved(rows[world])
        observations, first = self.reset(options=None if chosen.all() else {"reset_mask": chosen})
        info = after_reset(info, first, final_obs, chosen)
        step.result = (observations, scores[0], scores[1], scores[2], info)
        return observations, info

    def restart_after_shift(self, step: Step) -> None:
        ended = np.logical_or(step.terminated, step.truncated)
        # Agents that share a world cannot be reset apart.
        are_worlds = getattr(self.env.unwrapped, "num_worlds", self.size) == self.size
        if self.mode is AutoresetMode.SAME_STEP and (ended.any() if are_worlds else ended.all()):
            self.restart(step, ended.tolist())

    def advance(self, actions: Any) -> tuple[Any, Any, Any, Any, Mapping[int, Any]]:
        observations, rewards, terminated, truncated, info = self.env.step(actions)
        ended = np.logical_or(terminated, truncated).nonzero()[0].tolist()
        finals, self.info = {world: info["final_obs"][world] for world in ended}, info
        return observations, rewards.tolist(), terminated.tolist(), truncated.tolist(), finals

    def rows(self, observations: Any) -> Sequence[Any]:
        return list(iterate(self.env.observation_space, observations))

    def info_rows(self, info: Info) -> Sequence[Info]:
        return InfoRows(info, self.size)

    def stack(self, actions: list[Any]) -> Any:
        return stack(self.action_space, actions)

    def per_world(self, values: list[Any]) -> Any:
        return values

    def labelled(self, info: Info, labels: Mapping[str, Any]) -> Info:
        for key, value in labels.items():
            column = info[key] = np.empty(self.size, object)
            column.fill(value)
            info[f"_{key}"] = self._everyone.copy()
        return info

    def _renew_masks(self, step: Step) -> None:
        masks, step.action_masks = step.action_masks, ()
        for world, mask in enumerate(masks):
            set_entry(step.result[4], ACTION_MASK, world, self.size, mask)

    def _infos(self, info: Info) -> list[Info]:
        final = info.get("final_info", {})
        if info.keys().isdisjoint(self._keys) and final.keys().isdisjoint(self._keys):
            return self._no_infos
        if "reward_components" in self._keys:
            require_floats(info)
            require_floats(final)
        rows = split(info, self.size, self._keys)
        if "final_info" in info:
            finals = split(final, self.size, self._keys)
            for world in np.flatnonzero(info["_final_info"]):
                # A schedule around the whole batch labels the step outside `final_info`.
                labels = {key: rows[world][key] for key in LABELS if key in rows[world]}
                rows[world] = finals[world] | ({} if "regime" in finals[world] else labels)
        return rows


_NO_FINALS: Mapping[int, Any] = {}


def _without(info: Mapping[str, Any], keys: Sequence[str]) -> Info:
    return {key: value for key, value in info.items() if key.lstrip("_") not in keys}
