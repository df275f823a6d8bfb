"""Worlds that a learner masters within seconds, and the runner's way of handing them over."""

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium.vector import SyncVectorEnv, VectorWrapper
from pettingzoo import ParallelEnv

NESTED = spaces.Dict(
    [
        ("target", spaces.Tuple((spaces.Discrete(3, start=-1), spaces.Box(10, 20, (1,))))),
        ("body", spaces.Dict({"grounded": spaces.MultiBinary(1)})),
    ]
)
MIXED = spaces.Dict(
    [
        ("move", spaces.Box(10, 20, (1,))),
        ("turn", spaces.Discrete(3, start=-1)),
        ("jump", spaces.Discrete(2)),
    ]
)
CHOICES = spaces.Dict([("turn", spaces.Discrete(3, start=-1)), ("jump", spaces.Discrete(2))])


class Imitate(gym.Env):
    """Pays up to 1 a step for actions that repeat the observation."""

    def __init__(self, action_space=MIXED):
        self.observation_space = NESTED
        self.action_space = action_space

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return self._draw(), {}

    def step(self, action):
        assert action in self.action_space
        turn, move = self.shown["target"]
        hits = [action["turn"] == turn, action["jump"] == self.shown["body"]["grounded"][0]]
        if "move" in action:
            hits.append(1 - abs(action["move"][0] - move[0]) / 5)
        self.steps += 1
        return self._draw(), float(np.mean(hits)), False, self.steps == 10, {"steps": self.steps}

    def _draw(self):
        random = self.np_random
        self.shown = {
            "target": (random.integers(-1, 2), random.uniform(10, 20, 1).astype(np.float32)),
            "body": {"grounded": random.integers(2, size=1, dtype=np.int8)},
        }
        return self.shown


class Brightness(gym.Env):
    """Pays 1 for telling which half of a picture is bright."""

    action_space = spaces.Discrete(2)

    def __init__(self, with_vector=False):
        picture = spaces.Box(0, 255, (36, 36, 3), np.uint8)
        self.with_vector = with_vector
        self.observation_space = (
            spaces.Dict(camera=picture, speed=spaces.Box(0, 1, (2,))) if with_vector else picture
        )

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self._draw(), {}

    def step(self, action):
        reward = float(np.all(action == self.bright))
        return self._draw(), reward, True, False, {}

    def _draw(self):
        self.bright = self.np_random.integers(2)
        picture = np.zeros((36, 36, 3), np.uint8)
        np.split(picture, 2)[self.bright][:] = 255
        return (
            {"camera": picture, "speed": np.zeros(2, np.float32)} if self.with_vector else picture
        )


class Pair(ParallelEnv):
    """Two agents, each paid 1 a step for naming the side that it is shown."""

    def __init__(self):
        self.metadata, self.possible_agents = {}, ["left", "right"]
        self.sides = spaces.Discrete(2)

    def observation_space(self, agent):
        return self.sides

    action_space = observation_space

    def reset(self, seed=None, options=None):
        self.agents, self.steps = list(self.possible_agents), 0
        return self._shown(), self._each({})

    def step(self, actions):
        rewards = {agent: float(actions[agent] == side) for agent, side in self._shown().items()}
        self.steps += 1
        self.agents = [] if self.steps == 10 else self.agents
        return (
            self._shown(),
            rewards,
            self._each(False),
            self._each(not self.agents),
            self._each({}),
        )

    def _shown(self):
        return {"left": self.steps % 2, "right": 1 - self.steps % 2}

    def _each(self, value):
        return dict.fromkeys(self.possible_agents, value)


class Ongoing(gym.Wrapper):
    """As in a run, `reset` starts an episode only where the last one has ended."""

    def __init__(self, env, seed=0):
        super().__init__(env)
        self.current, self.steps = env.reset(seed=seed), 0

    def reset(self, **_):
        if self.current is None:
            self.current = self.env.reset()
        return self.current

    def step(self, action):
        outcome = self.env.step(action)
        self.current = None if outcome[2] or outcome[3] else (outcome[0], outcome[4])
        self.steps += 1
        return outcome


class OngoingBatch(VectorWrapper):
    def __init__(self, make, worlds, seed=0):
        super().__init__(SyncVectorEnv([make] * worlds, autoreset_mode="SameStep"))
        self.current = self.env.reset(seed=seed)

    def reset(self, **_):
        return self.current

    def step(self, actions):
        outcome = self.env.step(actions)
        self.current = outcome[0], outcome[4]
        return outcome


def mean_reward(act, env, steps=100):
    env = Ongoing(env, seed=123)
    return np.mean([env.step(act(env.reset()[0]))[1] for _ in range(steps)])


def same_weights(first, second):
    pairs = zip(first.policy.parameters(), second.policy.parameters(), strict=True)
    return all((a == b).all() for a, b in pairs)
