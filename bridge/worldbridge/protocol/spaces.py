"""Gymnasium's spaces as the schema's `Space`, and back."""

import math
import string
from functools import singledispatch
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError
from gymnasium import Space, spaces
from numpy.typing import NDArray

from worldbridge.protocol.data_types import CODES, dtype_of
from worldbridge.protocol.errors import InvalidInput, ProtocolError
from worldbridge.protocol.generated import simulator_pb2 as pb
from worldbridge.protocol.layouts import discrete_space
from worldbridge.protocol.limits import MAX_MESSAGE_BYTES, MAX_NESTED_SPACES, too_large
from worldbridge.protocol.values import decode_value, encode_value

# NumPy has 64, and each batch or stack round a sample takes one.
_MOST_DIMENSIONS = 32


@singledispatch
def encode_space(space: Space[Any]) -> pb.Space:
    """The message for a space. A custom space of strings, such as a mission, becomes `Text`."""
    if isinstance(space, Space) and space.dtype is not None and space.dtype.kind == "U":
        return encode_space(spaces.Text(2**16, min_length=0, charset=string.printable))
    raise InvalidInput(
        f"{type(space).__name__} is not one of Gymnasium's own spaces, so its samples cannot be "
        "sent. Wrap the env to give it one that is."
    )


@encode_space.register(spaces.Box)
def _(space: Any) -> pb.Space:
    low, high = _encode_bound(space.low), _encode_bound(space.high)
    code = CODES[space.dtype]
    return pb.Space(box=pb.BoxSpace(data_type=code, shape=space.shape, low=low, high=high))


def _encode_bound(bound: NDArray[Any]) -> bytes:
    packed = bound.tobytes()
    first = packed[: bound.itemsize]
    return first if packed == first * bound.size else packed


@encode_space.register(spaces.Discrete)
def _(space: Any) -> pb.Space:
    n, start = int(space.n), int(space.start)
    return pb.Space(discrete=pb.DiscreteSpace(n=n, start=start, data_type=CODES[space.dtype]))


@encode_space.register(spaces.MultiDiscrete)
def _(space: Any) -> pb.Space:
    n, start = space.nvec.ravel().tolist(), space.start.ravel().tolist()
    message = pb.MultiDiscreteSpace(
        data_type=CODES[space.dtype], shape=space.shape, n=n, start=start
    )
    return pb.Space(multi_discrete=message)


@encode_space.register(spaces.MultiBinary)
def _(space: Any) -> pb.Space:
    from_length = isinstance(space.n, int)
    return pb.Space(multi_binary=pb.MultiBinarySpace(shape=space.shape, from_length=from_length))


@encode_space.register(spaces.Text)
def _(space: Any) -> pb.Space:
    characters = "".join(space.character_list)
    text = pb.TextSpace(
        min_length=space.min_length, max_length=space.max_length, characters=characters
    )
    return pb.Space(text=text)


@encode_space.register(spaces.Dict)
def _(space: Any) -> pb.Space:
    entries = [
        pb.DictSpace.Entry(key=key, space=encode_space(item))
        if isinstance(key, str)
        else pb.DictSpace.Entry(other_key=encode_value(key), space=encode_space(item))
        for key, item in space.items()
    ]
    sorts = getattr(space, "sort_keys", False)
    return pb.Space(dict=pb.DictSpace(entries=entries, sort_keys=sorts))


@encode_space.register(spaces.Tuple)
def _(space: Any) -> pb.Space:
    return pb.Space(tuple=pb.TupleSpace(items=map(encode_space, space.spaces)))


@encode_space.register(spaces.Sequence)
def _(space: Any) -> pb.Space:
    item = encode_space(space.feature_space)
    return pb.Space(sequence=pb.SequenceSpace(item=item, stack=space.stack))


@encode_space.register(spaces.Graph)
def _(space: Any) -> pb.Space:
    edge = None if space.edge_space is None else encode_space(space.edge_space)
    return pb.Space(graph=pb.GraphSpace(node=encode_space(space.node_space), edge=edge))


@encode_space.register(spaces.OneOf)
def _(space: Any) -> pb.Space:
    return pb.Space(one_of=pb.OneOfSpace(choices=map(encode_space, space.spaces)))


def decode_space(message: pb.Space) -> Space[Any]:
    """The space that a message describes."""
    try:
        return _SpaceReader().read(message, 0)
    except (ValueError, TypeError, OverflowError, AssertionError) as error:
        raise ProtocolError(f"a space is malformed: {error}") from None


def parse_space(data: bytes) -> Space[Any]:
    """The space that a serialized message describes."""
    try:
        return decode_space(pb.Space.FromString(data))
    except DecodeError:
        raise ProtocolError("a space is not a message of the schema") from None


class _SpaceReader:
    """Counts what it allocates, since a few bytes can describe an enormous space."""

    def __init__(self) -> None:
        self._bytes = 0

    def read(self, message: pb.Space, depth: int) -> Space[Any]:
        if depth > MAX_NESTED_SPACES:
            raise ProtocolError(f"a space is nested past the limit of {MAX_NESTED_SPACES} levels")

        def inner(item: pb.Space) -> Space[Any]:
            return self.read(item, depth + 1)

        match message.WhichOneof("kind"):
            case "box":
                return self._box(message.box)
            case "discrete":
                dtype = dtype_of(message.discrete.data_type or pb.DATA_TYPE_INT64)
                return discrete_space(message.discrete.n, message.discrete.start, dtype)
            case "multi_discrete":
                return self._multi_discrete(message.multi_discrete)
            case "multi_binary":
                shape = self._shape(message.multi_binary.shape, 1)
                from_length = message.multi_binary.from_length and len(shape) == 1
                return spaces.MultiBinary(shape[0] if from_length else shape)
            case "text":
                text = message.text
                return spaces.Text(
                    text.max_length, min_length=text.min_length, charset=text.characters
                )
            case "dict":
                entries = message.dict.entries
                keys = [decode_value(e.other_key) if e.other_key else e.key for e in entries]
                if len(set(keys)) < len(keys):
                    raise ValueError(f"its keys {keys} repeat")
                items = [inner(entry.space) for entry in entries]
                pairs = list(zip(keys, items, strict=True))
                space = spaces.Dict(pairs)
                space.sort_keys = message.dict.sort_keys  # Not a keyword before Gymnasium 1.4.
                return space
            case "tuple":
                return spaces.Tuple([inner(item) for item in message.tuple.items])
            case "sequence":
                return spaces.Sequence(inner(message.sequence.item), stack=message.sequence.stack)
            case "graph":
                edge = inner(message.graph.edge) if message.graph.HasField("edge") else None
                return spaces.Graph(inner(message.graph.node), edge)
            case "one_of":
                return spaces.OneOf([inner(choice) for choice in message.one_of.choices])
        raise ValueError("it has no kind")

    def _shape(self, dimensions: Any, itemsize: int) -> tuple[int, ...]:
        shape = tuple(dimensions)
        if len(shape) > _MOST_DIMENSIONS:
            raise ValueError(f"its shape is past the limit of {_MOST_DIMENSIONS} dimensions")
        # NumPy refuses an enormous dimension even beside an empty one.
        self._bytes += math.prod(filter(None, shape)) * itemsize
        if self._bytes > MAX_MESSAGE_BYTES:
            raise ProtocolError(too_large("a sample of the space", min(self._bytes, 2**80)))
        return shape

    def _box(self, box: pb.BoxSpace) -> Space[Any]:
        dtype: Any = dtype_of(box.data_type)
        shape = self._shape(box.shape, dtype.itemsize)
        low, high = (
            np.full(shape, bound[0]) if len(bound) == 1 else bound.reshape(shape)
            for bound in (np.frombuffer(box.low, dtype), np.frombuffer(box.high, dtype))
        )
        return spaces.Box(low, high, shape, dtype)

    def _multi_discrete(self, message: pb.MultiDiscreteSpace) -> Space[Any]:
        dtype: Any = dtype_of(message.data_type or pb.DATA_TYPE_INT64)
        shape = self._shape(message.shape, dtype.itemsize)
        # From Python integers, so that one which the type cannot hold raises instead of wrapping.
        numbers, limits = [*message.n, *message.start], np.iinfo(dtype)
        # NumPy 1 would wrap them round.
        if numbers and not limits.min <= min(numbers) <= max(numbers) <= limits.max:
            raise OverflowError(f"its choices are out of bounds for {dtype}")
        start = np.array(list(message.start), dtype).reshape(shape) if message.start else None
        n = np.array(list(message.n), dtype).reshape(shape)
        return spaces.MultiDiscrete(n, dtype, start=start)
