"""Waiting for a message: busily for as long as that pays, and then asleep."""

import contextlib
import os
import select
import socket
from collections.abc import Callable, Sequence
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
    # Lateness may take a fiftieth of the time, and a little can be saved up for a passing daemon.
    _PAUSE_PER_LATENESS = 50
    _SAVED_SECONDS = 0.25
    _SECONDS_BETWEEN_MOVES = 5e-3

    def __init__(self, sent_at: Callable[[], float], core_index: int | None) -> None:
        super().__init__()
        self._sent_at, self._core_index = sent_at, core_index
        self._paused_until = 0.0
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
            self._move_to_own_core()
        while True:
            os.sched_yield()
            before, now = now, perf_counter()
            if has_arrived(0):
                break
            if now > due:
                return self._miss()
        if now - before > self._LATE and (late := now - max(before, self._sent_at())) > self._LATE:
            pause = self._PAUSE_PER_LATENESS * min(late, self._LONGEST_SLICE)
            self._paused_until = max(self._paused_until, now - self._SAVED_SECONDS) + pause
        self._backoff >>= 1
        return True

    def _move_to_own_core(self) -> None:
        # To the scheduler, two workers on one core and the waiting client on another look balanced.
        # The worker is not left pinned, since its world's threads and children would inherit that.
        with contextlib.suppress(OSError):
            cores = sorted(os.sched_getaffinity(0))
            os.sched_setaffinity(0, [cores[(self._core_index or 0) % len(cores)]])
            os.sched_setaffinity(0, cores)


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
