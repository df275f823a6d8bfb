"""The latest observation of each row of a vector env."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from worldbridge.protocol.buffer import Buffer
from worldbridge.protocol.layouts import Layout, stack
from worldbridge.protocol.rows import pack_rows, unpack_rows, view_records


class Observations:
    """Kept packed, so that a batch is built in one pass and the caller's copy is its own."""

    def __init__(self, layout: Layout, rows: int) -> None:
        self._layout = layout
        self._is_regular = layout.record is not None and layout.record.itemsize > 0
        self._records: Any = np.zeros(rows, layout.record) if self._is_regular else None
        self._packed: list[bytes] = [b""] * rows

    def store(self, rows: Sequence[int], packed: Buffer, verbatim: bytes) -> None:
        layout = self._layout
        if verbatim or not self._is_regular:
            samples = unpack_rows([layout] * len(rows), packed, verbatim)
            each = [b"".join(pack_rows([layout], [s], "", verbatim=False)[0]) for s in samples]
            if not self._is_regular:
                for row, sample in zip(rows, each, strict=True):
                    self._packed[row] = sample
                return
            packed = b"".join(each)
        where = slice(rows.start, rows.stop) if isinstance(rows, range) else rows
        self._records[where] = view_records(layout, len(rows), packed)

    def packed(self, row: int) -> bytes:
        return self._records[row : row + 1].tobytes() if self._is_regular else self._packed[row]

    def row(self, row: int) -> Any:
        return self._layout.unpack(self.packed(row), 0)[0]

    def batch(self) -> Any:
        if self._is_regular:
            return self._layout.batch(self._records)
        return stack(self._layout.space, [self.row(row) for row in range(len(self._packed))])
