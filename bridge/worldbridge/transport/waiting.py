"""Waiting for a message: busily for as long as that pays, and then asleep."""

import ctypes
import os
import select
import socket
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import cache
from time import perf_counter
from typing import Any

from worldbridge.transport.base import Transport

_LONGEST_BACKOFF = 1023


class Spin:
    """A busy wait, for an end with a core of its own: waking takes longer than a small step."""

    # Long enough for a game engine's step, or for a small learner's work between two steps.
    SECONDS = 500e-6

    def __init__(self) -> None:
        self._backoff = self._sleeps_left = 0

    def until(self, has_arrived: Callable[[int], Any]) -> bool:
        """Whether `has_arrived(0)` came true in time. If not, the caller is to sleep."""
        if self._sleeps_left:
            self._sleeps_left -= 1
            return False
        due = perf_counter() + self.SECONDS
        while not has_arrived(0):
            if perf_counter() > due:
                return self._miss()
        self._backoff >>= 1
        return True

    def sleeping(self) -> AbstractContextManager[None]:
        """What the caller is to sleep within."""
        return nullcontext()

    def _miss(self) -> bool:
        # The peer is slow, or the machine is busy and spinning starves the peer.
        self._sleeps_left = self._backoff = min(2 * self._backoff + 1, _LONGEST_BACKOFF)
        return False


class YieldingSpin(Spin):
    """A busy wait that gives way, for a client and its workers that have too few cores.

    A yield to another program costs a whole time slice, where a sleeper would have been woken at
    once. So each frame that is noticed late earns a pause, in which this end sleeps instead.

    Args:
        sent_at: Gives the time at which the peer sent its last frame.
        core_index: Which of its cores a worker is to prefer.
    """

    SECONDS = 2e-3
    _LATE = 500e-6
    _LONGEST_SLICE = 10e-3
    # A pause is this many times the lateness, and doubles if the next yield is as costly.
    _FIRST_PAUSE_FACTOR = 50
    _LONGEST_PAUSE = 2.0
    # Of a pause, this much is forgiven after a calm spell: the cause may be a passing daemon.
    _SAVED_SECONDS = 0.25
    _SECONDS_BETWEEN_MOVES = 5e-3

    def __init__(self, sent_at: Callable[[], float], core_index: int | None) -> None:
        super().__init__()
        self._sent_at, self._core_index = sent_at, core_index
        self._paused_until, self._pause_factor, self._has_paused = 0.0, 0.0, False
        self._next_move = float("inf") if core_index is None else 0.0

    def until(self, has_arrived: Callable[[int], Any]) -> bool:
        if self._sleeps_left:
            self._sleeps_left -= 1
            return False
        now = perf_counter()
        if now < self._paused_until:
            return False
        due = now + self.SECONDS
        if now > self._next_move:
            self._next_move = now + self._SECONDS_BETWEEN_MOVES
            with self._on_own_core():
                pass
        while True:
            os.sched_yield()
            before, now = now, perf_counter()
            if has_arrived(0):
                break
            if now > due:
                return self._miss()
        if now - before > self._LATE and (late := now - max(before, self._sent_at())) > self._LATE:
            self._pause(now, late)
        self._backoff >>= 1
        return True

    def sleeping(self) -> AbstractContextManager[None]:
        is_placed = self._core_index is not None and perf_counter() > self._paused_until
        return self._on_own_core() if is_placed else nullcontext()

    def _pause(self, now: float, lateness: float) -> None:
        is_again = now - self._paused_until < lateness + self._LONGEST_SLICE and self._has_paused
        self._pause_factor = 2 * self._pause_factor if is_again else self._FIRST_PAUSE_FACTOR
        pause = min(self._pause_factor * min(lateness, self._LONGEST_SLICE), self._LONGEST_PAUSE)
        self._paused_until = max(self._paused_until, now - self._SAVED_SECONDS) + pause
        self._has_paused = self._paused_until > now

    @contextmanager
    def _on_own_core(self) -> Iterator[None]:
        # To the scheduler, two workers on one core and their client on another look balanced. The
        # worker is not left pinned, since its world's threads and children would inherit that.
        cores = own_cores()
        own = {cores[(self._core_index or 0) % len(cores)]}
        with suppress(OSError):
            os.sched_setaffinity(0, own)
        try:
            yield
        finally:
            with suppress(OSError):
                if os.sched_getaffinity(0) == own:  # Or somebody has moved it meanwhile.
                    os.sched_setaffinity(0, cores)


def own_cores() -> list[int]:
    """The cores that a `core_index` counts. Linux only, as is all that yields."""
    return sorted(os.sched_getaffinity(0))


def current_core() -> int:
    core: int = _libc().sched_getcpu()
    return core


@cache
def _libc() -> ctypes.PyDLL:
    return ctypes.PyDLL(None)


def wait_for_any(transports: Sequence[Transport], timeout: float) -> list[Transport]:
    """Those that have a message or have ended. Empty if none does within `timeout`."""
    by_number = {transport.socket.fileno(): transport for transport in transports}
    poll = poller([transport.socket for transport in transports])
    ready = [transport for transport in transports if transport.expect_wakeup()]
    due = perf_counter() + timeout
    while True:
        # Even if some are ready, or the end of another could go unnoticed for ever.
        woken = poll(0 if ready else 1000 * max(due - perf_counter(), 0))
        for number, _ in woken:
            if by_number[number].take_wakeup() and by_number[number] not in ready:
                ready.append(by_number[number])
        if ready or not woken:
            return ready


def poller(
    connections: Sequence[socket.socket], writing: bool = False
) -> Callable[[float | None], list[tuple[int, int]]]:
    """A call that waits some milliseconds for the sockets, and answers as `poll` does."""
    if hasattr(select, "poll"):
        polled = select.poll()
        for connection in connections:
            polled.register(connection, select.POLLOUT if writing else select.POLLIN)
        return polled.poll
    lists: tuple[Any, Any, Any] = ([], connections, []) if writing else (connections, [], [])
    return lambda wait: [
        (each.fileno(), 0) for each in select.select(*lists, wait and wait / 1000)[writing]
    ]
