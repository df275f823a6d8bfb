"""The lines of a trace file, checked and typed."""

import codecs
import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, TypedDict

import msgspec

from worldbridge.continual.trace import TRACE_FORMAT
from worldbridge.evaluate.reading.labels import plainly_spelled
from worldbridge.protocol.errors import InvalidInput

LONGEST_LINE = 64 * 2**20
_BLOCK_BYTES = 2**18
# Squares and sums of rewards this large are still finite.
_LARGEST_REWARD = 1e100

Reward = Annotated[float, msgspec.Meta(ge=-_LARGEST_REWARD, le=_LARGEST_REWARD)]
Count = Annotated[int, msgspec.Meta(ge=0, lt=2**31)]
Label = str | int


class Step(msgspec.Struct, gc=False):
    step: Annotated[int, msgspec.Meta(ge=0, lt=2**53)]
    regime: Label
    reward: Reward
    alias_of: Label | None = None
    terminated: bool = False
    truncated: bool = False
    episode: Count = 0
    action_valid: bool = True
    upper_bound: Reward | None = None
    reference_reward: Reward | None = None
    env: Count = 0
    world_reward: Reward | None = None
    cut_short: bool | None = None
    life_lost: bool = False


class DetailedStep(Step):
    reward_components: Any = None
    info: Any = None


class Header(msgspec.Struct):
    format: str
    config: dict[str, Any] = {}
    versions: dict[str, Any] = {}
    started: datetime | None = None
    world: str | None = None


class Figures(msgspec.Struct):
    effective_rank: float | None = None


class Window(msgspec.Struct):
    figures: Figures = msgspec.field(default_factory=Figures)


class ProbeScore(TypedDict, total=False):
    mean_reward: float | None
    mean_return: float | None
    mean_length: float | None
    success_rate: float | None
    episodes: float | None
    unfinished: float | None
    steps: float | None
    paid: dict[str, float | None] | None


class Probe(msgspec.Struct):
    step: Annotated[int, msgspec.Meta(ge=0, lt=2**53)]
    scores: dict[str, ProbeScore]
    after: str | None = None
    within: bool = False


class Shift(msgspec.Struct):
    step: Any = None
    rebuilt: Any = False


class Break(msgspec.Struct):
    world: str = "new"


class End(msgspec.Struct):
    status: str = "finished"
    reason: str = ""


class CutOff(msgspec.Struct):
    """Stands for a last line that is not whole."""

    line: int


Event = Header | Window | Probe | Shift | Break | End | CutOff

_EVENTS: dict[str, type[Event]] = {
    "window": Window,
    "probe": Probe,
    "shift": Shift,
    "break": Break,
    "end": End,
}
_DECODERS = {kind: msgspec.json.Decoder(kind) for kind in (Step, DetailedStep)}


def read_lines(path: Path, kind: type[Step] = Step) -> Iterator[tuple[list[Step], list[Event]]]:
    """The file's steps and events, a block at a time."""
    parser = _Parser(path, kind)
    with path.open("rb") as file:
        block = file.readline(LONGEST_LINE).removeprefix(codecs.BOM_UTF8)
        while block:
            rest = b"" if block.endswith(b"\n") else file.readline(LONGEST_LINE)
            if len(rest) == LONGEST_LINE:
                raise InvalidInput(f"{path} has a line past the limit of {LONGEST_LINE >> 20} MB.")
            yield parser.parse(block + rest)
            block = file.read(_BLOCK_BYTES)
    if parser.unparsed:
        yield [], [CutOff(parser.unparsed[0])]


@dataclass
class _Parser:
    path: Path
    kind: type[Step]
    lines_read: int = 0
    begun: bool = False
    unparsed: tuple[int, str] | None = None
    """A line that was not JSON, and why. It is forgiven only if no other follows."""
    steps: list[Step] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)

    def parse(self, block: bytes) -> tuple[list[Step], list[Event]]:
        self.steps, self.events = [], []
        start = 0
        # An event may carry a step's three fields too, so it must not reach the steps' decoder.
        while (found := block.find(b'"event"', start)) >= 0:
            line_start = block.rfind(b"\n", 0, found) + 1
            line_end = block.find(b"\n", found) + 1 or len(block)
            self._take_steps(block[start:line_start])
            self._take_line(block[line_start:line_end])
            start = line_end
        self._take_steps(block[start:])
        return self.steps, self.events

    def _take_steps(self, lines: bytes) -> None:
        """Plain steps all at once, which is ten times as fast as a line at a time."""
        try:
            steps = [] if self.unparsed else _DECODERS[self.kind].decode_lines(lines)
        except (ValueError, msgspec.DecodeError, RecursionError):
            steps = []
        if steps:
            self.steps += steps
            self.lines_read += lines.count(b"\n")
            self.begun = True
        else:
            for line in lines.splitlines():
                self._take_line(line)

    def _take_line(self, line: bytes) -> None:
        self.lines_read += 1
        if not line.strip():
            return
        if self.unparsed:
            raise self._error(*self.unparsed)
        try:
            # Not msgspec: Python's own writer puts NaN in files, which is harmless outside rewards.
            fields = json.loads(line.decode())
        except RecursionError:
            raise self._error(self.lines_read, "it is nested too deeply") from None
        except ValueError as error:
            reason = (
                f"not JSON ({getattr(error, 'msg', error)}). A trace is UTF-8, one object a line"
            )
            # A crash leaves an object open, or zeros. Anything else is a mistake, even at the end.
            if line.count(b"{") <= line.count(b"}") and not line.endswith(b"\0"):
                raise self._error(self.lines_read, reason) from None
            self.unparsed = self.lines_read, reason
            return
        try:
            self._take_fields(fields)
        except (ValueError, msgspec.ValidationError) as error:
            raise self._error(self.lines_read, str(error)) from None
        self.begun = True

    def _take_fields(self, fields: object) -> None:
        if not isinstance(fields, dict):
            raise ValueError('a step looks like {"step": 0, "regime": "calm", "reward": 1.0}')
        given = {name: value for name, value in fields.items() if value is not None}
        # Lax, so that 1 for true and 3.0 for 3, as data frames write them, mean what they say.
        given |= {name: int(it) for name, it in given.items() if type(it) is float and it in (0, 1)}
        if "event" in given:
            if kind := _EVENTS.get(plainly_spelled(str(given["event"]))):
                self.events.append(msgspec.convert(given, kind, strict=False))
        elif "format" in given and "step" not in given:
            if self.begun:
                raise ValueError("a header may only come first. Keep each run in a file of its own")
            if given["format"] != TRACE_FORMAT:
                raise ValueError(
                    f"the format is {given['format']!r}, and this worldbridge reads "
                    f"{TRACE_FORMAT!r}. Score it with the version that wrote it"
                )
            self.events.append(msgspec.convert(given, Header))
        else:
            self.steps.append(_checked_step(fields, given, self.kind))

    def _error(self, line: int, reason: str) -> InvalidInput:
        return InvalidInput(f"{self.path}, line {line}: {reason}.")


def _checked_step(fields: dict[str, Any], given: dict[str, Any], kind: type[Step]) -> Step:
    reward = fields.get("reward", 0.0)
    if reward is None or (isinstance(reward, float) and not abs(reward) <= _LARGEST_REWARD):
        raise ValueError(
            f"the reward is {json.dumps(reward)}, which cannot be scored. A reward is a finite "
            f"number, at most {_LARGEST_REWARD:g} in size. Mend its source, or end the trace "
            "before this line"
        )
    for name in ("upper_bound", "reference_reward"):
        if isinstance(given.get(name), float) and not abs(given[name]) <= _LARGEST_REWARD:
            del given[name]
    return msgspec.convert(given, kind, strict=False)
