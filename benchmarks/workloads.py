"""The worlds that are timed. Their steps cost next to nothing, unless said, so the bridge shows."""

import string
import time
from functools import partial
from typing import ClassVar

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium.wrappers import TransformObservation
from pettingzoo import ParallelEnv

EPISODE_STEPS = 500


class Still(gym.Env):
    """Gives one observation over and over, so that no time goes on making it."""

    def __init__(self, observations, actions=None, info=None, busy_seconds=0.0):
        self.observation_space = observations
        self.action_space = actions or spaces.Discrete(4)
        observations.seed(0)
        self._observation, self._info, self._busy = observations.sample(), info or {}, busy_seconds

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self._steps = 0
        return self._observation, self._info

    def step(self, action):
        self._steps += 1
        if self._busy:
            compute(self._busy)
        return self._observation, 0.0, False, self._steps >= EPISODE_STEPS, self._info


class Uneven(gym.Env):
    """A step computes for 100 µs. One in a hundred ends the episode, and a reset takes 10 ms."""

    observation_space, action_space = spaces.Box(-1, 1, (8,)), spaces.Discrete(4)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self._steps_left = int(self.np_random.integers(50, 151))
        compute(10e-3)
        return np.zeros(8, np.float32), {}

    def step(self, action):
        self._steps_left -= 1
        compute(100e-6)
        return np.zeros(8, np.float32), 0.0, not self._steps_left, False, {}


class Crowd(ParallelEnv):
    """Sixteen agents that see 32 floats each."""

    metadata: ClassVar = {"name": "crowd"}
    possible_agents: ClassVar = [f"agent_{index}" for index in range(16)]
    _seen, _done = spaces.Box(-1, 1, (32,)), spaces.Discrete(4)

    def observation_space(self, agent):
        return self._seen

    def action_space(self, agent):
        return self._done

    def reset(self, seed=None, options=None):
        self.agents = list(self.possible_agents)
        self._observations = {agent: self._seen.sample() for agent in self.agents}
        return self._observations, {agent: {} for agent in self.agents}

    def step(self, actions):
        rewards, flags = dict.fromkeys(self.agents, 0.0), dict.fromkeys(self.agents, False)
        return self._observations, rewards, flags, flags, {agent: {} for agent in self.agents}


def compute(seconds):
    due = time.thread_time() + seconds
    while time.thread_time() < due:
        pass


def minigrid():
    """Without its mission, since PufferLib carries no text."""
    env = gym.make("minigrid:MiniGrid-DoorKey-8x8-v0")
    return TransformObservation(
        env, _without_mission, spaces.Dict(_without_mission(env.observation_space))
    )


def _without_mission(observation):
    return {"direction": observation["direction"], "image": observation["image"]}


def frames(height, width):
    return Still(spaces.Box(0, 255, (height, width, 3), np.uint8))


def floats(count):
    return spaces.Box(-1, 1, (count,))


def dict_observations():
    nested = spaces.Dict(speed=floats(3), gear=spaces.Discrete(5))
    picture = spaces.Box(0, 255, (32, 32, 3), np.uint8)
    return Still(spaces.Dict(rays=floats(64), picture=picture, body=nested))


def text_observations():
    return Still(spaces.Text(2000, min_length=2000, charset=string.printable))


def large_info():
    unit = {"health": 0.5, "team": 2, "name": "scout", "at": [3, 4], "alive": True}
    return Still(floats(8), info={f"unit_{index}": dict(unit) for index in range(20)})


def continuous_actions():
    return Still(floats(376), floats(17))


def slow():
    return Still(floats(8), busy_seconds=0.002)


WORLDS = {
    "CartPole": partial(gym.make, "CartPole-v1"),
    "84x84 frames": partial(frames, 84, 84),
    "210x160 frames": partial(frames, 210, 160),
    "640x480 frames": partial(frames, 480, 640),
    "Dict observations": dict_observations,
    "2 KB of Text": text_observations,
    "large nested info": large_info,
    "continuous actions": continuous_actions,
    "FrozenLake": partial(gym.make, "FrozenLake-v1"),
    "2 ms steps": slow,
    "Breakout": partial(gym.make, "ale_py:ALE/Breakout-v5"),
    "Hopper": partial(gym.make, "Hopper-v5"),
    "MiniGrid": minigrid,
    "uneven worlds": Uneven,
}
