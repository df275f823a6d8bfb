"""Ctrl-C and SIGTERM as a request to checkpoint and stop."""

import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager


class StopRequest:
    """Set from a signal handler or another thread, and read by the run between steps."""

    def __init__(self) -> None:
        self.signal: signal.Signals | None = None
        self.listener: Callable[[], None] = lambda: None
        self._since = 0.0

    def __bool__(self) -> bool:
        return self.signal is not None

    def set(self, cause: int = signal.SIGTERM) -> None:
        if not self:
            self._since, self.signal = time.monotonic(), signal.Signals(cause)
        self.listener()

    def older_than(self, seconds: float) -> bool:
        return bool(self) and time.monotonic() - self._since >= seconds

    @contextmanager
    def on_signals(self) -> Iterator[None]:
        """Take SIGTERM and Ctrl-C as this request. A second Ctrl-C raises as usual."""

        def handle(number: int, _: object) -> None:
            if self.signal == number == signal.SIGINT:
                raise KeyboardInterrupt
            self.set(number)

        with ExitStack() as restoring:
            if threading.current_thread() is threading.main_thread():
                for number in (signal.SIGINT, signal.SIGTERM):
                    if (before := signal.getsignal(number)) is not None:
                        restoring.callback(signal.signal, number, before)
                        signal.signal(number, handle)
            yield


@contextmanager
def deferring_signals(given: StopRequest | None) -> Iterator[StopRequest]:
    """The caller's request; or one made by signals, which take their usual course afterwards."""
    if given is not None:
        yield given
        return
    stop = StopRequest()
    with stop.on_signals():
        yield stop
    if stop.signal:
        signal.raise_signal(stop.signal)
