"""Reward curves as SVG. Names stay out of the pictures: the page sets them as text."""

import base64
import io
from collections.abc import Mapping

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from worldbridge.evaluate.metrics.curves import Curve, Span
from worldbridge.evaluate.metrics.segments import Signal
from worldbridge.evaluate.metrics.series import mean_of_known
from worldbridge.evaluate.reading.traces import Floats
from worldbridge.evaluate.summary.columns import Column
from worldbridge.evaluate.summary.runs import Run

# Okabe and Ito's colours, which readers with colour blindness can tell apart.
LINE_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
SHADES = ("#e3eefa", "#fdf0d9", "#e2f3e4", "#f6e4f0", "#ebebeb", "#fbe3de", "#def3f3", "#f3f3d0")
_MOST_PROBES = 100


def shared_spans(columns: list[Column]) -> tuple[Span, ...]:
    """The segments to shade: none, unless every run had the same ones."""
    schedules = {run.curves["step"].spans for column in columns for run in column.runs}
    return schedules.pop() if len(schedules) == 1 else ()


def draw(lines: list[tuple[Column, str]], shades: Mapping[str, str], signal: Signal) -> str:
    """A data URL of each column's mean in its colour, with a band over its seeds."""
    figure = Figure(figsize=(10, 3.4), layout="constrained")
    axes = figure.subplots()
    for span in shared_spans([column for column, _ in lines]):
        axes.axvspan(span.start, span.stop, facecolor=shades[span.regime], edgecolor="white")
    for column, colour in lines:
        _plot(axes, [run.curves[signal] for run in column.runs], colour)
    return _as_url(figure, axes, "reward per step" if signal == "step" else "episode return")


def draw_probes(lines: list[tuple[Column, str]], regime: str, unit: str) -> str:
    """A data URL of each column's probes of one regime, shaded where that was trained on."""
    figure = Figure(figsize=(4.4, 2.6), layout="constrained")
    axes = figure.subplots()
    for span in shared_spans([column for column, _ in lines]):
        if span.regime == regime:
            axes.axvspan(span.start, span.stop, facecolor=SHADES[4], linewidth=0)
    for column, colour in lines:
        probed = [run for run in column.runs if regime in run.probe_curves.regimes]
        _plot(axes, [_probe_curve(run, regime) for run in probed], colour)
    return _as_url(figure, axes, unit)


def _probe_curve(run: Run, regime: str) -> Curve:
    scores = run.probe_scores[:, run.probe_curves.regimes.index(regime)]
    order = np.argsort(run.probe_curves.steps)
    known = order[~np.isnan(scores[order])]
    groups = np.array_split(known, min(len(known), _MOST_PROBES)) if len(known) else []
    steps = np.array([run.probe_curves.steps[group].mean() for group in groups])
    means = np.array([scores[group].mean() for group in groups])
    return Curve(steps, means, np.full(len(groups), np.nan), ())


def _as_url(figure: Figure, axes: Axes, unit: str) -> str:
    axes.set(xlabel="step", ylabel=unit)
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.spines[["top", "right"]].set_visible(False)
    axes.margins(x=0)

    svg = io.BytesIO()
    # The salt and the missing date make the same traces give the same bytes.
    with matplotlib.rc_context({"svg.hashsalt": "worldbridge"}):
        figure.savefig(svg, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()


def _plot(axes: Axes, curves: list[Curve], colour: str) -> None:
    curves = [curve for curve in curves if len(curve.steps)]
    if not curves:
        return
    steps = max(curves, key=lambda curve: (curve.steps[-1], len(curve.steps))).steps

    def aligned(curve: Curve, values: Floats) -> Floats:
        return np.interp(steps, curve.steps, values, left=np.nan, right=np.nan)

    rewards = np.array([aligned(curve, curve.rewards) for curve in curves])
    bounds = np.array([aligned(curve, curve.bounds) for curve in curves])
    if len(curves) > 1:
        low, high = np.nanpercentile(rewards, [25, 75], axis=0)
        axes.fill_between(steps, low, high, color=colour, alpha=0.22, linewidth=0)
    axes.plot(steps, list(map(mean_of_known, bounds.T)), "--", color="#444444", linewidth=1)
    marker = "o" if len(steps) < 30 else ""
    axes.plot(steps, np.nanmean(rewards, axis=0), color=colour, marker=marker, markersize=3)
