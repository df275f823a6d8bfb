"""The like agents of remote worlds as the rows of a vector env, for one shared policy."""

from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode

from worldbridge.client.episodes import RESTART, Actions, read_slots
from worldbridge.client.results import Results
from worldbridge.client.session import Reply, Session
from worldbridge.client.vector import RemoteVector
from worldbridge.client.worlds import RemoteWorlds
from worldbridge.protocol.arrays import StepArrays
from worldbridge.protocol.errors import InvalidInput
from worldbridge.protocol.generated import simulator_pb2 as pb
from worldbridge.worlds.batch import Options, Seeds, rows_to_reset, spread_seeds


class AgentVectorEnv(RemoteVector):
    """Each agent of each world is a row, and autoreset is same-step.

    An agent whose episode ends starts again at once where the simulator can restart one agent.
    Otherwise its row idles until the world's last agent ends. While any row idles or waits for its
    turn, `info["acting"]` says which rows' next actions count.
    """

    def __init__(self, worlds: RemoteWorlds) -> None:
        count = len(worlds.description.agents)
        super().__init__(worlds, AutoresetMode.SAME_STEP, rows_per_world=count)
        layouts = self._agents.observation_layouts[0], self._agents.action_layouts[0]
        if len({*self._agents.observation_layouts}) > 1 or len({*self._agents.action_layouts}) > 1:
            raise InvalidInput(
                f"the agents of {worlds.name} differ in their spaces, so they cannot share a "
                "policy. Use launch_parallel or connect_parallel."
            )
        if layouts[0].record is None:
            raise InvalidInput("per_agent needs observations of a fixed size. Use launch_parallel.")
        arrays = StepArrays(*layouts, self.num_envs)
        self._results = Results(layouts[0], arrays, self._agents.form, keeps_finals=True)
        self._everyone = list(range(count))
        self._everyone_acts = self._step_rest(self._everyone)
        self._acting = dict.fromkeys(self._rows, self._everyone)
        self._restarts: dict[Session, bytes] = {}

    def reset_async(self, seed: Seeds = None, options: Options = None) -> None:
        chosen, each = rows_to_reset(options, self.num_envs, has_started=True)
        if len(chosen) < self.num_envs:
            raise InvalidInput("agents share their world, so reset_mask must choose them all.")
        agents = len(self._everyone)
        if isinstance(seed, list | tuple) and len(seed) == self.num_envs:
            seed = seed[::agents]
        starts = zip(spread_seeds(seed, len(self._rows)), each[::agents], strict=True)
        requests = [self._agents.reset_request({0: start}) for start in starts]
        restarts = dict(zip(self._rows, requests, strict=True))
        self._worlds.scatter(restarts, "reset")
        self._restarts, self._acting = restarts, {session: [] for session in self._rows}

    def _get_turns(self) -> list[Any]:
        return [list(slots) for slots in self._acting.values()]

    def _set_turns(self, turns: list[Any]) -> None:
        self._acting = dict(zip(self._rows, map(list, turns), strict=True))

    def _read_resets(self, timeout: float | None) -> None:
        self._worlds.gather(self._restarts, "outcome", self._read_restart, timeout)

    def _read_restart(self, session: Session, reply: Reply) -> None:
        slots, waiting = read_slots(reply[0].outcome, len(self._everyone))
        rows = [self._rows[session][slot] for slot in slots]
        self._results.take(rows, reply, self._observed(session, reply))
        self._acting[session] = sorted({*self._acting[session], *slots} - waiting)

    def _observed(self, session: Session, reply: Reply) -> list[int] | None:
        """The rows that have an observation, unless all do. The others keep their last."""
        outcome = reply[0].outcome
        if not (unobserved := outcome.unobserved[:]):
            return None
        return [self._rows[session][slot] for slot in outcome.slots if slot not in unobserved]

    def _step_rest(self, slots: list[int]) -> bytes:
        restarts = self._worlds.description.resets_agents
        return pb.Step(slots=slots, reset_on_end=restarts).SerializeToString()

    def _step_requests(self, actions: Actions) -> dict[Session, bytes]:
        requests = {}
        for session, rows in self._rows.items():
            own, rest = actions[rows.start : rows.stop], self._everyone_acts
            if (acting := self._acting[session]) != self._everyone:
                own = own[acting] if isinstance(own, np.ndarray) else [own[i] for i in acting]
                rest = self._step_rest(acting)
            requests[session] = self._agents.batch_request(own, rest)
        return requests

    def _read_steps(self, timeout: float | None) -> None:
        self._restarts = {}
        self._results.clear_scores(range(self.num_envs))
        self._worlds.gather(self._rows, "outcome", self._read_step, timeout)
        if self._restarts:
            self._worlds.scatter(self._restarts, "reset")
            self._read_resets(timeout)

    def _read_step(self, session: Session, reply: Reply) -> None:
        own = self._rows[session]
        slots, waiting = read_slots(reply[0].outcome, len(own))
        rows = own if len(slots) == len(own) else [own[slot] for slot in slots]
        ended_rows = self._results.take_step(rows, reply, self._observed(session, reply))
        ended = [row - own.start for row in ended_rows]
        self._acting[session] = sorted({*slots} - {*ended} - waiting) if ended or waiting else slots
        if ended and reply[0].outcome.HasField("next_episodes"):
            restarted = reply[0].outcome.next_episodes
            self._read_restart(session, (restarted, restarted.observations))
        elif len(ended) == len(slots):
            self._restarts[session] = RESTART
        elif ended and session.description.resets_agents:
            self._restarts[session] = pb.Request(reset=pb.Reset(slots=ended)).SerializeToString()

    def _merged_infos(self) -> dict[str, Any]:
        merged = super()._merged_infos()
        if any(acting != self._everyone for acting in self._acting.values()):
            acting = [np.isin(self._everyone, slots) for slots in self._acting.values()]
            merged["acting"], merged["_acting"] = (
                np.concatenate(acting),
                np.ones(self.num_envs, bool),
            )
        return merged
