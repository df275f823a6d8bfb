"""The two messages of every step, written straight in protobuf's wire format.

Building message objects would take longer than a small world's step, and would copy a large
image twice more. What is written here is ordinary protobuf, and the generated classes read it.
"""

import struct
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from google.protobuf.message import DecodeError

from worldbridge.protocol.buffer import Buffer
from worldbridge.protocol.errors import ProtocolError
from worldbridge.protocol.generated import simulator_pb2 as pb

GET_OUTPUT = pb.Request(get_output=pb.GetOutput()).SerializeToString()
IS_DEAD = pb.Request(get_output=pb.GetOutput(only_if_dead=True)).SerializeToString()
TOGETHER_TAG = pb.Request(together=pb.Together()).SerializeToString()[:1]
HEARTBEAT = pb.Request(heartbeat=pb.Heartbeat()).SerializeToString()

_STEP = pb.Request.STEP_FIELD_NUMBER
_ACTIONS = pb.Step.ACTIONS_FIELD_NUMBER
_VERBATIM_ACTIONS = pb.Step.VERBATIM_ACTIONS_FIELD_NUMBER
_OBSERVATIONS = pb.Response.OBSERVATIONS_FIELD_NUMBER
_OUTCOME = pb.Response.OUTCOME_FIELD_NUMBER
_INFOS = pb.Outcome.INFOS_FIELD_NUMBER
_VERBATIM_OBSERVATIONS = pb.Outcome.VERBATIM_OBSERVATIONS_FIELD_NUMBER
_IN_PLACE = pb.Outcome(in_place=True).SerializeToString()
_SPLICED_BYTES = 4096
_parse_response = pb.Response.FromString


@lru_cache(maxsize=1024)
def field_header(number: int, size: int) -> bytes:
    """The tag and the length that come before a field of `size` bytes."""
    header = bytearray([number << 3 | 2])
    while size > 127:
        header.append(size & 127 | 128)
        size >>= 7
    return bytes([*header, size])


def step_request(packed: bytes, verbatim: bytes, rest: bytes = b"") -> bytes:
    """A `Request` to step. `rest` is a serialized `Step` with any other fields."""
    if verbatim:
        step = field_header(_VERBATIM_ACTIONS, len(verbatim)) + verbatim + rest
    else:
        step = field_header(_ACTIONS, len(packed)) + packed + rest
    return field_header(_STEP, len(step)) + step


def step_fields(step: bytes) -> bytes:
    """The `Request` of a serialized `Step`."""
    return field_header(_STEP, len(step)) + step


def pack_scores(
    rewards: Sequence[Any], terminated: Sequence[Any], truncated: Sequence[Any]
) -> bytes:
    """A serialized `Outcome` with these three fields."""
    layout, before_rewards, before_terminated, before_truncated = _scores_layout(len(rewards))
    return layout.pack(
        before_rewards, *rewards, before_terminated, *terminated, before_truncated, *truncated
    )


@lru_cache(maxsize=256)
def _scores_layout(rows: int) -> tuple[struct.Struct, bytes, bytes, bytes]:
    rewards = field_header(pb.Outcome.REWARDS_FIELD_NUMBER, 8 * rows)
    terminated = field_header(pb.Outcome.TERMINATED_FIELD_NUMBER, rows)
    truncated = field_header(pb.Outcome.TRUNCATED_FIELD_NUMBER, rows)
    layout = f"<{len(rewards)}s{rows}d{len(terminated)}s{rows}?{len(truncated)}s{rows}?"
    return struct.Struct(layout), rewards, terminated, truncated


def outcome_response(
    packed: list[Buffer], verbatim: bytes, infos: bytes, rest: bytes
) -> list[Buffer]:
    """The parts of a `Response`. `rest` is a serialized `Outcome` with any other fields."""
    if verbatim:
        rest += field_header(_VERBATIM_OBSERVATIONS, len(verbatim)) + verbatim
    if infos:
        rest += field_header(_INFOS, len(infos)) + infos
    size = sum(map(len, packed))
    return [field_header(_OBSERVATIONS, size), *packed, field_header(_OUTCOME, len(rest)), rest]


def in_place_response(infos: bytes, verbatim: bytes = b"") -> list[Buffer]:
    """The parts of a `Response` whose outcome is in the shared arrays, but for these fields."""
    rest = _IN_PLACE + field_header(_INFOS, len(infos)) + infos
    if verbatim:
        rest += field_header(_VERBATIM_OBSERVATIONS, len(verbatim)) + verbatim
    return [field_header(_OUTCOME, len(rest)) + rest]


def next_episodes(response: list[Buffer]) -> list[Buffer]:
    """What to append to a step's response to give it `Outcome.next_episodes`."""
    size = sum(map(len, response))
    inner = field_header(pb.Outcome.NEXT_EPISODES_FIELD_NUMBER, size)
    return [field_header(_OUTCOME, len(inner) + size), inner, *response]


def _field_bounds(head: Buffer) -> tuple[int, int]:
    size = 0
    for index, byte in enumerate(head[1:]):
        size |= (byte & 127) << 7 * index
        if byte < 128:
            return index + 2, index + 2 + size
    raise DecodeError


def read_response(data: Buffer) -> tuple[pb.Response, Buffer]:
    """A `Response` and its observations. Large ones are a view of `data`, left unparsed."""
    try:
        if len(data) > _SPLICED_BYTES and data[0] == _OBSERVATIONS << 3 | 2:
            view = memoryview(data)
            start, end = _field_bounds(view[:6])
            if end > len(data):
                raise DecodeError
            response = _parse_response(view[end:].tobytes())
            # In protobuf, a field that comes again replaces the first.
            return response, response.observations or view[start:end]
        response = _parse_response(data if type(data) is bytes else bytes(data))
    except DecodeError:
        raise ProtocolError("a response is not a message of the schema") from None
    return response, response.observations
