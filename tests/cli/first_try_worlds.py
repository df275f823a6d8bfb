"""Worlds for `worldbridge train`."""

import gymnasium as gym
import numpy as np


class Silent(gym.Env):
    """Never pays and never ends. It gives frames, and has no window of its own."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 100}  # noqa: RUF012
    observation_space = action_space = gym.spaces.Discrete(2)

    def __init__(self, render_mode=None):
        self.render_mode = render_mode

    def reset(self, *, seed=None, options=None):
        return self.observation_space.sample(), {}

    def step(self, action):
        return self.observation_space.sample(), 0.0, False, False, {}

    def render(self):
        return np.zeros((31, 45, 3), np.uint8)


class Camera(Silent):
    observation_space = gym.spaces.Box(0, 255, (120, 160, 3), np.uint8)


class ColoursFirst(Silent):
    observation_space = gym.spaces.Box(0, 255, (3, 48, 48), np.uint8)
