"""How large a space's samples can be, from its message alone: a server does not load NumPy."""

import math
import re

from worldbridge.protocol.generated import simulator_pb2 as pb
from worldbridge.protocol.limits import MAX_MESSAGE_BYTES


def most_packed_bytes(space: pb.Space) -> int:
    """The size of the largest packed sample."""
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
            return sum(most_packed_bytes(entry.space) for entry in space.dict.entries)
        case "tuple":
            return sum(map(most_packed_bytes, space.tuple.items))
        case "one_of":
            return 4 + max(map(most_packed_bytes, space.one_of.choices), default=0)
    return MAX_MESSAGE_BYTES


def _element_bytes(data_type: int) -> int:
    if data_type == pb.DATA_TYPE_BOOL:
        return 1
    bits = data_type in pb.DataType.values() and re.search(r"\d+", pb.DataType.Name(data_type))
    return int(bits[0]) // 8 if bits else 8
