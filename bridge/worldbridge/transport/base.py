"""What every lane offers to a session."""

from collections.abc import Sequence
from typing import Protocol

from worldbridge.protocol.buffer import Buffer


class Transport(Protocol):
    """Carries serialized messages between two ends that take turns."""

    def send(self, parts: Sequence[Buffer], timeout: float | None = None) -> None:
        """Send the parts as one message."""

    def receive(self, timeout: float) -> Buffer:
        """The next message. Raises `TimeoutError`, or another `OSError` if the peer is gone."""

    def shut_down(self) -> None:
        """Tell the peer that no message follows."""

    def close(self) -> None: ...
