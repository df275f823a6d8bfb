"""Python's and NumPy's everyday types as plain values, for when both ends are Python.

Nothing is imported or called by name. An enum, a named tuple or a dataclass is rebuilt only from a
class that this process has already loaded, without running its constructor.
"""

import dataclasses
import datetime as dt
import enum
import functools
import math
import operator
import sys
from collections import Counter, deque
from collections.abc import Callable, Iterator, KeysView
from decimal import Decimal
from fractions import Fraction
from pathlib import Path, PurePath
from types import SimpleNamespace
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

import numpy as np

_BIT_GENERATORS = ("PCG64", "PCG64DXSM", "MT19937", "Philox", "SFC64")

# The first type that fits is taken, so a datetime comes before a date.
_SIMPLE: dict[str, tuple[type, Callable[[Any], Any], Callable[[Any], Any]]] = {
    "set": (set, list, set),
    "frozenset": (frozenset, list, frozenset),
    "deque": (deque, lambda each: [list(each), each.maxlen], lambda parts: deque(*parts)),
    "range": (range, lambda each: [each.start, each.stop, each.step], lambda parts: range(*parts)),
    "complex": (complex, lambda each: [each.real, each.imag], lambda parts: complex(*parts)),
    "counter": (Counter, dict, Counter),
    "keys": (KeysView, list, lambda keys: dict.fromkeys(keys).keys()),
    "dtype": (np.dtype, np.lib.format.dtype_to_descr, np.lib.format.descr_to_dtype),
    "datetime": (dt.datetime, dt.datetime.isoformat, dt.datetime.fromisoformat),
    "date": (dt.date, dt.date.isoformat, dt.date.fromisoformat),
    "time": (dt.time, dt.time.isoformat, dt.time.fromisoformat),
    "timedelta": (
        dt.timedelta,
        lambda each: [each.days, each.seconds, each.microseconds],
        lambda parts: dt.timedelta(*parts),
    ),
    "path": (PurePath, str, Path),
    "decimal": (Decimal, str, Decimal),
    "fraction": (Fraction, Fraction.as_integer_ratio, lambda parts: Fraction(parts[0], parts[1])),
    "uuid": (UUID, str, UUID),
    "namespace": (SimpleNamespace, vars, lambda fields: SimpleNamespace(**fields)),
}


def take_apart(value: Any) -> list[Any] | None:
    """A kind and its contents, from which `put_together` makes `value`. None for other types."""
    kind = type(value)
    if isinstance(value, enum.Enum):
        return ["enum", _name_of(kind), value.name, value.value]
    if isinstance(value, tuple) and hasattr(kind, "_fields"):
        return ["namedtuple", _name_of(kind), dict(zip(kind._fields, value, strict=True))]
    if isinstance(value, np.ndarray) and hasattr(value, "mask"):
        return ["masked", np.asarray(value), np.asarray(value.mask)]
    if isinstance(value, dt.datetime) and isinstance(value.tzinfo, ZoneInfo) and value.tzinfo.key:
        return ["zoned", value.replace(tzinfo=None).isoformat(), value.tzinfo.key, value.fold]
    if isinstance(value, np.ndarray | np.generic) and not isinstance(value, np.str_ | np.bytes_):
        return ["array", *_take_array_apart(np.asarray(value)), isinstance(value, np.generic)]
    if isinstance(value, np.random.Generator):
        return ["generator", value.bit_generator.state]
    if kind.__module__.startswith("gymnasium.spaces") or hasattr(kind, "is_np_flattenable"):
        from worldbridge.protocol.spaces import encode_space

        return ["space", encode_space(value).SerializeToString()]
    for name, (base, to_plain, _) in _SIMPLE.items():
        if isinstance(value, base):
            return [name, to_plain(value)]
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        others = getattr(value, "__dict__", {}).items()
        fields |= {name: each for name, each in others if not callable(each)}
        return ["dataclass", _name_of(kind), fields]
    return None


def put_together(parts: Any) -> Any:
    """What `take_apart` was given. Raises `ValueError` or `TypeError` for anything else."""
    match parts:
        case ["enum", str(class_name), name, value]:
            if kind := _loaded(enum.Enum, class_name):
                return kind[name] if name in kind.__members__ else kind(value)
            return _stand_in_enum(class_name, str(name), value)
        case ["namedtuple", str(class_name), dict(fields)]:
            kind = _loaded(tuple, class_name)
            if getattr(kind, "_fields", None) != tuple(fields):
                kind = _stand_in_tuple(class_name, tuple(fields))
            return tuple.__new__(kind, fields.values())
        case ["dataclass", str(class_name), dict(fields)]:
            return _dataclass(class_name, fields)
        case ["array", dtype, list(shape), data, bool(is_scalar)]:
            array = _array(dtype, shape, data)
            return array[()] if is_scalar else array
        case ["masked", np.ndarray() as data, np.ndarray() as mask] if mask.size in (1, data.size):
            return np.ma.array(data, mask=mask)
        case ["zoned", str(moment), str(zone), int(fold)]:
            return dt.datetime.fromisoformat(moment).replace(tzinfo=ZoneInfo(zone), fold=fold)
        case ["generator", {"bit_generator": name} as state] if name in _BIT_GENERATORS:
            generator = np.random.Generator(getattr(np.random, name)(0))
            generator.bit_generator.state = state
            return generator
        case ["space", bytes(data)]:
            from worldbridge.protocol.spaces import parse_space

            return parse_space(data)
        case [str(name), contents] if name in _SIMPLE:
            return _SIMPLE[name][2](contents)
    raise ValueError("it is of no kind that Python's values have")


def _take_array_apart(array: Any) -> tuple[Any, list[int], Any]:
    dtype = array.dtype
    if dtype.hasobject or dtype.kind == "T":
        if dtype.names:
            raise TypeError("is a structured array that holds objects")
        return dtype.kind, list(array.shape), array.ravel().tolist()
    return np.lib.format.dtype_to_descr(dtype), list(array.shape), array.tobytes()


def _array(dtype: Any, shape: list[int], data: Any) -> Any:
    if dtype in ("O", "T") and type(data) is list:
        return np.fromiter(data, object, len(data)).reshape(shape).astype(dtype)
    described = np.lib.format.descr_to_dtype(dtype)
    if described.hasobject or len(data) != math.prod(shape) * described.itemsize:
        raise ValueError("an array's bytes do not fit its type")
    return np.frombuffer(data, described).reshape(shape).copy()


def _dataclass(class_name: str, fields: dict[Any, Any]) -> Any:
    kind = _loaded(object, class_name)
    names = (
        [field.name for field in dataclasses.fields(kind)]
        if dataclasses.is_dataclass(kind)
        else None
    )
    if names is None or names != list(fields)[: len(names)] or hasattr(kind, "__del__"):
        return SimpleNamespace(**fields)
    instance = object.__new__(kind)
    for name, value in fields.items():
        if name in names:
            object.__setattr__(instance, name, value)
        else:
            vars(instance)[name] = value
    return instance


def _name_of(kind: type) -> str:
    return vars(kind).get("_stands_for") or f"{kind.__module__}:{kind.__qualname__}"


def _loaded(base: type, name: str) -> Any:
    """The latest subclass of `base` with this name, or None."""
    return _search(base, name, len(sys.modules))


@functools.lru_cache(maxsize=256)
def _search(base: type, name: str, modules: int) -> Any:
    """The number of `modules` makes it look again after an import."""
    module, _, qualified = name.partition(":")
    # A class that a script hands to a worker loses the functions from its qualified name.
    last = qualified.rpartition(".")[2]
    alike = [k for k in _subclasses(base) if (k.__name__, k.__module__) == (last, module)]
    return next(reversed([k for k in alike if k.__qualname__ == qualified] or alike), None)


def _subclasses(base: type) -> Iterator[type]:
    direct: list[type] = type.__subclasses__(base)
    for kind in direct:
        yield kind
        yield from _subclasses(kind)


def _stand_in_enum(class_name: str, name: str, value: Any) -> Any:
    is_plain = type(value) in (int, str, float)
    return _enum_of_one(class_name, name, value if is_plain else repr(value))


@functools.lru_cache(maxsize=1024, typed=True)
def _enum_of_one(class_name: str, name: str, value: Any) -> Any:
    make: Any = enum.Enum
    kind = make(class_name.rpartition(":")[2], {name: value}, type=type(value))
    kind._stands_for = class_name
    return next(iter(kind))


@functools.lru_cache(maxsize=256)
def _stand_in_tuple(class_name: str, fields: tuple[str, ...]) -> Any:
    # Not `namedtuple`, which would compile the names.
    getters = {name: property(operator.itemgetter(at)) for at, name in enumerate(fields)}
    public = {name: getter for name, getter in getters.items() if not name.startswith("_")}
    own = {"_fields": fields, "_stands_for": class_name}
    return type(class_name.rpartition(":")[2], (tuple,), public | own)
