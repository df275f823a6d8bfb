"""Large observations that are handed over in the shared memory that their worker wrote them to.

A buffer is written again only once nothing refers to the array that was made of it, so to its
caller that array is as good as a copy. While every buffer is held, observations are copied.
"""

import os
import weakref
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from worldbridge.protocol.arrays import StepArrays
from worldbridge.protocol.layouts import ArrayLayout, Layout

# A smaller observation is quicker to copy.
_LEAST_BYTES = 16384
# Enough for a stack of four frames, the one that the loop holds, and the one being written.
_LENT_BUFFERS = 6

_lenders: "weakref.WeakSet[Lender]" = weakref.WeakSet()


def buffers_for(layout: Layout, rows: int) -> int:
    """How many arrays of observations to share, counting the one that is copied from."""
    is_large = isinstance(layout, ArrayLayout) and rows * layout.size >= _LEAST_BYTES
    return 1 + _LENT_BUFFERS * is_large


class Lender:
    """Lends every buffer of shared arrays but the first, each as an array of this shape."""

    def __init__(self, arrays: StepArrays, shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
        # Made straight from the memory, so that each view of such an array refers to it in turn.
        self._make = [partial(np.ndarray, shape, dtype, each) for each in arrays.observation_memory]
        self._loans: dict[int, Callable[[], Any]] = dict.fromkeys(range(1, len(self._make)), _none)
        _lenders.add(self)

    def free_buffer(self) -> int:
        """A buffer that nobody holds, or else 0."""
        for buffer, loan in self._loans.items():
            if loan() is None:
                return buffer
        return 0

    def lend(self, buffer: int) -> NDArray[Any]:
        array: NDArray[Any] = self._make[buffer]()
        self._loans[buffer] = weakref.ref(array)
        return array

    def give_away_held(self) -> None:
        """Never write again to the buffers that are held now."""
        self._loans = {buffer: loan for buffer, loan in self._loans.items() if loan() is None}


def _none() -> None:
    return None


def _before_fork() -> None:
    # The child shares that memory, and may keep an observation after this process drops it.
    for lender in _lenders:
        lender.give_away_held()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork)
