"""Stepping any env as fast as it goes, and timing several side by side."""

import itertools
import os
import statistics
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

ROUNDS = int(os.environ.get("WORLDBRIDGE_BENCHMARK_ROUNDS", "5"))
SECONDS_A_ROUND = 0.2


class Stepper(NamedTuple):
    """A function that steps, for a contender that keeps a core busy for some seconds after it."""

    step: Callable[[], int]
    settle_seconds: float


def actions_of(space):
    """An endless, repeatable sequence that costs nothing to draw."""
    space.seed(0)
    samples = [space.sample() for _ in range(256)]
    return itertools.cycle([int(a) if isinstance(a, np.integer) else a for a in samples])


def env_stepper(env):
    """A function that steps once and says how many world steps that was. Resets take time too."""
    actions = actions_of(env.action_space)
    env.reset(seed=0)

    def step():
        _, _, terminated, truncated, _ = env.step(next(actions))
        if terminated or truncated:
            env.reset()
        return 1

    return step


def vector_stepper(envs):
    """For next-step autoreset. A batch counts its resets as steps, and a batch of one does not."""
    actions = actions_of(envs.action_space)
    envs.reset(seed=0)

    def step_batch():
        envs.step(next(actions))
        return envs.num_envs

    def step_one():
        _, _, terminated, truncated, _ = envs.step(next(actions))
        if terminated[0] or truncated[0]:
            envs.step(next(actions))
        return 1

    return step_batch if envs.num_envs > 1 else step_one


def pool_stepper(pool):
    actions = actions_of(pool.action_space)
    pool.reset(seed=0)

    def step():
        pool.step(next(actions))
        return pool.batch_size

    return step


def rate(step, seconds):
    steps, began = 0, time.perf_counter()
    while (elapsed := time.perf_counter() - began) < seconds:
        steps += step()
    return steps / elapsed


def side_by_side(steppers, seconds=SECONDS_A_ROUND):
    """Each stepper's median rate over rounds in which they take turns, each after a warm-up."""
    rounds = {name: [] for name in steppers}
    for _ in range(ROUNDS):
        for name, stepper in steppers.items():
            step, settle_seconds = stepper if isinstance(stepper, Stepper) else (stepper, 0)
            rate(step, seconds / 4)
            rounds[name].append(rate(step, seconds))
            time.sleep(settle_seconds)
    return {name: statistics.median(rates) for name, rates in rounds.items()}


def print_row(*cells, is_header=False):
    shown = [f"{cell:,.0f}" if isinstance(cell, float) else str(cell or "") for cell in cells]
    print(f"| {' | '.join(shown)} |", flush=True)
    if is_header:
        print("|---" * len(cells) + "|")
