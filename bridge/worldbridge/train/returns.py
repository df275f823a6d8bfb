"""Tells a run's return in words: as it climbs, and at the end."""

import math
import statistics
import time
from collections import deque
from collections.abc import Mapping
from typing import Any

from worldbridge.train.storage.result import RunResult

_AVERAGED_EPISODES = 100


class ReturnReport:
    """An `on_event` that prints the mean return of the latest episodes, now and then.

    Args:
        total_steps: Of the run, in each world, or None if something else is to end it.
        lines: About how many to print in a run of that length. A slow run gets more.
        worlds: By how much to multiply steps, to show those of all the worlds.
    """

    def __init__(self, total_steps: int | None, lines: int, worlds: int = 1) -> None:
        self._total_steps, self._worlds = total_steps, worlds
        self._steps_apart = total_steps / lines if total_steps else math.inf
        self._returns: deque[float] = deque(maxlen=_AVERAGED_EPISODES)
        self._paid, self._printed_step = 0.0, 0
        self._began = self._printed_at = time.monotonic()

    def __call__(self, event: Mapping[str, Any]) -> None:
        if event["event"] == "episode":
            self._returns.append(event["return"])
        elif event["event"] == "window":
            self._paid += event["mean_reward"] * event["steps"]
            now = time.monotonic()
            is_late = now - self._printed_at > max(2, (now - self._began) / 10)
            if is_late or event["step"] - self._printed_step >= self._steps_apart:
                self._print(event["step"])
        elif event["event"] == "end" and event["step"] > self._printed_step:
            self._print(event["step"])

    def _print(self, step: int) -> None:
        self._printed_step, self._printed_at = step, time.monotonic()
        total = f" of {self._total_steps * self._worlds}" if self._total_steps else ""
        mean = statistics.fmean(self._returns) if self._returns else self._paid
        note = "" if self._returns else " so far, and no episode has ended"
        print(f"step {step * self._worlds}{total}: return {mean:.3f}{note}", flush=True)


def describe_return(result: RunResult) -> str:
    """What a run earned, and whether it had nothing to learn from."""
    if result.mean_return is None:
        steps = sum(window["steps"] for window in result.window_metrics)
        paid = sum(window["mean_reward"] * window["steps"] for window in result.window_metrics)
        text = f"no episode ended, so there is no return; {paid / (steps or 1):.4g} reward a step"
    else:
        latest = min(result.episodes, _AVERAGED_EPISODES)
        of_all = f"the last {latest} of " * (latest < result.episodes)
        plural = "s" * (result.episodes > 1)
        text = (
            f"mean return {result.mean_return:.5g} over {of_all}{result.episodes} episode{plural}"
        )
    return text if result.was_rewarded else f"{text}; no reward was ever paid"
