"""Reads the masks with which a world rules out actions."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from worldbridge.continual.vector_info import split
from worldbridge.protocol.errors import InvalidInput
from worldbridge.train.learners.adapter import ActionAdapter, Leaf
from worldbridge.worlds.action_masks import ACTION_MASK

Allowed = NDArray[np.bool_]


class MaskReader:
    """Turns `info["action_mask"]` into a row of flags, one for each option of each choice.

    A mask is either flat, as sb3-contrib takes it, or nested as for Gymnasium's `sample`.
    Each method gives None if no world has a mask.
    """

    def __init__(self, actions: ActionAdapter, is_used: bool) -> None:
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

    def of_worlds(self, infos: Sequence[Mapping[str, Any]]) -> Allowed | None:
        """From each world's own `info`."""
        masks = [info.get(ACTION_MASK) for info in infos]
        if not self._is_used or all(mask is None for mask in masks):
            return None
        return self._never_empty(np.stack([self._flags(mask) for mask in masks]))

    def of_vector_env(self, info: dict[str, Any], worlds: int) -> Allowed | None:
        """From a vector env's batched `info`."""
        if not self._is_used or ACTION_MASK not in info:
            return None
        masks = info[ACTION_MASK]
        is_flat = isinstance(masks, np.ndarray) and masks.shape == (worlds, self._width)
        if is_flat and masks.dtype != object:
            # The row of a world that gave no mask is all zeros, and so allows everything.
            return self._never_empty(masks != 0)
        return self.of_worlds(split(info, worlds, [ACTION_MASK]))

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
