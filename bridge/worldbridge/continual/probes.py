"""Scores a frozen policy on every regime, away from the training world."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from typing import Any

import gymnasium as gym

from worldbridge.continual.actors import RowActor, with_info
from worldbridge.continual.rollouts import LONGEST_EPISODE, Rollout, Score
from worldbridge.continual.schedule import Schedule
from worldbridge.continual.scheduled import SCHEDULE_KEY, Scheduled, set_clock
from worldbridge.continual.sections import Count, Section
from worldbridge.worlds.randomness import own_random_numbers

DEFAULT_EPISODES = 10
DEFAULT_STEPS = 1000
"""For a world that never ends."""
STEPS_TO_FIND_AN_END = 10_000
"""In a world that states no time limit."""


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
    schedule = Schedule.parse(schedule)
    budget = Budget.parse({"episodes": episodes, "steps": steps})
    owner = getattr(act, "__self__", act)
    policy = (
        with_info(act, not greedy),
        on_episode_start or getattr(owner, "on_episode_start", None),
    )

    def play(regime: str, rollout: Rollout) -> Score:
        with own_random_numbers(seed), closing(make_env()) as world:
            env = world if SCHEDULE_KEY in world.metadata else Scheduled(world, schedule)
            set_clock(env, 0, held=regime)
            actor = RowActor([policy], (env.observation_space, env.action_space))
            return rollout.score(env, actor, [seed])

    names = [regime.regime_id for regime in schedule.originals]
    return score_regimes(play, names, budget, {})


def score_regimes(
    play: Callable[[str, Rollout], Score],
    regimes: Sequence[str],
    budget: Budget,
    endless: dict[str, bool],
    *,
    may_end: bool = True,
    longest_seen: int = 0,
) -> dict[str, Score]:
    """Each regime's score: of whole episodes where they end, and of a number of steps elsewhere.

    Args:
        play: Plays in new worlds that stay in the regime.
        regimes: Their names.
        budget: What the user asked for.
        endless: Whether each regime's world is taken never to end. It is found once and filled
            in, so that a regime's scores are alike from one probe to the next.
        may_end: False if the world is said to be persistent, and is searched for no end.
        longest_seen: The length of the longest whole episode of training.
    """
    if budget.steps:
        limited = Rollout(budget.episodes, budget.steps, budget.steps)
        return {name: play(name, limited) for name in regimes}
    # An end that the untrained policy never reached may be one that training has reached since.
    again = LONGEST_EPISODE if longest_seen > DEFAULT_STEPS else None
    at_first = STEPS_TO_FIND_AN_END if may_end else DEFAULT_STEPS
    scores, found = {}, dict(endless)
    for name in regimes:
        if endless.get(name) is not False:
            patience = again if name in endless else at_first
            first = play(name, Rollout(1, longest=DEFAULT_STEPS, patience=patience))
            found[name] = not (first["episodes"] and patience)
            if not first["episodes"]:
                scores[name] = first
    for name in regimes:
        if name not in scores:
            longest = DEFAULT_STEPS if found[name] else LONGEST_EPISODE
            scores[name] = play(name, Rollout(budget.episodes or DEFAULT_EPISODES, longest=longest))
    endless.update(found)  # Only now, since a probe that is stopped is done again.
    return {name: scores[name] for name in regimes}
