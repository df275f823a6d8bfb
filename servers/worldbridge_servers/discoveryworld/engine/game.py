"""One loaded world: act, tick, observe, draw. No window, no files, no output."""

from collections import deque
from contextlib import suppress
from functools import partial
from typing import Any

import msgspec
import numpy as np
import pygame
from discoveryworld.Agent import Agent
from discoveryworld.DiscoveryWorldAPI import DiscoveryWorldAPI
from discoveryworld.ScenarioMaker import ScenarioMaker, getInternalScenarioName
from discoveryworld.UserInterface import UserInterface
from discoveryworld.World import World
from numpy.typing import NDArray

from worldbridge.protocol.errors import InvalidInput
from worldbridge.protocol.json_text import json_encoder
from worldbridge_servers.discoveryworld.engine.fast_fuels import sparse_fuel_grids
from worldbridge_servers.discoveryworld.engine.fast_history import FastHistory
from worldbridge_servers.discoveryworld.engine.fast_paths import FastPathfinder
from worldbridge_servers.discoveryworld.engine.fast_sight import nearby_objects
from worldbridge_servers.discoveryworld.engine.fast_world import SIZE, FastWorld
from worldbridge_servers.discoveryworld.engine.isolation import Isolation, loading
from worldbridge_servers.discoveryworld.settings import Case

_COLUMNS, _ROWS, _TILE_PIXELS = 24, 16, 32
FRAME_SHAPE = (_ROWS * _TILE_PIXELS, _COLUMNS * _TILE_PIXELS, 3)
_DATA_FILES = (None, "spriteIndex.json", None, "objects.tsv", "materials.tsv", "discoveryFeed.json")


class _WindowlessAPI(DiscoveryWorldAPI):  # type: ignore[misc]
    def createHeadlessWindow(self) -> None:
        return None


class StockGame:
    """The engine with its own tick and lookups, seeded. It is what `Game` must equal."""

    def __init__(self, case: Case, agents: int = 1) -> None:
        self.case = case
        self._isolation = Isolation(case.world_seed)
        self.api = _WindowlessAPI()
        # Rocket Science overflows as it sizes its tanks for the fuels that cannot work.
        with self._isolation, loading(), np.errstate(all="ignore"):
            self.world = self.api.world = self._new_world()
            self.players = self._populate(case, agents)
            for player in self.players:
                self.api.ui.append(UserInterface(None, self.world.spriteLibrary))
                self.api.ui[-1].setAgent(player)
        self.api.numUserAgents = agents
        self.task = self.world.taskScorer.tasks[0]
        self.tick()

    def _new_world(self) -> Any:
        world = World(*_DATA_FILES)
        world.worldHistory = deque(maxlen=1)
        return world

    def _populate(self, case: Case, agents: int) -> list[Any]:
        return _set_up(self.world, case, agents)

    def act(self, player: int, action: Any) -> dict[str, Any]:
        """The engine's `{errors, success}`, with `engine_error` if the action made it raise."""
        screen = self.api.ui[player]
        # An observation shows what the last action said, whether or not the one before was read.
        screen.messageQueueText.clear()
        with self._isolation:
            try:
                result: dict[str, Any] = self.api.performAgentAction(player, action)
            except TypeError as error:  # Its answer to an argument of the wrong type.
                message = f"The engine cannot take this action: {error}"
                screen.updateLastActionMessage(message)
                return {"errors": [message], "success": False, "engine_error": repr(error)}
        return result

    def tick(self) -> None:
        with self._isolation:
            self.api.tick()

    def observe(self, player: int) -> dict[str, Any]:
        """The engine's `ui` object. This consumes the player's queued message."""
        with self._isolation:
            return self.api.ui[player].renderJSON()  # type: ignore[no-any-return]

    def draw(self, player: int) -> NDArray[np.uint8]:
        x, y = self.players[player].getWorldLocation()
        surface = pygame.Surface((FRAME_SHAPE[1], FRAME_SHAPE[0]), depth=32)
        with self._isolation:
            self.world.renderViewport(
                surface, x - _COLUMNS // 2, y - _ROWS // 2, _COLUMNS, _ROWS, 0, 0
            )
        pixels = bytearray(pygame.image.tobytes(surface, "RGB"))
        return np.frombuffer(pixels, np.uint8).reshape(FRAME_SHAPE)

    def scorecard(self) -> list[dict[str, Any]]:
        return msgspec.json.decode(_to_json(self.api.getTaskScorecard()))  # type: ignore[no-any-return]

    def snapshot(self) -> list[str]:
        """The engine's record of every object, as JSON text for each tile, column by column."""
        with self._isolation:
            return [
                _to_json(
                    [
                        self._record(part)
                        for layer in column[y]["layers"].values()
                        for thing in layer
                        for part in thing.getAllContainedObjectsAndParts()
                    ]
                ).decode()
                for column in self.world.grid
                for y in range(SIZE)
            ]

    def _record(self, thing: Any) -> dict[str, Any]:
        record: dict[str, Any] = thing.to_dict()
        if actions := record["actionHistory"]:
            record["actionHistory"] = [a for a in actions if a["step"] >= self.world.step - 1]
        if len(states := record["attributes"].get("states", ())) > 1:  # A set, whose order varies.
            record["attributes"] = record["attributes"] | {"states": sorted(states, key=str)}
        return record


class Game(StockGame):
    """The fast path."""

    world: FastWorld

    def _new_world(self) -> FastWorld:
        return FastWorld(self._isolation, *_DATA_FILES)

    def _populate(self, case: Case, agents: int) -> list[Any]:
        with sparse_fuel_grids():
            players = super()._populate(case, agents)
        for agent in self.world.agents:
            agent.actionHistory = FastHistory(agent.actionHistory)
            agent.pathfinder = FastPathfinder()
        for player in players:
            player.getNearbyVisibleObjects = partial(nearby_objects, player)
        # Some scenarios tick while they are built, and then go on changing things.
        for tile in self.world.tiles.values():
            if tile.asleep:
                tile.wake()
        return players

    def act(self, player: int, action: Any) -> dict[str, Any]:
        # An action can repaint or rename what it reaches without moving anything. The player's
        # own tile never sleeps.
        self.world.wake_at(*self.players[player].getWorldLocationAgentIsFacing())
        if isinstance(action, dict) and action.get("action") == "TELEPORT_TO_OBJECT":
            with suppress(KeyError, TypeError, ValueError, OverflowError):  # The engine refuses it.
                self.world.make_grass(int(action["arg1"]))
        return super().act(player, action)


def _set_up(world: Any, case: Case, agents: int) -> list[Any]:
    name = getInternalScenarioName(case.scenario, case.difficulty)
    try:
        ScenarioMaker(world, case.world_seed).setupScenario(name, agents)
        # Space Sick counts its colonists among the user agents.
        players = [agent for agent in world.getUserAgents() if type(agent) is Agent]
    except ValueError:
        if agents == 1:
            raise
        players = [None]
    if len(players) < agents:
        raise InvalidInput(
            f"{case.scenario} ({case.difficulty}) has room for {len(players)} of the {agents} "
            "agents. Archaeology Dating, Plant Nutrients, Proteomics and Space Sick take 5 at "
            "Normal and Challenge."
        )
    return players[:agents]


def _plain(value: Any) -> Any:
    return {"objUUID": value.uuid} if hasattr(value, "uuid") else type(value).__name__


_to_json = json_encoder(_plain).encode
