"""The default normalisation helps with any units, and does no harm at a shift."""

from functools import partial

import gymnasium as gym
import numpy as np
import pytest

from tests.train.learners.toys import Ongoing, OngoingBatch, mean_reward
from worldbridge.train.learners import DQN, PPO

BEACONS = np.array([(0.0, 0.6), (-0.6, -0.4)])
MOVES = np.array([(0.2, 0.0), (-0.2, 0.0), (0.0, 0.2), (0.0, -0.2)])
FLAGS = np.array([0, 0, 1, 1, 1])
SETTINGS = {"learning_rate": 1e-3, "n_steps": 64, "batch_size": 128, "n_epochs": 8, "gamma": 0.9}


class Rooms(gym.Env):
    """Pays for nearness to the room's beacon. It shows the position, and a flag for each room."""

    observation_space = gym.spaces.Box(-np.inf, np.inf, (5,))
    action_space = gym.spaces.Discrete(len(MOVES))

    def __init__(self, shown, room=0):
        self.shown, self.room = shown, room

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position, self.steps = self.np_random.uniform(-1, 1, 2), 0
        return self._observe(), {}

    def step(self, action):
        self.position, self.steps = (self.position + MOVES[action]).clip(-1, 1), self.steps + 1
        reward = max(0.0, 1 - float(np.hypot(*(self.position - BEACONS[self.room]))))
        return self._observe(), reward, False, self.steps == 16, {}

    def _observe(self):
        numbers = np.concatenate([self.position, np.eye(3)[self.room]])
        return np.float32(self.shown(numbers, self.np_random))


def score(learner, shown, room):
    return mean_reward(partial(learner.act, sample=True), Rooms(shown, room), 320)


@pytest.mark.parametrize(
    "shown",
    [
        lambda numbers, random: numbers,
        lambda numbers, random: numbers * (1 + 9 * FLAGS),
        lambda numbers, random: numbers + FLAGS * random.normal(0, 1e-3, 5),
        lambda numbers, random: 1000 * numbers + 5000,
    ],
    ids=["flags", "large flags", "noisy flags", "other units"],
)
def test_ppo_learns_on_when_a_constant_input_starts_to_move(shown):
    learner = PPO(Rooms.observation_space, Rooms.action_space, 0, ent_coef=0.01, **SETTINGS)
    for room, least in (0, 0.7), (1, 0.58):
        learner.learn(OngoingBatch(partial(Rooms, shown, room), 8), 1024)
        assert score(learner, shown, room) > least


def test_ppo_learns_from_tiny_numbers_only_if_they_are_normalised():
    def shown(numbers, random):
        return numbers / 1000

    for setting, has_learned in (True, True), ("running", True), (False, False):
        learner = PPO(
            Rooms.observation_space,
            Rooms.action_space,
            0,
            normalize_observations=setting,
            **SETTINGS,
        )
        learner.learn(OngoingBatch(partial(Rooms, shown), 8), 512)
        assert (score(learner, shown, 0) > 0.6) == has_learned


@pytest.mark.parametrize(("kind", "params"), [(PPO, {"n_steps": 64}), (DQN, {})])
@pytest.mark.parametrize(("setting", "is_kept"), [(True, True), ("running", False)])
def test_with_its_weights_still_a_policy_stays_the_same_through_a_shift(
    kind, params, setting, is_kept
):
    params = params | {"learning_rate": 1e-2, "final_learning_rate": 0, "decay_steps": 512}
    learner = kind(
        Rooms.observation_space, Rooms.action_space, 0, normalize_observations=setting, **params
    )
    first = Rooms(lambda numbers, random: numbers)
    observations = np.array([first.reset(seed=seed)[0] for seed in range(200)])
    learner.learn(Ongoing(first), 512)
    before = learner.act_on_batch(observations)
    learner.learn(Ongoing(Rooms(lambda numbers, random: 100 * numbers + 50, room=1)), 512)
    assert len(set(before)) > 1
    assert (learner.act_on_batch(observations) == before).all() == is_kept
