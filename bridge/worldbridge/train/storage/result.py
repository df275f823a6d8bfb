"""The result of a run: its status, step count and file paths."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Self

import msgspec

from worldbridge.train.document.config import ExperimentConfig

Status = Literal["finished", "ended_early", "interrupted", "failed", "invalid"]
_TOTALS = ("episodes", "mean_return", "was_rewarded")


@dataclass(frozen=True)
class RunResult:
    name: str
    seed: int
    status: Status
    """Only a sweep reports `failed` and `invalid` (a mistake in the document); one run raises."""
    reason: str = ""
    """Why the run did not finish."""
    steps: int = 0
    """Taken in each world, those before a resume included."""
    regimes: list[str] = field(default_factory=list)
    """The labels that were in force, in order of first appearance."""
    window_metrics: list[dict[str, Any]] = field(default_factory=list, repr=False)
    """For each window: `step`, `steps`, `mean_reward` and the learner's figures."""
    trace_path: Path | None = None
    seconds: float = 0.0
    skipped: bool = False
    """It had ended before, so `resume` left it alone."""
    episodes: int = 0
    """Whole ones, in all worlds together."""
    mean_return: float | None = None
    """Of the latest 100 whole episodes, in the world's own reward."""
    was_rewarded: bool = True
    """False if every reward was zero."""

    @classmethod
    def of_trace(cls, config: ExperimentConfig, path: Path, **fields: Any) -> Self | None:
        """The result that the trace at `path` records, or None if it has no end."""
        regimes: dict[str, None] = {}
        windows, end = [], None
        with path.open("rb") as lines:
            for line in lines:
                if line.startswith((b'{"event"', b'{"step":0,')) and line.endswith(b"\n"):
                    entry = msgspec.json.decode(line)
                    if "regime" in entry:
                        regimes[entry["regime"]] = None
                    elif entry["event"] == "window":
                        own = {key: entry[key] for key in ("step", "steps", "mean_reward")}
                        windows.append(entry["figures"] | own)
                    elif entry["event"] == "end":
                        end = entry
        if end is None:
            return None
        fields |= {key: end[key] for key in _TOTALS if key in end}
        ending = end["status"], end.get("reason", ""), end["step"]
        return cls(config.run.name, config.seed, *ending, list(regimes), windows, path, **fields)
