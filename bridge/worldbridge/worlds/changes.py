"""Notices when a wrapper or an env has changed in a way that nothing saves."""

import dis
import hashlib
import io
import pickle
from collections.abc import Collection, Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

from gymnasium import Space

from worldbridge.worlds.randomness import GLOBAL_INSTANCES
from worldbridge.worlds.sources import is_users

_CACHES = ("_cached_spec", "_saved_kwargs", "spec", "metadata", "_metadata", "step", "reset")


class ChangeDetector:
    """Compares a layer's attributes, its class's and the globals that it uses with their first.

    Args:
        layer: The wrapper or env to watch.
        ignored: Names of its attributes that are saved, or do not matter.
        stack: Every layer of its world, which are not part of this one.
        only_present: Watch only attributes that have a value now. An env makes others to render.
    """

    def __init__(
        self, layer: Any, ignored: Collection[str], stack: Collection[Any], only_present: bool
    ) -> None:
        self._layer, self._ignored = layer, {*ignored, *_CACHES}
        self._others = {id(each) for each in (*stack, *GLOBAL_INSTANCES)}
        present = {name for name, value in vars(layer).items() if value is not None}
        self._watched = present if only_present else None
        self._has_changed = False
        self._first = self._fingerprint()

    @property
    def has_changed(self) -> bool:
        """Whether it differs now, or did before a `configure`. What cannot be read counts too."""
        self._has_changed = self._has_changed or self._first is None
        return self._has_changed or self._fingerprint() != self._first

    def before_configure(self) -> None:
        self._has_changed = self.has_changed

    def after_configure(self) -> None:
        """Take what `configure` changed as given, since a resume configures the world again."""
        if not self._has_changed:
            self._first = self._fingerprint()

    def _fingerprint(self) -> bytes | None:
        attributes = {
            name: value
            for name, value in vars(self._layer).items()
            if name not in self._ignored and (self._watched is None or name in self._watched)
        }
        file = io.BytesIO()
        try:
            _Describer(file, self._others).dump((attributes, type(self._layer)))
        except Exception:  # An open file or a native object, whose state nobody can see.
            return None
        return hashlib.sha256(file.getbuffer()).digest()


class _Describer(pickle.Pickler):
    """Uses pickle's walk over objects. What it writes is only hashed, and cannot be loaded."""

    def __init__(self, file: io.BytesIO, others: set[int]) -> None:
        super().__init__(file)
        self._others = others

    def reducer_override(self, value: Any) -> Any:
        if id(value) in self._others or isinstance(value, ModuleType | property | Space):
            return str, ()
        if isinstance(value, classmethod | staticmethod):
            return str, (), [value.__func__]
        if isinstance(value, FunctionType):
            return str, (value.__qualname__,), _used_by(value)
        if isinstance(value, type) and value is not str:
            own = [vars(base) for base in value.__mro__ if is_users(base)]
            members = [item for each in own for key, item in each.items() if _is_member(key, item)]
            return str, (value.__qualname__,), members
        return NotImplemented


def _is_member(name: str, value: Any) -> bool:
    return isinstance(value, FunctionType) or not name.startswith(("__", "_abc_", "metadata"))


def _used_by(function: FunctionType) -> list[Any]:
    used = [cell.cell_contents for cell in function.__closure__ or ()]
    if is_users(function):
        names = [name for code in _code_of(function) for name in code.co_names]
        found = [function.__globals__[name] for name in names if name in function.__globals__]
        modules = [vars(each) for each in found if isinstance(each, ModuleType) and is_users(each)]
        used += [*found, *(module[name] for module in modules for name in names if name in module)]
        used += [function.__defaults__, vars(function)]
    return used


def attributes_set_by(wrapper: Any, env: Any) -> set[str]:
    """The attributes of `env` that a user's wrapper may change once it has been set up."""
    methods = [
        method
        for kind in filter(is_users, type(wrapper).__mro__)
        for name, method in vars(kind).items()
        if isinstance(method, FunctionType) and name not in ("__init__", "configure")
    ]
    names = set()
    for code in (code for method in methods for code in _code_of(method)):
        for instruction in dis.get_instructions(code):
            name = instruction.argval
            is_mutable = isinstance(name, str) and hasattr(vars(env).get(name), "__setitem__")
            is_named = instruction.opname in ("STORE_ATTR", "LOAD_CONST")  # The second for setattr.
            names |= {name} if isinstance(name, str) and (is_named or is_mutable) else set()
    return names


def _code_of(function: FunctionType) -> Iterator[CodeType]:
    """Its code, and that of the comprehensions and functions within it."""
    waiting = [function.__code__]
    for code in waiting:
        waiting += [each for each in code.co_consts if isinstance(each, CodeType)]
        yield code
