"""Scores a frozen policy on every regime, away from the training world."""

import math
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from statistics import fmean
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode

from worldbridge.continual.actors import Actor, RowActor, acting_on, with_info
from worldbridge.continual.batch import Batch
from worldbridge.continual.schedule import Schedule
from worldbridge.continual.scheduled import SCHEDULE_KEY, Scheduled, set_clock
from worldbridge.continual.sections import Count, Section
from worldbridge.protocol.errors import BridgeError
from worldbridge.worlds.own_reward import LIFE_LOST, WORLD_REWARD
from worldbridge.worlds.randomness import own_random_numbers

DEFAULT_EPISODES = 10
DEFAULT_STEPS = 1000
"""For a world that never ends."""
STEPS_TO_FIND_AN_END = 10_000
"""In a world that states no time limit."""
LONGEST_EPISODE = 30_000
"""ALE's own limit is 27,000 steps."""

_SUCCESS = ("success", "is_success")
Score = dict[str, Any]


class Budget(Section):
    """How long a policy is probed on one regime. With both, the first that is reached counts."""

    episodes: Count | None = None
    steps: Count | None = None


def probe(
    act: Callable[..., Any],
    make_env: Callable[[], gym.Env[Any, Any]],
    schedule: Schedule | Mapping[str, Any],
    steps: int | None = None,
    seed: int = 0,
    *,
    episodes: int | None = None,
    greedy: bool = False,
    on_episode_start: Callable[[], Any] | None = None,
) -> dict[str, Score]:
    """Score a policy on each regime that is not an alias, each time in a new world.

    By default a world with episodes is played for 10 whole ones, and one that never ends for 1,000
    steps. Global random states are left as they were.

    Args:
        act: Gives the action for an observation. It gets `info` and `sample` if it takes them.
        make_env: Makes one world.
        schedule: The regimes.
        steps: The most to take in each regime.
        seed: Of each world, and of the global generators.
        episodes: How many to play in each regime.
        greedy: Pass `sample=False`.
        on_episode_start: Clears the policy's memory. If `act` is a method, its object's
            `on_episode_start` is the default.

    Returns:
        For each regime, the fields of a `probe` event's scores.
    """
    schedule, budget = (
        Schedule.parse(schedule),
        Budget.parse({"episodes": episodes, "steps": steps}),
    )
    owner = getattr(act, "__self__", act)
    policy = (
        with_info(act, not greedy),
        on_episode_start or getattr(owner, "on_episode_start", None),
    )

    def play_in(regime: str, play: Play) -> Score:
        with own_random_numbers(seed), closing(make_env()) as world:
            env = world if SCHEDULE_KEY in world.metadata else Scheduled(world, schedule)
            set_clock(env, 0, held=regime)
            actor = RowActor([policy], (env.observation_space, env.action_space))
            return play.score(env, actor, [seed])

    names = [regime.regime_id for regime in schedule.originals]
    return {name: follow_protocol(partial(play_in, name), budget, None)[0] for name in names}


def follow_protocol(
    run: Callable[["Play"], Score], budget: Budget, is_endless: bool | None, may_end: bool = True
) -> tuple[Score, bool]:
    """One regime's score, and whether its world is taken never to end.

    Args:
        run: Plays as it is told, in new worlds.
        budget: What the user asked for.
        is_endless: As the first probe of this regime found, so that all its scores are alike.
        may_end: False if the world is said to be persistent, and is not to be searched for an end.
    """
    episodes = budget.episodes or DEFAULT_EPISODES
    if budget.steps:
        return run(Play(budget.episodes, budget.steps, budget.steps)), False
    if is_endless is not False:
        first = run(Play(1, longest=DEFAULT_STEPS, searches=is_endless is None and may_end))
        if not first["episodes"]:
            return first, True
    longest = DEFAULT_STEPS if is_endless else LONGEST_EPISODE
    return run(Play(episodes, longest=longest)), bool(is_endless)


@dataclass
class _Episode:
    reward: float = 0.0
    paid: float = 0.0
    length: int = 0
    success: bool | None = None
    is_whole: bool = False


@dataclass(frozen=True)
class Play:
    """One stretch of play, in one world or a batch."""

    episodes: int | None
    steps: int | None = None
    """The most to take in all. Only one world may be given."""
    longest: int = LONGEST_EPISODE
    """Where an episode is given up."""
    searches: bool = False
    """Go on well past `longest`, in case the episode ends. If it does not, score only so far."""

    def score(
        self, env: Any, actor: Actor, seeds: list[int], before_step: Callable[[], Any] = bool
    ) -> Score:
        """Reset each world of `env` with its seed, and play. A batch has same-step autoreset."""
        batch = Batch.of(env, (WORLD_REWARD, LIFE_LOST, *_SUCCESS))
        act, size = acting_on(batch, actor), batch.size
        longest = _patience(env) if self.searches else self.longest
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


def _patience(env: Any) -> int:
    spec = env.spec
    has_limit = spec and (spec.max_episode_steps or spec.kwargs.get("max_num_frames_per_episode"))
    return LONGEST_EPISODE if has_limit else STEPS_TO_FIND_AN_END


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
