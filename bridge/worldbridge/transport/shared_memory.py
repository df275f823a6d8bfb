"""Frames in memory that both ends share. The socket only wakes a sleeper, and tells of an end."""

import contextlib
import mmap
import os
import platform
import socket
import threading
from collections.abc import Sequence

from worldbridge.protocol.buffer import Buffer
from worldbridge.protocol.errors import ProtocolError
from worldbridge.transport.sockets import SocketTransport, frame_size

# The file starts with 64-bit words: for each end, one that announces its frame (the size plus one,
# cleared by the reader) and one that is set while it needs no wake-up. The frame follows.
_WORDS_BYTES = 256
_WORDS_OF_END = {True: (0, 16), False: (8, 24)}
_LEAST_FILE_BYTES = 65536
# A small frame is quicker to copy out than to view.
_COPIED_BYTES = 4096
# Only on x86 does another core see a frame's bytes no later than the word that announces them.
# Elsewhere the socket's system calls order the two, so every frame sends a wake-up.
_STORES_KEEP_ORDER = platform.machine() == "x86_64"


class SharedMemoryTransport(SocketTransport):
    """Owns `file`, the descriptor of the shared memory. Exactly one end `is_first`.

    An end that does not spin is woken for every frame, so it can wait on its socket among others.
    """

    def __init__(self, connection: socket.socket, file: int, is_first: bool) -> None:
        super().__init__(connection)
        self._file = open(file, "r+b", buffering=0)  # noqa: SIM115
        self._map(_LEAST_FILE_BYTES, grow=True)
        self._posted, self._awake = _WORDS_OF_END[is_first]
        self._peer_posted, self._peer_is_awake = _WORDS_OF_END[not is_first]
        self._first_memory = self._memory
        self._words = memoryview(self._memory)[:_WORDS_BYTES].cast("Q")
        self._arrivals = self._words[self._peer_posted :]
        # Taking a lock is a memory fence. With one between each end's store and its load, the two
        # cannot both miss the other's word, which would leave a frame unannounced to a sleeper.
        self._fence = threading.Lock()

    def send(self, parts: Sequence[Buffer], timeout: float | None = None) -> None:
        size = frame_size(parts)
        if size > self._room:
            self._map(_WORDS_BYTES + size, grow=True)
        memory, words = self._memory, self._words
        memory.seek(_WORDS_BYTES)
        for part in parts:
            memory.write(part)
        words[self._posted] = size + 1
        with self._fence:
            must_wake = not words[self._peer_is_awake]
        if must_wake:
            try:  # noqa: SIM105
                self.socket.send(b"\0")
            except BlockingIOError:
                pass  # The socket is full of earlier wake-ups, which wake it as well.

    def receive(self, timeout: float | None = None) -> Buffer:
        words = self._words
        if not (self.spin and _STORES_KEEP_ORDER):
            self._spin_until(self._poll)
            self._await_wakeup(timeout)
        else:
            if not self._spin_until(self._arrivals.__getitem__):
                words[self._awake] = 0
                with self._fence:
                    while not words[self._peer_posted]:
                        self._await_wakeup(timeout)
            words[self._awake] = 1
        end = _WORDS_BYTES + words[self._peer_posted] - 1
        words[self._peer_posted] = 0
        if end <= _COPIED_BYTES:
            return self._memory[_WORDS_BYTES:end]
        if end > len(self._memory):
            self._map(end, grow=False)
        return memoryview(self._memory)[_WORDS_BYTES:end]

    def close(self) -> None:
        super().close()
        self._file.close()
        # Not left to the collector: an error's traceback would keep them, and their descriptors.
        self._arrivals.release()
        self._words.release()
        for memory in self._first_memory, self._memory:
            with contextlib.suppress(BufferError):  # A caller still holds a frame.
                memory.close()

    def _await_wakeup(self, timeout: float | None) -> None:
        self._sleep(timeout)
        if not self.socket.recv(256):
            raise ConnectionResetError("the other end closed the connection")

    def _map(self, size: int, grow: bool) -> None:
        if os.fstat(self._file.fileno()).st_size < size:
            if not grow:
                raise ProtocolError("a frame passes the end of the shared memory")
            self._file.truncate(1 << (size - 1).bit_length())
        self._memory = mmap.mmap(self._file.fileno(), 0)
        self._room = len(self._memory) - _WORDS_BYTES
