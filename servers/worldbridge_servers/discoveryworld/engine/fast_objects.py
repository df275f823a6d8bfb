"""The engine's objects, made without the work that is the same in every world."""

import functools
import pickle
import threading
from typing import Any

from discoveryworld.ObjectMaker import ObjectMaker
from discoveryworld.UUIDGenerator import UUIDGenerator

_stock_uuids = UUIDGenerator()
_uuids: list[int] = []
_drawing = threading.Lock()
_classes: dict[str, Any] = {}


def nth_uuid(number: int) -> int:
    """The engine seeds its UUIDs with 0, so every world has the same ones in the same order."""
    if number >= len(_uuids):
        with _drawing:
            while number >= len(_uuids):
                _uuids.append(_stock_uuids.generateUUID())
    return _uuids[number]


class Uuids:
    """Stands in for the engine's `UUIDGenerator`. Adding to `drawn` skips ahead."""

    def __init__(self) -> None:
        self.drawn = 0

    def generateUUID(self) -> int:
        self.drawn += 1
        return nth_uuid(self.drawn - 1)


class _Material(dict[str, Any]):
    """Numbers, text and flat lists. The generic deep copy of these was a third of every load."""

    def __deepcopy__(self, _: object) -> dict[str, Any]:
        return {key: value.copy() if type(value) is list else value for key, value in self.items()}


class FastObjectMaker(ObjectMaker):  # type: ignore[misc]
    """Reads the engine's two tables once for all worlds."""

    def __init__(self, *files: Any, world: Any, knownSpriteNames: Any) -> None:
        self.world = world
        # Objects share the tables' lists and change them, so each world needs a deep copy.
        materials, self.objectProperties = pickle.loads(_tables(*files))
        self.materialProperties = {name: _Material(each) for name, each in materials.items()}

    def _createObjectInstance(self, className: str, *args: Any, **kwargs: Any) -> Any:
        # The engine writes out its table of 130 classes for each object.
        if className in _classes:
            return _classes[className](self.world, *args, **kwargs)
        thing = super()._createObjectInstance(className, *args, **kwargs)
        if type(thing).__name__ == className != "Object":
            _classes[className] = type(thing)
        return thing


def copy_of_grass(grass: Any) -> Any:
    """The lists among its attributes are shared, since the engine only reads or replaces those."""
    copied = object.__new__(type(grass))
    copied.__dict__ = vars(grass) | {
        "attributes": grass.attributes.copy(),
        "contents": [],
        "parts": [],
        "curSpriteModifiers": set(),
    }
    return copied


@functools.cache
def _tables(*files: Any) -> bytes:
    stock = ObjectMaker(*files, world=None)
    return pickle.dumps((stock.materialProperties, stock.objectProperties))
