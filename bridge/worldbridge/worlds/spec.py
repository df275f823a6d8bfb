"""What whoever starts a server decides. It passes from parent to child by pipe, never by socket."""

import os
import pickle
import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from worldbridge.protocol.errors import InvalidInput

WorldName = str | Callable[..., Any]
"""What names a simulator: a `WORLD` string, or a callable that makes an env."""


@dataclass(frozen=True)
class WorldSpec:
    """How to make a simulator's worlds."""

    name: str
    """The `WORLD` string, or the callable's name."""
    pickled: bytes
    """The world and its settings. They may need the plugins, so only a worker opens them."""
    plugins: tuple[str, ...]
    exposed: tuple[str, ...] | None
    """The constructor keywords and attributes that clients may use. None offers them all."""
    path: tuple[str, ...]
    """Where the owner imports from, so that its callable can be found again."""
    python: str = "{}.{}".format(*sys.version_info)
    """The version of Python that pickled the world."""

    @classmethod
    def of(
        cls,
        world: WorldName,
        settings: Mapping[str, Any] | None = None,
        plugins: Iterable[str | os.PathLike[str]] = (),
        exposed: Iterable[str] | None = None,
        path: Iterable[str] = (),
    ) -> "WorldSpec":
        import cloudpickle

        if not (isinstance(world, str) or callable(world)):
            raise InvalidInput(f"a simulator is a name or a callable that makes an env: {world!r}")
        try:
            pickled = cloudpickle.dumps((world, dict(settings or {})))
        except (pickle.PicklingError, TypeError) as error:
            raise InvalidInput(
                f"{name_of(world)} cannot be handed to another process: {error}. Open files, locks "
                "and connections inside the callable, or name it as package.module:factory."
            ) from None
        exposed = None if exposed is None else tuple(exposed)
        names = tuple(os.fspath(plugin) for plugin in plugins)
        return cls(name_of(world), pickled, names, exposed, tuple(path))

    def unpack(self) -> tuple[WorldName, dict[str, Any]]:
        # A lambda, or a script's own function, travels as bytecode, and another version's crashes.
        if self.python != WorldSpec.python and b"CodeType" in self.pickled:
            raise InvalidInput(
                f"{self.name} comes as code from Python {self.python}, which Python "
                f"{WorldSpec.python} cannot run. Put it in a file, and name it as file.py:factory."
            )
        world, settings = pickle.loads(self.pickled)
        return world, settings


def name_of(world: WorldName) -> str:
    return world if isinstance(world, str) else getattr(world, "__name__", type(world).__name__)
