"""The menu, with a slot more for each row of the notebook: go to that thing."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from worldbridge_servers.discoveryworld.menu import SLOTS, Menu
from worldbridge_servers.discoveryworld.notebook import ROWS, Notebook

NOTEBOOK_SLOTS = (*SLOTS, *(f"row_{row}" for row in range(ROWS)))


class NotebookMenu(Menu):
    """The object is what is in hand, and a verb with one argument, but for drop, takes the target.

    The pointers are the notebook's, so they too follow from the text alone.
    """

    def __init__(self, player: Any, notebook: Notebook) -> None:
        super().__init__(player)
        self._notebook = notebook

    @property
    def subject(self) -> Any:
        return self.target

    def choose(self, slot: int) -> dict[str, Any] | None:
        notebook, name = self._notebook, NOTEBOOK_SLOTS[slot]
        if self.in_dialog or not name.startswith(("row_", "next_")):
            return super().choose(slot)
        if name == "next_object":
            notebook.hold_next()
        elif name == "next_target":
            notebook.target_next()
        elif slot - len(SLOTS) >= len(notebook.rows):
            return {"action": "TELEPORT_TO_OBJECT"}  # To nothing, which the engine refuses.
        else:
            thing = notebook.rows[slot - len(SLOTS)]
            notebook.point_at(thing)
            if thing not in notebook.carried and thing not in notebook.around:
                return {"action": "TELEPORT_TO_OBJECT", "arg1": thing.uuid}
        return None

    def mask(self) -> NDArray[np.int8]:
        rows = np.arange(ROWS) < (0 if self.in_dialog else len(self._notebook.rows))
        return np.concatenate([super().mask(), rows], dtype=np.int8)

    def _point(self) -> None:
        in_reach = {thing.uuid: thing for thing in self.reach}
        held, target = self._notebook.held, self._notebook.target
        self.object, self.target = held and in_reach[held.uuid], target and in_reach[target.uuid]
