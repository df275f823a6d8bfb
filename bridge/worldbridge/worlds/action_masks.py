"""Puts what a world's `action_masks()` gives into its `info`, where it costs no round trip.

As in own_reward.py, the methods are replaced on the instance, and no wrapper is added.
"""

import copy
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from worldbridge.worlds.interface import World, layers, own_attribute

ACTION_MASK = "action_mask"
"""The key of `info` that says which actions are allowed next."""


def report_action_masks(env: Any) -> None:
    """Have `reset` and `step` add `ACTION_MASK`, if a layer of `env` has `action_masks`."""
    for layer in layers(env):
        if isinstance(layer, World):
            return  # It has done this itself.
        if callable(masks := own_attribute(layer, "action_masks")):
            vars(env).update(step=_Masked(env.step, masks), reset=_Masked(env.reset, masks))
            return


def ask_action_masks(env: Any) -> tuple[Any, ...]:
    """The present mask of an env that reports them, or nothing."""
    if isinstance(step := vars(env).get("step"), _Masked):
        with suppress(Exception):  # Its episode may be over.
            return (copy.deepcopy(step.masks()),)
    return ()


class _Masked:
    """A method whose result ends with an `info`."""

    def __init__(self, method: Callable[..., Any], masks: Callable[[], Any]) -> None:
        self._method, self.masks = method, masks

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        *rest, info = self._method(*arguments, **keywords)
        try:
            mask = self.masks()
        except Exception:
            # sb3-contrib never asks once an episode is over, so a world need not have an answer.
            if any(rest[2:]):
                return *rest, info
            raise
        given = info.get(ACTION_MASK)
        if mask is given or mask is None:
            return *rest, info
        if given is not None:
            with suppress(ValueError):  # Choices with different numbers of options have no shape.
                if np.shape(mask) == np.shape(given) != ():
                    mask = np.where(mask, given, np.zeros_like(given))
        return *rest, {**info, ACTION_MASK: copy.deepcopy(mask)}
