"""What a player has seen and measured in an episode, as numbers.

A notebook is given only what a text agent has: the `ui` object, whether it is in a dialog, its own
actions and whether they worked. It never touches the engine.
"""

import functools
import math
import re
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from worldbridge_servers.discoveryworld.readings import read_report

ROWS = 16
READINGS = 10
FLAGS = (
    *("known", "named", "named_first", "named_second", "carried", "held", "targeted"),
    *("in_reach", "in_view", "east", "south", "distance", "visited", "shares_tile"),
    *("tried", "measured"),
)
_CODE_BITS = 8
COLUMNS = (
    *FLAGS,
    *(f"reading_{number}" for number in range(READINGS)),
    *(f"rank_{number}" for number in range(READINGS)),
    *(f"name_{bit}" for bit in range(_CODE_BITS)),
)
"""What each number in a thing's row means."""
_DIRECTIONS = ("north", "east", "south", "west")
STATUS = (
    *("x", "y", "succeeded", "in_dialog", "options"),
    *(f"{what}_{way}" for what in ("facing", "open") for way in _DIRECTIONS),
    *(f"{what}_{bit}" for what in ("task", "dialog") for bit in range(_CODE_BITS)),
)
"""What each number in `status` means."""

_SCENERY = re.compile(
    r"grass|sand|path|fence|table|desk|chair|bed|launch pad|plant|plant \(generic\)"
    r"|(cave )?floor|(cave |load cell )?wall|(tree \(big\)|cactus|sign \(village\)).*"
)
_FARTHEST, _LAST_TILE, _MOST_OPTIONS = 6, 31, 20
_SWAPPED = "the arguments were switched"
_NO_THING = (0.0,) * len(COLUMNS)
_NO_READINGS = (0.0,) * 2 * READINGS


def notebook_space() -> spaces.Dict:
    shapes = {
        "things": (ROWS, len(COLUMNS)),
        "held": (len(COLUMNS),),
        "target": (len(COLUMNS),),
        "status": (len(STATUS),),
    }
    return spaces.Dict([(k, spaces.Box(-1, 1, shape, np.float32)) for k, shape in shapes.items()])


@dataclass(eq=False)
class Thing:
    uuid: int
    name: str
    last_seen: int = -1
    side: str = ""
    distance: int = 0
    visited: bool = False
    shares_tile: bool = False
    tried: bool = False
    readings: dict[int, float] = field(default_factory=dict)
    """The latest value in each column."""
    scaled: Sequence[float] = _NO_READINGS
    """The readings and their ranks, as a row holds them."""


class Notebook:
    """One player's list of things, with two pointers: what is in hand, and the target."""

    def __init__(self) -> None:
        self.rows: list[Thing] = []
        self.held: Thing | None = None
        self.target: Thing | None = None
        self.carried: list[Thing] = []
        self.around: list[Thing] = []
        """What is in reach and not carried."""
        self._things: dict[int, Thing] = {}
        self._columns: dict[tuple[str, str], int] = {}
        self._step = 0
        self._succeeded, self._in_dialog = True, False
        self._done: Mapping[str, Any] = {}
        self._ui: Mapping[str, Any] = {}

    def point_at(self, thing: Thing) -> None:
        """A carried thing comes to hand. Any other, or one already in hand, becomes the target."""
        if thing in self.carried and thing is not self.held:
            self.held = thing
        else:
            self.target = thing

    def hold_next(self) -> None:
        self.held = _after(self.held, self.carried)

    def target_next(self) -> None:
        self.target = _after(self.target, self.around + self.carried)

    def note_action(self, action: Any, succeeded: bool) -> None:
        """Say what was sent to the engine, if anything, before `read` is given what came of it."""
        self._succeeded = succeeded
        self._done = action if succeeded and isinstance(action, dict) else {}

    def read(self, ui: Mapping[str, Any], in_dialog: bool) -> None:
        """Take in one step's `ui` object. Its dialog box can lag behind `in_dialog`."""
        done, self._done = {} if self._in_dialog else self._done, {}
        self._ui, self._in_dialog = ui, in_dialog
        self._step += 1
        if done.get("action") == "USE":
            self._note_report(done, ui["lastActionMessage"])
        in_view = self._look(ui)
        self._give_rows([*self.carried, *self.around], in_view)
        if done.get("action") == "PICKUP":
            self.held = self._argument(done, "arg1")
        if self.held not in self.carried:
            self.held = self.carried[-1] if self.carried else None
        if self.target not in self.around and self.target not in self.carried:
            self.target = None
        if self.target is None or (self.target is self.held and done.get("action") == "PICKUP"):
            self.target = next((thing for thing in self.rows if thing in self.around), None)

    def observation(self) -> dict[str, NDArray[np.float32]]:
        task = self._ui["taskProgress"][0]
        shown = [*self.rows, *[None] * (ROWS - len(self.rows)), self.held, self.target]
        named = _named_in(task["description"], frozenset(thing.name for thing in shown if thing))
        rows = np.array([self._row(thing, named) for thing in shown], np.float32)
        place, dialog = self._ui["agentLocation"], self._ui["dialog_box"] if self._in_dialog else {}
        status = [
            place["x"] / _LAST_TILE,
            place["y"] / _LAST_TILE,
            self._succeeded,
            self._in_dialog,
            min(len(dialog.get("dialogOptions", ())) / _MOST_OPTIONS, 1),
            *(place["faceDirection"] == way for way in _DIRECTIONS),
            *(way in place["directions_you_can_move"] for way in _DIRECTIONS),
            *name_code(task["taskName"]),
            *name_code(dialog.get("dialogIn", "")),
        ]
        return {
            "things": rows[:ROWS],
            "held": rows[ROWS],
            "target": rows[ROWS + 1],
            "status": np.array(status, np.float32),
        }

    def _row(self, thing: Thing | None, named: Mapping[str, int]) -> Sequence[float]:
        if thing is None:
            return _NO_THING
        order, in_view = named.get(thing.name), thing.last_seen == self._step
        carried, side = thing in self.carried, thing.side if in_view else ""
        return (
            True,
            order is not None,
            order == 0,
            order == 1,
            carried,
            thing is self.held,
            thing is self.target,
            carried or thing in self.around,
            in_view,
            ("east" in side) - ("west" in side),
            ("south" in side) - ("north" in side),
            min(thing.distance / _FARTHEST, 1) if in_view else 1,
            thing.visited,
            thing.shares_tile,
            thing.tried,
            bool(thing.readings),
            *thing.scaled,
            *name_code(thing.name),
        )

    def _look(self, ui: Mapping[str, Any]) -> list[Thing]:
        """Note where everything is. Gives the things in view that are not scenery."""
        self.carried = [self._see(entry) for entry in ui["inventoryObjects"]]
        self.around = [self._see(entry) for entry in ui["accessibleEnvironmentObjects"]]
        for thing in self.carried:
            thing.side, thing.distance, thing.visited, thing.shares_tile = "", 0, True, False
        for thing in self.around:
            thing.side, thing.distance = ui["agentLocation"]["faceDirection"], 1
        sides = ui["nearbyObjects"]["objects"]
        reached = {thing.uuid for thing in self.around}
        in_view = []
        for side, entries in sides.items():
            for entry in entries:
                name = entry["name"]
                if _is_scenery(name) and (entry["distance"] or entry["uuid"] not in reached):
                    continue
                if name != "agent" or entry["distance"]:  # Which is the player.
                    thing = self._see(entry)
                    thing.side, thing.distance = side, entry["distance"]
                    in_view.append(thing)
        listed = [thing for thing in self.around if not _is_scenery(thing.name)]
        for thing in self.around:
            thing.visited = True
            thing.shares_tile = any(o is not thing and o.distance == thing.distance for o in listed)
        return in_view

    def _see(self, entry: Mapping[str, Any]) -> Thing:
        thing = self._things.get(entry["uuid"])
        if thing is None:
            thing = self._things[entry["uuid"]] = Thing(entry["uuid"], entry["name"])
        thing.name, thing.last_seen = entry["name"], self._step
        return thing

    def _give_rows(self, in_reach: list[Thing], in_view: list[Thing]) -> None:
        """A thing keeps its row until a nearer one needs it. Its readings outlast the row."""
        for thing in (*in_view, *in_reach):
            if thing in self.rows or _is_scenery(thing.name):
                continue
            if len(self.rows) < ROWS:
                self.rows.append(thing)
                continue
            least = min(self.rows, key=self._claim)
            if self._claim(least) < self._claim(thing):
                self.rows[self.rows.index(least)] = thing

    def _claim(self, thing: Thing) -> tuple[bool, bool, int, int]:
        is_chosen = thing is self.held or thing is self.target
        in_reach = thing in self.carried or thing in self.around
        return in_reach, is_chosen, thing.last_seen, -thing.distance

    def _note_report(self, action: Mapping[str, Any], report: str) -> None:
        instrument, subject = (self._argument(action, name) for name in ("arg1", "arg2"))
        if _SWAPPED in report:
            instrument, subject = subject, instrument
        if instrument is None or subject is None:
            return
        subject.tried = True
        for label, value in read_report(report).items():
            column = self._columns.setdefault((instrument.name, label), len(self._columns))
            if column < READINGS:
                subject.readings[column] = value
        measured = [thing for thing in self._things.values() if thing.readings]
        for thing in measured:
            scaled = [0.0] * 2 * READINGS
            for column, value in thing.readings.items():
                others = [
                    o.readings[column] for o in measured if o is not thing and column in o.readings
                ]
                lead = sum((value > other) - (value < other) for other in others)
                scaled[column], scaled[READINGS + column] = (
                    _squash(value),
                    lead / (len(others) or 1),
                )
            thing.scaled = scaled

    def _argument(self, action: Mapping[str, Any], name: str) -> Thing | None:
        try:
            return self._things.get(int(action[name]))
        except (KeyError, TypeError, ValueError, OverflowError):
            return None


def _after(thing: Thing | None, things: list[Thing]) -> Thing | None:
    place = things.index(thing) + 1 if thing in things else 0
    return things[place % len(things)] if things else None


def _squash(value: float) -> float:
    """From -1 to 1, with room for both a level of 3 and an age of a million years."""
    size = math.log1p(abs(value))
    return math.copysign(1 - 1 / (1 + size), value)


@functools.lru_cache(maxsize=4096)
def _is_scenery(name: str) -> bool:
    return bool(_SCENERY.fullmatch(name))


@functools.lru_cache(maxsize=4096)
def name_code(text: str) -> tuple[int, ...]:
    """The bits that stand for a name, or for any other text."""
    code = zlib.crc32(text.encode())
    return tuple(code >> bit & 1 for bit in range(_CODE_BITS))


@functools.lru_cache(maxsize=1024)
def _named_in(task: str, names: frozenset[str]) -> dict[str, int]:
    """The names that `task` uses, numbered in the order in which it first does."""
    places = {}
    # Longest first, so that "soil" is not found in "soil nutrient meter".
    for name in sorted(names, key=lambda name: (-len(name), name)):
        pattern = re.compile(rf"(?<!\w){re.escape(name)}s?(?!\w)", re.IGNORECASE)
        if name and (found := pattern.search(task)):
            places[name] = found.start()
            task = pattern.sub(lambda match: "\0" * len(match[0]), task)
    # A task may quote a name that has since grown: its `key` is a "rusted key (heavily rusted)".
    for quoted in re.finditer(r"`([\w ]+)`", task):
        for name in names - places.keys():
            if f" {quoted[1]} " in f" {name} ":
                places[name] = quoted.start()
    order = sorted(set(places.values()))
    return {name: order.index(place) for name, place in places.items()}
