"""Copies of what a world holds, in a form that can be stored or sent."""

import copy
import numbers
from collections import deque
from collections.abc import Callable, Collection, Mapping
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.wrappers.utils import RunningMeanStd

from worldbridge.protocol.values import is_value

_MOMENTS, _ATTRIBUTES = "$moments", "$attributes"


def to_saved(value: Any) -> Any:
    """A copy of `value` that `encode_value` takes for a Python reader, if it can be made one."""
    if isinstance(value, RunningMeanStd):
        return {_MOMENTS: copy.deepcopy([value.mean, value.var, value.count])}
    return _convert(value, to_saved)


def from_saved(saved: Any, current: Any = None) -> Any:
    """A copy of what `to_saved` was given. A generator goes into `current`, as others hold it."""
    if isinstance(saved, dict) and saved.keys() == {_MOMENTS}:
        moments = RunningMeanStd()  # type: ignore[no-untyped-call]
        moments.mean, moments.var, moments.count = copy.deepcopy(saved[_MOMENTS])
        return moments
    are_generators = all(isinstance(each, np.random.Generator) for each in (saved, current))
    if are_generators and type(saved.bit_generator) is type(current.bit_generator):
        current.bit_generator.state = saved.bit_generator.state
        return current
    return _convert(saved, from_saved)


def _convert(value: Any, convert: Callable[[Any], Any]) -> Any:
    if type(value) is np.ndarray and not value.dtype.hasobject:
        return value.copy()
    if type(value) in (int, float, str, bool):
        return value
    if isinstance(value, Mapping):
        return {key: convert(item) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map(convert, value))
    try:
        return copy.deepcopy(value)
    except TypeError:  # A lock or a file, which `encode_value` will name.
        return value


def numbers_of(holder: Any, names: Collection[str] | None = None, depth: int = 2) -> dict[str, Any]:
    """Copies of the attributes that hold only numbers, in plain objects within `holder` too.

    Text is left out, since it may be a path or a secret.
    """
    found = {}
    for name, value in vars(holder).items():
        if names is not None and name not in names:
            continue
        if _is_numbers(value) and value is not None and is_value(value, python=True):
            found[name] = to_saved(value)
        elif depth and _is_plain_object(value) and (inner := numbers_of(value, None, depth - 1)):
            found[name] = {_ATTRIBUTES: inner}
    return found


def set_numbers(holder: Any, saved: Mapping[str, Any]) -> None:
    """Put back what `numbers_of` gave. Nothing but numbers is set, and only in place of numbers."""
    for name, value in saved.items():
        current = getattr(holder, name, None)
        if isinstance(value, dict) and value.keys() == {_ATTRIBUTES}:
            if _is_plain_object(current):
                set_numbers(current, value[_ATTRIBUTES])
        elif _is_numbers(value) and _is_numbers(current):
            if isinstance(current, dict) and isinstance(value, dict) and name in vars(holder):
                current.clear()  # It may be a Counter or a defaultdict.
                for key, item in from_saved(value).items():
                    current[key] = item
            else:
                setattr(holder, name, from_saved(value, current))


def _is_numbers(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        return value.dtype.kind in "biufc"
    if isinstance(value, dict | list | tuple | set | deque):
        return all(map(_is_numbers, value.values() if isinstance(value, dict) else value))
    return value is None or isinstance(value, numbers.Number | np.bool_ | np.random.Generator)


def _is_plain_object(value: Any) -> bool:
    is_code = callable(value) or type(value).__name__ in ("module", "EnvSpec", "Logger")
    is_env = isinstance(value, gym.Env | gym.Space) or hasattr(type(value), "unwrapped")
    return hasattr(value, "__dict__") and not (is_code or is_env or isinstance(value, Collection))
