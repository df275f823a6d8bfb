"""Worlds and wrappers that keep their state, and their random numbers, in every usual way."""

import random
from random import random as uniform

import gymnasium as gym
import numpy as np
from gymnasium.wrappers import NormalizeObservation

from worldbridge.continual import Scheduled


class Drifter(gym.Env):
    """Draws from all three generators, in its constructor too, and only late from `random`."""

    observation_space = gym.spaces.Box(-np.inf, np.inf, (2,), np.float64)
    action_space = gym.spaces.Discrete(2)

    def __init__(self, pull=0.1):
        self.pull, self.home = pull, np.random.normal()

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position, self.age = np.random.normal() + self.np_random.normal(), 0
        return np.array([self.position, self.home]), {"action_mask": np.ones(2, np.int8)}

    def step(self, action):
        self.age += 1
        gust = uniform() + random.gauss(0, 1) if self.age > 4 else 0
        self.position += int(action) - 0.5 - self.pull * self.position + gust + np.random.normal()
        observation = np.array([self.position, self.home])
        return observation, -abs(self.position - self.home), self.age == 9, False, {}

    def get_state(self):
        return [self.position, self.age]

    def set_state(self, state):
        self.position, self.age = state


class SeedsItself(Drifter):
    """As much published code does, with None too."""

    def reset(self, *, seed=None, options=None):
        np.random.seed(seed)
        random.seed(seed)
        return super().reset(seed=seed)


class Stateless(Drifter):
    get_state = set_state = None


class Gauge(gym.Env):
    """Pays for saying whether `level` is high. It reads about `level`."""

    observation_space = gym.spaces.Box(-np.inf, np.inf, (1,), np.float32)
    action_space = gym.spaces.Discrete(2)

    def __init__(self, size=1):
        self.level = 100.0

    def read(self):
        self.is_high = self.np_random.random() < 0.5
        return np.array([self.level + 10 * self.is_high], np.float32)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.read(), {}

    def step(self, action):
        reward = float(action == self.is_high)
        return self.read(), reward, False, False, {}


def normalized_gauge(size=1):
    return NormalizeObservation(Gauge(size))


def normalized_cartpole(sutton_barto_reward=False):
    env = gym.make("CartPole-v1", sutton_barto_reward=sutton_barto_reward)
    return Revealing(NormalizeObservation(env))


OWN_SCHEDULE = {
    "order": "cycle",
    "regimes": [
        {"regime_id": "earth", "duration_steps": 11},
        {"regime_id": "swaying", "duration_steps": 7, "gravity": {"sine": [5, 15]}},
        {"regime_id": "sparse", "duration_steps": 9, "sutton_barto_reward": True},
    ],
}


def scheduled_cartpole():
    return Scheduled(gym.make("CartPole-v1"), OWN_SCHEDULE)


class Revealing(gym.Wrapper):
    """Adds the observation to the reward, so that a trace shows it. It keeps nothing."""

    def step(self, action):
        observation, reward, *rest = self.env.step(action)
        seen = np.asarray(observation, np.float64).ravel()
        return observation, float(reward + seen @ np.cos(np.arange(len(seen))) / 64), *rest


class Bonus(gym.RewardWrapper):
    parameters = {"bonus": 0.0}  # noqa: RUF012

    def configure(self, parameters):
        self.bonus = parameters["bonus"]

    def reward(self, reward):
        return reward + getattr(self, "bonus", 0.0)


class Scale(gym.RewardWrapper):
    """Its parameter is a keyword, so a change builds the world again."""

    def __init__(self, env, scale=1.0):
        super().__init__(env)
        self.parameters = {"scale": scale}

    def reward(self, reward):
        return reward * self.parameters["scale"]


class Noisy(gym.RewardWrapper):
    """Draws as it is made, before a reset and after a step, and keeps only its first draw."""

    def __init__(self, env):
        super().__init__(env)
        self.bias = np.random.random()

    def reset(self, **keywords):
        random.random()
        return self.env.reset(**keywords)

    def reward(self, reward):
        return reward + self.bias + np.random.normal() + uniform() + self.np_random.random()


class Fatigue(gym.RewardWrapper):
    """Counts steps, and cannot save the count."""

    def __init__(self, env):
        super().__init__(env)
        self.steps = 0

    def reward(self, reward):
        self.steps += 1
        return reward - self.steps / 100


class SavedFatigue(Fatigue):
    def get_state(self):
        return self.steps

    def set_state(self, state):
        self.steps = state


class Sign:
    """Says whether its observation is above 0: right only behind the trained normaliser."""

    def __init__(self, observation_space, action_space, seed):
        pass

    def learn(self, env, steps):
        for _ in range(steps):
            env.reset()
            env.step(np.zeros(env.action_space.shape, int))
        return {}

    def act(self, observation):
        return int(observation[0] > 0)

    def save(self, folder):
        pass

    def load(self, folder):
        pass


class OwnLoop(Sign):
    """Draws from each generator that a learner is handed, and learns in whole windows."""

    def __init__(self, observation_space, action_space, seed):
        self.action_space, self.windows = action_space, 0

    def learn(self, env, steps):
        _, info = env.reset()
        keys = sorted(key for key in info if key not in ("episode", "_episode"))
        for _ in range(steps):
            actions = [env.action_space.sample() for _ in range(2)]
            _, _, terminated, truncated, _ = env.step(actions[np.random.randint(2)])
            if np.any(terminated) or np.any(truncated):
                env.reset()
        self.windows += 1
        drawn = float(np.sum(self.action_space.sample())) + random.random()
        return {"windows": self.windows, "drawn": drawn, "keys": len(keys)}

    def act(self, observation):
        return self.action_space.sample()

    def save(self, folder):
        (folder / "windows").write_text(str(self.windows))

    def load(self, folder):
        self.windows = int((folder / "windows").read_text())
