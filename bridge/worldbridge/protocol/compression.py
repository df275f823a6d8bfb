"""Responses packed with Zstandard, as the schema's `Response.compressed` describes."""

import math
import re

import zstandard

from worldbridge.protocol import wire
from worldbridge.protocol.errors import ProtocolError
from worldbridge.protocol.generated import simulator_pb2 as pb
from worldbridge.protocol.limits import MAX_MESSAGE_BYTES

# A smaller response fits in one packet anyway.
_LEAST_BYTES = 1024
_WORTHWHILE_SHARE = 0.8
_LONGEST_BACKOFF = 255
_BYTES_BESIDE_OBSERVATIONS = 2**20


class Compressor:
    """Packs one session's responses, and tries ever more rarely while they do not shrink."""

    def __init__(self, description: pb.Description, worlds: int) -> None:
        self._most = _most_unpacked(description, worlds)
        self._zstd = zstandard.ZstdCompressor(level=1)
        self._backoff = self._skips_left = 0

    def pack(self, response: bytes) -> bytes:
        """A serialized `Response` that stands for this one."""
        if not _LEAST_BYTES <= len(response) <= self._most:
            return response
        if self._skips_left:
            self._skips_left -= 1
            return response
        frame = self._zstd.compress(response)
        if len(frame) > _WORTHWHILE_SHARE * len(response):
            self._skips_left = self._backoff = min(2 * self._backoff + 1, _LONGEST_BACKOFF)
            return response
        self._backoff = 0
        return wire.field_header(pb.Response.COMPRESSED_FIELD_NUMBER, len(frame)) + frame


class Decompressor:
    """Unpacks one session's responses, up to the size that its spaces allow."""

    def __init__(self, description: pb.Description, worlds: int) -> None:
        self._most = _most_unpacked(description, worlds)
        self._zstd = zstandard.ZstdDecompressor()

    def unpack(self, frame: bytes) -> bytes:
        """The serialized `Response` in a `Response.compressed`."""
        try:
            if not 0 < (size := zstandard.frame_content_size(frame)) <= self._most:
                raise ProtocolError(
                    f"a compressed response must state a size of at most {self._most:,} bytes, "
                    f"which is all that the agreed spaces allow, not {size:,}"
                )
            return self._zstd.decompress(frame, allow_extra_data=False)
        except zstandard.ZstdError as error:
            raise ProtocolError(f"a compressed response is malformed: {error}") from None


def _most_unpacked(description: pb.Description, worlds: int) -> int:
    held = min(worlds or 1, description.max_worlds or 1)
    packed = held * sum(_most_packed(agent.observation_space) for agent in description.agents)
    return min(_BYTES_BESIDE_OBSERVATIONS + 4 * packed, MAX_MESSAGE_BYTES)


def _most_packed(space: pb.Space) -> int:
    # From the message itself, since a server loads neither NumPy nor Gymnasium.
    match space.WhichOneof("kind"):
        case "box":
            return math.prod(space.box.shape) * _element_bytes(space.box.data_type)
        case "discrete":
            return _element_bytes(space.discrete.data_type)
        case "multi_discrete":
            choices = space.multi_discrete
            return math.prod(choices.shape) * _element_bytes(choices.data_type)
        case "multi_binary":
            return math.prod(space.multi_binary.shape)
        case "text":
            return 4 + 4 * space.text.max_length
        case "dict":
            return sum(_most_packed(entry.space) for entry in space.dict.entries)
        case "tuple":
            return sum(map(_most_packed, space.tuple.items))
        case "one_of":
            return 4 + max(map(_most_packed, space.one_of.choices), default=0)
    return MAX_MESSAGE_BYTES


def _element_bytes(data_type: int) -> int:
    if data_type == pb.DATA_TYPE_BOOL:
        return 1
    bits = data_type in pb.DataType.values() and re.search(r"\d+", pb.DataType.Name(data_type))
    return int(bits[0]) // 8 if bits else 8
