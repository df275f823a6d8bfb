"""The steps and resets of one remote world with one agent."""

from functools import cache, lru_cache, partial
from typing import Any

import numpy as np

from worldbridge.client.episodes import RESTART, Agents, in_place_fields, read_infos, read_scores
from worldbridge.client.lending import Lender, buffers_for
from worldbridge.client.session import NOTHING_MORE, Reply
from worldbridge.client.worlds import RemoteWorlds
from worldbridge.protocol import wire
from worldbridge.protocol.arrays import IN_PLACE_DTYPES, StepArrays
from worldbridge.protocol.generated import simulator_pb2 as pb
from worldbridge.protocol.layouts import COPY, ArrayLayout, DiscreteLayout, view
from worldbridge.protocol.rows import unpack_rows

Start = tuple[Any, dict[str, Any]]
Step = tuple[Any, float, bool, bool, dict[str, Any]]

_INT64 = np.dtype(np.int64)
_INTEGERS = {int, np.int64}
_RESTART_IN_PLACE = RESTART + pb.Request(reset=pb.Reset(in_place=True)).SerializeToString()


class MessageSteps:
    """Each step is a message each way."""

    def __init__(self, worlds: RemoteWorlds, agents: Agents) -> None:
        self._exchange, self._agents = worlds.exchange, agents
        self.has_new_spaces = False
        """The last call gave `agents` the world's new spaces."""
        self._encode = encode = partial(_step_request, agents)
        self._encode_choice = lru_cache(maxsize=256, typed=True)(encode)

    def step(self, action: Any) -> Step:
        encode = self._encode_choice if type(action) in _INTEGERS else self._encode
        return self._exchange("step", encode, action, self._read_step)

    def reset(self, request: bytes = RESTART) -> Start:
        return self._exchange("reset", bytes, request, self._read)

    def _read(self, reply: Reply) -> Start:
        (response, packed), agents = reply, self._agents
        if response.spaces:
            agents.follow(response.spaces)
            self.has_new_spaces = True
        outcome = response.outcome
        verbatim = outcome.verbatim_observations
        (observation,) = unpack_rows(agents.observation_layouts, packed, verbatim, agents.form)
        return observation, read_infos(outcome, 1)[0] if outcome.infos else {}

    def _read_step(self, reply: Reply) -> Step:
        observation, info = self._read(reply)
        rewards, terminated, truncated = read_scores(reply[0].outcome, 1)
        return observation, rewards[0], terminated[0], truncated[0], info


class InPlaceSteps(MessageSteps):
    """A step's action and results are in shared arrays, unless they have another form."""

    def __init__(self, worlds: RemoteWorlds, agents: Agents, arrays: StepArrays) -> None:
        super().__init__(worlds, agents)
        layout, records = agents.observation_layouts[0], arrays.observations[0]
        self._observation = layout.reader(records, 0, COPY if worlds.options.copy else view)
        self._lender, self._buffer = None, 0
        if isinstance(layout, ArrayLayout) and len(arrays.observations) > 1:
            self._lender = Lender(arrays, layout.shape, layout.dtype)
        self._reward: Any = arrays.rewards.data
        self._terminated: Any = arrays.terminated.data
        self._truncated: Any = arrays.truncated.data
        is_discrete = isinstance(agents.action_layouts[0], DiscreteLayout)
        self._choice: Any = arrays.actions(_INT64).data if is_discrete else None
        self._action_shape = None if is_discrete else arrays.action_shape
        self._action_view = cache(lambda dtype: arrays.actions(dtype)[0, ...])
        self._choice_requests = {
            kind: [
                wire.step_fields(in_place_fields(_INT64, buffer, plain_integers=kind is int))
                for buffer in range(len(arrays.observations))
            ]
            for kind in (_INTEGERS if is_discrete else ())
        }

    def step(self, action: Any) -> Step:
        return self._exchange("step", self._place, action, self._read_step)

    def reset(self, request: bytes = _RESTART_IN_PLACE) -> Start:
        return self._exchange("reset", bytes, request, self._read_reset)

    def _place(self, action: Any) -> bytes:
        self._buffer = buffer = self._lender.free_buffer() if self._lender else 0
        if requests := self._choice_requests.get(type(action)):
            try:
                self._choice[0] = action
                return requests[buffer]
            except ValueError:
                pass  # Past 64 bits.
        elif (
            type(action) is np.ndarray
            and action.shape == self._action_shape
            and (dtype := action.dtype) in IN_PLACE_DTYPES
        ):
            self._action_view(dtype)[...] = action
            return _array_request(dtype, buffer)
        return _step_request(self._agents, action, in_place_fields(None, buffer))

    def _read_reset(self, reply: Reply) -> Start:
        if reply is NOTHING_MORE:
            return self._observation(), {}
        if (outcome := reply[0].outcome).in_place:
            return self._observation(), read_infos(outcome, 1)[0]
        return self._read(reply)

    def _read_step(self, reply: Reply) -> Step:
        if reply is NOTHING_MORE:
            info = {}
        elif (outcome := reply[0].outcome).in_place:
            info = read_infos(outcome, 1)[0]
        else:
            return super()._read_step(reply)
        buffer, lender = self._buffer, self._lender
        observation = lender.lend(buffer) if buffer and lender else self._observation()
        return observation, self._reward[0], self._terminated[0], self._truncated[0], info


def open_steps(worlds: RemoteWorlds, agents: Agents) -> MessageSteps:
    """The quickest way that this session and these spaces allow."""
    observation, action = agents.observation_layouts[0], agents.action_layouts[0]
    buffers = buffers_for(observation, 1) if worlds.options.copy else 1
    if arrays := worlds.share_arrays(observation, action, buffers, may_cast=False):
        return InPlaceSteps(worlds, agents, arrays)
    return MessageSteps(worlds, agents)


def _step_request(agents: Agents, action: Any, rest: bytes = b"") -> bytes:
    return agents.step_request(agents.action_layouts, (action,), rest)


@cache
def _array_request(dtype: np.dtype[Any], buffer: int) -> bytes:
    return wire.step_fields(in_place_fields(dtype, buffer))
