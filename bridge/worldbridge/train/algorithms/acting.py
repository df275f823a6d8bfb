"""The actor of an algorithm that has only `act`."""

import random
from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium import Space

from worldbridge.continual.actors import RowActor, with_info
from worldbridge.train.storage.spaces import Spaces


def has_memory(policy: Any) -> bool:
    """Whether the policy asks to be told when an episode starts."""
    return getattr(policy, "on_episode_start", None) is not None


def copies_for(rows: int, copy: Callable[[], Any], seed: int | None) -> list[Any]:
    """A policy for each row: one for them all, unless it has memory.

    Args:
        rows: How many worlds there are.
        copy: Makes a copy of the policy.
        seed: For the generators that each copy holds as attributes. None leaves them alone.
    """
    copies = [copy()]
    copies += [copy() for _ in range(rows - 1)] if has_memory(copies[0]) else []
    for index, policy in enumerate(copies if seed is not None else ()):
        _reseed(policy, np.random.default_rng([seed or 0, index]))
    return copies


def actor_of(copies: list[Any], rows: int, spaces: Spaces, sample: bool) -> RowActor:
    """An actor made of what `copies_for` gave."""
    each = [(with_info(it.act, sample), getattr(it, "on_episode_start", None)) for it in copies]
    return RowActor(each * (rows // len(copies)), spaces)


def _reseed(policy: Any, seeds: np.random.Generator) -> None:
    for held in getattr(policy, "__dict__", {}).values():
        if isinstance(held, np.random.Generator):
            kind: Any = type(held.bit_generator)
            held.bit_generator.state = kind(seeds.integers(2**31)).state
        elif isinstance(held, Space | random.Random | np.random.RandomState):
            held.seed(int(seeds.integers(2**31)))
