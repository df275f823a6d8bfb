"""The requests that step and reset a batch of one-agent worlds, and their replies."""

import itertools
from collections.abc import Mapping, Sequence
from functools import cache, lru_cache
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode

from worldbridge.client.episodes import RESTART, Actions, Agents, in_place_fields
from worldbridge.client.results import Results, index_of
from worldbridge.client.session import NOTHING_MORE, Reply, Session
from worldbridge.client.worlds import RemoteWorlds
from worldbridge.protocol import wire
from worldbridge.protocol.arrays import StepArrays
from worldbridge.protocol.generated import simulator_pb2 as pb

_RESET_ON_END = pb.Step(reset_on_end=True).SerializeToString()


class BatchSteps:
    """Steps in place where a session can, and in messages elsewhere. Both fill one `results`.

    Args:
        worlds: The sessions.
        agents: Their spaces.
        mode: When a world whose episode has ended is reset.
        buffers: How many arrays of observations to share.
    """

    def __init__(
        self, worlds: RemoteWorlds, agents: Agents, mode: AutoresetMode, buffers: int = 1
    ) -> None:
        self._agents, self.rows = agents, worlds.rows()
        layouts = agents.observation_layouts[0], agents.action_layouts[0]
        arrays = worlds.share_arrays(*layouts, buffers, may_cast=True)
        self.arrays = arrays or StepArrays(*layouts, worlds.count)
        self.is_all_in_place = all(session.has_arrays for session in self.rows)
        self.was_all_in_place = False
        """Since the last `step_requests`, no observation has come in a message."""
        self.resets_on_end = mode is AutoresetMode.SAME_STEP
        self._resets_ended = mode is AutoresetMode.NEXT_STEP
        self.results = Results(layouts[0], self.arrays, agents.form, self.resets_on_end)
        self._action_views = cache(self.arrays.actions)
        self._all_requests: dict[tuple[Any, int], dict[Session, bytes]] = {}

    def step_requests(self, actions: Actions, buffer: int) -> Mapping[Session, bytes]:
        """For every world. `buffer` is where the observations are to go."""
        self.was_all_in_place = self.is_all_in_place
        if not (self.is_all_in_place and isinstance(actions, np.ndarray)):
            return {
                session: self.step_request(session, rows, actions[rows.start : rows.stop], buffer)
                for session, rows in self.rows.items()
            }
        dtype = actions.dtype
        self._action_views(dtype)[...] = actions
        if (requests := self._all_requests.get((dtype, buffer))) is None:
            request = wire.step_fields(self._in_place(dtype, buffer))
            requests = self._all_requests[dtype, buffer] = dict.fromkeys(self.rows, request)
        return requests

    def step_request(
        self, session: Session, rows: Sequence[int], actions: Actions, buffer: int = 0
    ) -> bytes:
        """For these of the session's rows, in ascending order, with an action for each."""
        own, rest = self.rows[session], b""
        if len(rows) < len(own):
            rest = pb.Step(worlds=[row - own.start for row in rows]).SerializeToString()
        if session.has_arrays:
            if isinstance(actions, np.ndarray):
                self._action_views(actions.dtype)[index_of(rows)] = actions
                return wire.step_fields(rest + self._in_place(actions.dtype, buffer))
            rest += self._in_place(None, buffer)
        elif self.resets_on_end:
            rest += _RESET_ON_END
        elif ended := self.ended(rows):
            if len(own) == 1:
                return RESTART
            rest += pb.Step(reset_instead=[row - own.start for row in ended]).SerializeToString()
        return self._agents.batch_request(actions, rest)

    def read_step(self, session: Session, reply: Reply, rows: Sequence[int] | None = None) -> None:
        """Keep the results of all the session's rows, or of these."""
        results, rows = self.results, rows or self.rows[session]
        if reply is NOTHING_MORE and not (self.resets_on_end or results.observations.samples):
            return
        outcome = reply[0].outcome
        if outcome.in_place:
            results.take(rows, reply)
            if self.resets_on_end:
                results.take_finals_in_place(rows, outcome)
                self.was_all_in_place &= not results.observations.samples
        elif session.worlds == 1 and not session.has_arrays and self.arrays.ended[rows[0]]:
            results.clear_scores(rows)
            self.read_reset(rows, reply)
        else:
            ended, self.was_all_in_place = results.take_step(rows, reply), False
            self.arrays.ended[index_of(rows)] = False
            if ended and outcome.HasField("next_episodes"):
                results.take(ended, (outcome.next_episodes, outcome.next_episodes.observations))
            elif ended:
                self.arrays.ended[ended] = True

    def reset_request(
        self, session: Session, rows: Sequence[int], seeds: Sequence[Any], options: Sequence[Any]
    ) -> bytes:
        """For these of the session's rows. `seeds` and `options` have an item for every row."""
        first = self.rows[session].start
        if all(seeds[row] is None and options[row] is None for row in rows):
            return _plain_reset(tuple([row - first for row in rows]))
        return self._agents.reset_request({row - first: (seeds[row], options[row]) for row in rows})

    def read_reset(self, rows: Sequence[int], reply: Reply) -> None:
        self.results.take(rows, reply)
        self.arrays.ended[index_of(rows)] = False

    def ended(self, rows: Sequence[int]) -> list[int]:
        """Those of these rows that wait for a reset."""
        flags = self.arrays.ended[index_of(rows)].tobytes()
        return list(itertools.compress(rows, flags)) if True in flags else []

    def _in_place(self, dtype: Any, buffer: int) -> bytes:
        fields = in_place_fields(dtype, buffer, reset_ended=self._resets_ended)
        return fields + _RESET_ON_END if self.resets_on_end else fields


@lru_cache(maxsize=1024)
def _plain_reset(indices: tuple[int, ...]) -> bytes:
    worlds = [pb.Reset.World(index=index) for index in indices]
    return pb.Request(reset=pb.Reset(worlds=worlds)).SerializeToString()
