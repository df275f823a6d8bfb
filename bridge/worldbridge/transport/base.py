"""What every lane offers to a session."""

import socket
from collections.abc import Sequence
from typing import Protocol

from worldbridge.protocol.buffer import Buffer


class Transport(Protocol):
    """Carries serialized messages between two ends that take turns."""

    socket: socket.socket
    """Becomes readable when a message arrives after `expect_wakeup`, or when the peer goes."""

    def send(self, parts: Sequence[Buffer], timeout: float | None = None) -> None:
        """Send the parts as one message."""

    def receive(self, timeout: float) -> Buffer:
        """The next message. Raises `TimeoutError`, or another `OSError` if the peer is gone."""

    def wait(self, timeout: float) -> bool:
        """Whether a message or the peer's end comes in time. `receive` then takes it at once."""

    def expect_wakeup(self) -> bool:
        """Prepare to sleep on `socket`, and say whether a message has come already."""

    def take_wakeup(self) -> bool:
        """When `socket` is readable: whether a message or the peer's end has come."""

    def has_hung_up(self) -> bool:
        """Whether the peer is known to have gone, though a message of its may be unread."""

    def shut_down(self) -> None:
        """Tell the peer that no message follows."""

    def close(self) -> None: ...
