"""Lets remote worlds step side by side although each is stepped through its own wrappers.

A wrapper's `step` cannot be split into sending and receiving. So each world's call runs in a
greenlet, and yields to the next once it has sent its request. Only one runs at a time, always in
the same order, so wrappers need no locks and one seed gives one result.
"""

from collections import deque
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any

from worldbridge.worlds.randomness import active

YIELD_TO_OTHERS: ContextVar[Callable[[], None] | None] = ContextVar("YIELD_TO_OTHERS", default=None)
"""What a remote env calls between sending and receiving, when it is within `overlapped`."""


def overlapped(calls: Sequence[Callable[[], Any]]) -> list[Any]:
    """Make the calls, and give their results. An error is raised once all have ended."""
    from greenlet import getcurrent, greenlet

    results: list[Any] = [None] * len(calls)
    errors: list[Exception] = []
    scheduler, outer = getcurrent(), active.owner

    def yield_to_others() -> None:
        own, active.owner = active.owner, outer
        scheduler.switch()
        active.owner = own

    def run(index: int) -> None:
        YIELD_TO_OTHERS.set(yield_to_others)  # Each greenlet has a context of its own.
        try:
            results[index] = calls[index]()
        except Exception as error:
            errors.append(error)

    waiting = deque((greenlet(run), index) for index in range(len(calls)))
    try:
        while waiting:
            task, index = waiting.popleft()
            task.switch(index)
            if not task.dead:
                waiting.append((task, index))
    finally:
        for task, _ in waiting:  # After Ctrl-C.
            task.throw()
    if errors:
        raise errors[0]
    return results
