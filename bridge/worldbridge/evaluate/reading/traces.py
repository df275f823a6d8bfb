"""A trace file as arrays: one series for each world."""

import math
from array import array
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from worldbridge.evaluate.reading.details import Details
from worldbridge.evaluate.reading.labels import as_label, originals_of, refuse_lookalikes
from worldbridge.evaluate.reading.lines import (
    Break,
    CutOff,
    DetailedStep,
    End,
    Event,
    Header,
    Probe,
    Shift,
    Step,
    Window,
    read_lines,
)
from worldbridge.protocol.errors import InvalidInput

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]

# How a step ends its episode. A trace from 0.1.0 does not say who truncated one.
_GOES_ON, _WHOLE, _TRUNCATED, _CUT_SHORT, _LIFE_LOST = range(5)
_NUMBERS = ("reward", "world_reward", "upper_bound", "reference_reward")


@dataclass(frozen=True)
class Series:
    """One world's steps, in order. A bound or a reference that was not given is NaN."""

    env: int
    step: NDArray[np.int64]
    label: NDArray[np.int32]
    """An index into the trace's `labels`."""
    reward: Floats
    """The world's own."""
    paid: Floats
    """What the learner was paid. The same array as `reward`, unless a wrapper changed that."""
    episode: NDArray[np.int32]
    ended: NDArray[np.bool_]
    """A whole episode ended here: not one that a shift cut short, nor a life of a game."""
    begins: NDArray[np.bool_]
    """An episode began here."""
    action_valid: NDArray[np.bool_]
    upper_bound: Floats
    reference_reward: Floats
    details: dict[str, NDArray[Any]]
    """If asked for: `terminated`, `truncated`, each `reward_components.NAME` and `info.KEY`."""


@dataclass
class Trace:
    path: Path
    header: Header | None = None
    series: list[Series] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)
    originals: list[str] = field(default_factory=list)
    """For each label, the regime that it revisits, or else itself."""
    effective_ranks: list[float] = field(default_factory=list)
    probes: list[Probe] = field(default_factory=list)
    rebuilds: list[int] = field(default_factory=list)
    """The steps before which a shift built the world again."""
    new_worlds: int = 0
    """How often the run went on in a new world after a break."""
    end: End | None = None
    warnings: list[str] = field(default_factory=list)


def read_trace(path: str | PathLike[str], *, details: bool = False) -> Trace:
    """Read one `*.jsonl` file. A broken line raises InvalidInput with the file and the line.

    Args:
        path: The file.
        details: Fill in each series' `details`, which takes longer and more memory.
    """
    trace = Trace(Path(path))
    columns, further = _Columns(), Details(trace.path) if details else None
    try:
        for steps, events in read_lines(trace.path, DetailedStep if details else Step):
            columns.extend(steps)
            if further:
                further.extend(steps)
            for event in events:
                _note_event(trace, event)
    except OSError as error:
        raise InvalidInput(f"cannot read {path}: {error.strerror}.") from error
    trace.labels = list(columns.labels)
    revisited = sorted({earlier for _, earlier in columns.aliases})
    # A header means that a program took the labels from a schedule, and meant each as it is.
    if trace.header is None:
        refuse_lookalikes(trace.path, [*trace.labels, *revisited])
    trace.originals = originals_of(trace.path, trace.labels, columns.aliases)
    trace.warnings += [
        f"{path}: an alias revisits {label!r}, which no step has."
        for label in revisited
        if label not in columns.labels
    ]
    trace.series = list(
        _split_by_world(trace, columns.finish() | (further.finish() if further else {}))
    )
    return trace


def _note_event(trace: Trace, event: Event) -> None:
    match event:
        case Header():
            trace.header = event
        case Window(figures) if figures.effective_rank and math.isfinite(figures.effective_rank):
            trace.effective_ranks.append(figures.effective_rank)
        case Probe():
            trace.probes.append(event)
        case Shift(int(step) | float(step), rebuilt=1) if abs(step) < 2**53:
            trace.rebuilds.append(int(step))
        case Break(world="new"):
            trace.new_worlds += 1
        case End():
            trace.end = event
        case CutOff(line):
            trace.warnings.append(f"{trace.path}, line {line}: cut off, and left out.")


class _Columns:
    """Steps as they arrive, at 46 bytes each or less."""

    def __init__(self) -> None:
        self.labels: dict[str, int] = {}
        self.aliases: set[tuple[str, str]] = set()
        self._counts = {
            name: array(code)
            for name, code in [("step", "q"), ("label", "i"), ("episode", "i"), ("env", "i")]
        }
        self._flags = {"ending": bytearray(), "action_valid": bytearray()}
        self._numbers = {name: array("d") for name in _NUMBERS}

    def extend(self, steps: list[Step]) -> None:
        if not steps:
            return
        regimes = [step.regime for step in steps]
        codes = {
            regime: self.labels.setdefault(as_label(regime), len(self.labels))
            for regime in dict.fromkeys(regimes)
        }
        pairs = {(step.regime, step.alias_of) for step in steps if step.alias_of is not None}
        self.aliases.update((as_label(label), as_label(old)) for label, old in pairs if old != "")
        self._extend_numbers("reward", [step.reward for step in steps])
        self._extend_numbers("world_reward", [step.world_reward for step in steps])
        self._extend_numbers("upper_bound", [step.upper_bound for step in steps])
        self._extend_numbers("reference_reward", [step.reference_reward for step in steps])
        self._counts["step"].fromlist([step.step for step in steps])
        self._counts["label"].fromlist([codes[regime] for regime in regimes])
        self._counts["episode"].fromlist([step.episode for step in steps])
        self._counts["env"].fromlist([step.env for step in steps])
        self._flags["ending"].extend(
            [_ending(step) if step.terminated or step.truncated else _GOES_ON for step in steps]
        )
        self._flags["action_valid"].extend([step.action_valid for step in steps])

    def _extend_numbers(self, name: str, values: list[Any]) -> None:
        """A column that no step has given stays empty."""
        column = self._numbers[name]
        if column or values[0] is not None or values.count(None) < len(values):
            column.extend(array("d", [math.nan]) * (len(self._counts["step"]) - len(column)))
            column.frombytes(np.array(values, np.float64).tobytes())

    def finish(self) -> dict[str, NDArray[Any]]:
        """Hand the columns over, so that each is freed as soon as the caller drops it."""
        absent = np.broadcast_to(math.nan, len(self._counts["step"]))
        columns: dict[str, NDArray[Any]] = {
            **{name: np.asarray(values) for name, values in self._counts.items()},
            "ending": np.frombuffer(self._flags["ending"], np.uint8),
            "action_valid": np.frombuffer(self._flags["action_valid"], np.bool_),
            **{name: np.asarray(it) if it else absent for name, it in self._numbers.items()},
        }
        del self._counts, self._flags, self._numbers
        return columns


def _ending(step: Step) -> int:
    if step.cut_short or (step.life_lost and step.cut_short is not None):
        return _CUT_SHORT
    if step.life_lost:
        return _LIFE_LOST
    return _WHOLE if step.terminated or step.cut_short is False else _TRUNCATED


def _as_series(env: int, columns: dict[str, NDArray[Any]], rebuilds: list[int]) -> Series:
    ending, own, paid = (columns.pop(name) for name in ("ending", "world_reward", "reward"))
    truncated = np.flatnonzero(ending == _TRUNCATED)
    ending[truncated] = np.where(
        np.isin(columns["step"][truncated] + 1, rebuilds), _CUT_SHORT, _WHOLE
    )
    begins = np.ones(len(ending), bool)
    counted = np.diff(columns["episode"])
    begins[1:] = np.where(
        ending[:-1] == _LIFE_LOST, counted > 1, (ending[:-1] != _GOES_ON) | (counted != 0)
    )
    is_same = own.strides == (0,) or np.isnan(own).all()
    reward = paid if is_same else np.where(np.isnan(own), paid, own)
    named = {name: columns.pop(name) for name in Series.__annotations__ if name in columns}
    ended = ending == _WHOLE
    return Series(
        env, reward=reward, paid=paid, ended=ended, begins=begins, details=columns, **named
    )


def _split_by_world(trace: Trace, columns: dict[str, NDArray[Any]]) -> Iterator[Series]:
    if not len(columns["step"]):
        return
    if columns["env"].any() or (columns["step"][1:] < columns["step"][:-1]).any():
        order = np.lexsort((columns["step"], columns["env"]))
        for name in columns:
            if columns[name].strides != (0,):
                columns[name] = columns[name][order]
        del order
    env = columns.pop("env")
    skipped = 0
    for start, stop in pairwise([*run_starts(env), len(env)]):
        own = {name: column[start:stop] for name, column in columns.items()}
        series = _as_series(int(env[start]), own, trace.rebuilds)
        if len(doubled := np.flatnonzero(series.step[1:] == series.step[:-1])):
            raise InvalidInput(
                f"{trace.path}: world {env[start]} has step {series.step[doubled[0]]} twice. Count "
                "steps across episodes, give each world of a batch its 'env', and keep each run "
                "in a file of its own."
            )
        skipped += int(series.step[-1]) + 1 - len(series.step)
        yield series
    if skipped:
        trace.warnings.append(
            f"{trace.path}: {skipped} step(s) are missing. The rest are scored as if in a row."
        )


def run_starts(values: NDArray[Any]) -> Indices:
    """Where each unbroken run of equal values begins."""
    return np.concatenate([[0], np.flatnonzero(values[1:] != values[:-1]) + 1])
