"""One remote world as a Gymnasium env."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import gymnasium as gym
import numpy as np

from worldbridge.client.episodes import Agents, read_infos, read_scores, reset_request
from worldbridge.client.shared_random import SharedRandom
from worldbridge.client.worlds import Remote, RemoteWorlds
from worldbridge.protocol.errors import InvalidInput
from worldbridge.protocol.parameters import Configured
from worldbridge.protocol.rows import unpack_rows
from worldbridge.worlds.overlap import GIVE_WAY
from worldbridge.worlds.randomness import Generators

_INTEGERS = {int, np.int64}


class RemoteEnv(Remote, gym.Env[Any, Any]):
    """A Gymnasium env whose world runs in another process."""

    def __init__(self, worlds: RemoteWorlds) -> None:
        require_one_agent(worlds)
        super().__init__(worlds)
        self._session = worlds.sessions[0]
        agents = Agents(worlds.description)
        self._observation_layouts = agents.observation_layouts
        self.observation_space = self._observation_layouts[0].space
        self.action_space = agents.action_layouts[0].space
        self._request = lambda action: agents.step_request(agents.action_layouts, (action,))
        self._choice_request = lru_cache(maxsize=256, typed=True)(self._request)
        self._random = SharedRandom(self, worlds)

    @property
    def np_random(self) -> np.random.Generator:
        """A Python world's own generator, so that a wrapper's draws move it as in-process."""
        self._random.borrow()
        return super().np_random

    @np_random.setter
    def np_random(self, generator: np.random.Generator) -> None:
        self._random.borrow()
        self._np_random, self._np_random_seed = generator, -1

    def share_generators(self, generators: Generators) -> None:
        """Have `generators` stand for a Python world's `np.random` and `random`."""
        self._random.share(generators)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        request = reset_request({0: seed}, options)
        self._random.give_back(is_reseeded=seed is not None)
        if seed is not None:
            super().reset(seed=int(seed))
        self._session.send(request, "reset")
        if give_way := GIVE_WAY.get():
            give_way()
        response, packed = self._session.receive("outcome")
        outcome = response.outcome
        observations = unpack_rows(self._observation_layouts, packed, outcome.verbatim_observations)
        return observations[0], read_infos(outcome, 1)[0]

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        session = self._session
        encode = self._choice_request if type(action) in _INTEGERS else self._request
        if self._random.is_borrowed:
            self._random.give_back()
        session.send(encode(action), "step")
        if give_way := GIVE_WAY.get():
            give_way()
        response, packed = session.receive("outcome")
        outcome = response.outcome
        observations = unpack_rows(self._observation_layouts, packed, outcome.verbatim_observations)
        rewards, terminated, truncated = read_scores(outcome, 1)
        info = read_infos(outcome, 1)[0] if outcome.infos else {}
        return observations[0], rewards[0], terminated[0], truncated[0], info

    def configure(self, parameters: Mapping[str, Any], check_only: bool = False) -> Configured:
        self._random.give_back()
        return super().configure(parameters, check_only)

    def get_state(self) -> Any:
        self._random.give_back()
        return super().get_state()

    def set_state(self, state: Any) -> list[str]:
        self._random.give_back()
        return super().set_state(state)

    def __str__(self) -> str:
        return f"<RemoteEnv {self._session.name}>"


def require_one_agent(worlds: RemoteWorlds) -> None:
    if worlds.description.multi_agent:
        raise InvalidInput(
            f"{worlds.name} is a world for {len(worlds.description.agents)} agents. Use "
            "launch_parallel or connect_parallel, or a vector env with per_agent=True."
        )
