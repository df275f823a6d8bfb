"""Plays a saved policy's episodes, to be watched."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from worldbridge.continual.actors import acting_on
from worldbridge.continual.batch import Batch
from worldbridge.train.policy import SavedPolicy
from worldbridge.worlds.own_reward import LIFE_LOST, WORLD_REWARD


@dataclass(frozen=True)
class Episode:
    """One that was played."""

    returns: list[float]
    """In the world's own reward: one, or one for each agent."""
    steps: int
    has_ended: bool


def play_episode(
    policy: SavedPolicy,
    env: Any,
    seed: int,
    *,
    sample: bool,
    max_steps: int,
    on_frame: Callable[[], None],
) -> Episode:
    """Play one episode, which its seed alone decides.

    Args:
        policy: Chooses the actions.
        env: From `policy.make_env`. Where agents share it, each one's first episode counts.
        seed: Of the world and of the policy's draws.
        sample: Draw actions as in training.
        max_steps: After which an episode is left unfinished.
        on_frame: Called after the reset and after each step.
    """
    batch = Batch.of(env, (WORLD_REWARD, LIFE_LOST))
    act = acting_on(batch, policy.make_actor(batch.size, sample=sample, seed=seed))
    observations, info = batch.reset(seed=seed)
    returns, playing = np.zeros(batch.size), np.ones(batch.size, bool)
    starting, steps = playing.copy(), 0
    on_frame()
    while playing.any() and steps < max_steps:
        step, steps = batch.step(act(observations, info, starting)), steps + 1
        observations, *_, info = batch.result(step)
        on_frame()
        rows = list(zip(step.infos, step.rewards, strict=True))
        returns += playing * [each.get(WORLD_REWARD, reward) for each, reward in rows]
        starting = np.logical_or(step.terminated, step.truncated)
        playing &= ~starting | [LIFE_LOST in each for each, _ in rows]
        if starting.any() and playing.any() and not batch.is_vector:
            observations, info = batch.reset()
    return Episode(returns.tolist(), steps, not playing.any())
