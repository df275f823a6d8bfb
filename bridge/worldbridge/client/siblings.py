"""What the sessions of one env share: the machine's cores, and the news of a death."""

import weakref
from typing import Protocol

from worldbridge.transport.processes import has_whole_cores, usable_cores
from worldbridge.transport.shared_memory import SharedMemoryTransport
from worldbridge.transport.sockets import SocketTransport
from worldbridge.transport.waiting import Spin


class _Member(Protocol):
    def require_alive(self) -> None: ...


class Siblings:
    """For an env that is to have this many sessions."""

    def __init__(self, count: int) -> None:
        cores = usable_cores()
        self.is_crowded = 1 < count >= cores
        """There is a worker for each core, so no core may be kept busy with waiting."""
        self.gives_way = 1 < count == cores and has_whole_cores()
        """Though it is crowded, all may wait busily if they yield."""
        self._members: weakref.WeakSet[_Member] = weakref.WeakSet()

    def join(self, session: _Member) -> int | None:
        """Add a session, and give its `Open.core_index`."""
        self._members.add(session)
        return len(self._members) - 1 if self.gives_way else None

    def set_waiting(self, transport: SocketTransport) -> None:
        """Choose how the client waits on this local lane."""
        if not self.is_crowded:
            transport.spin = Spin()
        elif self.gives_way and isinstance(transport, SharedMemoryTransport):
            transport.give_way()

    def require_others_alive(self, session: _Member) -> None:
        for other in list(self._members):
            if other is not session:
                other.require_alive()
