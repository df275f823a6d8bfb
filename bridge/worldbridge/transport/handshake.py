"""How two processes on one machine find each other and authenticate."""

import contextlib
import hmac
import os
import secrets
import selectors
import socket
import sys
from collections.abc import Callable

from worldbridge.transport.shared_memory import SharedMemoryTransport, nameless_file
from worldbridge.transport.sockets import SocketTransport

Address = int | str
"""A TCP port on 127.0.0.1, or a name in Linux's abstract namespace, which leaves no file."""

_MAX_PENDING = 32


def _uses_named_sockets() -> bool:
    return sys.platform == "linux" and os.environ.get("WORLDBRIDGE_FRAMES") != "tcp"


class Listener:
    """Listens on this machine, and accepts the one connection whose first frame is the secret."""

    def __init__(self, secret: bytes, greeting: bytes = b"", tcp: bool = False) -> None:
        self._expected = _frame(secret)
        self._greeting = _frame(greeting) if greeting else b""
        self._pending: dict[socket.socket, bytes] = {}
        self.address: Address
        if _uses_named_sockets() and not tcp:
            self.address = f"worldbridge-{secrets.token_hex(16)}"
            self._listener = socket.create_server(f"\0{self.address}", family=socket.AF_UNIX)
        else:
            self._listener = socket.create_server(("127.0.0.1", 0))
            self.address = self._listener.getsockname()[1]

    def accept(
        self, unless_readable: socket.socket | None = None, unless: Callable[[], bool] = bool
    ) -> SocketTransport | None:
        """Wait for the secret's holder, then stop listening. None if either reason comes first."""
        try:
            while not unless():
                with selectors.DefaultSelector() as selector:
                    for each in filter(None, [self._listener, unless_readable, *self._pending]):
                        selector.register(each, selectors.EVENT_READ)
                    ready = [key.fileobj for key, _ in selector.select(0.1)]
                if unless_readable in ready:
                    break
                for connection in [each for each in self._pending if each in ready]:
                    if transport := self._read_secret(connection):
                        return transport
                if self._listener in ready:
                    self._accept_and_greet()
            return None
        finally:
            self.close()

    def close(self) -> None:
        self._listener.close()
        for connection in list(self._pending):
            self._reject(connection)

    def _accept_and_greet(self) -> None:
        if len(self._pending) == _MAX_PENDING:
            self._reject(next(iter(self._pending)))
        connection, _ = self._listener.accept()
        self._pending[connection] = b""
        try:
            connection.sendall(self._greeting)
        except OSError:
            self._reject(connection)

    def _read_secret(self, connection: socket.socket) -> SocketTransport | None:
        missing = len(self._expected) - len(self._pending[connection])
        descriptors: list[int] = []
        try:
            if isinstance(self.address, str):
                data, descriptors, _, _ = socket.recv_fds(connection, missing, 1)
            else:
                data = connection.recv(missing)
        except OSError:
            data = b""
        self._pending[connection] += data
        if hmac.compare_digest(self._pending[connection], self._expected):
            del self._pending[connection]
            return (
                SharedMemoryTransport(connection, descriptors[0], False)
                if descriptors
                else SocketTransport(connection)
            )
        for descriptor in descriptors:
            os.close(descriptor)
        if len(data) in (0, missing):
            self._reject(connection)
        return None

    def _reject(self, connection: socket.socket) -> None:
        del self._pending[connection]
        connection.close()


def connect(
    address: Address, secret: bytes, greeting: bytes = b"", timeout: float = 5
) -> SocketTransport:
    """Connect to a `Listener`. The secret is shown only to one that gives the expected greeting."""
    named = isinstance(address, str)
    if named and sys.platform != "linux":
        raise ConnectionRefusedError("only Linux has abstract sockets")
    connection = socket.socket(socket.AF_UNIX if named else socket.AF_INET)
    with contextlib.ExitStack() as undo:
        undo.callback(connection.close)
        connection.settimeout(timeout)
        connection.connect(f"\0{address}" if named else ("127.0.0.1", address))
        transport = SocketTransport(connection)
        if greeting and transport.receive(timeout) != greeting:
            raise ConnectionRefusedError("something else listens there")
        if named:
            shared = nameless_file()
            transport = SharedMemoryTransport(connection, shared, True)
            undo.callback(transport.close)
            socket.send_fds(connection, [_frame(secret)], [shared])
        else:
            transport.send([secret], timeout)
        undo.pop_all()
    return transport


def _frame(body: bytes) -> bytes:
    return len(body).to_bytes(4, "little") + body
