"""The 21 numbered actions, for learners that cannot write JSON.

As in the game's own interface, the player points at an *object* and a *target* among the things
in reach, and the verbs apply to those. In a dialog the first slots are its options.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

SLOTS = (
    "north",
    "east",
    "south",
    "west",
    "turn",
    "next_object",
    "next_target",
    "pickup",
    "drop",
    "put",
    "open",
    "close",
    "activate",
    "deactivate",
    "talk",
    "eat",
    "read",
    "use",
    "teleport",
    "read_feed",
    "wait",
)
_WAIT = SLOTS.index("wait")
DIRECTIONS = {"north": (0, -1), "east": (1, 0), "south": (0, 1), "west": (-1, 0)}
_AFFORDANCES = (
    "isMovable",
    "isContainer",
    "isOpenable",
    "isActivatable",
    "isDialogable",
    "isEdible",
    "isReadable",
    "isUsable",
)


def affordances(thing: Any) -> list[bool]:
    return [bool(thing.attributes[name]) for name in _AFFORDANCES]


class Menu:
    """One player's pointers, and what each slot means where the player stands."""

    def __init__(self, player: Any) -> None:
        self.player = player
        self._chosen_object = self._chosen_target = None
        self._teleports = 0
        self.object: Any = None
        self.target: Any = None

    @property
    def subject(self) -> Any:
        """What a verb with one argument applies to. `drop` always takes the object."""
        return self.object

    def look(self) -> None:
        """Take in what is within reach."""
        player = self.player
        self.carried: list[Any] = player.getInventory()
        around = player.getObjectsAgentFacing(respectContainerStatus=True)
        self.reach = list(dict.fromkeys(around + self.carried))
        self._point()
        self.in_dialog: bool = player.isInDialog()
        self.options = 0
        if self.in_dialog:
            self.options = len(player.getAgentInDialogWith().dialogTree.getCurrentDialog()[1])

    def choose(self, slot: int) -> dict[str, Any] | None:
        """The engine's action for a slot, or None for those that only point or wait."""
        if slot == _WAIT:
            return None
        if self.in_dialog:
            return {"chosen_dialog_option_int": slot + 1}
        name = SLOTS[slot]
        if name in DIRECTIONS:
            verb = "MOVE_DIRECTION" if self._is_open(name) else "ROTATE_DIRECTION"
            return {"action": verb, "arg1": name}
        match name:
            case "turn":
                return {"action": "ROTATE_CW"}
            case "next_object":
                self._chosen_object = self._after(self.object)
                return None
            case "next_target":
                self._chosen_target = self._after(self.target)
                return None
            case "teleport":
                places = list(self.player.world.getTeleportLocations()) or [""]
                self._teleports += 1
                place = places[(self._teleports - 1) % len(places)]
                return {"action": "TELEPORT_TO_LOCATION", "arg1": place}
            case "read_feed":
                return {"action": "DISCOVERY_FEED_GET_UPDATES"}
        self._chosen_object = self.object
        first = self.object if name in ("drop", "put", "use") else self.subject
        action = {"action": name.upper(), "arg1": first and first.uuid}
        if name in ("put", "use"):
            action["arg2"] = self.target and self.target.uuid
        return action

    def mask(self) -> NDArray[np.int8]:
        """0 for each slot that is sure to be refused."""
        if self.in_dialog:
            allowed = [slot < self.options for slot in range(len(SLOTS) - 1)]
        else:
            can_teleport = bool(self.player.world.getTeleportLocations())
            allowed = [True] * SLOTS.index("pickup") + self._verbs() + [can_teleport, True]
        return np.frombuffer(bytearray([*allowed, True]), np.int8)

    def _point(self) -> None:
        """A pointer stays on its thing for as long as that is in reach."""
        if self._chosen_object not in self.reach:
            self._chosen_object = None
        if self._chosen_target not in self.reach:
            self._chosen_target = None
        self.object = self._chosen_object or _first(self.reach, "isMovable")
        self.target = self._chosen_target or _first(self.reach, "isContainer")

    def _verbs(self) -> list[bool]:
        """Whether each slot from `pickup` to `use` can work."""
        thing, target, subject = self.object, self.target, self.subject
        has = subject.attributes if subject else dict.fromkeys(_AFFORDANCES, False)
        is_open = has.get("isOpenContainer" if has["isContainer"] else "isOpenPassage")
        held, both = thing in self.carried, thing is not None and target is not None
        return [
            bool(has["isMovable"]),
            held,
            held and both and target is not thing and bool(target.attributes["isContainer"]),
            bool(has["isOpenable"] and not is_open),
            bool(has["isOpenable"] and is_open),
            bool(has["isActivatable"] and not has["isActivated"]),
            bool(has["isActivatable"]),
            bool(has["isDialogable"]),
            bool(has["isEdible"]),
            bool(has["isReadable"]),
            # The engine tries both orders, and using a terminal is talking to it.
            both and (_can_be_used(thing) or _can_be_used(target)),
        ]

    def _is_open(self, direction: str) -> bool:
        (x, y), (right, down) = self.player.getWorldLocation(), DIRECTIONS[direction]
        return bool(self.player.world.isPassable(x + right, y + down)[0])

    def _after(self, thing: Any) -> Any:
        return thing and self.reach[(self.reach.index(thing) + 1) % len(self.reach)]


def _can_be_used(thing: Any) -> bool:
    return bool(thing.attributes["isUsable"] or thing.attributes["isDialogable"])


def _first(things: list[Any], preferred: str) -> Any:
    for thing in things:
        if thing.attributes[preferred]:
            return thing
    return things[0] if things else None
