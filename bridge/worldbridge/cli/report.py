"""`worldbridge report`."""

from pathlib import Path
from typing import Annotated

import typer

from worldbridge.cli.eval import (
    AnchorOption,
    RangeOption,
    RewardOption,
    SignalOption,
    TracesOption,
    score_and_warn,
)


def report(
    traces: TracesOption,
    output: Annotated[Path, typer.Option(metavar="FILE.html", help="The page to write.")],
    anchor: AnchorOption = "segment",
    signal: SignalOption = None,
    reward: RewardOption = "world",
    ranges: RangeOption = None,
) -> None:
    """Write curves, probes and scores as one HTML page that works offline.

    Example: worldbridge report --traces runs --output report.html
    """
    from worldbridge.protocol.errors import needs_extra

    with needs_extra("report"):
        from worldbridge.evaluate.report import write_report

    write_report(score_and_warn(traces, anchor, signal, reward, ranges), output)
    typer.echo(output)
