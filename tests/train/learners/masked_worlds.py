"""Worlds that fail when an action that they have ruled out is taken."""

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

SPACES = {
    "discrete": spaces.Discrete(5, start=-2),
    "choices": spaces.MultiDiscrete([3, 4]),
    "bits": spaces.MultiBinary(3),
    "tuple": spaces.Tuple([spaces.Discrete(3), spaces.Discrete(4)]),
    "mixed": spaces.Dict(move=spaces.Box(-1, 1), tool=spaces.Discrete(4), hand=spaces.Discrete(2)),
}


class Strict(gym.Env):
    """Allows two options of each choice, or one of a bit, and fails on any other."""

    observation_space = spaces.Box(0, 1, (2,))

    def __init__(self, actions="discrete", form="nested"):
        self.action_space, self._form = SPACES[actions], form

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self._draw()

    def step(self, action):
        taken = spaces.flatten(self._choices(self.action_space), self._choices(action))
        if isinstance(self.action_space, spaces.MultiBinary):
            taken = np.stack([1 - taken, taken], axis=1).ravel()
        if not self._flat[taken == 1].all():
            raise AssertionError(f"{action} is ruled out by {self._flat}")
        observation, info = self._draw()
        ending = self.np_random.random()
        return observation, 1.0, ending < 0.1, ending > 0.9, info

    def _choices(self, whole):
        if not isinstance(self.action_space, spaces.Dict):
            return whole
        kept = {key: whole[key] for key in self.action_space if key != "move"}
        return spaces.Dict(list(kept.items())) if isinstance(whole, spaces.Dict) else kept

    def _draw(self):
        space = self._choices(self.action_space)
        if isinstance(space, spaces.MultiBinary):
            nested = self.np_random.integers(3, size=3, dtype=np.int8)
            self._flat = np.stack([nested != 1, nested != 0], axis=1).ravel()
        else:
            parts = space.values() if isinstance(space, spaces.Dict) else space
            counts = [space.n] if isinstance(space, spaces.Discrete) else [each.n for each in parts]
            nested = tuple(np.int8(self.np_random.permutation(n) < n // 2) for n in counts)
            self._flat = np.concatenate(nested) != 0
            if isinstance(space, spaces.Dict):
                nested = dict(zip(space, nested, strict=True)) | {"move": None}
            nested = nested[0] if isinstance(space, spaces.Discrete) else nested
        masks = {"nested": nested, "flat": self._flat, "list": self._flat.tolist()}
        info = {"action_mask": masks[self._form]} if self._form in masks else {}
        return self.np_random.random(2, np.float32), info


class WithMethod(Strict):
    def __init__(self, actions="discrete"):
        super().__init__(actions, form="method")

    def action_masks(self):
        return self._flat


class InObservation(gym.Wrapper):
    """Shows the mask as PettingZoo's board games do, and leaves it out of `info`."""

    def __init__(self, env):
        super().__init__(env)
        mask = env.reset(seed=0)[1]["action_mask"]
        if isinstance(mask, dict):
            keys = [key for key in reversed(mask) if key != "move"]
            shown = spaces.Dict([(key, spaces.MultiBinary(len(mask[key]))) for key in keys])
        else:
            shown = spaces.Box(0, 1, mask.shape, np.int8)
        self.observation_space = spaces.Dict(board=env.observation_space, action_mask=shown)

    def reset(self, **keywords):
        return self._observe(*self.env.reset(**keywords)), {}

    def step(self, action):
        board, *scores, info = self.env.step(action)
        return self._observe(board, info), *scores, {}

    def _observe(self, board, info):
        mask = info["action_mask"]
        if isinstance(mask, dict):
            return {"board": board, "action_mask": {key: mask[key] for key in ("hand", "tool")}}
        return {"board": board, "action_mask": np.int8(mask)}


class Players(ParallelEnv):
    """Two agents, each in a `Strict` world of its own."""

    def __init__(self, is_observed):
        self.metadata, self.possible_agents = {}, ["a", "b"]
        show = InObservation if is_observed else gym.Wrapper
        self.worlds = {name: show(Strict("choices", "flat")) for name in self.possible_agents}

    def observation_space(self, agent):
        return self.worlds[agent].observation_space

    def action_space(self, agent):
        return self.worlds[agent].action_space

    def reset(self, seed=None, options=None):
        self.agents, self.steps = list(self.possible_agents), 0
        return self._by_agent(world.reset() for world in self.worlds.values())

    def step(self, actions):
        results = [self.worlds[name].step(actions[name]) for name in self.agents]
        self.steps += 1
        self.agents = [] if self.steps == 7 else self.agents
        return self._by_agent((o, r, False, not self.agents, info) for o, r, _, _, info in results)

    def _by_agent(self, rows):
        columns = zip(*rows, strict=True)
        return tuple(dict(zip(self.possible_agents, each, strict=True)) for each in columns)


class Doors(gym.Env):
    """A parameter locks two of its four doors. It has no mask once its episode is over."""

    observation_space, action_space = spaces.Discrete(8), spaces.Discrete(4)

    def __init__(self, form="flat"):
        self.parameters, self._form = {"locked": 0}, form
        if form == "nested":
            self.action_space = spaces.Dict(door=self.action_space)

    def configure(self, parameters):
        self.parameters = dict(parameters)

    def reset(self, *, seed=None, options=None):
        self.steps = 0
        return 0, {}

    def step(self, action):
        door = action["door"] if self._form == "nested" else action
        assert self._open()[door], f"door {door} is locked"
        self.steps += 1
        return self.steps, 0.0, self.steps == 7, False, {}

    def action_masks(self):
        flags = self._open()
        return {"flat": flags, "list": flags.tolist(), "nested": {"door": flags}}[self._form]

    def _open(self):
        return np.tile(np.arange(4) // 2 != self.parameters["locked"], (7, 1))[self.steps]
