"""How each kind of space lays out its samples as bytes."""

import inspect
import math
import reprlib
import struct
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial, singledispatch
from typing import Any

import numpy as np
from gymnasium import Space, spaces
from gymnasium.error import CustomSpaceError
from gymnasium.vector.utils import concatenate, create_empty_array, iterate
from numpy.typing import NDArray

from worldbridge.protocol.buffer import Buffer

_COUNT = struct.Struct("<i")
# From this size on, an array is lent to the transport instead of being copied first.
_LENT_BYTES = 4096
_DISCRETE_TAKES_DTYPE = "dtype" in inspect.signature(spaces.Discrete.__init__).parameters
# Items that take no bytes are the only ones whose count the message's size does not bound.
_MOST_EMPTY_ITEMS = 256

Take = Callable[[NDArray[Any]], NDArray[Any]]
COPY: Take = np.ndarray.copy


def view(array: NDArray[Any]) -> NDArray[Any]:
    """The `Take` that copies only a field which is out of alignment, as torch refuses those."""
    return array.view() if array.flags.aligned else array.copy()


class SpaceMismatch(Exception):
    """A sample that its space cannot hold. `path` leads to the part at fault."""

    def __init__(self, sample: object, wanted: str) -> None:
        shown = reprlib.repr(sample)
        if isinstance(sample, np.ndarray):
            shown = f"{shown} of dtype {sample.dtype} and shape {sample.shape}"
        super().__init__(f"must be {wanted}, not {shown}")
        self.path = ""


class Layout:
    """Packs and unpacks the samples of one space."""

    record: np.dtype[Any] | None = None
    """A sample as a NumPy record, if every sample has one size."""
    has_choices = False

    def __init__(self, space: Any) -> None:
        self.space = space

    def pack(self, sample: Any, parts: list[Buffer]) -> bool:
        """Append the sample's bytes, and say whether `unpack` gives back its very form."""
        raise NotImplementedError

    def unpack(self, data: Buffer, offset: int) -> tuple[Any, int]:
        """A new sample from the bytes at `offset`, and the offset after them."""
        raise NotImplementedError

    def in_range(self, records: NDArray[Any], /) -> bool:
        """Whether a `record`, or an array of them, holds only choices that the space has."""
        raise NotImplementedError

    def batch(self, records: NDArray[Any], take: Take) -> Any:
        """An array of `record` as Gymnasium's vector envs shape it, with `take` of each array."""
        raise NotImplementedError

    def reader(self, records: NDArray[Any], row: int, take: Take) -> Callable[[], Any]:
        """A function that gives one row of an array of `record`, with `take` of each array."""
        raise NotImplementedError

    def writer(self, records: NDArray[Any], row: int) -> Callable[[Any], bool]:
        """A function that writes a sample to that row, if `reader` would give its very form."""
        raise NotImplementedError


class ArrayLayout(Layout):
    """Box, MultiDiscrete and MultiBinary."""

    def __init__(self, space: Any, low: Any = None, high: Any = None) -> None:
        super().__init__(space)
        self.dtype, self.shape = space.dtype, space.shape
        self.record = np.dtype((self.dtype, self.shape))
        self.size = self.dtype.itemsize * math.prod(self.shape)
        # A row of a 1-D array is a NumPy scalar, but a sample of a Box with no shape is an array.
        self.is_row_of_array = bool(self.shape) or isinstance(space, spaces.Discrete)
        # Only choices have a range to keep. A Box's bounds are the world's to clip to.
        self._low, self._high, self.has_choices = low, high, low is not None

    def in_range(self, array: NDArray[Any], /) -> bool:
        if isinstance(self._low, int) and array.size:
            # Several times quicker than min and max on a small array.
            least, most = array.item(array.argmin()), array.item(array.argmax())
            return bool(self._low <= least and most <= self._high)
        return self._low is None or not np.count_nonzero((array < self._low) | (array > self._high))

    def pack(self, sample: Any, parts: list[Buffer]) -> bool:
        exact = type(sample) is np.ndarray and sample.dtype == self.dtype
        array = sample if exact else self._convert(sample)
        if array.shape != self.shape or not (self._low is None or self.in_range(array)):
            raise self._mismatch(sample)
        lent = self.size >= _LENT_BYTES and array.flags.c_contiguous
        parts.append(array.data.cast("B") if lent else array.tobytes())
        return exact

    def _convert(self, sample: Any) -> NDArray[Any]:
        try:
            array = np.asarray(sample)
        except (ValueError, TypeError, RuntimeError):
            raise self._mismatch(sample) from None
        if array.dtype.kind not in ("biuf" if self.dtype.kind == "f" else "biu") and array.size:
            raise self._mismatch(sample)
        converted = array.astype(self.dtype)
        if self.dtype.kind != "f" and not np.array_equal(converted, array):
            raise self._mismatch(sample)
        return converted

    def _mismatch(self, sample: Any) -> SpaceMismatch:
        numbers = "numbers" if self.dtype.kind == "f" else "integers"
        return SpaceMismatch(sample, f"{numbers} of shape {self.shape} for {self.space}")

    def unpack(self, data: Buffer, offset: int) -> tuple[Any, int]:
        array = np.ndarray(self.shape, self.dtype, data, offset).copy()
        if not (self._low is None or self.in_range(array)):
            raise ValueError("out of range")
        return array, offset + self.size

    def batch(self, records: NDArray[Any], take: Take) -> Any:
        return take(records)

    def reader(self, records: NDArray[Any], row: int, take: Take) -> Callable[[], Any]:
        return partial(take, records[row, ...])

    def writer(self, records: NDArray[Any], row: int) -> Callable[[Any], bool]:
        target, dtype, shape, ndarray = records[row, ...], self.dtype, self.shape, np.ndarray

        def write(sample: Any) -> bool:
            if type(sample) is ndarray and sample.dtype == dtype and sample.shape == shape:
                target[...] = sample
                return True
            return False

        return write


class DiscreteLayout(ArrayLayout):
    def __init__(self, space: Any) -> None:
        super().__init__(space, int(space.start), int(space.start) + int(space.n) - 1)
        code = {1: "b", 2: "h", 4: "i", 8: "q"}[self.size]
        self._integer = struct.Struct("<" + (code.upper() if self.dtype.kind == "u" else code))
        self._type = self.dtype.type

    def pack(self, sample: Any, parts: list[Buffer]) -> bool:
        exact = type(sample) is self._type
        if not (exact or type(sample) is int or self._convert(sample).ndim == 0):
            raise self._mismatch(sample)
        if not self._low <= (number := int(sample)) <= self._high:
            raise self._mismatch(sample)
        parts.append(self._integer.pack(number))
        return exact

    def _mismatch(self, sample: Any) -> SpaceMismatch:
        return SpaceMismatch(
            sample, f"an integer from {self._low} to {self._high} for {self.space}"
        )

    def unpack(self, data: Buffer, offset: int) -> tuple[Any, int]:
        (number,) = self._integer.unpack_from(data, offset)
        if not self._low <= number <= self._high:
            raise ValueError("out of range")
        return self._type(number), offset + self.size

    def reader(self, records: NDArray[Any], row: int, take: Take) -> Callable[[], Any]:
        return partial(records.__getitem__, row)

    def writer(self, records: NDArray[Any], row: int) -> Callable[[Any], bool]:
        def write(sample: Any) -> bool:
            if is_exact := type(sample) is self._type:
                records[row] = sample
            return is_exact

        return write


class TextLayout(Layout):
    def pack(self, sample: Any, parts: list[Buffer]) -> bool:
        if not isinstance(sample, str):
            raise SpaceMismatch(sample, "a str for a Text space")
        try:
            encoded = sample.encode()
        except UnicodeError:
            raise SpaceMismatch(sample, "text that UTF-8 can hold") from None
        parts += _COUNT.pack(len(encoded)), encoded
        return True

    def unpack(self, data: Buffer, offset: int) -> tuple[Any, int]:
        size, offset = _unpack_count(data, offset)
        return str(data[offset : offset + size], "utf-8"), offset + size


class TupleLayout(Layout):
    def __init__(self, space: Any, items: Iterable[tuple[Any, Space[Any]]]) -> None:
        super().__init__(space)
        self._items = [(key, layout_of(item)) for key, item in items]
        records = [layout.record for _, layout in self._items]
        if records and all(record is not None and record.itemsize for record in records):
            self.record = np.dtype([(f"f{i}", record) for i, record in enumerate(records)])
        self.fields = [(f"f{i}", layout) for i, (_, layout) in enumerate(self._items)]
        """Each item's name in `record`, and its layout."""
        self._choices = [(field, layout) for field, layout in self.fields if layout.has_choices]
        self.has_choices = bool(self._choices)

    def in_range(self, records: NDArray[Any], /) -> bool:
        return all(layout.in_range(records[field]) for field, layout in self._choices)

    def _is_exact(self, sample: Any) -> bool:
        is_sequence = isinstance(sample, tuple | list) or np.ndim(sample) > 0
        if not is_sequence or len(sample) != len(self._items):
            raise SpaceMismatch(sample, f"a tuple of {len(self._items)}")
        return type(sample) is tuple

    def _assemble(self, items: list[Any]) -> Any:
        return tuple(items)

    def pack(self, sample: Any, parts: list[Buffer]) -> bool:
        exact = self._is_exact(sample)
        for key, layout in self._items:
            try:
                exact &= layout.pack(sample[key], parts)
            except SpaceMismatch as mismatch:
                mismatch.path = f"[{key!r}]{mismatch.path}"
                raise
        return exact

    def unpack(self, data: Buffer, offset: int) -> tuple[Any, int]:
        items = []
        for _, layout in self._items:
            item, offset = layout.unpack(data, offset)
            items.append(item)
        return self._assemble(items), offset

    def columns(self, samples: Sequence[Any]) -> list[list[Any]]:
        """For each item, its part of every sample."""
        for sample in samples:
            self._is_exact(sample)
        return [[sample[key] for sample in samples] for key, _ in self._items]

    def batch(self, records: NDArray[Any], take: Take) -> Any:
        return self._assemble([item.batch(records[field], take) for field, item in self.fields])

    def reader(self, records: NDArray[Any], row: int, take: Take) -> Callable[[], Any]:
        readers = [item.reader(records[field], row, take) for field, item in self.fields]
        return lambda: self._assemble([read() for read in readers])

    def writer(self, records: NDArray[Any], row: int) -> Callable[[Any], bool]:
        pairs = zip(self._items, self.fields, strict=True)
        writers = [(key, item.writer(records[field], row)) for (key, item), (field, _) in pairs]

        def write(sample: Any) -> bool:
            try:
                fits = self._is_exact(sample)
            except (SpaceMismatch, ValueError):
                return False
            for key, write_item in writers:
                fits = fits and write_item(sample[key])
            return fits

        return write


class DictLayout(TupleLayout):
    def __init__(self, space: Any) -> None:
        super().__init__(space, space.items())
        self._keys = space.spaces.keys()

    def _is_exact(self, sample: Any) -> bool:
        if not (type(sample) is dict or isinstance(sample, Mapping)) or sample.keys() != self._keys:
            raise SpaceMismatch(sample, f"a dict with the keys {list(self._keys)}")
        return True

    def _assemble(self, items: list[Any]) -> Any:
        return dict(zip(self._keys, items))  # noqa: B905


class SequenceLayout(Layout):
    def __init__(self, space: Any) -> None:
        super().__init__(space)
        self._item = layout_of(space.feature_space)
        self._stacked = space.stacked_feature_space if space.stack else None

    def pack(self, sample: Any, parts: list[Buffer]) -> bool:
        if self._stacked is None and not isinstance(sample, tuple | list):
            raise SpaceMismatch(sample, "a tuple")
        try:
            items = list(sample if self._stacked is None else iterate(self._stacked, sample))
        except (TypeError, KeyError, IndexError, ValueError, CustomSpaceError):
            raise SpaceMismatch(sample, f"stacked samples of {self._item.space}") from None
        parts.append(_COUNT.pack(len(items)))
        exact = [self._item.pack(item, parts) for item in items]
        # An empty stack has a dtype too, which no item shows.
        return (
            all(exact) and not isinstance(sample, list) and (bool(items) or self._stacked is None)
        )

    def unpack(self, data: Buffer, offset: int) -> tuple[Any, int]:
        count, start = _unpack_count(data, offset, beyond=_MOST_EMPTY_ITEMS)
        items, offset = [], start
        for _ in range(count):
            item, offset = self._item.unpack(data, offset)
            items.append(item)
            if offset == start and count > _MOST_EMPTY_ITEMS:
                raise ValueError(f"{count} empty items are too many")
        return tuple(items) if self._stacked is None else stack(self._item.space, items), offset


class GraphLayout(Layout):
    _NO_EDGES = _COUNT.pack(-1)

    def __init__(self, space: Any) -> None:
        super().__init__(space)
        self._nodes = SequenceLayout(spaces.Sequence(space.node_space, stack=True))
        edge = space.edge_space
        self._edges = None if edge is None else SequenceLayout(spaces.Sequence(edge, stack=True))

    def pack(self, sample: Any, parts: list[Buffer]) -> bool:
        if not isinstance(sample, spaces.GraphInstance):
            raise SpaceMismatch(sample, "a GraphInstance")
        exact = self._nodes.pack(sample.nodes, parts)
        if sample.edges is None and sample.edge_links is None:
            parts.append(self._NO_EDGES)
            return exact
        if self._edges is None:
            raise SpaceMismatch(sample, "a graph with no edges")
        start = len(parts)
        exact &= self._edges.pack(sample.edges, parts)
        links = np.asarray(sample.edge_links)
        if links.shape != (*_COUNT.unpack(parts[start]), 2) or links.dtype.kind not in "iu":
            raise SpaceMismatch(sample, "a graph with two node indices for each edge")
        parts.append(links.astype(np.int32).tobytes())
        return exact and links.dtype == np.int32

    def unpack(self, data: Buffer, offset: int) -> tuple[Any, int]:
        nodes, offset = self._nodes.unpack(data, offset)
        (count,) = _COUNT.unpack_from(data, offset)
        if count == -1:
            return spaces.GraphInstance(nodes, None, None), offset + _COUNT.size
        if self._edges is None:
            raise ValueError("the graph has no edges")
        edges, offset = self._edges.unpack(data, offset)
        links: NDArray[Any] = np.ndarray((count, 2), np.int32, data, offset).copy()
        return spaces.GraphInstance(nodes, edges, links), offset + links.nbytes


class OneOfLayout(Layout):
    def __init__(self, space: Any) -> None:
        super().__init__(space)
        self._index = DiscreteLayout(discrete_space(len(space.spaces), 0, np.uint32))
        self._choices = [layout_of(choice) for choice in space.spaces]

    def pack(self, sample: Any, parts: list[Buffer]) -> bool:
        if not isinstance(sample, tuple | list) or len(sample) != 2:
            raise SpaceMismatch(sample, "a pair of an index and a sample")
        self._index.pack(sample[0], parts)
        exact = self._choices[sample[0]].pack(sample[1], parts)
        return exact and type(sample[0]) is np.int64 and type(sample) is tuple

    def unpack(self, data: Buffer, offset: int) -> tuple[Any, int]:
        index, offset = self._index.unpack(data, offset)
        sample, offset = self._choices[index].unpack(data, offset)
        return (np.int64(index), sample), offset


def _unpack_count(data: Buffer, offset: int, beyond: int = 0) -> tuple[int, int]:
    (count,) = _COUNT.unpack_from(data, offset)
    if not 0 <= count <= len(data) - offset - _COUNT.size + beyond:
        raise ValueError(f"a count of {count} passes the end")
    return count, offset + _COUNT.size


def discrete_space(n: int, start: int, dtype: Any) -> Space[Any]:
    """A `Discrete` of this dtype, which its constructor takes only since Gymnasium 1.2.2."""
    if _DISCRETE_TAKES_DTYPE:
        return spaces.Discrete(n, start=start, dtype=dtype)
    limits = np.iinfo(dtype)
    if not (limits.min <= start <= limits.max and n <= limits.max):
        raise ValueError(f"{n} choices from {start} do not fit {limits.dtype}")
    space: Space[Any] = spaces.Discrete(n, start=start)
    space.dtype = np.dtype(dtype)
    return space


def stack(space: Space[Any], samples: list[Any]) -> Any:
    """Samples as one batch."""
    empty: Any = create_empty_array(space, len(samples))
    return concatenate(space, samples, empty) if samples else empty


@singledispatch
def layout_of(space: Any) -> Layout:
    """The layout of a space that `decode_space` can give."""
    raise NotImplementedError(type(space))


layout_of.register(spaces.Box, ArrayLayout)
layout_of.register(spaces.Discrete, DiscreteLayout)
layout_of.register(spaces.MultiDiscrete, lambda s: ArrayLayout(s, s.start, s.start + (s.nvec - 1)))
layout_of.register(spaces.MultiBinary, lambda s: ArrayLayout(s, 0, 1))
layout_of.register(spaces.Text, TextLayout)
layout_of.register(spaces.Dict, DictLayout)
layout_of.register(spaces.Tuple, lambda s: TupleLayout(s, enumerate(s.spaces)))
layout_of.register(spaces.Sequence, SequenceLayout)
layout_of.register(spaces.Graph, GraphLayout)
layout_of.register(spaces.OneOf, OneOfLayout)
