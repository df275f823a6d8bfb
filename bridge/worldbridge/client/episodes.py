"""The requests that start and advance episodes, and the checked contents of their outcomes."""

import copy
import operator
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
from gymnasium import Space
from gymnasium.error import CustomSpaceError
from gymnasium.vector.utils import iterate
from numpy.typing import NDArray

from worldbridge.client.worlds import read_map
from worldbridge.protocol import wire
from worldbridge.protocol.arrays import IN_PLACE_DTYPES
from worldbridge.protocol.data_types import CODES
from worldbridge.protocol.descriptions import give_generators
from worldbridge.protocol.errors import InvalidInput, ProtocolError
from worldbridge.protocol.generated import simulator_pb2 as pb
from worldbridge.protocol.json_text import to_json
from worldbridge.protocol.layouts import ArrayLayout, Layout, layout_of
from worldbridge.protocol.rows import Form, pack_rows
from worldbridge.protocol.spaces import decode_space
from worldbridge.protocol.values import decode_value, encode_value

Actions = NDArray[Any] | list[Any]
"""Some rows' actions: an array that `StepArrays` can hold, or else a list. Neither is checked."""


class Agents:
    """The spaces of a simulator's agents, and how their samples are packed."""

    def __init__(self, description: pb.Description) -> None:
        self.names: list[Any] = [a.name or f"agent_{i}" for i, a in enumerate(description.agents)]
        if description.agent_names:
            self.names = list(decode_value(description.agent_names))
        self.form = Form.of(description)
        self._takes_json = bool(read_map(description.metadata).get("json_actions"))
        self._read_spaces(description)

    def follow(self, serialized: bytes) -> None:
        """Take the spaces of a `Response.spaces`."""
        self._read_spaces(pb.Description.FromString(serialized))

    def spaces(self, before: Sequence[Sequence[Space[Any]]] = ()) -> list[tuple[Any, Any]]:
        """Each agent's two spaces, with the generators that the world has given its own.

        Each is a copy, so that seeding one leaves the others alone, or is the equal one `before`.
        """
        pairs: list[tuple[Any, Any]] = []
        for index, layouts in enumerate(
            zip(self.observation_layouts, self.action_layouts, strict=True)
        ):
            old = before[index] if before else (None, None)
            first, second = (
                own if own == layout.space else copy.deepcopy(layout.space)
                for own, layout in zip(old, layouts, strict=True)
            )
            pairs.append((first, second))
        give_generators(pairs, self._generators)
        return pairs

    def step_request(
        self, layouts: Sequence[Layout], actions: Sequence[Any], rest: bytes = b""
    ) -> bytes:
        if self._takes_json:
            actions = [_as_json(each) if isinstance(each, Mapping) else each for each in actions]
        packed, verbatim = pack_rows(layouts, actions, "the action", self.form)
        return wire.step_request(b"".join(packed), verbatim, rest)

    def split(self, actions: Any, space: Space[Any], rows: int) -> Actions:
        """A batch of actions for like agents, whose batched space is `space`, by row."""
        layout = self.action_layouts[0]
        if (
            type(actions) is np.ndarray
            and isinstance(layout, ArrayLayout)
            and actions.shape == (rows, *layout.shape)
            and actions.dtype in IN_PLACE_DTYPES
        ):
            return actions
        try:
            each = list(iterate(space, actions))
        except (TypeError, KeyError, IndexError, ValueError, CustomSpaceError):
            each = []
        # Iterating a dict of actions by world would take its keys for the actions.
        if len(each) != rows or (isinstance(actions, Mapping) and isinstance(layout, ArrayLayout)):
            raise InvalidInput(f"the actions must be a batch of {rows}: {space}")
        return each

    def batch_request(self, actions: Actions, rest: bytes) -> bytes:
        """A request to step like agents, with their actions in it."""
        layout: Any = self.action_layouts[0]
        is_packed = isinstance(actions, np.ndarray) and actions.dtype == layout.dtype
        if is_packed and layout.is_row_of_array and layout.in_range(actions):
            return wire.step_request(actions.tobytes(), b"", rest)  # type: ignore[union-attr]
        return self.step_request([layout] * len(actions), list(actions), rest)

    def reset_request(self, starts: Mapping[int, tuple[Any, Any]]) -> bytes:
        """A request to reset the worlds at these indices, each with its seed and its options."""
        python, request = self.form is Form.PYTHON, pb.Reset()
        options = [
            None if each is None else encode_value(each, "options", python)
            for _, each in starts.values()
        ]
        is_common = len(set(options)) == 1
        if not (is_common or python):
            raise InvalidInput("the worlds of this simulator's sessions share their options.")
        request.options = (is_common and options[0]) or b""
        for (index, (seed, _)), own in zip(starts.items(), options, strict=True):
            start = request.worlds.add(index=index, options=None if is_common else own)
            try:
                if python and seed is not None and operator.index(seed) >= 2**64:
                    start.large_seed = encode_value(operator.index(seed))
                elif seed is not None:
                    start.seed = operator.index(seed)
            except (TypeError, ValueError):
                most = "" if python else " to 2**64 - 1"
                raise InvalidInput(f"a seed is an integer from 0{most}, not {seed!r}.") from None
        return pb.Request(reset=request).SerializeToString()

    def _read_spaces(self, description: pb.Description) -> None:
        self.observation_layouts = _layouts([a.observation_space for a in description.agents])
        self.action_layouts = _layouts([a.action_space for a in description.agents])
        generators = description.space_generators
        self._generators = decode_value(generators) if generators else []


RESTART = pb.Request(reset=pb.Reset(worlds=[pb.Reset.World()])).SerializeToString()
"""A request to reset a session's one world, with no seed and no options."""


@cache
def in_place_fields(action_dtype: np.dtype[Any] | None, buffer: int, **flags: bool) -> bytes:
    """A serialized `Step` with only `in_place`. With no dtype, the actions are in the message."""
    code = None if action_dtype is None else CODES[action_dtype]
    in_place = pb.InPlace(action_type=code, buffer=buffer, **flags)
    return pb.Step(in_place=in_place).SerializeToString()


def read_scores(outcome: pb.Outcome, rows: int) -> tuple[list[float], list[bool], list[bool]]:
    rewards, terminated, truncated = outcome.rewards[:], outcome.terminated[:], outcome.truncated[:]
    if not len(rewards) == len(terminated) == len(truncated) == rows:
        raise ProtocolError(f"a step's outcome must have {rows} reward(s) and pairs of end flags")
    return rewards, terminated, truncated


def read_infos(outcome: pb.Outcome, rows: int) -> list[dict[str, Any]]:
    if not (data := outcome.infos):
        return [{} for _ in range(rows)]
    infos = decode_value(data)
    if type(infos) is not list or list(map(type, infos)) != [dict] * rows:
        raise ProtocolError(f"an outcome's infos must be {rows} map(s): is each info a dict?")
    return infos


def read_slots(outcome: pb.Outcome, agents: int) -> tuple[list[int], set[int]]:
    """The slots that an outcome covers, and those of them that wait."""
    slots = outcome.slots[:]
    if slots != sorted(set(slots)) or (slots and slots[-1] >= agents):
        raise ProtocolError(f"an outcome's slots must ascend and be under {agents}, not {slots}")
    return slots, set(outcome.waiting[:])


def _layouts(messages: list[pb.Space]) -> list[Layout]:
    """Like spaces share one layout, which lets their rows be read as one array."""
    distinct = {message.SerializeToString(): message for message in messages}
    layouts = {key: layout_of(decode_space(message)) for key, message in distinct.items()}
    return [layouts[message.SerializeToString()] for message in messages]


def _as_json(action: Mapping[str, Any]) -> str:
    try:
        return to_json(dict(action)).decode()
    except TypeError as error:
        raise InvalidInput(f"the action cannot be written as JSON: {error}.") from None
