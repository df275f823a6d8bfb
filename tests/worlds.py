"""Worlds for the bridge's tests."""

import ctypes
import os
import string
import subprocess
import sys
import time
from pathlib import Path
from typing import ClassVar

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv, ParallelEnv


def every_space():
    box = spaces.Box(-1, 1, (2,))
    only_int64 = gym.__version__ in ("1.2.0", "1.2.1")
    narrow = {} if only_int64 else {"narrow": spaces.Discrete(3, dtype=np.uint8)}
    return {
        "box": spaces.Box(np.float32([-1, -np.inf, 0]), np.float32([1, 5, np.inf])),
        "scalar": spaces.Box(0, 1, (), np.float64),
        "half": spaces.Box(0, 1, (2, 1), np.float16),
        "image": spaces.Box(0, 255, (48, 48, 3), np.uint8),
        "flags": spaces.Box(0, 1, (3,), np.bool_),
        "empty": spaces.Box(0, 1, (0,)),
        "offset": spaces.Discrete(5, start=-2),
        **narrow,
        "grid": spaces.MultiDiscrete([[2, 3], [4, 5]], np.int16, start=[[0, -1], [7, 0]]),
        "bits": spaces.MultiBinary(4),
        "bit_grid": spaces.MultiBinary([2, 2]),
        "text": spaces.Text(12, min_length=0, charset="zé✓\0\n" + string.digits),
        "unsorted": spaces.Dict([("z", box), ("a", spaces.Discrete(2))]),
        "numbered": spaces.Dict({1: box, 2: spaces.Tuple([box, spaces.MultiBinary(2)])}),
        "mixed": spaces.Tuple([spaces.Text(3), spaces.Dict({"b": box})]),
        "sequence": spaces.Sequence(spaces.Dict({"b": box})),
        "stacked": spaces.Sequence(spaces.Tuple([box, spaces.Discrete(3)]), stack=True),
        "graph": spaces.Graph(box, spaces.Discrete(3)),
        "nodes": spaces.Graph(spaces.Discrete(4), None),
        "one_of": spaces.OneOf([box, spaces.Text(4), spaces.Discrete(2)]),
    }


class Echo(gym.Env):
    """Observes the action that it got, in an episode of three steps. Options become its info."""

    def __init__(self, space=None):
        self.observation_space = self.action_space = space or spaces.Discrete(3)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.observation_space.seed(int(self.np_random.integers(2**31)))
        self.steps = int(self.np_random.integers(2))
        return self.observation_space.sample(), options or {}

    def step(self, action):
        self.steps += 1
        info = {"steps": self.steps, "nested": {"odd": True}} if self.steps % 2 else {}
        return action, self.steps / 3, self.steps == 3, False, info

    def get_state(self):
        return self.steps

    def set_state(self, state):
        self.steps = state


class Troubled(gym.Env):
    """Counts its steps in an array that it reuses, and misbehaves when an action says so."""

    ACTIONS = ("fine", "raise", "exit", "die", "crash", "sleep", "wedge", "slow", "spawn")
    ACTIONS += ("bad_shape", "bad_info", "bad_reward", "old_gym")
    action_space = spaces.Discrete(len(ACTIONS))

    def __init__(self, size=1, closed_marker=None, key="secret"):
        self.observation_space = spaces.Box(0, np.inf, (size,))
        self.count = np.zeros(size, np.float32)
        self.closed_marker, self.key, self.pid, self.child = closed_marker, key, os.getpid(), None

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.count[:] = 0
        return self.count, {"pid": self.pid}

    def step(self, action):
        trouble = self.ACTIONS[action]
        match trouble:
            case "raise":
                raise ZeroDivisionError("the pole fell through the floor")
            case "exit":
                sys.exit(1)
            case "die":
                print("out of apples")
                os._exit(7)
            case "crash":
                ctypes.string_at(0)
            case "sleep":
                time.sleep(600)
            case "wedge":
                ctypes.PyDLL(None).sleep(600)  # Holds the interpreter's lock.
            case "old_gym":
                return self.count, 0.0, False, {}
            case "slow":
                time.sleep(0.05)
            case "spawn":
                self.child = subprocess.Popen(["sleep", "600"], close_fds=False).pid
        self.count += 1
        observation = np.zeros(5, np.float32) if trouble == "bad_shape" else self.count
        info = {"deep": [{"thing": object()}]} if trouble == "bad_info" else {}
        return observation, None if trouble == "bad_reward" else 1.0, False, False, info

    def close(self):
        if self.closed_marker:
            time.sleep(0.2)
            with Path(self.closed_marker).open("a") as marker:
                marker.write("closed ")
            raise OSError("the disk is full")


TROUBLE = {name: index for index, name in enumerate(Troubled.ACTIONS)}


class Windy(gym.Env):
    """A world with its own parameters, data and state."""

    observation_space = spaces.Box(-np.inf, np.inf, (1,), np.float64)
    action_space = spaces.Discrete(2)
    data_keys = ("position",)

    def __init__(self, wind=0.5):
        self.parameters = {"wind": wind, "width": 1}
        self.wind = wind

    def check_parameters(self, parameters):
        if parameters["wind"] < 0:
            raise ValueError("the wind blows one way")

    def configure(self, parameters):
        self.wind = parameters["wind"]
        self.observation_space = spaces.Box(-np.inf, np.inf, (parameters["width"],), np.float64)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position = 0.0
        return np.array([self.position]), {}

    def step(self, action):
        self.position += self.wind * self.np_random.uniform(0.9, 1.1)
        return np.array([self.position]), 0.0, False, False, {}

    def get_data(self, keys):
        return {"position": self.position}

    def get_state(self):
        return {"position": self.position, "random": self.np_random.bit_generator.state}

    def set_state(self, state):
        self.position, self.np_random.bit_generator.state = state["position"], state["random"]


class Relay(ParallelEnv):
    """`first` leaves after step 2, `late` joins at step 1, and all is over after step 4."""

    metadata: ClassVar = {"name": "relay"}
    possible_agents: ClassVar = ["first", "stayer", "late"]

    def __init__(self, alike=False, pay=1.0):
        self.pay = pay
        self._seen = {name: spaces.Box(0, 9, (1,)) for name in self.possible_agents}
        self._done = {name: spaces.Discrete(3) for name in self.possible_agents}
        if not alike:
            self._done["late"] = spaces.Box(-1, 1, (2,))

    def observation_space(self, agent):
        return self._seen[agent]

    def action_space(self, agent):
        return self._done[agent]

    def reset(self, seed=None, options=None):
        self.random, self.steps, self.agents = np.random.default_rng(seed), 0, ["first", "stayer"]
        return self._observe(), {name: {} for name in self.agents}

    def step(self, actions):
        self.steps += 1
        self.agents = self.agents + ["late"] * (self.steps == 1)
        rewards = {name: self.pay * float(np.sum(actions.get(name, 0))) for name in self.agents}
        terminated = {name: name == "first" and self.steps == 2 for name in self.agents}
        truncated = dict.fromkeys(self.agents, self.steps == 4)
        observations, infos = self._observe(), {name: {"at": self.steps} for name in self.agents}
        self.agents = [name for name in self.agents if not (terminated[name] or truncated[name])]
        return observations, rewards, terminated, truncated, infos

    def _observe(self):
        return {name: np.float32([self.steps + self.random.random()]) for name in self.agents}


class Nim(AECEnv):
    """Two players take one or two of five stones in turn. Whoever takes the last one wins."""

    metadata: ClassVar = {"name": "nim"}
    possible_agents: ClassVar = ["left", "right"]
    _stones, _takes = spaces.Discrete(6), spaces.Discrete(2, start=1)

    def observation_space(self, agent):
        return self._stones

    def action_space(self, agent):
        return self._takes

    def observe(self, agent):
        return np.int64(self.stones)

    def reset(self, seed=None, options=None):
        self.stones, self.agents, self.agent_selection = 5, list(self.possible_agents), "left"
        self.rewards, self._cumulative_rewards = (dict.fromkeys(self.agents, 0) for _ in "ab")
        self.terminations, self.truncations = (dict.fromkeys(self.agents, False) for _ in "ab")
        self.infos = {name: {} for name in self.agents}

    def step(self, action):
        if self.terminations[self.agent_selection]:
            return self._was_dead_step(action)
        self.stones = max(self.stones - action, 0)
        if not self.stones:
            self.rewards = {name: 1 if name == self.agent_selection else -1 for name in self.agents}
            self.terminations = dict.fromkeys(self.agents, True)
        self.agent_selection = "right" if self.agent_selection == "left" else "left"
        return None
