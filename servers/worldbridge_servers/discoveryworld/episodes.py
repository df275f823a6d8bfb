"""What the Gymnasium env and the PettingZoo env share: episodes, rewards, data and state."""

import copy
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from worldbridge.protocol.errors import InvalidInput, suggest
from worldbridge_servers.discoveryworld.engine.game import Game
from worldbridge_servers.discoveryworld.seat import Seat, read_action
from worldbridge_servers.discoveryworld.settings import Case, Settings, read_cases

INVALID_ACTION_REWARD = -0.05
METADATA = {"render_modes": ["rgb_array"], "render_fps": 2}

_DATA: dict[str, Callable[[Game], Any]] = {
    "known_actions": lambda game: game.api.listKnownActions(),
    "action_format": lambda game: game.api.additionalActionDescriptionString(),
    "teleport_locations": lambda game: copy.deepcopy(game.api.listTeleportLocationsDict()),
    "in_dialog": lambda game: _one_or_all([player.isInDialog() for player in game.players]),
    "scorecard": Game.scorecard,
    "snapshot": Game.snapshot,
}


class Episodes:
    """Plays one episode after another, with a seat for each agent."""

    data_keys = tuple(_DATA)

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.parameters = settings.cases.parameters
        self._case = settings.cases.one_of_each()[0]
        self.render_mode = settings.render_mode
        self._loaded: Game | None = None
        self._seats: list[Seat] = []
        self._played: list[list[int | str]] = []

    @property
    def _game(self) -> Game:
        self._loaded = self._loaded or Game(self._case, self._settings.agents)
        return self._loaded

    def check_parameters(self, parameters: Mapping[str, Any]) -> dict[str, Any]:
        """The parameters as the engine spells them."""
        return read_cases(parameters).parameters

    def get_data(self, keys: Sequence[str]) -> dict[str, Any]:
        for key in keys:
            if key not in _DATA:
                raise InvalidInput(f"DiscoveryWorld has no data {key!r}. {suggest(key, _DATA)}")
        return {key: _DATA[key](self._game) for key in keys}

    def get_state(self) -> dict[str, Any]:
        """A world is its case and the actions taken in it."""
        return {"of": self._identity(), "actions": copy.deepcopy(self._played)}

    def set_state(self, state: Mapping[str, Any]) -> None:
        saved = state["of"]
        case = Case(saved["scenario"], saved["difficulty"], saved["world_seed"])
        if case not in self._settings.cases or saved != self._identity() | vars(case):
            own = self._identity() | self.parameters
            raise InvalidInput(f"this state is of {saved}, not of {own}.")
        self._begin(case)
        for actions in state["actions"]:
            self._advance(actions)

    def render(self) -> NDArray[np.uint8] | None:
        return self._game.draw(0) if self.render_mode else None

    def close(self) -> None:
        self._loaded, self._seats = None, []

    def _identity(self) -> dict[str, Any]:
        settings = self._settings
        return {**vars(self._case), "actions": settings.actions, "agents": settings.agents}

    def _draw(self, generator: np.random.Generator) -> Case:
        seeds = self._settings.cases.world_seeds
        seed = int(generator.integers(seeds[0], seeds[1], endpoint=True)) if seeds else None
        cases = self._settings.cases.one_of_each(seed)
        return cases[generator.integers(len(cases))] if len(cases) > 1 else cases[0]

    def _begin(self, case: Case) -> list[tuple[Any, dict[str, Any]]]:
        if self._played or case != self._case:
            self._case, self._loaded, self._played = case, None, []
        self._max_steps = self._settings.max_steps or case.step_limit
        self._seats = [Seat(self._game, i, self._settings) for i in range(self._settings.agents)]
        return [self._observe(seat) for seat in self._seats]

    def _observe(self, seat: Seat) -> tuple[Any, dict[str, Any]]:
        observation, info = seat.observe()
        cases = self._settings.cases
        if cases.world_seeds:
            info["world_seed"] = self._case.world_seed
        if isinstance(cases.scenario, list):
            info["scenario_index"] = cases.scenario.index(self._case.scenario)
        return observation, info

    def _advance(self, given: Sequence[Any]) -> list[tuple[Any, float, bool, bool, dict[str, Any]]]:
        if not self._seats:
            raise InvalidInput("call reset before step.")
        actions = [read_action(action, self._settings) for action in given]
        self._played.append(actions)
        game = self._game
        task = game.task
        score, had_succeeded = task.getScoreNormalized(), task.completedSuccessfully
        for seat, action in zip(self._seats, actions, strict=True):
            seat.act(action)
        submitted = any(seat.has_submitted for seat in self._seats)
        if not submitted or len(self._seats) > 1:  # A lone SUBMIT leaves the score as it stands.
            game.tick()
        progress = float(task.getScoreNormalized() - score)
        completion = float(bool(task.completedSuccessfully) and not had_succeeded)
        terminated = submitted or bool(task.completed)
        truncated = len(self._played) >= self._max_steps
        outcomes = []
        for seat in self._seats:
            observation, info = self._observe(seat)
            reward = progress
            if self._settings.tier == 2:
                validity = 0.0 if seat.succeeded else INVALID_ACTION_REWARD
                reward += completion + validity
                info["action_valid"] = seat.succeeded
                info["success"] = bool(task.completedSuccessfully)
                info["reward_components"] = {
                    "progress": progress,
                    "completion": completion,
                    "action_validity": validity,
                }
            outcomes.append((observation, reward, terminated, truncated, info))
        return outcomes


def _one_or_all(values: list[bool]) -> bool | list[bool]:
    return values[0] if len(values) == 1 else values
