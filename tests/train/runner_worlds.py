"""Worlds and learners that show what the runner did to them."""

import json
import os
import time
from pathlib import Path

import gymnasium as gym
import numpy as np
from pettingzoo import ParallelEnv

from worldbridge.train import StepwiseAlgorithm


class Counter(gym.Env):
    """Observes its age, pays `pay` plus noise, and can be told to fail at a given age."""

    observation_space = gym.spaces.Box(0, np.inf, (1,), np.float64)
    action_space = gym.spaces.Discrete(2)

    def __init__(
        self, lifetime=0, noise=0.0, delay=0.0, fail_at=-1, failure="exit", once=None, bound=9.0
    ):
        self.parameters = {"pay": 1.0}
        self.key, self.bound = 0, bound
        self.pay, self.lifetime, self.noise, self.delay = 1.0, lifetime, noise, delay
        self.fail_at, self.failure, self.once = fail_at, failure, once

    def configure(self, parameters):
        self.pay = parameters["pay"]

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.age, self.key = 0, self.key + 1 if seed is None else seed
        return np.array([0.0]), {}

    def step(self, action):
        if self.delay:
            time.sleep(self.delay)
        if self.age >= int(os.environ.get("SLOW_FROM", 10**9)):
            time.sleep(0.05)
        if self.age == self.fail_at and not (self.once and Path(self.once).exists()):
            if self.once:
                Path(self.once).touch()
            if self.failure == "nan":
                return np.array([0.0]), float("nan"), False, False, {}
            if self.failure == "exit":
                os._exit(7)
            raise RuntimeError(self.failure)
        self.age += 1
        luck = self.noise * (int(action) + np.random.default_rng([self.key, self.age]).random())
        info = {"reward_components": {"pay": self.pay, "luck": luck}, "upper_bound": self.bound}
        return np.array([float(self.age)]), self.pay + luck, self.age == self.lifetime, False, info


class Restorable(Counter):
    def get_state(self):
        return [self.age, self.key]

    def set_state(self, state):
        self.age, self.key = state


class Paying(Restorable):
    def __init__(self, pay=1.0, actions=2, **settings):
        super().__init__(**settings)
        self.parameters, self.pay = {"pay": pay}, pay
        self.action_space = gym.spaces.Discrete(actions)


class PaysByAction(Counter):
    def __init__(self, pays):
        super().__init__()
        self.pays = pays

    def step(self, action):
        self.pay = self.pays.get(int(action), 0.0)
        return super().step(action)


class Rebuilt(gym.Env):
    """Its `size` is a constructor keyword, so a change builds it again. Logs each reset."""

    observation_space = gym.spaces.Discrete(100)
    action_space = gym.spaces.Discrete(2)

    def __init__(self, size=1, lifetime=0, log=None):
        self.size, self.lifetime, self.log = size, lifetime, log

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.age = 0
        if self.log:
            with Path(self.log).open("a") as file:
                file.write(f"{self.size} ")
        return self.size, {}

    def step(self, action):
        self.age += 1
        return self.size, float(self.size), self.age == self.lifetime, False, {}


class Pair(ParallelEnv):
    """Two like agents, paid 1 and 2, whose episodes last this many steps."""

    def __init__(self, lifetimes=(3, 3)):
        self.metadata, self.possible_agents = {}, ["a", "b"]
        self.lifetimes = dict(zip("ab", lifetimes, strict=True))

    def observation_space(self, agent):
        return Rebuilt.observation_space

    def action_space(self, agent):
        return Rebuilt.action_space

    def reset(self, seed=None, options=None):
        self.age, self.agents = 0, ["a", "b"]
        return {"a": 0, "b": 0}, {"a": {}, "b": {}}

    def step(self, actions):
        self.age += 1
        ended = {agent: self.age == self.lifetimes[agent] for agent in self.agents}
        self.agents = [agent for agent in ended if not ended[agent]]
        pay = {agent: 1.0 + (agent == "b") for agent in ended}
        infos = {agent: {} for agent in ended}
        return dict.fromkeys(ended, self.age), pay, ended, dict.fromkeys(ended, False), infos


class Witness(StepwiseAlgorithm):
    """Reports the ages that it saw in each window. It cannot be saved."""

    def __init__(self, observation_space, action_space, seed, told: bool = False):
        super().__init__(observation_space, action_space, seed)
        self.wants_shifts, self.seen, self.shifts = told, [], []

    def act(self, observation):
        return 0

    def observe(self, observation, action, reward, next_observation, terminated, truncated):
        self.seen.append([observation[0], next_observation[0]])

    def on_shift(self, regime):
        self.shifts.append(regime)

    def update(self):
        seen, self.seen = self.seen, []
        return {"seen": seen, "shifts": list(self.shifts), "seed": self.seed}


class OwnLoop:
    """A learner written as any Gymnasium loop is, which takes more steps than it is asked to."""

    def __init__(self, observation_space, action_space, seed):
        self.windows = 0

    def learn(self, env, steps):
        observation, _ = env.reset(seed=0)
        first = observation[0]
        for _ in range(steps + 1):
            env.step(env.action_space.sample())
        self.windows += 1
        env.close()
        threads = os.environ.get("OMP_NUM_THREADS")
        return {"first": first, "windows": self.windows, "threads": threads, "cwd": str(Path.cwd())}

    def act(self, observation):
        return int(np.random.randint(2))

    def save(self, folder):
        (folder / "windows.json").write_text(json.dumps(self.windows))

    def load(self, folder):
        self.windows = json.loads((folder / "windows.json").read_text())


class LoadsByClass(OwnLoop):
    @classmethod
    def load(cls, folder):
        return cls(None, None, 0)


class LoadsAnother(OwnLoop):
    def load(self, folder):
        return type(self)(None, None, 0)


class Tells(Restorable):
    def step(self, action):
        *outcome, _ = super().step(action)
        return *outcome, {"names": np.array(["left", "right"]), "handle": object()}


class ReadsInfo(OwnLoop):
    def learn(self, env, steps):
        names = env.reset()[1].get("names", np.array([]))
        for _ in range(steps):
            env.step(0)
        return {"names": names.tolist()}


class KilledInSave(OwnLoop):
    def save(self, folder):
        super().save(folder)
        (folder / "large").touch()
        if self.windows and "DIE" in os.environ:
            os.kill(os.getpid(), 9)
