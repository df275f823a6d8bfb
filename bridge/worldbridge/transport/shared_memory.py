"""Frames in memory that both ends share. The socket only wakes a sleeper, and tells of an end."""

import contextlib
import ctypes
import mmap
import os
import platform
import socket
import tempfile
import threading
import weakref
from collections.abc import Sequence
from functools import partial
from time import perf_counter
from typing import Any

from worldbridge.protocol.buffer import Buffer
from worldbridge.protocol.errors import ProtocolError
from worldbridge.transport.sockets import SocketTransport, frame_size
from worldbridge.transport.waiting import YieldingSpin

# The file starts with 64-bit words: for each end, one that announces its frame (the size plus one,
# cleared by the reader), after it the time of that, and one that is set while the end needs no
# wake-up. The frame follows.
_WORDS_BYTES = 256
_WORDS_OF_END = {True: (0, 16), False: (8, 24)}
_LEAST_FILE_BYTES = 65536
# A small frame is quicker to copy out than to view.
_COPIED_BYTES = 4096
# Only on x86 does another core see a frame's bytes no later than the word that announces them.
# Elsewhere the socket's system calls order the two, so every frame sends a wake-up.
_STORES_KEEP_ORDER = platform.machine() == "x86_64"
_UNPLACED = contextlib.nullcontext()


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
        self._times = memoryview(self._memory)[8:_WORDS_BYTES].cast("d")
        self._arrivals = self._words[self._peer_posted :]
        self._has_arrived = self._arrivals.__getitem__
        # Taking a lock is a memory fence. With one between each end's store and its load, the two
        # cannot both miss the other's word, which would leave a frame unannounced to a sleeper.
        self._fence = threading.Lock()
        self._gives_way = self._is_woken = False
        self._passed_files: list[int] = []

    def give_way(self, core_index: int | None = None) -> None:
        """Wait with a `YieldingSpin` from now on."""
        self._gives_way = True
        self.spin = YieldingSpin(partial(self._times.__getitem__, self._peer_posted), core_index)

    def send(self, parts: Sequence[Buffer], timeout: float | None = None) -> None:
        if len(parts) == 1 and (size := len(parts[0])) <= _COPIED_BYTES:
            self._memory[_WORDS_BYTES : _WORDS_BYTES + size] = parts[0]
        else:
            size = self._write(parts) if parts else 0
        if self._gives_way:
            self._times[self._posted] = perf_counter()
        words = self._words
        words[self._posted] = size + 1
        with self._fence:
            must_wake = not words[self._peer_is_awake]
        if must_wake:
            try:  # noqa: SIM105
                self.socket.send(b"\0")
            except BlockingIOError:
                pass  # The socket is full of earlier wake-ups, which wake it as well.

    def send_with_file(self, frame: bytes, file: int) -> None:
        """Send a frame, and with its wake-up a descriptor for the peer's `take_file`."""
        self._words[self._posted] = self._write([frame]) + 1
        socket.send_fds(self.socket, [b"\0"], [file])

    def take_file(self, timeout: float) -> int:
        """The descriptor that came with the last frame. The caller is to close it."""
        while not self._passed_files:
            if not (self._poll(1000 * timeout) and self._read_socket()):
                raise ProtocolError("no file came with the request")
        return self._passed_files.pop()

    def receive(self, timeout: float | None = None) -> Buffer:
        words, spin = self._words, _STORES_KEEP_ORDER and self.spin
        if not (spin and (words[self._peer_posted] or spin.until(self._has_arrived))):
            if not (self._is_woken or self._sleep(timeout)):
                raise TimeoutError
            if not words[self._peer_posted]:
                raise ConnectionResetError("the other end closed the connection")
        if spin and not words[self._awake]:
            words[self._awake] = 1
        end = _WORDS_BYTES - 1 + words[self._peer_posted]
        words[self._peer_posted] = self._is_woken = False
        if end <= _COPIED_BYTES:
            return self._memory[_WORDS_BYTES:end]
        if end > len(self._memory):
            self._map(end, grow=False)
        return memoryview(self._memory)[_WORDS_BYTES:end]

    def wait(self, timeout: float | None) -> bool:
        spin = _STORES_KEEP_ORDER and self.spin
        if spin and (self._words[self._peer_posted] or spin.until(self._has_arrived)):
            return True
        return self._is_woken or self._sleep(timeout)

    def expect_wakeup(self) -> bool:
        self._words[self._awake] = 0
        with self._fence:
            is_seen = _STORES_KEEP_ORDER and self.spin and self._words[self._peer_posted]
        return bool(is_seen) or self._is_woken

    def take_wakeup(self) -> bool:
        # A wake-up may be left over from a frame that was seen without it.
        self._is_woken = not self._read_socket() or bool(self._words[self._peer_posted])
        return self._is_woken

    def close(self) -> None:
        super().close()
        self._file.close()
        self._close_passed_files()
        # Not left to the collector: an error's traceback would keep them, and their descriptors.
        for view in self._arrivals, self._times, self._words:
            view.release()
        for memory in self._first_memory, self._memory:
            with contextlib.suppress(BufferError):  # A caller still holds a frame.
                memory.close()

    def _sleep(self, timeout: float | None) -> bool:
        if self.expect_wakeup():
            return True
        if (spin := self.spin) and not _STORES_KEEP_ORDER:
            spin.until(self._poll)
        with spin.sleeping() if spin else _UNPLACED:
            while self._poll(None if timeout is None else 1000 * timeout):
                if self.take_wakeup():
                    return True
        return False

    def _read_socket(self) -> bool:
        """Take the wake-ups that have come, and say whether the peer is still there."""
        try:
            data, extra, _, _ = self.socket.recvmsg(256, 24, socket.MSG_CMSG_CLOEXEC)
        except ConnectionError:
            return False
        if extra:
            self._close_passed_files()
            self._passed_files = memoryview(extra[0][2]).cast("i").tolist()
        return bool(data)

    def _close_passed_files(self) -> None:
        while self._passed_files:
            os.close(self._passed_files.pop())

    def _write(self, parts: Sequence[Buffer]) -> int:
        size = frame_size(parts)
        if size > self._room:
            self._map(_WORDS_BYTES + size, grow=True)
        memory = self._memory
        memory.seek(_WORDS_BYTES)
        for part in parts:
            memory.write(part)
        return size

    def _map(self, size: int, grow: bool) -> None:
        if os.fstat(self._file.fileno()).st_size < size:
            if not grow:
                raise ProtocolError("a frame passes the end of the shared memory")
            self._file.truncate(1 << (size - 1).bit_length())
        self._memory = mmap.mmap(self._file.fileno(), 0)
        self._room = len(self._memory) - _WORDS_BYTES


def can_spin_for(transport: object) -> bool:
    """Whether `spin_for_any` takes it."""
    return (
        _STORES_KEEP_ORDER and isinstance(transport, SharedMemoryTransport) and bool(transport.spin)
    )


def spin_for_any(transports: Sequence[Any], wait: bool) -> list[Any]:
    """Those that have a frame. With `wait`, the first one's spin waits busily for there to be one.

    It reads no socket, so it does not notice a peer's end.
    """

    def arrived(_: int = 0) -> list[Any]:
        return [each for each in transports if each._has_arrived(0)]

    return arrived() or (arrived() if wait and transports[0].spin.until(arrived) else [])


def nameless_file() -> int:
    """A file that nothing can leave behind. Not in /dev/shm, which containers keep small."""
    if hasattr(os, "memfd_create"):
        return os.memfd_create("worldbridge")
    with tempfile.TemporaryFile() as file:  # conda's builds of Python lack memfd_create.
        return os.dup(file.fileno())


def map_file(file: int, size: int) -> memoryview:
    """The start of a file as shared memory, which lasts for as long as any view of it does.

    The `mmap` module would hold a descriptor for that long, and an observation can outlive its env.
    """
    if os.fstat(file).st_size < size:
        raise ProtocolError(f"the shared file has less than {size} bytes")
    libc, length = ctypes.CDLL(None, use_errno=True), ctypes.c_size_t(size)
    libc.mmap.restype = ctypes.c_ssize_t
    access = mmap.PROT_READ | mmap.PROT_WRITE
    if (address := libc.mmap(None, length, access, mmap.MAP_SHARED, file, ctypes.c_long())) == -1:
        raise MemoryError(f"cannot map {size} bytes: {os.strerror(ctypes.get_errno())}")
    memory = (ctypes.c_ubyte * size).from_address(address)
    weakref.finalize(memory, libc.munmap, ctypes.c_void_p(address), length).atexit = False
    return memoryview(memory).cast("B")
