"""Messages behind a 4-byte length on a local socket."""

import contextlib
import select
import socket
from collections.abc import Callable, Sequence
from time import perf_counter
from typing import Any

from worldbridge.protocol.buffer import Buffer
from worldbridge.protocol.errors import ProtocolError
from worldbridge.protocol.limits import MAX_MESSAGE_BYTES, too_large
from worldbridge.transport.waiting import Spin, poller

_FIRST_READ_BYTES = 32768


class SocketTransport:
    """One end of a connection on which the two ends take turns."""

    def __init__(self, connection: socket.socket) -> None:
        connection.setblocking(False)
        if connection.family in (socket.AF_INET, socket.AF_INET6):
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.socket = connection
        self.spin: Spin | None = None
        """How to wait busily before sleeping."""
        self._poll = poller([connection])

    def send(self, parts: Sequence[Buffer], timeout: float | None = None) -> None:
        """Send the parts as one frame. One too large raises `ProtocolError`, and is not sent."""
        frame = b"".join([frame_size(parts).to_bytes(4, "little"), *parts])
        try:
            sent = self.socket.send(frame)
        except BlockingIOError:
            sent = 0
        if sent < len(frame):
            self._pump(memoryview(frame)[sent:], self.socket.send, timeout, writing=True)

    def receive(self, timeout: float | None = None) -> Buffer:
        """The next frame. A view is good only until the next `send`.

        Raises `TimeoutError`, or another `OSError` when the other end is gone.
        """
        if not self.wait(timeout):
            raise TimeoutError
        data = self.socket.recv(_FIRST_READ_BYTES)
        if len(data) < 4:
            data = bytes(self._fill(data, 4, timeout))
        size = int.from_bytes(data[:4], "little")
        if size == len(data) - 4:
            return data[4:]
        if size > MAX_MESSAGE_BYTES:
            raise ProtocolError(too_large("a frame", size))
        if size < len(data) - 4:
            raise ProtocolError("a frame arrived out of turn")
        return self._fill(data[4:], size, timeout)

    def wait(self, timeout: float | None) -> bool:
        if (spin := self.spin) and spin.until(self._poll):
            return True
        return bool(self._poll(None if timeout is None else 1000 * timeout))

    def expect_wakeup(self) -> bool:
        return False

    def take_wakeup(self) -> bool:
        return True

    def has_ended(self, timeout: float) -> bool:
        """Whether the other end, whose turn it is not, goes away within `timeout`."""
        try:
            while self._poll(1000 * timeout):
                if not self.socket.recv(_FIRST_READ_BYTES):
                    return True
        except OSError:
            return True
        return False

    def has_hung_up(self) -> bool:
        """Whether the other end has gone, whoever's turn it is. It reads nothing."""
        if not hasattr(select, "poll"):
            return False
        if (number := self.socket.fileno()) < 0:
            return True
        polled = select.poll()
        polled.register(number, getattr(select, "POLLRDHUP", select.POLLHUP))
        return bool(polled.poll(0))

    def shut_down(self) -> None:
        """End the connection and wake whoever waits on it. Any thread may call this."""
        with contextlib.suppress(OSError):
            self.socket.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self.socket.close()

    def _fill(self, start: bytes, size: int, timeout: float | None) -> memoryview:
        whole = memoryview(bytearray(size))
        whole[: len(start)] = start
        self._pump(whole[len(start) :], self.socket.recv_into, timeout, writing=False)
        return whole

    def _pump(
        self, rest: memoryview, move: Callable[[Any], int], timeout: float | None, writing: bool
    ) -> None:
        poll, started = poller([self.socket], writing), perf_counter()
        while rest:
            left = None if timeout is None else max(started + timeout - perf_counter(), 0)
            if not poll(left and 1000 * left):
                raise TimeoutError
            if not (moved := move(rest)):
                raise ConnectionResetError("the other end closed the connection")
            rest = rest[moved:]


def frame_size(parts: Sequence[Buffer]) -> int:
    if (size := sum(map(len, parts))) > MAX_MESSAGE_BYTES:
        raise ProtocolError(too_large("a message", size))
    return size
