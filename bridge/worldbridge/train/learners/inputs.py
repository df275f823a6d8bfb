"""What a policy is given, as named arrays with a row for each world or each stored step."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Inputs = dict[str, Any]
"""The observation's vector and pictures, and where there are any, `MASK` and `MEMORY`."""

VECTOR = "vector"
MASK = "mask"
"""True for each option of each choice that the world allows. Without it, all are allowed."""
MEMORY = "memory"
"""The recurrent state before this observation."""


def count_rows(inputs: Inputs) -> int:
    return len(next(iter(inputs.values())))


def take(inputs: Inputs, rows: NDArray[Any] | slice) -> Inputs:
    return {key: column[rows] for key, column in inputs.items()}


def join(batches: Sequence[Inputs]) -> Inputs:
    """The rows of all these batches, in order."""
    if not batches:
        return {}
    joined = {
        key: np.concatenate([batch[key] for batch in batches]) for key in batches[0] if key != MASK
    }
    if masked := next((batch for batch in batches if MASK in batch), None):
        width = masked[MASK].shape[1]
        joined[MASK] = np.concatenate(
            [
                batch[MASK] if MASK in batch else np.ones((count_rows(batch), width), bool)
                for batch in batches
            ]
        )
    return joined


def chunks(inputs: Inputs, size: int) -> list[Inputs]:
    """The opposite of `join`: batches of `size` rows."""
    starts = range(0, count_rows(inputs), size) if inputs else ()
    return [take(inputs, slice(start, start + size)) for start in starts]


class Table:
    """Up to `capacity` rows, of which any can be replaced. Memory is taken as it fills."""

    def __init__(self, capacity: int) -> None:
        self.capacity, self.size = capacity, 0
        self._columns: Inputs = {}

    def put(self, rows: NDArray[Any] | slice, values: Inputs, size: int) -> None:
        """Write these rows, after which the first `size` are filled."""
        for key in values.keys() - self._columns.keys():
            first = np.asarray(values[key])
            self._columns[key] = np.zeros((self.capacity, *first.shape[1:]), first.dtype)
            self._columns[key][: self.size] = True  # Only a mask can come late.
        for key, column in self._columns.items():
            column[rows] = values.get(key, True)
        self.size = size

    def take(self, rows: NDArray[Any] | slice) -> Inputs:
        return take(self._columns, rows)

    def get_state(self) -> Inputs:
        return self.take(slice(self.size))

    def set_state(self, state: Inputs) -> None:
        self._columns, self.size = {}, 0
        if state:
            self.put(slice(count_rows(state)), state, count_rows(state))
