"""One remote world as a Gymnasium env."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import gymnasium as gym
import numpy as np

from worldbridge.client.episodes import RESTART, Agents, read_infos, read_scores
from worldbridge.client.forwarding import Forwarding
from worldbridge.client.shared_random import SharedRandom
from worldbridge.client.worlds import TWO_THREADS, RemoteWorlds
from worldbridge.protocol.errors import InvalidInput
from worldbridge.protocol.parameters import Configured
from worldbridge.protocol.rows import unpack_rows
from worldbridge.worlds.attributes import Action, Layer
from worldbridge.worlds.overlap import YIELD_TO_OTHERS
from worldbridge.worlds.randomness import Generators

_INTEGERS = {int, np.int64}


class RemoteEnv(Forwarding, gym.Env[Any, Any]):
    """A Gymnasium env whose world runs in another process."""

    def __init__(self, worlds: RemoteWorlds) -> None:
        require_one_agent(worlds)
        super().__init__(worlds)
        self._session, self._agents = worlds.sessions[0], Agents(worlds.description)
        self._in_use, self._random = worlds.in_use, SharedRandom(worlds)
        self._take_spaces(before=())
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
        request = RESTART if is_plain else self._agents.reset_request({0: (seed, options)})
        self._random.send_back(is_reseeded=seed is not None)
        if seed is not None:
            super().reset(seed=int(seed))
        observation, outcome = self._exchange(request, "reset")
        return observation, read_infos(outcome, 1)[0]

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if self._random.is_fetched:
            self._random.send_back()
        encode = self._choice_request if type(action) in _INTEGERS else self._request
        observation, outcome = self._exchange(encode(action), "step")
        rewards, terminated, truncated = read_scores(outcome, 1)
        info = read_infos(outcome, 1)[0] if outcome.infos else {}
        return observation, rewards[0], terminated[0], truncated[0], info

    def configure(self, parameters: Mapping[str, Any], check_only: bool = False) -> Configured:
        self._random.send_back()
        return super().configure(parameters, check_only)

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

    def _exchange(self, request: bytes, call: str) -> tuple[Any, Any]:
        if not self._in_use.acquire(False):
            raise InvalidInput(TWO_THREADS)
        try:
            self._session.send(request, call)
            if pause := YIELD_TO_OTHERS.get():
                pause()
            response, packed = self._session.receive("outcome")
            if response.spaces:
                self._follow_spaces(response.spaces)
            outcome, agents = response.outcome, self._agents
            verbatim = outcome.verbatim_observations
            observations = unpack_rows(agents.observation_layouts, packed, verbatim, agents.form)
            return observations[0], outcome
        finally:
            self._in_use.release()

    def _follow_spaces(self, serialized: bytes) -> None:
        self._agents.follow(serialized)
        self._take_spaces([(self.observation_space, self.action_space)])

    def _take_spaces(self, before: Sequence[Any]) -> None:
        agents = self._agents
        [(self.observation_space, self.action_space)] = agents.spaces(before)
        self._request = lambda action: agents.step_request(agents.action_layouts, (action,))
        self._choice_request = lru_cache(maxsize=256, typed=True)(self._request)


def require_one_agent(worlds: RemoteWorlds) -> None:
    if worlds.description.multi_agent:
        raise InvalidInput(
            f"{worlds.name} is a world for {len(worlds.description.agents)} agents. Use "
            "launch_parallel or connect_parallel, or a vector env with per_agent=True."
        )
