"""One remote world as a Gymnasium env."""

from collections.abc import Mapping, Sequence
from typing import Any

import gymnasium as gym
import numpy as np

from worldbridge.client.episodes import Agents
from worldbridge.client.forwarding import Forwarding
from worldbridge.client.shared_random import SharedRandom
from worldbridge.client.single import open_steps
from worldbridge.client.worlds import RemoteWorlds
from worldbridge.protocol.errors import InvalidInput
from worldbridge.protocol.parameters import Configured
from worldbridge.worlds.attributes import Action, Layer
from worldbridge.worlds.randomness import Generators


class RemoteEnv(Forwarding, gym.Env[Any, Any]):
    """A Gymnasium env whose world runs in another process."""

    def __init__(self, worlds: RemoteWorlds) -> None:
        require_one_agent(worlds)
        super().__init__(worlds)
        self._session, self._agents = worlds.sessions[0], Agents(worlds.description)
        self._random = SharedRandom(worlds)
        [(self.observation_space, self.action_space)] = self._agents.spaces()
        self._steps = open_steps(worlds, self._agents)
        self._is_open = True

    @property
    def np_random(self) -> np.random.Generator:
        """A Python world's own generator, so that a wrapper's draws move it as in-process."""
        self._random.fetch()
        return self._random.np_random or super().np_random

    @np_random.setter
    def np_random(self, generator: np.random.Generator) -> None:
        self._random.fetch()
        self._random.np_random = self._np_random = generator

    @property
    def np_random_seed(self) -> int:
        """A Python world's own."""
        self._random.fetch()
        return super().np_random_seed if self._random.seed is None else self._random.seed

    def share_generators(self, generators: Generators) -> None:
        """Have `generators` stand for a Python world's `np.random` and `random`."""
        self._random.share(generators)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        is_plain = seed is None and options is None
        request = None if is_plain else self._agents.reset_request({0: (seed, options)})
        self._random.send_back(is_reseeded=seed is not None)
        if seed is not None:
            super().reset(seed=int(seed))
        start = self._steps.reset(request) if request else self._steps.reset()
        if self._steps.has_new_spaces:
            self._take_spaces()
        return start

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if self._random.is_fetched:
            self._random.send_back()
        steps = self._steps
        results = steps.step(action)
        if steps.has_new_spaces:
            self._take_spaces()
        return results

    def configure(self, parameters: Mapping[str, Any], check_only: bool = False) -> Configured:
        self._random.send_back()
        return super().configure(parameters, check_only)

    def remake_world(self) -> bool:
        self._random.send_back()
        return super().remake_world()

    def get_state(self) -> Any:
        self._random.send_back()
        return super().get_state()

    def set_state(self, state: Any) -> list[str]:
        self._random.send_back()
        return super().set_state(state)

    def use_attributes(
        self,
        worlds: Sequence[int],
        action: Action,
        name: str,
        layer: Layer,
        arguments: Sequence[Any],
    ) -> list[Any]:
        self._random.send_back()
        return super().use_attributes(worlds, action, name, layer, arguments)

    def __str__(self) -> str:
        return f"<RemoteEnv {self._session.name}>"

    def _follow_spaces(self, serialized: bytes) -> None:
        self._agents.follow(serialized)
        self._take_spaces()

    def _take_spaces(self) -> None:
        before, self._steps.has_new_spaces = (self.observation_space, self.action_space), False
        [(self.observation_space, self.action_space)] = self._agents.spaces([before])
        if self.observation_space is not before[0] or self.action_space is not before[1]:
            self._steps = open_steps(self._worlds, self._agents)


def require_one_agent(worlds: RemoteWorlds) -> None:
    if worlds.description.multi_agent:
        raise InvalidInput(
            f"{worlds.name} is a world for {len(worlds.description.agents)} agents. Use "
            "launch_parallel or connect_parallel, or a vector env with per_agent=True."
        )
