"""The table of an experiment's regimes."""

from typing import NamedTuple

from worldbridge.evaluate.metrics.episodes import Played
from worldbridge.evaluate.summary.columns import Column, number_or_none
from worldbridge.evaluate.summary.tasks import Tasks


class RegimeScores(NamedTuple):
    """One regime, with its aliases. Each number is a mean over the experiment's runs."""

    regime: str
    held_out: bool
    """It was probed, and never trained on."""
    episodes: float | None
    """The whole ones of training that began and ended in it."""
    mean_return: float | None
    mean_length: float | None
    mean_reward: float | None
    """For each step of training."""
    last_probe: float | None
    probed_by: str | None
    """Which of a probe's scores that is: `mean_return` or `mean_reward`."""


def regimes_of(column: Column, tasks: Tasks) -> list[RegimeScores]:
    """Those that were trained on, in order, and then those that were only probed."""
    played: dict[str, list[Played]] = {}
    last: dict[str, list[float]] = {}
    fields = {}
    for run in column.runs:
        for regime, own in run.played.items():
            played.setdefault(regime, []).append(own)
        for regime, curve in zip(run.probe_curves.regimes, run.probe_scores.T, strict=True):
            last.setdefault(regime, []).append(curve[-1])
            fields[regime] = tasks.of(run, regime).field
    rows = []
    for regime in dict.fromkeys([*played, *last]):
        means = [number_or_none([own[at] for own in played.get(regime, ())]) for at in range(4)]
        probed = number_or_none(last.get(regime, [])), fields.get(regime)
        rows.append(RegimeScores._make([regime, regime not in played, *means, *probed]))
    return rows
