"""One player's side of a game: its spaces, its actions and what it observes."""

import json
import operator
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from worldbridge.protocol.errors import InvalidInput
from worldbridge_servers.discoveryworld.engine.game import FRAME_SHAPE, Game
from worldbridge_servers.discoveryworld.features import FEATURES, features
from worldbridge_servers.discoveryworld.menu import SLOTS, Menu
from worldbridge_servers.discoveryworld.notebook import Notebook, notebook_space
from worldbridge_servers.discoveryworld.notebook_menu import NOTEBOOK_SLOTS, NotebookMenu
from worldbridge_servers.discoveryworld.settings import Settings

MAX_ACTION_LENGTH = 16_384
_SLOTS = {"menu": len(SLOTS), "notebook_menu": len(NOTEBOOK_SLOTS)}
_ASCII = "".join(map(chr, range(32, 127)))


def action_space(settings: Settings) -> Space[Any]:
    if settings.actions in _SLOTS:
        return spaces.Discrete(_SLOTS[settings.actions])
    return spaces.Text(MAX_ACTION_LENGTH, min_length=0, charset=_ASCII + "\t\n\r")


def observation_space(settings: Settings) -> Space[Any]:
    if isinstance(settings.observations, str):
        return _space_of(settings.observations)
    return spaces.Dict([(kind, _space_of(kind)) for kind in settings.observations])


def _space_of(kind: str) -> Space[Any]:
    if kind == "features":
        return spaces.Box(0, 1, (FEATURES,), np.float32)
    if kind == "notebook":
        return notebook_space()
    if kind == "rgb":
        return spaces.Box(0, 255, FRAME_SHAPE, np.uint8)
    return spaces.Text(1 << 20, charset=_ASCII)


def read_action(action: Any, settings: Settings) -> int | str:
    """A slot of the menu, or text."""
    if settings.takes_json:
        if isinstance(action, dict):
            return json.dumps(action, default=operator.index)
        if isinstance(action, str):
            return action
        raise InvalidInput(f"a DiscoveryWorld action is a dict or JSON text, not {action!r}.")
    if isinstance(action, np.ndarray) and action.shape == ():
        action = action.item()
    is_integer = isinstance(action, int | np.integer) and not isinstance(action, bool)
    slots = _SLOTS[settings.actions]
    if is_integer and 0 <= action < slots:
        return int(action)
    raise InvalidInput(
        f"a DiscoveryWorld action is an integer from 0 to {slots - 1}, not {action!r}. "
        "For the engine's own actions, set actions='json'."
    )


def engine_action(text: str) -> Any:
    """What text asks of the engine. Text that is not JSON asks for nothing, and is refused."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return {}


class Seat:
    def __init__(self, game: Game, player: int, settings: Settings) -> None:
        self._game, self._player, self._settings = game, player, settings
        self._notebook = Notebook()
        has_rows = settings.actions == "notebook_menu"
        agent = game.players[player]
        self._menu = NotebookMenu(agent, self._notebook) if has_rows else Menu(agent)
        self._keeps_notes = has_rows or "notebook" in settings.kinds
        self._reads_text = self._keeps_notes or bool({"text", "panel"} & set(settings.kinds))
        self._ui: dict[str, Any] = {}
        self._result: dict[str, Any] | None = None
        self.succeeded = True
        self.has_submitted = False

    def act(self, action: int | str) -> None:
        if isinstance(action, str):
            sent = engine_action(action)
            is_submit = isinstance(sent, dict) and sent.get("action") == "SUBMIT"
            self.has_submitted = is_submit and self._settings.actions == "panel"
            submitted = {"errors": [], "success": True}
            self._result = submitted if self.has_submitted else self._game.act(self._player, sent)
        else:
            sent = self._menu.choose(action)
            self._result = sent and self._game.act(self._player, sent)
        self.succeeded = self._result is None or bool(self._result["success"])
        if self._keeps_notes:
            self._notebook.note_action(sent, self.succeeded)

    def observe(self) -> tuple[Any, dict[str, Any]]:
        if self._reads_text:
            self._ui = self._game.observe(self._player)
        if self._keeps_notes:
            self._notebook.read(self._ui, self._menu.player.isInDialog())
        self._menu.look()
        kinds = self._settings.observations
        observation = (
            self._see(kinds) if isinstance(kinds, str) else {k: self._see(k) for k in kinds}
        )
        if not self._settings.takes_json:
            return observation, {"action_mask": self._menu.mask()}
        return observation, {"result": self._result} if self._result else {}

    def _see(self, kind: str) -> Any:
        if kind == "features":
            return features(self._menu, self.succeeded)
        if kind == "notebook":
            return self._notebook.observation()
        if kind == "rgb":
            return self._game.draw(self._player)
        return json.dumps(self._ui if kind == "text" else self._briefing())

    def _briefing(self) -> dict[str, Any]:
        """All that a panel's prompt is made from."""
        api = self._game.api
        return {
            "case": vars(self._game.case),
            "ui": self._ui,
            "in_dialog": self._menu.in_dialog,
            "last_result": self._result,
            "known_actions": api.listKnownActions(),
            "action_format": api.additionalActionDescriptionString(),
            "teleport_locations": api.listTeleportLocationsDict(),
        }
