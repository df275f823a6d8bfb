"""A session's one PettingZoo env, and its answers to steps and resets."""

from typing import Any

from worldbridge.protocol.errors import InvalidInput
from worldbridge.protocol.generated import simulator_pb2 as pb
from worldbridge.protocol.rows import unpack_rows
from worldbridge.server.worlds import Parts, Worlds, pack_scores
from worldbridge.worlds.shared import UNOBSERVED, Report, SharedWorld


class SharedWorlds(Worlds):
    """One PettingZoo env."""

    def __init__(self, name: str, world: SharedWorld, request: pb.Open) -> None:
        super().__init__(name, [world], world.agents, request)
        self.description.multi_agent = True
        self.description.takes_turns = world.takes_turns
        self.description.max_worlds = 1
        self._world = world
        self._slots = {agent: slot for slot, agent in enumerate(world.agents)}

    def step(self, request: pb.Step) -> Parts:
        slots, agents = request.slots[:], self._world.agents
        if max(slots, default=0) >= len(agents):
            raise InvalidInput(f"slots go from 0 to {len(agents) - 1}.")
        layouts = [self._action_layouts[slot] for slot in slots]
        actions = unpack_rows(layouts, request.actions, request.verbatim_actions, self._form)
        by_agent = {agents[slot]: action for slot, action in zip(slots, actions, strict=True)}
        return self._report(self._world.step(by_agent), scored=True)

    def reset(self, request: pb.Reset) -> Parts:
        _, seed, options = self._starts(request)[0]
        reports = self._world.start(seed, options)
        spaces = self._new_spaces()
        return [*self._report(reports, scored=False), spaces]

    def _report(self, reports: dict[Any, Report], scored: bool) -> Parts:
        if not self._is_python:
            reports = {name: each for name, each in reports.items() if each[0] is not UNOBSERVED}
        slots = sorted(self._slots[agent] for agent in reports)
        rows = [reports[self._world.agents[slot]] for slot in slots]
        _, rewards, terminated, truncated, infos = list(zip(*rows, strict=True)) or [()] * 5
        waiting = sorted(self._slots[agent] for agent in self._world.waiting())
        seen = {
            slot: row[0] for slot, row in zip(slots, rows, strict=True) if row[0] is not UNOBSERVED
        }
        unobserved = (
            [slot for slot in slots if slot not in seen] if len(seen) < len(slots) else None
        )
        rest = pb.Outcome(slots=slots, waiting=waiting, unobserved=unobserved).SerializeToString()
        if scored:
            rest += pack_scores(rewards, terminated, truncated)
        layouts = [self._observation_layouts[slot] for slot in seen]
        return self._outcome(layouts, list(seen.values()), infos, rest)
