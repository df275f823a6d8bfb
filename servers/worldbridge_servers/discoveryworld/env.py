"""DiscoveryWorld with one agent, as a Gymnasium env."""

from typing import Any

import gymnasium

from worldbridge_servers.discoveryworld.episodes import METADATA, Episodes
from worldbridge_servers.discoveryworld.seat import action_space, observation_space
from worldbridge_servers.discoveryworld.settings import Settings


class DiscoveryWorldEnv(Episodes, gymnasium.Env[Any, Any]):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.metadata = {**METADATA, "json_actions": settings.takes_json}
        self.action_space = action_space(settings)
        self.observation_space = observation_space(settings)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Start an episode. `seed` decides only what is drawn from a range or a list."""
        super().reset(seed=seed)
        return self._begin(self._draw(self.np_random))[0]

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        return self._advance([action])[0]
