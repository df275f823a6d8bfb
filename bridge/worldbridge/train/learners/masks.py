"""Reads the masks with which a world rules out actions."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from worldbridge.continual.vector_info import split
from worldbridge.protocol.errors import InvalidInput
from worldbridge.train.learners.adapter import ActionAdapter, Leaf, ObservationAdapter
from worldbridge.worlds.action_masks import ACTION_MASK

Allowed = NDArray[np.bool_]


class MaskReader:
    """Turns a world's `action_mask` into a row of flags, one for each option of each choice.

    A mask is in the `info` or in the observation. It is either flat, as sb3-contrib takes it, or
    nested as for Gymnasium's `sample`. Each method gives None if no world has a mask.
    """

    def __init__(
        self, observations: ObservationAdapter, actions: ActionAdapter, is_used: bool
    ) -> None:
        self._space = actions.world_space
        self._leaves = [
            (leaf, int(choices.counts.sum()))
            for leaf, choices in zip(actions.leaves, actions.choices, strict=True)
            if choices is not None
        ]
        self._counts = np.array(actions.counts, np.int64)
        self._starts = np.cumsum(self._counts) - self._counts
        self._width = sum(actions.counts)
        self._is_used = is_used and self._width > 0
        self.has_ruled_out = False
        """Whether any mask so far has ruled out an option."""
        self.observed = self._find_observed(observations.leaves) if self._is_used else []
        """The parts of the observation that hold a mask, in the order of the choices."""

    def of_worlds(self, observations: Any, infos: Sequence[Mapping[str, Any]]) -> Allowed | None:
        """From one observation or a batch, and each world's own `info`."""
        masks = [info.get(ACTION_MASK) for info in infos]
        if not self._is_used or all(mask is None for mask in masks):
            return self._with_observed(observations, None)
        return self._with_observed(observations, np.stack([self._flags(mask) for mask in masks]))

    def of_vector_env(self, observations: Any, info: dict[str, Any], worlds: int) -> Allowed | None:
        """From a vector env's observations and its batched `info`."""
        if not self._is_used or ACTION_MASK not in info:
            return self._with_observed(observations, None)
        masks = info[ACTION_MASK]
        is_flat = isinstance(masks, np.ndarray) and masks.shape == (worlds, self._width)
        if not is_flat or masks.dtype == object:
            return self.of_worlds(observations, split(info, worlds, [ACTION_MASK]))
        allowed = masks != 0
        if (is_given := info.get(f"_{ACTION_MASK}")) is not None:
            allowed[~is_given] = True  # Such a row may still hold the last episode's mask.
        return self._with_observed(observations, allowed)

    def _find_observed(self, leaves: Sequence[Leaf]) -> list[Leaf]:
        """A part of that name which does not fit the actions is an input like any other."""
        parts = {leaf.path[1:]: leaf for leaf in leaves if leaf.path[:1] == (ACTION_MASK,)}
        sizes = {path: math.prod(leaf.shape) for path, leaf in parts.items()}
        for wanted in {(): self._width}, {leaf.path: n for leaf, n in self._leaves}:
            if wanted.items() <= sizes.items():
                return [parts[path] for path in wanted]
        return []

    def _with_observed(self, observations: Any, allowed: Allowed | None) -> Allowed | None:
        if self.observed:
            parts = [x.pick(observations).reshape(-1, math.prod(x.shape)) for x in self.observed]
            shown = np.concatenate(parts, axis=1) != 0
            allowed = shown if allowed is None else allowed & shown
        return None if allowed is None else self._never_empty(allowed)

    def _never_empty(self, allowed: Allowed) -> Allowed:
        """A world that allows no option of a choice, as one that has ended may, still needs one."""
        self.has_ruled_out = self.has_ruled_out or not allowed.all()
        has_option = np.logical_or.reduceat(allowed, self._starts, axis=1)
        return allowed if has_option.all() else allowed | ~has_option.repeat(self._counts, axis=1)

    def _flags(self, mask: Any) -> Allowed:
        space = self._space
        if isinstance(mask, Mapping):
            is_nested = isinstance(space, spaces.Dict) and mask.keys() <= space.keys()
        else:
            is_nested = isinstance(space, spaces.Tuple) and isinstance(mask, Sequence)
            is_nested = is_nested and not all(map(np.isscalar, mask))
            is_nested = is_nested and len(mask) == len(space)  # type: ignore[arg-type]
        try:
            if not is_nested:
                return _flags_of_part(mask, self._width, space)
            return np.concatenate(
                [_flags_of_part(_find(mask, leaf), n, leaf.space) for leaf, n in self._leaves]
            )
        except (TypeError, ValueError, IndexError):
            raise InvalidInput(
                f"the world's action mask is {mask!r:.200}, which does not fit {space}. Give a "
                f"flag for each of its {self._width} options, or set the param use_masks to false."
            ) from None


def _find(mask: Any, leaf: Leaf) -> Any:
    for key in leaf.path:
        if mask is not None:
            mask = mask.get(key) if isinstance(mask, Mapping) else mask[key]
    return mask


def _flags_of_part(mask: Any, width: int, space: Any) -> Allowed:
    if mask is None:
        return np.ones(width, bool)
    numbers = _numbers(mask)
    if isinstance(space, spaces.MultiBinary) and 2 * len(numbers) == width:
        if np.asarray(mask).dtype == bool:
            raise ValueError("true could mean that the bit may be set, or that it must be")
        # Gymnasium's form: each element is held at 0 or 1, or is free at 2.
        return np.stack([numbers != 1, numbers != 0], axis=1).ravel()
    flags: Allowed = numbers.reshape(width) != 0
    return flags


def _numbers(mask: Any) -> NDArray[Any]:
    try:
        return np.asarray(mask, np.float32).ravel()
    except ValueError:  # Its choices have different numbers of options.
        if isinstance(mask, str):
            raise
        return np.concatenate([_numbers(part) for part in mask])
