"""Scores a frozen policy on every regime, away from the training world."""

import math
import statistics
from collections.abc import Callable, Mapping
from typing import Any

import gymnasium as gym

from worldbridge.continual.schedule import Schedule
from worldbridge.continual.scheduled import SCHEDULE_KEY, Scheduled, set_clock
from worldbridge.protocol.errors import BridgeError
from worldbridge.worlds.randomness import own_random_numbers


def probe(
    act: Callable[[Any], Any],
    make_env: Callable[[], gym.Env[Any, Any]],
    schedule: Schedule | Mapping[str, Any],
    steps: int = 1000,
    seed: int = 0,
) -> dict[str, dict[str, Any]]:
    """Run `act` for `steps` steps under each regime, each time in a new world seeded with `seed`.

    For each regime that is not an alias, this gives `mean_reward` per step, the number of
    `episodes` that ended and their `mean_return`. Global random states are left as they were.
    """
    schedule = Schedule.parse(schedule)
    scores = {}
    for regime in schedule.originals:
        with own_random_numbers(seed), make_env() as world:
            env = world if SCHEDULE_KEY in world.metadata else Scheduled(world, schedule)
            set_clock(env, 0, held=regime.regime_id)
            scores[regime.regime_id] = _score(act, env, steps, seed)
    return scores


def _score(
    act: Callable[[Any], Any], env: gym.Env[Any, Any], steps: int, seed: int
) -> dict[str, Any]:
    returns: list[float] = []
    running = 0.0
    observation, info = env.reset(seed=seed)
    for _ in range(steps):
        observation, reward, terminated, truncated, info = env.step(act(observation))
        running += float(reward)
        if not math.isfinite(running):
            raise BridgeError(f"a probe of {info['regime']!r} was paid a reward of {reward}.")
        if terminated or truncated:
            returns.append(running)
            running = 0.0
            observation, info = env.reset()
    return {
        "mean_reward": (sum(returns) + running) / steps,
        "mean_return": statistics.fmean(returns) if returns else None,
        "episodes": len(returns),
    }
