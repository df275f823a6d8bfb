"""Plays a policy for some episodes or steps, in one world or a batch, and sums up its rewards."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode

from worldbridge.continual.actors import Actor, acting_on
from worldbridge.continual.batch import Batch
from worldbridge.protocol.errors import BridgeError
from worldbridge.worlds.own_reward import LIFE_LOST, WORLD_REWARD

LONGEST_EPISODE = 30_000
"""ALE's own limit is 27,000 steps."""

_SUCCESS = ("success", "is_success")
Score = dict[str, Any]


@dataclass
class _Episode:
    reward: float = 0.0
    paid: float = 0.0
    length: int = 0
    success: bool | None = None
    is_whole: bool = False


@dataclass(frozen=True)
class Rollout:
    """How long to play."""

    episodes: int | None
    steps: int | None = None
    """The most to take in all. Only one world may be given."""
    longest: int = LONGEST_EPISODE
    """Where an episode is given up."""
    patience: int | None = None
    """Go on this far, or to the world's time limit, in case the episode ends. If it does not, score
    only the first `longest` steps."""

    def score(
        self, env: Any, actor: Actor, seeds: list[int], before_step: Callable[[], Any] = bool
    ) -> Score:
        """Reset each world of `env` with its seed, and play. A batch has same-step autoreset."""
        batch = Batch.of(env, (WORLD_REWARD, LIFE_LOST, *_SUCCESS))
        act, size = acting_on(batch, actor), batch.size
        longest = max(self.patience, _time_limit(env)) if self.patience else self.longest
        # Each world has its own share, since the first to end would favour short episodes.
        shares = [len(range(row, self.episodes or 2**62, size)) for row in range(size)]
        current = {row: _Episode() for row in range(size) if shares[row]}
        played: list[_Episode] = []
        early = None
        observations, info = batch.reset(seed=batch.per_world(seeds))
        starting, taken = np.ones(size, bool), 0
        while current and taken != self.steps:
            before_step()
            step, taken = batch.step(act(observations, info, starting)), taken + 1
            ended = [bool(a or b) for a, b in zip(step.terminated, step.truncated, strict=True)]
            to_reset = [False] * size if batch.mode is AutoresetMode.SAME_STEP else list(ended)
            for row, episode in list(current.items()):
                own = step.infos[row]
                _add_step(episode, step.rewards[row], own, info)
                episode.is_whole = ended[row] and not own.get(LIFE_LOST)
                if episode.is_whole or episode.length == longest:
                    played.append(current.pop(row))
                    shares[row] -= 1
                    if shares[row]:
                        current[row] = _Episode()
                        to_reset[row] |= not ended[row]
                elif episode.length == self.longest:
                    early = replace(episode)
            if current and True in to_reset:
                observations, info = batch.restart(step, to_reset)
            else:
                observations, _, _, _, info = step.result
            starting = np.logical_or(ended, to_reset)
        if early and not played[0].is_whole:
            played = [early]
        return _summarize(played, next(iter(current.values()), _Episode()))


def _time_limit(env: Any) -> int:
    """The steps within which the world says that an episode ends, or 0 if that is out of reach."""
    if (spec := env.spec) is None:
        return 0
    if spec.max_episode_steps:
        return int(spec.max_episode_steps) if spec.max_episode_steps <= LONGEST_EPISODE else 0
    return LONGEST_EPISODE if spec.kwargs.get("max_num_frames_per_episode") else 0


def _add_step(episode: _Episode, paid: Any, own: Mapping[str, Any], info: Any) -> None:
    episode.reward += float(reward := own.get(WORLD_REWARD, paid))
    episode.paid += float(paid)
    episode.length += 1
    if not math.isfinite(episode.reward):
        regime = np.ravel(info.get("regime", "default"))[0]
        raise BridgeError(f"a probe of {str(regime)!r} was paid a reward of {reward}.")
    for key in _SUCCESS if own else ():
        if isinstance(own.get(key), int | float | np.number | np.bool_):
            episode.success = bool(episode.success or own[key])


def _summarize(played: list[_Episode], last: _Episode) -> Score:
    """`last` is where the steps ran out. It counts only if it had outlived every other episode."""
    steps = sum(each.length for each in played) + last.length
    reward = math.fsum(each.reward for each in (*played, last))
    counted = played + [last] * all(last.length > each.length for each in played)
    whole = sum(each.is_whole for each in counted)
    score: Score = {
        "mean_reward": reward / steps,
        "mean_return": fmean(each.reward for each in counted),
        "mean_length": fmean(each.length for each in counted),
        "episodes": whole,
        "unfinished": len(counted) - whole,
        "steps": steps,
    }
    if any(each.success is not None for each in counted):
        score["success_rate"] = fmean(bool(each.success) for each in counted)
    if any(each.paid != each.reward for each in (*played, last)):
        score["paid"] = {
            "mean_reward": sum(each.paid for each in (*played, last)) / steps,
            "mean_return": sum(each.paid for each in counted) / len(counted),
        }
    return score
