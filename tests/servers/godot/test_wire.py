"""What the addon's own decoders make of good, odd and hostile bytes.

For a longer search, set GODOT_FUZZ_EXAMPLES.
"""

import os
import socket
import struct
from pathlib import Path

import msgpack
import numpy as np
import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as np_st

from tests.servers.godot.projects import playing
from worldbridge.protocol.generated import simulator_pb2 as pb
from worldbridge.protocol.values import decode_value, encode_value

fuzz = settings(
    max_examples=int(os.environ.get("GODOT_FUZZ_EXAMPLES", 100)),
    deadline=None,
    derandomize=True,
    suppress_health_check=list(HealthCheck),
)
ACTIONS = struct.pack("<2fq", 0, 0, 1)
TEXT = st.text(st.characters(codec="utf-8", exclude_characters="\0\ufeff"), max_size=40)
INTEGERS = st.integers(-(2**63), 2**63 - 1)
VALUES = st.recursive(
    st.none() | st.booleans() | INTEGERS | st.floats() | TEXT | st.binary(),
    lambda inner: st.lists(inner) | st.dictionaries(TEXT | INTEGERS, inner),
    max_leaves=20,
)
DTYPES = st.sampled_from(["f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "?"])
ARRAYS = np_st.arrays(DTYPES, np_st.array_shapes(min_dims=0, min_side=0, max_side=3))
MIXED = encode_value({"a": (1, np.eye(2)), 5: [np.float16(2), "é", b"x", None, -300, 2.5]})
REQUESTS = [
    pb.Request(step=pb.Step(actions=ACTIONS, slots=[0], reset_on_end=True)),
    pb.Request(reset=pb.Reset(worlds=[pb.Reset.World(seed=2**40)], options=MIXED, slots=[])),
    pb.Request(reset=pb.Reset(slots=[0, 300])),
    pb.Request(configure=pb.Configure(parameters=encode_value({"wind": [1, 2, 3], "walls": 1}))),
    pb.Request(get_data=pb.GetData(keys=["walls", "agent_data"])),
    pb.Request(open=pb.Open(protocol_version=1, render_mode="rgb_array")),
]


@st.composite
def damaged(draw, originals):
    data = bytearray(draw(originals))
    for _ in range(draw(st.integers(1, 3))):
        start = draw(st.integers(0, len(data)))
        data[start : start + draw(st.integers(0, 2))] = draw(st.binary(max_size=3))
    return bytes(data)


class Caller:
    def __init__(self, port):
        self.port = port
        self.socket = socket.create_connection(("127.0.0.1", port), timeout=30)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def send(self, body):
        self.socket.sendall(struct.pack("<I", len(body)) + body)

    def receive(self):
        def read(count):
            data = b""
            while len(data) < count:
                data += (more := self.socket.recv(count - len(data)))
                assert more, "Godot closed the connection"
            return data

        return read(*struct.unpack("<I", read(4)))

    def ask(self, request=None, **call):
        self.send(pb.Request(**call).SerializeToString() if request is None else request)
        return pb.Response.FromString(self.receive())

    def open(self, protocol_version=1, **fields):
        secret = (Path.home() / f".worldbridge/attach/{self.port}").read_text()
        return self.ask(
            open=pb.Open(protocol_version=protocol_version, attach_secret=secret, **fields)
        )

    def reset(self, options):
        return self.ask(reset=pb.Reset(worlds=[pb.Reset.World()], options=options))

    def echo(self, options):
        assert self.reset(options).HasField("outcome")
        return decode_value(self.ask(get_data=pb.GetData(keys=["options"])).values)[0]["options"]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.socket.close()


@pytest.fixture(scope="module")
def port(game):
    flags = ["--fixed-fps", "60", "res://probe.tscn"]
    with playing(game.play_command(*flags)) as (_, number):
        yield number


@pytest.fixture(scope="class")
def session(port):
    with Caller(port) as caller:
        assert caller.open().HasField("opened")
        yield caller


def assert_is_no_fault_of_the_addon(response):
    """A script error in a decoder would come back as a failure of the world."""
    assert response.WhichOneof("result")
    assert not response.HasField("error") or response.error.kind == pb.Error.KIND_INVALID


class TestDecoders:
    @fuzz
    @given(VALUES)
    def test_a_value_comes_back_as_it_went(self, session, value):
        assert repr(session.echo(encode_value([value]))) == repr([value])

    @fuzz
    @given(ARRAYS)
    def test_arrays_tuples_and_typed_numbers_become_plain(self, session, array):
        sent = (array, *array.flat[:1])
        assert repr(session.echo(encode_value(sent))) == repr([each.tolist() for each in sent])

    @fuzz
    @given(st.binary(min_size=1) | damaged(st.just(MIXED) | VALUES.map(encode_value)))
    @example(b"\xc7\x01\x01\x01")
    def test_damaged_values_are_refused_or_read(self, session, data):
        assert_is_no_fault_of_the_addon(session.reset(data))

    @fuzz
    @given(st.binary() | damaged(st.sampled_from([each.SerializeToString() for each in REQUESTS])))
    def test_damaged_requests_get_one_response_each(self, session, data):
        assert session.reset(b"").HasField("outcome")
        assert_is_no_fault_of_the_addon(session.ask(data))
        assert session.echo(b"\x07") == 7

    @pytest.mark.parametrize(
        ("data", "message"),
        [
            (b"\x91" * 100_000 + b"\xc0", "nested past the limit of 64"),
            (msgpack.packb([None] * 1_000_001), "limit of 1000000 items"),
            (encode_value(np.empty((2**31 - 1, 2**31 - 1, 0), bool)), "limit of 1000000 items"),
            (b"\xdd\xff\xff\xff\xff", "malformed"),
            (b"\xc0\xc0", "malformed"),
            (encode_value("a\0b"), "text that Godot cannot hold"),
            (b"\xa1\xff", "text that Godot cannot hold"),
            (encode_value(2**63), "past 64 bits"),
            (encode_value(2**70), "past 64 bits"),
            (encode_value(np.complex64(1)), "a type that Godot lacks"),
            (encode_value({1.5: 0}), "neither text nor an integer"),
            (encode_value(bytes(17 * 2**20)), "past the limit of 16 MiB"),
        ],
        ids=lambda each: each if isinstance(each, str) else "",
    )
    def test_what_godot_cannot_take_is_refused_by_name(self, session, data, message):
        error = session.reset(data).error
        assert (error.kind, message in error.message) == (pb.Error.KIND_INVALID, True), error
        assert session.echo(encode_value(bytes(2**20))) == bytes(2**20)

    @pytest.mark.parametrize("actions", [ACTIONS[:-1], struct.pack("<2fq", 0, 0, 3)])
    def test_a_wrong_action_moves_nothing(self, session, actions):
        session.reset(b"")
        assert session.ask(step=pb.Step(actions=actions)).error.kind == pb.Error.KIND_INVALID
        stepped = session.ask(step=pb.Step(actions=ACTIONS, reset_on_end=True))
        assert stepped.observations == struct.pack("<2f", 3, 0.5)


def test_another_protocol_version_is_told_which_side_to_upgrade(port):
    with Caller(port) as caller:
        error = caller.open(protocol_version=2).error
    assert error.kind == pb.Error.KIND_REFUSED
    assert "version 2" in error.message
    assert "Upgrade the addon" in error.message


def test_the_local_lane_admits_only_the_secrets_holder(port):
    with Caller(port) as silent, Caller(port) as server:
        silent.socket.sendall(b"\x09")
        lane = server.open(local_host="here").opened.local_lane
        with Caller(lane.port), Caller(lane.port) as guesser, Caller(lane.port) as client:
            assert guesser.receive() == client.receive() == lane.greeting
            guesser.send(bytes(32))
            assert guesser.socket.recv(1) == b""
            client.send(lane.secret)
            assert client.receive() == b""
            assert client.echo(b"\x07") == 7
            with pytest.raises(ConnectionRefusedError):
                Caller(lane.port)
        assert server.echo(b"\x08") == 8
