"""A user's own network for observations, in front of a learner's layers."""

import math
from collections.abc import Callable
from typing import Any, Self

import torch
from gymnasium import spaces
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from torch import Tensor, nn

from worldbridge.protocol.errors import InvalidInput
from worldbridge.protocol.tracebacks import users_traceback
from worldbridge.train.learners.adapter import Leaf, ObservationAdapter, find_choices
from worldbridge.train.learners.inputs import VECTOR
from worldbridge.train.learners.params import Features
from worldbridge.worlds.loading import load_object


class UsersFeatures(BaseFeaturesExtractor):
    """Gives the user's module each part of an observation under the world's name and in its shape.

    Args:
        space: What the learner's network takes.
        adapter: How that was made from the world's observations.
        features: Names the module's class, which is made as `Class(space, **kwargs)`.
    """

    def __init__(self, space: Any, adapter: ObservationAdapter, features: Features) -> None:
        super().__init__(space, features_dim=1)
        self._adapter = adapter
        parts = space.spaces if isinstance(space, spaces.Dict) else {adapter.keys[0]: space}
        shown = {_name(leaf): parts[key] for key, leaf in adapter.images.items()}
        shown |= {_name(leaf): leaf.space for leaf in adapter.leaves}
        self._is_nested = isinstance(adapter.world_space, spaces.Dict | spaces.Tuple)
        kind = load_object(features.name)
        blank = {key: torch.zeros(2, *part.shape or ()) for key, part in parts.items()}
        try:
            self.module = kind(
                spaces.Dict(shown) if self._is_nested else shown[""], **features.kwargs
            )
            if not isinstance(self.module, nn.Module):
                raise TypeError("it is no torch.nn.Module")
            with torch.no_grad():
                sample = self.eval()(blank)
        except (AssertionError, AttributeError, KeyError, RuntimeError, TypeError) as error:
            raise InvalidInput(
                f"the features {features.name} do not work on {adapter.world_space}: {error}. "
                "They are made as Class(observation_space, **kwargs), and called on a batch.\n\n"
                + users_traceback(error).rstrip()
            ) from None
        if not isinstance(sample, Tensor) or sample.dim() != 2 or len(sample) != 2:
            raise InvalidInput(
                f"the features {features.name} gave {getattr(sample, 'shape', sample)!r:.100} for "
                "2 observations. Return one row of numbers for each, as nn.Flatten() does."
            )
        self._features_dim = sample.shape[1]

    def forward(self, observations: Any) -> Any:
        adapter = self._adapter
        parts = observations if isinstance(observations, dict) else {adapter.keys[0]: observations}
        shown = {_name(leaf): parts[key] for key, leaf in adapter.images.items()}
        if adapter.leaves:
            shapes = [_shape(leaf) for leaf in adapter.leaves]
            columns = parts[VECTOR].split([math.prod(shape) for shape in shapes], dim=1)
            for leaf, shape, rows in zip(adapter.leaves, shapes, columns, strict=True):
                shown[_name(leaf)] = rows.reshape(-1, *shape)
        return self.module(shown if self._is_nested else shown[""])

    def apply(self, fn: Callable[[nn.Module], None]) -> Self:
        """Stable-Baselines3 initialises a policy through this, and would erase trained weights."""
        return self


def _name(leaf: Leaf) -> str:
    return "/".join(map(str, leaf.path))


def _shape(leaf: Leaf) -> tuple[int, ...]:
    return leaf.shape if find_choices(leaf.space) is None else (spaces.flatdim(leaf.space),)
