"""The latest observation of each row of a vector env."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.spaces import Discrete

from worldbridge.protocol.buffer import Buffer
from worldbridge.protocol.errors import SimulatorError
from worldbridge.protocol.layouts import Layout, stack
from worldbridge.protocol.rows import Form, unpack_rows, view_records
from worldbridge.worlds.saved_values import to_saved


class Observations:
    """Kept packed where they came so, so that a batch is built in one pass."""

    def __init__(self, layout: Layout, rows: int, form: Form) -> None:
        self._layout, self._size, self._form = layout, rows, form
        is_regular = layout.record is not None and layout.record.itemsize > 0
        self._records: Any = np.zeros(rows, layout.record) if is_regular else None
        self._samples: dict[int, Any] = {}
        """The rows that are not in the records: verbatim ones, and those of no fixed size."""

    def store(self, rows: Sequence[int], packed: Buffer, verbatim: bytes) -> None:
        layout = self._layout
        if verbatim or self._records is None:
            samples = unpack_rows([layout] * len(rows), packed, verbatim, self._form)
            self._samples.update(zip(rows, samples, strict=True))
            return
        where = slice(rows.start, rows.stop) if isinstance(rows, range) else rows
        self._records[where] = view_records(layout, len(rows), packed)
        for row in rows if self._samples else ():
            self._samples.pop(row, None)

    def put(self, row: int, sample: Any) -> None:
        self._samples[row] = sample

    def row(self, row: int) -> Any:
        """A copy of one row's observation, in the form that its world gave."""
        if row in self._samples or self._records is None:
            return to_saved(self._samples.get(row))
        return self._layout.unpack(self._records[row : row + 1].tobytes(), 0)[0]

    def batch(self) -> Any:
        """A new batch, which is the caller's own."""
        samples = self._samples
        if not samples:
            return self._layout.batch(self._records)
        is_copied = (
            self._records is not None
        )  # By `stack`, which leaves irregular ones as they are.
        rows = [
            samples[r] if is_copied and r in samples else self.row(r) for r in range(self._size)
        ]
        try:
            if is_copied and isinstance(self._layout.space, Discrete):
                return (
                    np.array(rows)
                    .astype(self._layout.space.dtype, casting="same_kind")
                    .reshape(self._size)
                )
            return stack(self._layout.space, rows)
        except (TypeError, ValueError, KeyError, IndexError) as error:
            raise SimulatorError(
                f"the worlds' observations make no batch of {self._layout.space}: {error}"
            ) from None
