"""Gives each world its own `np.random` and `random`, as if it had a process to itself.

Exchanging the generators' states around every step would cost more than a small world's step. So a
step only notes whose turn it is, and the exchange happens when a generator is used by somebody
other than its last user. NumPy's reports each use by taking its lock. Python's has no such hook,
so the few functions of `random` that all the others call are replaced by ones that report.
"""

import functools
import random
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from types import ModuleType
from typing import Any, ClassVar

import numpy as np

Seed = tuple[int, ...]

_numpy_get_state, _numpy_set_state = np.random.get_state, np.random.set_state
_python_getstate, _python_setstate = random.getstate, random.setstate
GLOBAL_INSTANCES: tuple[Any, Any] = (np.random.mtrand._rand, vars(random)["_inst"])


class _Stream:
    """One owner's place in one of the two global generators."""

    loaded: ClassVar["_Stream | None"]
    """The stream that the global generator is running, for each subclass."""

    def __init__(self, seed: Seed | None) -> None:
        self.seed = seed
        self.is_started = False
        self.seeded_itself = False
        """Its owner called `seed`, so no seed of ours may replace that one."""

    def load(self) -> None:
        """Make the global generator run this stream."""
        kind = type(self)
        previous, kind.loaded = kind.loaded, self
        if previous is not None:
            previous.suspend()
        self.resume()
        self.is_started = True

    def unload(self) -> None:
        if type(self).loaded is self:
            self.suspend()
            type(self).loaded = None

    def restart(self, seed: Seed | None) -> None:
        self.unload()
        self.seed, self.is_started = seed, False

    def get_state(self) -> dict[str, Any]:
        self.unload()
        position = self.position() if self.is_started else None
        return {"seed": self.seed, "position": position, "seeded_itself": self.seeded_itself}

    def set_state(self, state: Mapping[str, Any]) -> None:
        self.restart(state["seed"] and tuple(state["seed"]))
        self.seeded_itself = bool(state["seeded_itself"])
        if state["position"] is not None:
            self.move_to(state["position"])
            self.is_started = True

    def suspend(self) -> None:
        raise NotImplementedError

    def resume(self) -> None:
        raise NotImplementedError

    def position(self) -> Any:
        raise NotImplementedError

    def move_to(self, position: Any) -> None:
        raise NotImplementedError


class _PythonStream(_Stream):
    loaded = None
    _state: Any

    def suspend(self) -> None:
        self._state = _python_getstate()

    def resume(self) -> None:
        if not self.is_started:
            self._state = random.Random(repr(self.seed) if self.seed else None).getstate()
        _python_setstate(self._state)

    def position(self) -> Any:
        return self._state

    def move_to(self, position: Any) -> None:
        self._state = position


class _NumpyStream(_Stream):
    """Has a bit generator of its own, and keeps the spare normal that NumPy holds outside it."""

    loaded = None
    _bits: "MT19937"
    _spare: Any

    def suspend(self) -> None:
        with MT19937.bare:
            self._spare = _numpy_get_state(legacy=False)

    def resume(self) -> None:
        if not self.is_started:
            self.move_to({"bits": None, "has_gauss": 0, "gauss": 0.0})
        with MT19937.bare:
            np.random.mtrand.set_bit_generator(self._bits)
            _numpy_set_state(self._spare)

    def position(self) -> Any:
        return {"bits": self._bits.state} | {k: self._spare[k] for k in ("has_gauss", "gauss")}

    def move_to(self, position: Any) -> None:
        self._bits = MT19937(self.seed)
        if position["bits"] is not None:
            self._bits.state = position["bits"]
        self._spare = {**_NO_BITS, "has_gauss": position["has_gauss"], "gauss": position["gauss"]}


class Generators:
    """One owner's `np.random` and `random`. They are the global ones while it is `active.owner`.

    Args:
        seed: Where both start. With None they start from the system's entropy.
    """

    def __init__(self, seed: Seed | None) -> None:
        self.seed = seed
        self.streams = (_NumpyStream(seed), _PythonStream(seed))
        self.before_use: Callable[[], None] | None = None
        """Called before a use, unless there has been one since the last `get_state`."""

    def reseed(self, seed: Seed) -> None:
        """Start again from `seed`, except where the owner has chosen a seed itself."""
        if self.before_use:
            self.before_use()
        for stream in self.streams:
            if not stream.seeded_itself:
                stream.restart(seed)

    def inherit(self, other: "Generators") -> None:
        """Go on from each of `other`'s streams that its owner has seeded."""
        for stream, source in zip(self.streams, other.streams, strict=True):
            if source.seeded_itself:
                stream.set_state(source.get_state())

    def get_state(self) -> list[Any]:
        return [stream.get_state() for stream in self.streams]

    def set_state(self, state: list[Any], unless_seeded: bool = False) -> None:
        for stream, saved in zip(self.streams, state, strict=True):
            if not (unless_seeded and stream.seeded_itself):
                stream.set_state(saved)


class _Active:
    __slots__ = ("owner",)
    owner: Generators


PROCESS = Generators(None)
"""The generators of all that is not a world."""
active = _Active()
active.owner = PROCESS


@contextmanager
def using(generators: Generators | None) -> Iterator[None]:
    """Make these the global generators for the block. None leaves them as they are."""
    outer = active.owner
    active.owner = generators or outer
    try:
        yield
    finally:
        active.owner = outer


@contextmanager
def constructing(generators: Generators | None) -> Iterator[None]:
    """Within a run, a NumPy generator that the block makes with no seed gets one from the world's.

    FrozenLake draws its random map so, and so does any env that uses `np_random` before a reset.
    """
    names = vars(np.random.bit_generator)
    entropy = names["randbits"]
    if generators and generators.seed:
        names["randbits"] = random.Random(f"entropy {generators.seed}").getrandbits
    try:
        yield
    finally:
        names["randbits"] = entropy


def _use(index: int) -> _Stream:
    owner = active.owner
    stream = owner.streams[index]
    if stream.loaded is not stream:
        if owner.before_use:
            owner.before_use()
        stream.load()
    return stream


class _Flag:
    is_set = False

    def __enter__(self) -> None:
        self.is_set = True

    def __exit__(self, *_: object) -> None:
        self.is_set = False


class _ReportingLock:
    def __init__(self) -> None:
        self._lock = threading.RLock()

    def __enter__(self) -> None:
        self._lock.acquire()
        if not MT19937.bare.is_set:
            try:
                _use(0)
            except BaseException:
                self._lock.release()
                raise

    def __exit__(self, *_: object) -> None:
        self._lock.release()


_NO_BITS = {"bit_generator": "MT19937", "state": None}


class MT19937(np.random.MT19937):
    """NumPy's global bit generator, whose name `np.random.get_state` insists on."""

    lock: Any = _ReportingLock()
    bare = _Flag()
    """While this is set, `state` leaves out the 624 words, which take NumPy 25 µs to copy."""

    @property
    def state(self) -> Any:
        return dict(_NO_BITS) if self.bare.is_set else super().state

    @state.setter
    def state(self, value: Any) -> None:
        if not self.bare.is_set:
            vars(np.random.MT19937)["state"].__set__(self, value)

    def __reduce__(self) -> Any:
        # A copy is a generator of its own, and reports nothing.
        plain = np.random.MT19937(0)
        plain.state = self.state
        return plain.__reduce__()


class _Reporting:
    """Stands in for a function of `np.random` or `random`."""

    def __init__(self, module: ModuleType, name: str) -> None:
        self.function, self._index = getattr(module, name), int(module is random)
        functools.update_wrapper(self, self.function)
        self.__module__, self._name = module.__name__, name

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        _use(self._index)
        return self.function(*arguments, **keywords)

    def __reduce__(self) -> str:
        return self._name


class _ReportingSeed(_Reporting):
    def __call__(self, *arguments: Any, **keywords: Any) -> None:
        stream = _use(self._index)
        has_seed = next(iter([*arguments, *keywords.values()]), None) is not None
        # Worlds often call `seed(seed)` in every reset, and None would lose the run's seed.
        if has_seed or active.owner is PROCESS:
            self.function(*arguments, **keywords)
            stream.seeded_itself = has_seed


class _ReportingRestore(_Reporting):
    def __call__(self, *arguments: Any, **keywords: Any) -> None:
        _use(self._index).seeded_itself = False
        self.function(*arguments, **keywords)


@functools.cache
def watch_generators() -> None:
    """Make both global generators report their use. The numbers that they give stay the same."""
    numpy_stream, python_stream = PROCESS.streams
    state: Any = _numpy_get_state(legacy=False)
    is_default = state["bit_generator"] == "MT19937"
    numpy_stream.move_to(state | {"bits": state if is_default else None})
    python_stream.suspend()
    for stream in PROCESS.streams:
        stream.is_started = True
        stream.load()
    reporting = [
        *(_Reporting(random, name) for name in ("random", "getrandbits", "gauss", "getstate")),
        _Reporting(np.random, "get_state"),
        *(_ReportingSeed(module, "seed") for module in (random, np.random)),
        _ReportingRestore(random, "setstate"),
        _ReportingRestore(np.random, "set_state"),
    ]
    by_original = {id(each.function): each for each in reporting}
    # In every module, since `from random import random` may have run already.
    for module in list(sys.modules.values()):
        if issubclass(type(module), ModuleType) and module is not sys.modules[__name__]:
            names = object.__getattribute__(module, "__dict__")
            names |= {
                k: by_original[id(v)] for k, v in names.copy().items() if id(v) in by_original
            }
    vars(GLOBAL_INSTANCES[1]).update(random=random.random, getrandbits=random.getrandbits)


def get_global_state() -> dict[str, Any]:
    """The state of the global generators of Python, NumPy and, once it is imported, torch."""
    state = {"python": random.getstate(), "numpy": np.random.get_state(legacy=False)}
    torch = sys.modules.get("torch")
    return state | ({"torch": torch.get_rng_state().numpy()} if torch else {})


def set_global_state(state: Mapping[str, Any]) -> None:
    random.setstate(state["python"])
    np.random.set_state(state["numpy"])
    if "torch" in state and (torch := sys.modules.get("torch")):
        torch.set_rng_state(torch.from_numpy(state["torch"]))


@contextmanager
def own_random_numbers(seed: int) -> Iterator[None]:
    """Seed the global generators of Python, NumPy and torch for the block, then put them back."""
    with ExitStack() as restoring:
        restoring.callback(set_global_state, get_global_state())
        random.seed(seed)
        np.random.seed(seed)
        if torch := sys.modules.get("torch"):
            torch.default_generator.manual_seed(seed)
        yield
