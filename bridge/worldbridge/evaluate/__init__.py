"""Scores from traces: the table, error bars over seeds, transfer from probes, and the report."""

from worldbridge.evaluate.metrics.seeds import Estimate, estimate
from worldbridge.evaluate.metrics.transfer import ProbeMatrix
from worldbridge.evaluate.reading.traces import Series, Trace, read_trace
from worldbridge.evaluate.summary.scores import Scores, score_traces
from worldbridge.evaluate.summary.table import format_table

__all__ = [
    "Estimate",
    "ProbeMatrix",
    "Scores",
    "Series",
    "Trace",
    "estimate",
    "format_table",
    "read_trace",
    "score_traces",
]
