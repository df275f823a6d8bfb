"""How a server tells a client that is suspended from one whose heartbeats do not arrive.

The client holds a name in Linux's abstract socket namespace that ends in the number of heartbeats
that it has sent. The kernel keeps that name while the process is stopped, and drops it when the
session or the process ends. A server on the same machine looks whether the name is taken.
"""

import errno
import secrets
import socket
import sys

HEARTBEAT_SECONDS = 10.0
IS_SUPPORTED = sys.platform == "linux"


class HeartbeatCount:
    """The client's side."""

    def __init__(self) -> None:
        self.name = secrets.token_hex(16)
        self._sent = -1
        self._held: socket.socket | None = None

    def advance(self) -> None:
        """Count a heartbeat. The first call comes before any, and counts none."""
        self._sent += 1
        self.close()
        if IS_SUPPORTED:
            self._held = _hold(self.name, self._sent)

    def close(self) -> None:
        if self._held:
            self._held.close()


def is_suspended(name: str, heard: int) -> bool:
    """Whether the client is on this machine, and has sent no heartbeat that was not heard."""
    # It may have been stopped between counting one and sending it.
    for count in (heard, heard + 1):
        try:
            _hold(name, count).close()
        except OSError as error:
            if error.errno == errno.EADDRINUSE:
                return True
    return False


def _hold(name: str, count: int) -> socket.socket:
    held = socket.socket(socket.AF_UNIX)
    try:
        held.bind(f"\0worldbridge-heartbeat-{name}-{count}")
    except OSError:
        held.close()
        raise
    return held
