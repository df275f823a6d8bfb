"""Notices when a wrapper or an env has changed in a way that nothing saves."""

import hashlib
import io
import pickle
from collections.abc import Collection
from types import FunctionType, ModuleType
from typing import Any

from gymnasium import Space

from worldbridge.worlds.randomness import GLOBAL_INSTANCES
from worldbridge.worlds.sources import is_users

_CACHES = ("_cached_spec", "_saved_kwargs", "spec", "metadata", "_metadata")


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
        if id(value) in self._others or isinstance(value, ModuleType | property):
            return str, ()
        if isinstance(value, Space):  # Its other attributes are fixed, or fill as it is printed.
            return str, (), [vars(value).get("_np_random"), vars(value).get("spaces")]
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
        names = function.__globals__
        used += [names[name] for name in function.__code__.co_names if name in names]
        used += [function.__defaults__, vars(function)]
    return used
