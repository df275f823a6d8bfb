"""The observations or actions of one message: a sample for each row, packed or verbatim."""

import struct
from collections.abc import Sequence
from contextlib import suppress
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from worldbridge.protocol.buffer import Buffer
from worldbridge.protocol.errors import InvalidInput, ProtocolError
from worldbridge.protocol.layouts import ArrayLayout, Layout, SpaceMismatch
from worldbridge.protocol.values import decode_value, encode_value

# Past this size a row of a shared array would keep too much of its neighbours' memory alive.
_SHARED_ROW_BYTES = 1024
_FEW_ROWS = 3


class Form(IntEnum):
    """How much the other end can read."""

    PACKED = 0
    VERBATIM = 1
    """Also a sample in its space that packing would give another type."""
    PYTHON = 2
    """Also a sample outside its space, which is for the world or its user to judge."""

    @classmethod
    def of(cls, peer: Any) -> "Form":
        """From the peer's `Open` or `Description`."""
        return cls.PYTHON if peer.python else cls(peer.verbatim)


def pack_rows(
    layouts: Sequence[Layout], samples: Sequence[Any], what: str, form: Form
) -> tuple[list[Buffer], bytes]:
    """Give either the samples' packed parts or their verbatim value.

    The verbatim form is used, if the other side reads it, when packing would change a sample's
    type: a float64 action moves a pendulum differently from the nearest float32.
    """
    if len(samples) > _FEW_ROWS and (packed := _pack_like_arrays(layouts, samples)):
        return [packed], b""
    parts: list[Buffer] = []
    exact = True
    try:
        for layout, sample in zip(layouts, samples):  # noqa: B905
            exact &= layout.pack(sample, parts)
    except SpaceMismatch as mismatch:
        with suppress(InvalidInput):
            if form is Form.PYTHON:
                return [], encode_value(list(samples), python=True)
        raise InvalidInput(f"{what}{mismatch.path} {mismatch}.") from None
    if not exact and form:
        try:
            value = encode_value(list(samples), python=form is Form.PYTHON)
            if form is not Form.PYTHON:
                unpack_rows(layouts, b"", value)  # Among plain values, a graph is only a tuple.
            return [], value
        except (InvalidInput, ProtocolError):
            pass  # A tensor or the like: it has no verbatim form.
    return parts, b""


def unpack_rows(
    layouts: Sequence[Layout], packed: Buffer, verbatim: bytes, form: Form = Form.VERBATIM
) -> list[Any]:
    """The samples that `pack_rows` was given."""
    if verbatim:
        samples = decode_value(verbatim)
        if type(samples) is not list or len(samples) != len(layouts):
            raise ProtocolError(f"expected {len(layouts)} verbatim sample(s)")
        try:
            if form is not Form.PYTHON:
                pack_rows(layouts, samples, "a verbatim sample", Form.PACKED)
        except ValueError as error:
            raise ProtocolError(str(error)) from None
        return samples
    if len(layouts) > 1 and (shared := _shared_small_layout(layouts)):
        return list(view_records(shared, len(layouts), packed).copy())
    samples, offset = [], 0
    try:
        for layout in layouts:
            sample, offset = layout.unpack(packed, offset)
            samples.append(sample)
    except (ValueError, TypeError, IndexError, struct.error):
        offset = -1
    if offset != len(packed):
        raise _wrong_size(layouts[0] if layouts else None, len(layouts), packed)
    return samples


def view_records(layout: Layout, rows: int, packed: Buffer) -> NDArray[Any]:
    """`rows` samples of a layout whose samples have one size, as a view of their bytes."""
    if layout.record is not None and len(packed) == rows * layout.record.itemsize:
        records = np.frombuffer(packed, layout.record)
        if not layout.has_choices or layout.in_range(records):
            return records
    raise _wrong_size(layout, rows, packed)


def _pack_like_arrays(layouts: Sequence[Layout], samples: Sequence[Any]) -> bytes:
    """Small arrays that are all in their one space's own form, packed in one pass. Else empty."""
    if (layout := _shared_small_layout(layouts)) is None or not layout.shape:
        return b""
    dtype, shape, ndarray = layout.dtype, layout.shape, np.ndarray
    for sample in samples:
        if type(sample) is not ndarray or sample.dtype != dtype or sample.shape != shape:
            return b""
    records = np.array(samples)
    return records.tobytes() if layout.in_range(records) else b""


def _shared_small_layout(layouts: Sequence[Layout]) -> ArrayLayout | None:
    first = layouts[0]
    if not isinstance(first, ArrayLayout):
        return None
    is_small = first.is_row_of_array and 0 < first.size <= _SHARED_ROW_BYTES
    return first if is_small and layouts.count(first) == len(layouts) else None


def _wrong_size(layout: Layout | None, rows: int, packed: Buffer) -> ProtocolError:
    space = layout.space if layout else "any space"
    return ProtocolError(f"{len(packed)} bytes are not {rows} packed sample(s) of {space}")
