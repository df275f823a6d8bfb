"""Fuzz one of the decoders that read what the other side sends. Needs `pip install atheris`.

    python scripts/fuzz.py values|spaces|rows|response -max_total_time=60

Further arguments go to libFuzzer. It starts from valid input in a temporary folder, and writes a
finding to ./crash-*; pass that file in place of the options to see it again. A decoder must give
a sound result or raise ProtocolError.
"""

import sys
import tempfile
import warnings
from contextlib import suppress
from pathlib import Path

import atheris
import numpy as np
from google.protobuf.message import DecodeError
from gymnasium import spaces

with atheris.instrument_imports(include=["worldbridge.protocol"]):
    from worldbridge.protocol import wire
    from worldbridge.protocol.errors import ProtocolError
    from worldbridge.protocol.generated import simulator_pb2 as pb
    from worldbridge.protocol.layouts import layout_of
    from worldbridge.protocol.rows import Form, pack_rows, unpack_rows, view_records
    from worldbridge.protocol.spaces import decode_space, encode_space
    from worldbridge.protocol.values import decode_value, encode_value

BOX, CHOICE = spaces.Box(-1, 1, (2,)), spaces.Discrete(3, start=-1)
SPACES = [
    BOX,
    CHOICE,
    spaces.Box(0, 1, (), bool),
    spaces.Box(0, 9, (0, 2), np.uint8),
    spaces.MultiDiscrete([[2, 3]], np.int8, start=[[1, -1]]),
    spaces.MultiBinary(2),
    spaces.Text(4),
    spaces.Dict({"a": BOX, 1: spaces.Tuple([CHOICE, spaces.MultiBinary([1, 2])])}, sort_keys=False),
    spaces.Sequence(spaces.Sequence(spaces.Tuple([]))),
    spaces.Sequence(spaces.Dict(a=CHOICE, b=spaces.Text(2)), stack=True),
    spaces.Graph(BOX, CHOICE),
    spaces.Graph(CHOICE, None),
    spaces.OneOf([BOX, spaces.Text(2)]),
]
LAYOUTS = [layout_of(space) for space in SPACES]
# Long enough that the observations are sliced from the message instead of parsed.
PADDING = bytes(5000)


def fuzz_values(data: bytes) -> None:
    again = encode_value(decode_value(data))
    assert encode_value(decode_value(again)) == again


def fuzz_spaces(data: bytes) -> None:
    with suppress(DecodeError):
        space = decode_space(pb.Space.FromString(data))
        assert encode_space(decode_space(encode_space(space))) == encode_space(space)
        unpack_rows([layout_of(space)], bytes(8), b"")


def fuzz_rows(data: bytes) -> None:
    kind, form = data[:2].ljust(2, b"\0")
    layouts = [LAYOUTS[kind % len(LAYOUTS)]] * (form // 2 % 3 + 1)
    if form % 2:
        assert len(unpack_rows(layouts, b"", data[2:])) == len(layouts)
    else:
        check_packed(layouts, data[2:])


def check_packed(layouts: list, packed: bytes) -> None:
    is_valid_batch = False
    if packed:
        with suppress(ProtocolError):
            layouts[0].batch(view_records(layouts[0], len(layouts), packed))
            is_valid_batch = True
    try:
        samples = unpack_rows(layouts, packed, b"")
    except ProtocolError:
        assert not is_valid_batch, "a vector env takes what a single env refuses"
    else:
        assert b"".join(pack_rows(layouts, samples, "it", Form.PACKED)[0]) == packed


def fuzz_response(data: bytes) -> None:
    data = data.replace(b"PAD", PADDING, 2)
    try:
        expected = pb.Response.FromString(data)
    except DecodeError:
        expected = None
    try:
        response, observations = wire.read_response(data)
    except ProtocolError:
        assert expected is None
    else:
        assert expected is not None
        # No protobuf library writes an empty field, so one that comes again is not looked for.
        assert bytes(observations) == expected.observations or not expected.observations
        response.observations = expected.observations = b""
        assert response.SerializeToString() == expected.SerializeToString()


def valid_rows():
    for kind, layout in enumerate(LAYOUTS):
        layout.space.seed(0)
        samples = [layout.space.sample()]
        yield bytes([kind, 0]) + b"".join(pack_rows([layout], samples, "it", Form.PACKED)[0])
        yield bytes([kind, 1]) + encode_value(samples)


VALUE = {"a": [None, 1.5, b"b", 2**70], (1, "c"): (np.float32(1), np.eye(2, dtype=bool))}
OUTCOME = pb.Response(outcome=pb.Outcome(rewards=[1], infos=b"\x90")).SerializeToString()
TARGETS = {
    "values": (fuzz_values, [encode_value(VALUE)]),
    "spaces": (fuzz_spaces, (encode_space(space).SerializeToString() for space in SPACES)),
    "rows": (fuzz_rows, valid_rows()),
    "response": (fuzz_response, [wire.field_header(1, len(PADDING)) + b"PAD" + OUTCOME]),
}


def main() -> None:
    if len(sys.argv) < 2 or sys.argv[1] not in TARGETS:
        sys.exit(__doc__)
    target, valid = TARGETS[sys.argv[1]]
    warnings.simplefilter("ignore")

    def attempt(data: bytes) -> None:
        with suppress(ProtocolError):
            target(data)

    arguments = ["-timeout=10", "-max_len=512", *sys.argv[2:]]
    if all(argument.startswith("-") for argument in arguments):
        corpus = Path(tempfile.mkdtemp(prefix="worldbridge-fuzz-"))
        for index, data in enumerate(valid):
            (corpus / str(index)).write_bytes(data)
        arguments.append(str(corpus))
    atheris.Setup([sys.argv[0], *arguments], attempt)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
