import os
import random
import socket
import threading
import time

import pytest

from worldbridge import ProtocolError
from worldbridge.transport import shared_memory
from worldbridge.transport.sockets import SocketTransport
from worldbridge.transport.waiting import Spin


@pytest.fixture(params=["socket", "shared memory", "shared memory that always wakes"])
def ends(request, monkeypatch, tmp_path):
    first, second = socket.socketpair()
    if request.param == "socket":
        pair = SocketTransport(first), SocketTransport(second)
    else:
        if request.param.endswith("wakes"):
            monkeypatch.setattr(shared_memory, "_STORES_KEEP_ORDER", False)
        file = os.open(tmp_path / "shared", os.O_RDWR | os.O_CREAT)
        pair = (
            shared_memory.SharedMemoryTransport(first, file, True),
            shared_memory.SharedMemoryTransport(second, os.dup(file), False),
        )
    yield pair
    for end in pair:
        end.close()


@pytest.mark.parametrize("gives_way", [False, True])
def test_frames_of_any_size_arrive_whole_whether_their_reader_spins_or_sleeps(ends, gives_way):
    chance = random.Random(0)
    frames = [chance.randbytes(int(2 ** chance.uniform(0, 21)) - 1) for _ in range(300)]

    def echo():
        for index in range(len(frames)):
            frame = bytes(ends[1].receive(30))
            time.sleep(0.003 * (index % 7 == 0))
            ends[1].send([frame[::-1]], 30)

    for end in ends:
        if gives_way and isinstance(end, shared_memory.SharedMemoryTransport):
            end.give_way(0)
        else:
            end.spin = Spin()
    threading.Thread(target=echo).start()
    for frame in frames:
        ends[0].send([frame[:3], memoryview(frame)[3:]], 30)
        assert bytes(ends[0].receive(30)) == frame[::-1]


def test_silence_is_a_timeout_and_an_end_is_an_error(ends):
    with pytest.raises(TimeoutError):
        ends[0].receive(0.01)
    ends[1].close()
    with pytest.raises(ConnectionError):
        ends[0].receive(30)


def test_a_peer_that_does_not_read_cannot_hang_a_send():
    first, second = socket.socketpair()
    with first, second, pytest.raises(TimeoutError):
        SocketTransport(first).send([bytes(2**24)], 0.05)


@pytest.mark.parametrize(
    ("data", "message"), [(b"\xff\xff\xff\x7f", "limit of 256 MiB"), (bytes(8), "out of turn")]
)
def test_a_bad_length_is_refused_at_once(data, message):
    first, second = socket.socketpair()
    with first, second:
        second.send(data)
        with pytest.raises(ProtocolError, match=message):
            SocketTransport(first).receive(30)
