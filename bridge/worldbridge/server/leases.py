"""Ends the sessions whose client can no longer be heard, as behind a tunnel that has died.

TCP tells a server that a directly connected client is gone. Behind a tunnel or a proxy, its peer is
the tunnel's near end, which goes on answering. So such a client sends heartbeats.
"""

import threading
from collections.abc import Callable

from worldbridge.transport.heartbeats import HEARTBEAT_SECONDS, is_suspended

_LOOKS = 8
"""Counted, and not timed, so that a server's own suspension is not held against its clients."""


class Lease:
    """One session's silence. Count each request in `activity`, before and after it is answered.

    Args:
        name: The client's `Open.heartbeat_name`.
        expire: Ends the session.
    """

    def __init__(self, name: str, expire: Callable[[], object]) -> None:
        self.activity = self.heartbeats = 0
        self._name, self._expire, self._ended = name, expire, threading.Event()

    def start(self) -> None:
        threading.Thread(target=self._watch, daemon=True).start()

    def end(self) -> None:
        self._ended.set()

    def _watch(self) -> None:
        last, quiet_looks = None, 0
        while not self._ended.wait(HEARTBEAT_SECONDS / 2):
            now, is_answering = (self.activity, self.heartbeats), self.activity % 2
            last, quiet_looks = now, quiet_looks + 1 if now == last and not is_answering else 0
            if quiet_looks >= _LOOKS and not is_suspended(self._name, self.heartbeats):
                self._expire()
                return
