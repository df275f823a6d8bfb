"""What whoever starts a server decides. It passes from parent to child by pipe, never by socket."""

import os
import pickle
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from importlib.metadata import entry_points
from typing import TYPE_CHECKING, Any, TypeAlias

from worldbridge.protocol.errors import InvalidInput
from worldbridge.worlds.registration import pickle_registry

if TYPE_CHECKING:
    from gymnasium.envs.registration import EnvSpec

WorldName: TypeAlias = "str | Callable[..., Any] | EnvSpec"
"""What names a simulator: a `WORLD` string, a callable that makes an env, or a Gymnasium spec."""
Wrapper = str | Callable[..., Any] | Mapping[str, Any]
"""A callable that wraps an env, its name as `module:Class`, or `{"name": ..., "kwargs": ...}`."""

WORLD_SEEDS: ContextVar[tuple[int, ...]] = ContextVar("WORLD_SEEDS", default=())
"""Within a run, a seed for each world that is being made. It passes to any session opened then."""


@contextmanager
def seeding_worlds(seeds: Sequence[int]) -> Iterator[None]:
    """Worlds made in the block, here or in a worker, seed their global generators with these."""
    before = WORLD_SEEDS.set(tuple(seeds))
    try:
        yield
    finally:
        WORLD_SEEDS.reset(before)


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
    pickled_wrappers: bytes = b""
    """The wrappers to build around each world, if there are any."""
    registry: dict[str, bytes] = field(default_factory=dict)
    """The ids that the owner has registered with Gymnasium."""
    python: str = "{}.{}".format(*sys.version_info)
    """The version of Python that pickled the world."""

    @classmethod
    def of(
        cls,
        world: "WorldName | Sequence[WorldName]",
        settings: Mapping[str, Any] | None = None,
        plugins: Iterable[str | os.PathLike[str]] = (),
        exposed: Iterable[str] | None = None,
        path: Iterable[str] = (),
        wrappers: Sequence[Wrapper] = (),
    ) -> "WorldSpec":
        from worldbridge.worlds import pickling

        each = list(world) if isinstance(world, list | tuple) else [world]
        if not each or not all(map(_names_a_world, each)):
            raise InvalidInput(f"a simulator is a name or a callable that makes an env: {world!r}")
        if len(each) > 1 and any(isinstance(one, str) and kind_of(one) for one in each):
            raise InvalidInput("a list of simulators can hold only Python ones.")
        try:
            wrappers = check_wrappers(wrappers)
            pickled = pickling.pickled((world, dict(settings or {})))
            pickled_wrappers = pickling.pickled(wrappers) if wrappers else b""
        except (pickle.PicklingError, TypeError) as error:
            raise InvalidInput(
                f"{name_of(world)} cannot be handed to another process: {error}. Open files, locks "
                "and connections inside the callable, or name it as package.module:factory."
            ) from None
        exposed = None if exposed is None else tuple(exposed)
        registry = pickle_registry(world)
        names = tuple(os.fspath(plugin) for plugin in plugins)
        return cls(name_of(world), pickled, names, exposed, tuple(path), pickled_wrappers, registry)

    def unpack(self) -> tuple[Any, dict[str, Any]]:
        """The world, or a list with one for each of a batch, and the settings."""
        world, settings = self._load(self.pickled)
        return world, settings

    def unpack_wrappers(self) -> list[Wrapper]:
        return list(self._load(self.pickled_wrappers)) if self.pickled_wrappers else []

    def can_load(self, pickled: bytes) -> bool:
        """A lambda or a script's own function is bytecode, and another version's crashes."""
        return self.python == WorldSpec.python or b"marshal" not in pickled

    def _load(self, pickled: bytes) -> Any:
        if not self.can_load(pickled):
            raise InvalidInput(
                f"{self.name} comes as code from Python {self.python}, which Python "
                f"{WorldSpec.python} cannot run. Put it in a file, and name it as file.py:factory."
            )
        return pickle.loads(pickled)


def check_wrappers(wrappers: Sequence[Wrapper]) -> list[dict[str, Any]]:
    """Each wrapper as a dict with its `name`, which may be a callable, and its `kwargs`."""
    if not isinstance(wrappers, list | tuple):
        raise InvalidInput(f"wrappers is a list, innermost first: write [{wrappers!r}].")
    checked = []
    for wrapper in wrappers:
        entry = {"kwargs": {}, **(wrapper if isinstance(wrapper, Mapping) else {"name": wrapper})}
        is_named = isinstance(entry.get("name"), str) or callable(entry.get("name"))
        if not (is_named and isinstance(entry["kwargs"], Mapping) and len(entry) == 2):
            raise InvalidInput(
                "a wrapper is a class or function that takes an env, its name as module:Class, or "
                f"a dict with that `name` and its `kwargs`, not {wrapper!r}."
            )
        checked.append(entry)
    return checked


def kind_of(world: Any) -> str | None:
    """The KIND of a simulator named `KIND:ARGUMENT`, such as Godot. None for a Python one."""
    kind, colon, _ = name_of(world).partition(":")
    if colon and (kind == "attach" or entry_points(group="worldbridge.simulators", name=kind)):
        return kind
    return None


def name_of(world: Any) -> str:
    if isinstance(world, list | tuple):
        return name_of(world[0])
    if _is_gymnasium_spec(world):
        return str(world.id)
    return world if isinstance(world, str) else getattr(world, "__name__", type(world).__name__)


def _names_a_world(world: Any) -> bool:
    return isinstance(world, str) or callable(world) or _is_gymnasium_spec(world)


def _is_gymnasium_spec(world: Any) -> bool:
    return type(world).__name__ == "EnvSpec"  # By name, since a server imports no Gymnasium.
