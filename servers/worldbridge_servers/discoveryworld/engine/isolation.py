"""Keeps the engine away from what a process shares: the console, the display, `random`.

Names are rebound inside the engine's own modules. Outside an `Isolation` block they act as they
always did, so other code in the process can still use the stock engine.
"""

import functools
import importlib
import os
import random
import sys
import threading
from collections.abc import Iterator, MutableMapping
from contextlib import contextmanager
from types import ModuleType, SimpleNamespace
from typing import Any


class _Current(threading.local):
    isolation: "Isolation | None" = None


_current = _Current()
_loading = threading.Lock()


class Isolation:
    """One world's randomness. Inside `with`, the engine draws from it and prints nothing."""

    def __init__(self, world_seed: int) -> None:
        self._shared = _Generator(world_seed)
        self._last_seed = world_seed << 32

    def __enter__(self) -> None:
        _current.isolation = self

    def __exit__(self, *_: object) -> None:
        _current.isolation = None

    def Random(self, seed: Any = None) -> Any:
        if seed is not None:
            return _Generator(seed)
        self._last_seed += 1
        return _GeneratorOnDemand(self._last_seed)

    def skip_generators(self, count: int) -> None:
        """Go on as if `count` objects had each been given a generator."""
        self._last_seed += count

    def __getattr__(self, name: str) -> Any:
        return getattr(self._shared, name)


class _Generator(random.Random):
    def randint(self, a: float, b: float) -> int:
        # Rocket Science passes 1e3 and 1e4, which Python 3.12 refuses.
        return self.randrange(int(a), int(b) + 1)


class _GeneratorOnDemand:
    """Every object owns a generator and few use it, while seeding one takes 7 µs and 2.5 KB."""

    __slots__ = ("_generator", "_seed")

    def __init__(self, seed: int) -> None:
        self._seed = seed
        self._generator: _Generator | None = None

    def __getattr__(self, name: str) -> Any:
        self._generator = self._generator or _Generator(self._seed)
        return getattr(self._generator, name)


class _RandomModule:
    def __getattr__(self, name: str) -> Any:
        return getattr(_current.isolation or random, name)


class _SteadySet(set[Any]):
    """Scorecards print sets of names, whose order would otherwise follow PYTHONHASHSEED."""

    def __iter__(self) -> Iterator[Any]:
        members = list(super().__iter__())
        return iter(sorted(members) if all(type(m) is str for m in members) else members)

    def __repr__(self) -> str:
        return f"{{{', '.join(map(repr, self))}}}" if self else "set()"


def _print(*args: Any, **kwargs: Any) -> None:
    if _current.isolation is None:
        print(*args, **kwargs)


def _exit(status: int = 0) -> None:
    if _current.isolation is None:
        sys.exit(status)
    raise RuntimeError("the DiscoveryWorld engine met an internal error and tried to exit")


@contextmanager
def replaced(namespace: MutableMapping[str, Any], values: dict[str, Any]) -> Iterator[None]:
    before = {name: namespace[name] for name in values if name in namespace}
    namespace.update(values)
    try:
        yield
    finally:
        for name in values:
            del namespace[name]
        namespace.update(before)


def _import_engine() -> dict[str, ModuleType]:
    # One scenario imports pyplot for a plot that it never draws: that takes most of a second
    # and writes a font cache.
    unused = {name: ModuleType(name) for name in ("matplotlib", "matplotlib.pyplot")}
    with replaced(sys.modules, unused), replaced(os.environ, {"PYGAME_HIDE_SUPPORT_PROMPT": "1"}):
        importlib.import_module("discoveryworld.DiscoveryWorldAPI")
    prefix = "discoveryworld."
    modules = {
        name.removeprefix(prefix): module
        for name, module in sys.modules.copy().items()
        if name.startswith(prefix)
    }
    for module in modules.values():
        vars(module).update(print=_print, exit=_exit)
        if vars(module).get("random") is random:
            vars(module)["random"] = _RandomModule()
    vars(modules["TaskScorer"])["set"] = _SteadySet
    # The engine orders objects by passing them through a set, that is, by memory address.
    modules["objects.Object"].Object.__hash__ = lambda thing: thing.uuid
    return modules


_modules = _import_engine()


@functools.cache
def _sprites(*where: Any) -> Any:
    """The art, loaded once for all worlds. SDL wants a display only while it converts images."""
    import pygame

    load = _modules["SpriteLibrary"].SpriteLibrary
    if pygame.display.get_surface() is not None:
        return load(*where)
    with replaced(os.environ, {"SDL_VIDEODRIVER": "dummy", "SDL_NO_SIGNAL_HANDLERS": "1"}):
        try:
            pygame.display.set_mode((1, 1))
            return load(*where)
        finally:
            pygame.display.quit()


@contextmanager
def loading() -> Iterator[None]:
    """Build a world with shared art, no fonts and no regard for environment variables."""
    no_fonts = SimpleNamespace(font=SimpleNamespace(SysFont=lambda *_, **__: None))
    with (
        _loading,
        replaced(vars(_modules["World"]), {"pygame": no_fonts, "SpriteLibrary": _sprites}),
        replaced(vars(_modules["UserInterface"]), {"pygame": no_fonts}),
        replaced(vars(_modules["scenarios.rosetta_stone"]), {"os": SimpleNamespace(environ={})}),
    ):
        yield
