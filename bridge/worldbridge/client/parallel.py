"""A remote world with several agents as a PettingZoo `ParallelEnv`."""

import copy
from collections.abc import Mapping
from typing import Any, Self

from gymnasium import Space

from worldbridge.client.episodes import Agents, read_infos, read_scores, read_slots, reset_request
from worldbridge.client.worlds import Remote, RemoteWorlds
from worldbridge.protocol.errors import InvalidInput, needs_extra, suggest
from worldbridge.protocol.generated import simulator_pb2 as pb
from worldbridge.protocol.rows import unpack_rows

with needs_extra("multiagent"):
    from pettingzoo import ParallelEnv

ByAgent = dict[str, Any]


class RemoteParallelEnv(Remote, ParallelEnv):  # type: ignore[misc]
    """A PettingZoo `ParallelEnv` whose world runs in another process.

    Where agents take turns, `info[agent]["acting"]` says whose action the next step uses. The
    others' actions may be left out, and are ignored.
    """

    def __init__(self, worlds: RemoteWorlds) -> None:
        super().__init__(worlds)
        self._session = worlds.sessions[0]
        self._agents = agents = Agents(worlds.description)
        self._is_shared = worlds.description.multi_agent
        self._takes_turns = worlds.description.takes_turns
        self.metadata.setdefault("name", worlds.name)
        self.possible_agents = list(agents.names)
        self.agents: list[str] = []
        self._acting: list[int] = []
        # A copy each, so that seeding one agent's space leaves the others' alone.
        self.observation_spaces, self.action_spaces = (
            {name: copy.deepcopy(each.space) for name, each in zip(agents.names, kind, strict=True)}
            for kind in (agents.observation_layouts, agents.action_layouts)
        )

    def observation_space(self, agent: str) -> Space[Any]:
        return self.observation_spaces[agent]  # type: ignore[no-any-return]

    def action_space(self, agent: str) -> Space[Any]:
        return self.action_spaces[agent]  # type: ignore[no-any-return]

    def reset(
        self, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[ByAgent, ByAgent]:
        self._session.send(reset_request({0: seed}, options), "reset")
        observations, infos = self._read(scored=False)
        return observations, infos

    def step(self, actions: ByAgent) -> tuple[ByAgent, ByAgent, ByAgent, ByAgent, ByAgent]:
        self._session.send(self._step_request(actions), "step")
        observations, rewards, terminated, truncated, infos = self._read(scored=True)
        return observations, rewards, terminated, truncated, infos

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _get_turns(self) -> list[Any]:
        return [(list(self.agents), list(self._acting))]

    def _set_turns(self, turns: list[Any]) -> None:
        self.agents, self._acting = map(list, turns[0])

    def _step_request(self, actions: ByAgent) -> bytes:
        names, acting = self._agents.names, self._acting
        if not self.agents:
            raise InvalidInput("no agent is in the world: call reset.")
        if not isinstance(actions, dict | Mapping):
            raise InvalidInput("the actions must be a dict from agent to action.")
        for name in actions.keys() - self.action_spaces.keys():
            raise InvalidInput(f"there is no agent {name!r}. {suggest(name, names)}")
        try:
            chosen = [actions[names[slot]] for slot in acting]
        except KeyError as error:
            raise InvalidInput(f"the agent {error} acts in this step, but has no action.") from None
        layouts = [self._agents.action_layouts[slot] for slot in acting]
        rest = pb.Step(slots=acting).SerializeToString() if self._is_shared else b""
        return self._agents.step_request(layouts, chosen, rest)

    def _read(self, scored: bool) -> list[ByAgent]:
        response, packed = self._session.receive("outcome")
        outcome, agents = response.outcome, self._agents
        slots, waiting = read_slots(outcome, len(agents.names)) if self._is_shared else ([0], set())
        layouts = [agents.observation_layouts[slot] for slot in slots]
        observations = unpack_rows(layouts, packed, outcome.verbatim_observations)
        infos = read_infos(outcome, len(slots))
        scores = read_scores(outcome, len(slots)) if scored else ()
        present = slots
        if scores and (True in scores[1] or True in scores[2]):
            present = [slot for i, slot in enumerate(slots) if not (scores[1][i] or scores[2][i])]
        self.agents = [agents.names[slot] for slot in present]
        self._acting = [slot for slot in present if slot not in waiting] if waiting else present
        if self._takes_turns:
            for slot, info in zip(slots, infos, strict=True):
                info["acting"] = slot in self._acting
        names = self.agents if present is slots else [agents.names[slot] for slot in slots]
        return [dict(zip(names, column, strict=False)) for column in (observations, *scores, infos)]
