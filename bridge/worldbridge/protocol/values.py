"""Values (`info`, options, parameters, data, state) to and from MessagePack."""

import struct
from collections.abc import Mapping
from enum import IntEnum
from functools import partial
from typing import Any

import msgpack
import numpy as np

from worldbridge.protocol.data_types import CODES, dtype_of
from worldbridge.protocol.errors import InvalidInput, ProtocolError
from worldbridge.protocol.limits import MAX_NESTED_TUPLES
from worldbridge.protocol.python_values import put_together, take_apart


class _Extension(IntEnum):
    ARRAY = 1
    NUMBER = 2
    TUPLE = 3
    BIG_INTEGER = 4
    PYTHON = 5


_ARRAY, _NUMBER, _TUPLE, _BIG_INTEGER, _PYTHON = map(int, _Extension)
_CODE_BYTES = {dtype: bytes([code]) for dtype, code in CODES.items()}
# Most of a physics engine's `info` is of this type, which `struct` reads in a third of the time.
_FLOAT64, _unpack_float64 = CODES[np.dtype(np.float64)], struct.Struct("<xd").unpack
_PLAIN_TYPES = {Mapping: dict, list: list, str: str.__str__, bytes: bytes, float: float}
_TOO_MANY_TUPLES = f"its tuples are nested past the limit of {MAX_NESTED_TUPLES}"
# ExtType's own constructor checks its arguments, which takes longer than packing them.
_extension = partial(tuple.__new__, msgpack.ExtType)


def encode_value(value: Any, what: str = "the value", python: bool = False) -> bytes:
    """Bytes for a tree of None, bools, numbers, text, bytes, arrays, lists, tuples and dicts.

    Args:
        value: The tree.
        what: Its name in an error.
        python: The reader is Python, so dates, sets, enums and the like may be in it too.
    """
    try:
        return _pack(value, 0, python)
    except (TypeError, ValueError) as error:
        raise InvalidInput(f"{what} cannot be sent: {_explain(value, error, python)}") from None


def decode_value(data: bytes) -> Any:
    """The value that `encode_value` was given. Its arrays are the caller's to write to."""
    try:
        return _unpack(data, 0)
    except msgpack.StackError:
        raise ProtocolError("a value is nested past the limit of 1,024 levels") from None
    except (ValueError, TypeError, LookupError, ArithmeticError, OSError, struct.error) as error:
        raise ProtocolError(f"a value is malformed: {error or type(error).__name__}") from None


def is_value(value: Any, python: bool = False) -> bool:
    """Whether `encode_value` takes it."""
    try:
        _pack(value, 0, python)
    except (TypeError, ValueError):
        return False
    return True


def same(first: Any, second: Any) -> bool:
    """Whether two values are equal."""
    if isinstance(first, dict) and isinstance(second, dict):
        return first.keys() == second.keys() and all(same(first[k], second[k]) for k in first)
    # A document can write a constructor's tuple only as a list.
    if isinstance(first, list | tuple) and isinstance(second, list | tuple):
        return len(first) == len(second) and all(map(same, first, second))
    try:
        return bool(first == second)
    except ValueError:  # It holds arrays.
        return encode_value(first) == encode_value(second)


def _pack(value: Any, depth: int, python: bool) -> bytes:
    if depth > MAX_NESTED_TUPLES:
        raise ValueError(_TOO_MANY_TUPLES)
    packer = msgpack.Packer(default=_EXTENDERS[python][depth], strict_types=True, buf_size=512)
    packed: bytes = packer.pack(value)
    return packed


def _extend(depth: int, python: bool, value: Any) -> Any:
    if isinstance(value, np.generic) and (code := _CODE_BYTES.get(value.dtype)):
        return _extension((_NUMBER, b"".join((code, value))))  # type: ignore[arg-type]
    if isinstance(value, np.ndarray) and value.dtype in CODES and not hasattr(value, "mask"):
        header = struct.pack(f"<BB{value.ndim}I", CODES[value.dtype], value.ndim, *value.shape)
        return _extension((_ARRAY, header + value.tobytes()))
    if python and type(value) is not tuple and (parts := take_apart(value)):
        return _extension((_PYTHON, _pack(parts, depth + 1, python)))
    if isinstance(value, tuple):
        return _extension((_TUPLE, _pack(list(value), depth + 1, python)))
    if isinstance(value, int):
        if -(2**63) <= value < 2**64:
            return int(value)
        size = value.bit_length() // 8 + 1
        return _extension((_BIG_INTEGER, value.to_bytes(size, "little", signed=True)))
    for base, make_plain in _PLAIN_TYPES.items():
        if isinstance(value, base):
            return make_plain(value)  # type: ignore[operator]
    kind = f"array of {value.dtype}" if isinstance(value, np.ndarray) else type(value).__name__
    raise TypeError(f"is of type {kind}")


def _unpack(data: bytes, depth: int) -> Any:
    # Each level takes C stack, so a hostile value could otherwise crash the process.
    if depth > MAX_NESTED_TUPLES:
        raise ValueError(_TOO_MANY_TUPLES)
    return msgpack.unpackb(data, ext_hook=_RESTORERS[depth], strict_map_key=False, timestamp=2)


def _restore(depth: int, code: int, data: bytes) -> Any:
    if code == _NUMBER:
        if data[0] == _FLOAT64:
            return np.float64(*_unpack_float64(data))
        (number,) = np.frombuffer(data, dtype_of(data[0]), -1, 1).flat
        return number
    if code == _ARRAY:
        shape = struct.unpack_from(f"<{data[1]}I", data, 2)
        return np.frombuffer(data, dtype_of(data[0]), -1, 2 + 4 * data[1]).reshape(shape).copy()
    if code == _TUPLE:
        if type(items := _unpack(data, depth + 1)) is not list:
            raise ValueError("a tuple must hold an array")
        return tuple(items)
    if code == _BIG_INTEGER:
        return int.from_bytes(data, "little", signed=True)
    if code == _PYTHON:
        return put_together(_unpack(data, depth + 1))
    raise ValueError(f"{code} is not an extension type of the schema")


_EXTENDERS = [
    [partial(_extend, depth, python) for depth in range(MAX_NESTED_TUPLES + 1)]
    for python in (False, True)
]
_RESTORERS = [partial(_restore, depth) for depth in range(MAX_NESTED_TUPLES + 1)]


def _explain(value: Any, error: Exception, python: bool) -> str:
    if "recursion" in str(error):
        return "it contains itself, or is nested past the limit of 1,024 levels."
    if not isinstance(error, TypeError):
        return f"{error}."
    path = ""
    while isinstance(value, Mapping | list | tuple):
        items = value.items() if isinstance(value, Mapping) else enumerate(value)
        culprit = next(((key, item) for key, item in items if not is_value(item, python)), None)
        if culprit is None:
            break
        path += f"[{culprit[0]!r}]"
        value = culprit[1]
    arrays = "arrays, sets, dates, enums, paths, dataclasses" if python else "numeric arrays"
    return (
        f"{path or 'it'} {error}. Use None, bools, numbers, text, bytes, {arrays}, lists, tuples "
        "and dicts."
    )
