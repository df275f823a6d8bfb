"""A remote world with several agents as a PettingZoo `ParallelEnv`."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, Self

from gymnasium import Space

from worldbridge.client.episodes import Agents, read_infos, read_scores, read_slots
from worldbridge.client.forwarding import Forwarding
from worldbridge.client.session import Reply
from worldbridge.client.worlds import RemoteWorlds
from worldbridge.protocol.errors import InvalidInput, needs_extra, suggest
from worldbridge.protocol.generated import simulator_pb2 as pb
from worldbridge.protocol.rows import unpack_rows
from worldbridge.worlds.attributes import Layer

with needs_extra("multiagent"):
    from pettingzoo import ParallelEnv

ByAgent = dict[Any, Any]


class RemoteParallelEnv(Forwarding, ParallelEnv):  # type: ignore[misc]
    """A PettingZoo `ParallelEnv` whose world runs in another process.

    Where agents take turns, `info[agent]["acting"]` says whose action the next step uses. The
    others' actions may be left out, and are ignored.
    """

    def __init__(self, worlds: RemoteWorlds) -> None:
        super().__init__(worlds)
        self._agents = agents = Agents(worlds.description)
        self._is_shared = worlds.description.multi_agent
        self._takes_turns = worlds.description.takes_turns
        self.metadata.setdefault("name", worlds.name)
        self.possible_agents = list(agents.names)
        self.agents: list[str] = []
        self._acting: list[int] = []
        self._steps_when_empty = False
        self._take_spaces(before=())
        self._is_open = True

    def observation_space(self, agent: str) -> Space[Any]:
        return self.observation_spaces[agent]  # type: ignore[no-any-return]

    def action_space(self, agent: str) -> Space[Any]:
        return self.action_spaces[agent]  # type: ignore[no-any-return]

    def reset(
        self, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[ByAgent, ByAgent]:
        request = self._agents.reset_request({0: (seed, options)})
        observations, infos = self._exchange(request, "reset")
        # A Python world judges that itself, and SuperSuit's black_death relies on it.
        is_python = self._worlds.description.python
        self._steps_when_empty = is_python and self._is_shared and not self._takes_turns
        return observations, infos

    def step(self, actions: ByAgent) -> tuple[ByAgent, ByAgent, ByAgent, ByAgent, ByAgent]:
        request = self._step_request(actions)
        observations, rewards, terminated, truncated, infos = self._exchange(request, "step")
        return observations, rewards, terminated, truncated, infos

    def state(self) -> Any:
        """The world's global state, as for a centralised critic."""
        return self._call_method(0, "state", Layer.OUTERMOST)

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
        if not (self.agents or self._steps_when_empty):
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

    def _follow_spaces(self, serialized: bytes) -> None:
        self._agents.follow(serialized)
        names = self._agents.names
        self._take_spaces([(self.observation_spaces[n], self.action_spaces[n]) for n in names])

    def _take_spaces(self, before: Sequence[Any]) -> None:
        pairs = dict(zip(self._agents.names, self._agents.spaces(before), strict=True))
        self.observation_spaces = {name: pair[0] for name, pair in pairs.items()}
        self.action_spaces = {name: pair[1] for name, pair in pairs.items()}

    def _exchange(self, request: bytes, call: str) -> list[ByAgent]:
        return self._worlds.exchange(call, bytes, request, partial(self._read, call == "step"))

    def _read(self, scored: bool, reply: Reply) -> list[ByAgent]:
        response, packed = reply
        if response.spaces:
            self._follow_spaces(response.spaces)
        outcome, agents = response.outcome, self._agents
        slots, waiting = read_slots(outcome, len(agents.names)) if self._is_shared else ([0], set())
        unobserved = outcome.unobserved[:]
        seen = [slot for slot in slots if slot not in unobserved] if unobserved else slots
        layouts = [agents.observation_layouts[slot] for slot in seen]
        observations = unpack_rows(layouts, packed, outcome.verbatim_observations, agents.form)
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
        observers = [agents.names[slot] for slot in seen] if unobserved else names
        rest = [dict(zip(names, column, strict=False)) for column in (*scores, infos)]
        return [dict(zip(observers, observations, strict=False)), *rest]
