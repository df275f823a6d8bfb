"""DiscoveryWorld with several agents on one task, as a PettingZoo env."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import Space
from pettingzoo import ParallelEnv

from worldbridge.protocol.errors import InvalidInput
from worldbridge_servers.discoveryworld.episodes import METADATA, Episodes
from worldbridge_servers.discoveryworld.seat import action_space, observation_space
from worldbridge_servers.discoveryworld.settings import Case, Settings


class DiscoveryWorldParallelEnv(Episodes, ParallelEnv):  # type: ignore[misc]
    """Agents act in the order of their numbers, and then the world ticks once."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.metadata = {
            **METADATA,
            "name": "discoveryworld",
            "json_actions": settings.takes_json,
        }
        self.possible_agents = [f"agent_{index}" for index in range(settings.agents)]
        self.agents: list[str] = []
        self.action_spaces = {name: action_space(settings) for name in self.possible_agents}
        self.observation_spaces = {n: observation_space(settings) for n in self.possible_agents}
        self._np_random = np.random.default_rng()
        for case in settings.cases.one_of_each():
            self._begin(case)  # Refuses, now, a scenario with too little room.

    def action_space(self, agent: str) -> Space[Any]:
        return self.action_spaces[agent]

    def observation_space(self, agent: str) -> Space[Any]:
        return self.observation_spaces[agent]

    def reset(
        self, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Any], ...]:
        if seed is not None:
            self._np_random = np.random.default_rng(seed)
        return self._by_agent(self._begin(self._draw(self._np_random)))

    def step(self, actions: Mapping[str, Any]) -> tuple[dict[str, Any], ...]:
        if not self.agents:
            raise InvalidInput("no agent is playing. Call reset before step.")
        if set(actions) != set(self.agents):
            raise InvalidInput(f"give one action for each of {self.agents}, not {list(actions)}.")
        return self._by_agent(self._advance([actions[name] for name in self.agents]))

    def _begin(self, case: Case) -> list[tuple[Any, dict[str, Any]]]:
        self.agents = self.possible_agents.copy()
        return super()._begin(case)

    def _advance(self, given: Sequence[Any]) -> list[tuple[Any, float, bool, bool, dict[str, Any]]]:
        outcomes = super()._advance(given)
        _, _, terminated, truncated, _ = outcomes[0]
        if terminated or truncated:
            self.agents = []
        return outcomes

    def _by_agent(self, rows: Sequence[tuple[Any, ...]]) -> tuple[dict[str, Any], ...]:
        columns = zip(*rows, strict=True)
        return tuple(dict(zip(self.possible_agents, column, strict=True)) for column in columns)
