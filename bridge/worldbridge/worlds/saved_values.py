"""What Gymnasium keeps in attributes and infos, to and from the protocol's plain values."""

import copy
from collections import deque
from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium.spaces import GraphInstance
from gymnasium.wrappers.utils import RunningMeanStd

from worldbridge.protocol.errors import InvalidInput

_TYPE = "$type"
_BIT_GENERATORS = ("PCG64", "PCG64DXSM", "MT19937", "Philox", "SFC64")


def to_saved(value: Any) -> Any:
    """A copy of `value` in which each object that `from_saved` knows is a tagged dict."""
    match value:
        case GraphInstance():
            return {_TYPE: "graph", "items": to_saved(list(value))}
        case Mapping():
            return {key: to_saved(item) for key, item in value.items()}
        case list():
            return [to_saved(item) for item in value]
        case tuple():
            return tuple(to_saved(item) for item in value)
        case deque():
            return {_TYPE: "deque", "items": to_saved(list(value)), "maxlen": value.maxlen}
        case RunningMeanStd():
            return {_TYPE: "moments", "items": to_saved([value.mean, value.var, value.count])}
        case np.random.Generator():
            return {_TYPE: "generator", "state": value.bit_generator.state}
        case np.ndarray() if value.dtype.kind in "OU":
            kind = "objects" if value.dtype.kind == "O" else "strings"
            return {_TYPE: kind, "items": to_saved(value.ravel().tolist()), "shape": value.shape}
        case np.ndarray():
            return value.copy()
    return value


def from_saved(saved: Any, current: Any = None) -> Any:
    """What `to_saved` was given. A generator goes into `current`, which others may hold too."""
    match saved:
        case {"$type": "graph", "items": items}:
            return GraphInstance(*from_saved(items))
        case {"$type": "deque", "items": items, "maxlen": maxlen}:
            return deque(from_saved(items), maxlen)
        case {"$type": "moments", "items": items}:
            moments = RunningMeanStd()  # type: ignore[no-untyped-call]
            moments.mean, moments.var, moments.count = from_saved(items)
            return moments
        case {"$type": "generator", "state": state}:
            return _generator(state, current)
        case {"$type": "objects" | "strings" as kind, "items": items, "shape": shape}:
            array = np.fromiter(from_saved(items), object, len(items)).reshape(shape)
            return array if kind == "objects" else array.astype(str)
        case dict():
            return {key: from_saved(item) for key, item in saved.items()}
        case list() | tuple():
            return type(saved)(from_saved(item) for item in saved)
    return copy.copy(saved)


def _generator(state: Any, current: Any) -> np.random.Generator:
    kind = state["bit_generator"]
    fits = isinstance(current, np.random.Generator) and type(current.bit_generator).__name__ == kind
    if not fits and kind not in _BIT_GENERATORS:
        raise InvalidInput(f"{kind!r} is not one of NumPy's bit generators.")
    generator: np.random.Generator = (
        current if fits else np.random.Generator(getattr(np.random, kind)())
    )
    generator.bit_generator.state = state
    return generator
