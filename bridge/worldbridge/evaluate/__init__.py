"""Scores from traces: the table, error bars over seeds, transfer from probes, and the report."""

from worldbridge.evaluate.export import read_columns, write_csv
from worldbridge.evaluate.metrics.seeds import Comparison, Estimate, compare, estimate
from worldbridge.evaluate.metrics.transfer import ProbeMatrix
from worldbridge.evaluate.reading.traces import Series, Trace, read_trace
from worldbridge.evaluate.summary.scores import Scores, score_traces
from worldbridge.evaluate.summary.table import format_table

__all__ = [
    "Comparison",
    "Estimate",
    "ProbeMatrix",
    "Scores",
    "Series",
    "Trace",
    "compare",
    "estimate",
    "format_table",
    "read_columns",
    "read_trace",
    "score_traces",
    "write_csv",
]
