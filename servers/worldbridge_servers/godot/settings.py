"""The settings of a `godot:` simulator."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, fields
from os import PathLike
from typing import Any

from worldbridge.protocol.errors import InvalidInput, suggest

_PATH = ("a path", str | PathLike)
_SWITCH = ("true or false", bool)
_KINDS: dict[str, tuple[str, Any]] = {
    "scene": _PATH,
    "godot": _PATH,
    "window": _SWITCH,
    "headless": _SWITCH,
    "one_core": _SWITCH,
    "allow_release": _SWITCH,
    "observe": ("a list of names, such as [rays, health]", list | tuple),
    "task": ("a class or module:Class", str | type),
}


@dataclass(frozen=True)
class Settings:
    scene: str | PathLike[str] | None = None
    godot: str | PathLike[str] | None = None
    window: bool = False
    headless: bool = True
    one_core: bool | None = None
    allow_release: bool = False
    observe: list[str] | None = None
    task: str | type | None = None

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> "Settings":
        names = [field.name for field in fields(cls)]
        for name, value in given.items():
            if name not in names:
                raise InvalidInput(
                    f"godot has no setting {name!r}. {suggest(name, names)} The scene's own "
                    "parameters are set by a regime, or with configure."
                )
            kind, types = _KINDS[name]
            fits = isinstance(value, types) and (name != "observe" or all(map(_is_key, value)))
            if value is not None and not fits:
                raise InvalidInput(f"godot's setting {name!r} takes {kind}, not {value!r}.")
        return cls(**{name: value for name, value in given.items() if value is not None})


def spell_setting(name: str, value: str | bool) -> str:
    """A setting as the running command takes it, or else as a keyword of `launch`."""
    if prefix := os.environ.get("WORLDBRIDGE_SETTING_PREFIX"):
        return f"{prefix}{name}={str(value).lower() if isinstance(value, bool) else value}"
    return f"{name}={value}" if isinstance(value, bool) else f'{name}="{value}"'


def _is_key(key: object) -> bool:
    return isinstance(key, str) and key != "" and key.isprintable()
