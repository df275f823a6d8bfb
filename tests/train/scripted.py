"""Worlds and policies whose scores are known by construction."""

import itertools
import os
from pathlib import Path

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from worldbridge.train import StepwiseAlgorithm


class Task(gym.Env):
    """Shows its task. Action 1 pays `scale`, and an episode has `length` steps (0: no end)."""

    observation_space, action_space = spaces.Discrete(4), spaces.Discrete(2)

    def __init__(self, length=5, task=0, scale=1.0, succeeds=False):
        self.parameters = {"task": task, "scale": scale}
        self.length, self.succeeds, self.age = length, succeeds, 0

    def configure(self, parameters):
        self.parameters = dict(parameters)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.age = 0
        return self.parameters["task"], {"age": 0}

    def step(self, action):
        self.age += 1
        task, scale = self.parameters["task"], self.parameters["scale"]
        info = {"age": self.age, "upper_bound": scale}
        info |= {"success": bool(action)} if self.succeeds else {}
        return task, scale * int(action), self.age == self.length, False, info

    def get_state(self):
        return self.age

    def set_state(self, state):
        self.age = state


class Keeps(Task):
    """Pays for every step that it has ever taken, whatever the resets."""

    def __init__(self, log):
        super().__init__()
        self.taken, self.log = 0, Path(log)

    def reset(self, **keywords):
        with self.log.open("a") as file:
            print(os.getpid(), file=file)
        return super().reset(**keywords)

    def step(self, action):
        self.taken += 1
        observation, _, *rest = super().step(action)
        return observation, float(self.taken), *rest


class Keeping(gym.RewardWrapper):
    def __init__(self, env):
        super().__init__(env)
        self.steps = itertools.count(1)

    def reward(self, reward):
        return reward + next(self.steps)


class FarGoal(Task):
    """Pays 1, and ends, once action 1 has been taken `length` times."""

    def step(self, action):
        self.age += int(action)
        return 0, float(self.age == self.length), self.age == self.length, False, {}


class Lives(Task):
    """Loses one of its three lives at every second step, as ALE reports it."""

    def __init__(self):
        super().__init__(length=6)
        self.ale = self

    def lives(self):
        return 3 - self.age // 2

    def step(self, action):
        return super().step(1)


class LivesWithoutState(Lives):
    get_state = set_state = None


class Bonus(gym.Wrapper):
    """Brings a parameter, and so is part of the world."""

    def __init__(self, env, bonus=0.5):
        super().__init__(env)
        self.parameters = {"bonus": bonus}

    def step(self, action):
        observation, reward, *rest = self.env.step(action)
        return observation, reward + self.parameters["bonus"], *rest


class Twice(gym.Wrapper):
    def step(self, action):
        first = self.env.step(action)[1]
        observation, second, *rest = self.env.step(action)
        return observation, float(np.sign(first + second)), *rest


class Knows(StepwiseAlgorithm):
    """Solves a task, and the one `ahead` of it, `after` so many steps there. It forgets others."""

    def __init__(self, observation_space, action_space, seed, ahead=0, keeps=False, after=0):
        super().__init__(observation_space, action_space, seed)
        self.known, self.seen = set(), [0] * 4
        self.ahead, self.keeps, self.after = ahead, keeps, after

    def act(self, observation):
        return int(observation in self.known)

    def observe(self, observation, *_):
        self.seen[observation] += 1
        if self.seen[observation] > self.after:
            learned = {int(observation), int(observation) + self.ahead}
            self.known = learned | self.known if self.keeps else learned


class Always(StepwiseAlgorithm):
    def act(self, observation):
        return 1


class FollowsRegimes(StepwiseAlgorithm):
    """Takes action 1 while `info` agrees with what it was told."""

    told = "a"

    def on_shift(self, regime):
        self.told = regime

    def act(self, observation, info):
        return int(info.get("alias_of", info["regime"]) == self.told)


class Counts(StepwiseAlgorithm):
    """Takes action 1 only while its own count of the episode's steps agrees with `info`."""

    def __init__(self, observation_space, action_space, seed):
        super().__init__(observation_space, action_space, seed)
        self.ages = {}

    def on_episode_start(self):
        self.ages[self.world_index] = 0

    def act(self, observation, info):
        age = self.ages[self.world_index]
        self.ages[self.world_index] += 1
        return int(age == info["age"])

    def save(self, folder):
        np.save(folder / "ages.npy", np.array(list(self.ages.items())))

    def load(self, folder):
        self.ages = dict(np.load(folder / "ages.npy").tolist())
