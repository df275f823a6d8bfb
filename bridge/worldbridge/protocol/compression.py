"""Responses packed with Zstandard, as the schema's `Response.compressed` describes."""

import zstandard

from worldbridge.protocol import wire
from worldbridge.protocol.errors import ProtocolError
from worldbridge.protocol.generated import simulator_pb2 as pb
from worldbridge.protocol.limits import MAX_MESSAGE_BYTES
from worldbridge.protocol.sizes import most_packed_bytes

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
    packed = held * sum(most_packed_bytes(agent.observation_space) for agent in description.agents)
    return min(_BYTES_BESIDE_OBSERVATIONS + 4 * packed, MAX_MESSAGE_BYTES)
