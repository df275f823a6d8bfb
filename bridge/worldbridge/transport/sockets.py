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

# Long enough for a game engine's step, or for a small learner's work between two steps.
SPIN_SECONDS = 500e-6

_FIRST_READ_BYTES = 32768
_LONGEST_BACKOFF = 1023


class SocketTransport:
    """One end of a connection on which the two ends take turns."""

    spin = 0.0
    """Seconds to wait busily before sleeping: waking a process takes longer than a small step."""

    def __init__(self, connection: socket.socket) -> None:
        connection.setblocking(False)
        if connection.family in (socket.AF_INET, socket.AF_INET6):
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.socket = connection
        self._poll = _poller(connection, writing=False)
        self._backoff = self._sleeps_left = 0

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
        if not self._spin_until(self._poll):
            self._sleep(timeout)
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

    def has_ended(self, timeout: float) -> bool:
        """Whether the other end, whose turn it is not, goes away within `timeout`."""
        try:
            while self._poll(1000 * timeout):
                if not self.socket.recv(_FIRST_READ_BYTES):
                    return True
        except OSError:
            return True
        return False

    def shut_down(self) -> None:
        """End the connection and wake whoever waits on it. Any thread may call this."""
        with contextlib.suppress(OSError):
            self.socket.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self.socket.close()

    def _spin_until(self, has_arrived: Callable[[int], Any]) -> bool:
        """Whether `has_arrived(0)` came true in time."""
        if self._sleeps_left or not self.spin:
            self._sleeps_left -= bool(self._sleeps_left)
            return False
        due = perf_counter() + self.spin
        while not has_arrived(0):
            if perf_counter() > due:
                # A miss means a slow peer or a busy machine, where spinning starves the peer.
                self._sleeps_left = self._backoff = min(2 * self._backoff + 1, _LONGEST_BACKOFF)
                return False
        self._backoff >>= 1
        return True

    def _sleep(self, timeout: float | None) -> None:
        if not self._poll(None if timeout is None else 1000 * timeout):
            raise TimeoutError

    def _fill(self, start: bytes, size: int, timeout: float | None) -> memoryview:
        whole = memoryview(bytearray(size))
        whole[: len(start)] = start
        self._pump(whole[len(start) :], self.socket.recv_into, timeout, writing=False)
        return whole

    def _pump(
        self, rest: memoryview, move: Callable[[Any], int], timeout: float | None, writing: bool
    ) -> None:
        poll, started = _poller(self.socket, writing), perf_counter()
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


def _poller(connection: socket.socket, writing: bool) -> Callable[[float | None], Any]:
    """A call that waits some milliseconds for the socket, and says whether it is ready."""
    if hasattr(select, "poll"):
        poller = select.poll()
        poller.register(connection, select.POLLOUT if writing else select.POLLIN)
        return poller.poll
    lists: tuple[Any, Any, Any] = ([], [connection], []) if writing else ([connection], [], [])
    return lambda wait: any(select.select(*lists, None if wait is None else wait / 1000))
