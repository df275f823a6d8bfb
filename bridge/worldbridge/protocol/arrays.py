"""The arrays that hold a batch's steps, as the schema's `UseArrays` lays them out."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from worldbridge.protocol.data_types import CODES
from worldbridge.protocol.layouts import ArrayLayout, Layout, SpaceMismatch, TupleLayout

_CACHE_LINE_BYTES = 64
_ACTION_ELEMENT_BYTES = 8
IN_PLACE_DTYPES = {dtype for dtype in CODES if dtype.itemsize <= _ACTION_ELEMENT_BYTES}
"""The types that `StepArrays.actions` can have."""
# Up to this size, NumPy gathers samples into a new array faster than Python copies each to its row.
_GATHERED_BYTES = 1024


class StepArrays:
    """A row for each world. Observations that have no fixed size get no arrays.

    Args:
        observation: The layout of one world's observation.
        action: That of its action.
        rows: How many worlds the batch has.
        buffers: How many arrays of observations there are.
        allocate: Gives that many bytes of zeroed memory. The default is this process's own.
    """

    def __init__(
        self,
        observation: Layout,
        action: Layout,
        rows: int,
        buffers: int = 1,
        allocate: Callable[[int], memoryview] = lambda size: np.zeros(size, np.uint8).data,
    ) -> None:
        self.rows, self.sample_bytes = rows, sample_bytes(observation)
        self.action_shape = action.shape if isinstance(action, ArrayLayout) else None
        elements = 0 if self.action_shape is None else math.prod(self.action_shape)
        self._action_bytes = elements * _ACTION_ELEMENT_BYTES
        widths = [8, 1, 1, 1, self._action_bytes, *[self.sample_bytes] * (1 + buffers)]
        starts, end = [], 0
        for index, width in enumerate(widths):
            # A lone world's small arrays share a cache line, which crosses between cores just once.
            starts.append(end + -end % (8 if index < 5 else _CACHE_LINE_BYTES))
            end = starts[-1] + rows * width
        memory = allocate(end)
        rewards, terminated, truncated, ended, self._actions, *observations = (
            memory[start : start + rows * width]
            for start, width in zip(starts, widths, strict=True)
        )
        self.rewards = np.frombuffer(rewards, np.float64)
        self.terminated = np.frombuffer(terminated, np.bool_)
        self.truncated = np.frombuffer(truncated, np.bool_)
        self.ended = np.frombuffer(ended, np.bool_)
        records: list[Any] = [
            np.ndarray(rows, observation.record, each) if self.sample_bytes else None
            for each in observations
        ]
        self.final_observations, *self.observations = records
        self.observation_memory = observations[1:]

    def actions(self, dtype: np.dtype[Any]) -> NDArray[Any]:
        """The actions, as elements of this type. Each row has its own room, whatever the type."""
        assert self.action_shape is not None
        strides = self._action_bytes, *np.empty(self.action_shape, dtype).strides
        return np.ndarray((self.rows, *self.action_shape), dtype, self._actions, 0, strides)


def sample_bytes(layout: Layout) -> int:
    """The size of every packed sample, or 0 if they have no one size."""
    return 0 if layout.record is None else layout.record.itemsize


def batch_writer(layout: Layout, records: NDArray[Any]) -> Callable[[Sequence[Any]], bool]:
    """A function that writes a sample to each row, cast as Gymnasium's `concatenate` would.

    It says whether they all fitted.
    """
    if isinstance(layout, TupleLayout):
        writers = [batch_writer(item, records[field]) for field, item in layout.fields]

        def write_items(samples: Sequence[Any]) -> bool:
            try:
                columns = layout.columns(samples)
            except (SpaceMismatch, ValueError):
                return False
            return all(write(column) for write, column in zip(writers, columns, strict=True))

        return write_items
    assert isinstance(layout, ArrayLayout)
    dtype, shape, ndarray = layout.dtype, layout.shape, np.ndarray

    def write_gathered(samples: Sequence[Any]) -> bool:
        try:
            gathered = np.array(samples)
            if gathered.shape != records.shape:
                return False
            np.copyto(records, gathered)
        except (ValueError, TypeError, RuntimeError):
            return False
        return True

    if layout.size <= _GATHERED_BYTES:
        return write_gathered
    targets = list(records)

    def write_rows(samples: Sequence[Any]) -> bool:
        for target, sample in zip(targets, samples):  # noqa: B905
            if type(sample) is not ndarray or sample.dtype != dtype or sample.shape != shape:
                return write_gathered(samples)
            target[...] = sample
        return True

    return write_rows
