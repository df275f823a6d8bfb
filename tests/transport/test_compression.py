import contextlib
import random
import select
import socket
import threading

import grpc
import gymnasium as gym
import numpy as np
import pytest
import zstandard
from gymnasium.utils.env_checker import data_equivalence

import worldbridge
from tests.plain_server import description, plain_server
from tests.worlds import every_space
from worldbridge import ProtocolError
from worldbridge.protocol.compression import Compressor, Decompressor
from worldbridge.protocol.generated import simulator_pb2 as pb
from worldbridge.protocol.layouts import layout_of
from worldbridge.protocol.sizes import most_packed_bytes
from worldbridge.protocol.spaces import encode_space

FRAME_BYTES = 120_000


class Screen(gym.Env):
    """Shows a plain picture with a random dot, or noise if its action is 1."""

    observation_space = gym.spaces.Box(0, 255, (200, 200, 3), np.uint8)
    action_space = gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.step(0)[0], {}

    def step(self, action):
        frame = self.np_random.integers(256 if action else 1, size=(200, 200, 3), dtype=np.uint8)
        frame[tuple(self.np_random.integers(200, size=2))] = 255
        return frame, 0.0, False, False, {"action": int(action)}


@contextlib.contextmanager
def tunnel(address):
    """Gives an address that leads to this one, and a list of the sizes of what came back."""

    def carry():
        host, port = address.split(":")
        with (
            contextlib.suppress(OSError),
            entrance.accept()[0] as near,
            socket.create_connection((host, port)) as far,
        ):
            while data := (end := select.select([near, far], [], [])[0][0]).recv(2**16):
                sizes.append(len(data) * (end is far))
                (near if end is far else far).sendall(data)

    with socket.create_server(("127.0.0.1", 0)) as entrance:
        sizes = []
        threading.Thread(target=carry, daemon=True).start()
        yield f"127.0.0.1:{entrance.getsockname()[1]}", sizes


@pytest.mark.parametrize("compression", [None, False])
def test_frames_from_afar_arrive_whole_and_compressed_unless_that_is_refused(
    compression, worldbridge_server
):
    twin = Screen()
    with (
        tunnel(worldbridge_server(Screen).address) as (address, sizes),
        worldbridge.connect(address, lane="grpc", compression=compression) as env,
    ):
        assert data_equivalence(env.reset(seed=0), twin.reset(seed=0), exact=True)
        for action in [1] * 3 + [0] * 37:
            assert data_equivalence(env.step(action), twin.step(action), exact=True)
    frames = sum(sizes) / FRAME_BYTES
    assert frames > 41 if compression is False else 3 < frames < 7


def test_a_server_compresses_for_its_own_machine_only_if_it_is_told_to(worldbridge_server):
    address = worldbridge_server(Screen).address
    port = address.rpartition(":")[2]

    def compresses(**asked):
        request = pb.Request(open=pb.Open(protocol_version=1, **asked)).SerializeToString()
        with grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)]) as channel:
            (response,) = channel.stream_stream("/worldbridge.v1.Simulator/Session")(
                iter([request])
            )
        return pb.Response.FromString(response).opened.compresses

    assert not compresses()
    assert not compresses(compression={"unless_local": f"{socket.gethostname()}:{port}"})
    assert compresses(compression={"unless_local": f"elsewhere:{port}"})
    assert compresses(compression={})


def test_data_that_does_not_shrink_is_sent_as_it_is_and_later_data_is_tried_again():
    chance, compressor = random.Random(0), Compressor(description(), 1)
    for _ in range(2000):
        noise = chance.randbytes(2000)
        assert compressor.pack(noise) is noise
    packed = [compressor.pack(bytes(2000)) for _ in range(300)]
    assert packed[0] == bytes(2000)
    frame = pb.Response.FromString(packed[-1]).compressed
    assert Decompressor(description(), 1).unpack(frame) == bytes(2000)


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (zstandard.compress(bytes(2**21)), "at most 1,048,608 bytes"),
        (zstandard.ZstdCompressor(write_content_size=False).compress(b"x"), "must state a size"),
        (zstandard.compress(bytes(5000))[:-1], "malformed"),
        (b"nonsense", "malformed"),
    ],
    ids=["too large", "no size", "cut short", "no frame"],
)
def test_what_is_unpacked_is_bounded_by_the_agreed_space(frame, message):
    opened = pb.Response(opened=pb.Opened(description=description(), compresses=True))
    replies = {"open": opened, "reset": pb.Response(compressed=frame)}
    with (
        plain_server(replies=replies) as address,
        worldbridge.connect(address) as env,
        pytest.raises(ProtocolError, match=message),
    ):
        env.reset()


def test_a_damaged_frame_is_refused_or_stays_within_its_size():
    chance, decompressor = random.Random(0), Decompressor(description(), 1)
    whole = zstandard.compress(chance.randbytes(100) * 50)
    for _ in range(3000):
        frame = bytearray(whole)
        frame[chance.randrange(len(frame))] = chance.randrange(256)
        with contextlib.suppress(ProtocolError):
            assert len(decompressor.unpack(bytes(frame))) <= 2**20 + 32


@pytest.mark.parametrize("name", every_space())
def test_no_sample_is_larger_than_its_spaces_bound(name):
    space, sizes = every_space()[name], []
    space.seed(0)
    for _ in range(50):
        layout_of(space).pack(space.sample(), parts := [])
        sizes.append(len(b"".join(parts)))
    most = most_packed_bytes(encode_space(space))
    assert most >= max(sizes) if layout_of(space).record is None else most == max(sizes)
