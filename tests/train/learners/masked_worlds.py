"""Worlds that fail when an action that they have ruled out is taken."""

import gymnasium as gym
import numpy as np
from gymnasium import spaces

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
