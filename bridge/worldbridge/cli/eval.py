"""`worldbridge eval`, and the options that it shares with `worldbridge report`."""

import json
import shutil
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from worldbridge.cli.terminal import plain
from worldbridge.protocol.errors import InvalidInput

if TYPE_CHECKING:
    from worldbridge.evaluate import Scores

TracesOption = Annotated[
    Path, typer.Option(metavar="DIR_OR_FILE", help="A trace, or a folder to search for *.jsonl.")
]
AnchorOption = Annotated[
    Literal["segment", "ceiling"],
    typer.Option(help="Time a shift against the segment's own rewards, or the upper bound."),
]
SignalOption = Annotated[
    Literal["step", "episode"] | None,
    typer.Option(
        help="Score the reward of each step, or the return of each episode. By default the "
        "thirteen rows go by step, and all else by return where there are episodes."
    ),
]
RewardOption = Annotated[
    Literal["world", "paid"],
    typer.Option(help="Score the world's own reward, or what its wrappers paid the learner."),
]
RangeOption = Annotated[
    list[str] | None,
    typer.Option(
        "--range",
        metavar="REGIME=LOW:HIGH",
        help="The scores of a regime that are normalised to 0 and 1. May be repeated.",
    ),
]


def evaluate(
    traces: TracesOption,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, not a table.")] = False,
    anchor: AnchorOption = "segment",
    signal: SignalOption = None,
    reward: RewardOption = "world",
    ranges: RangeOption = None,
    csv: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="Also write steps.csv, episodes.csv and probes.csv there."
        ),
    ] = None,
) -> None:
    """Score traces, with a column for each experiment.

    Example: worldbridge eval --traces runs --signal episode
    """
    from worldbridge.evaluate import format_table, write_csv

    scores = score_and_warn(traces, anchor, signal, reward, ranges)
    if csv:
        write_csv(scores, csv)
    if as_json:
        typer.echo(json.dumps(scores.as_dict(), indent=2))
    else:
        typer.echo(format_table(scores, shutil.get_terminal_size((200, 24)).columns))


def score_and_warn(
    traces: Path,
    anchor: AnchorOption,
    signal: SignalOption,
    reward: RewardOption,
    ranges: RangeOption,
) -> "Scores":
    from worldbridge.evaluate import score_traces

    given = dict(map(_parse_range, ranges or ()))
    scores = score_traces(traces, anchor=anchor, signal=signal, reward=reward, ranges=given)
    for warning in scores.warnings:
        typer.echo(f"warning: {plain(warning)}", err=True)
    return scores


def _parse_range(text: str) -> tuple[str, tuple[float, float]]:
    regime, _, ends = text.rpartition("=")
    try:
        low, high = map(float, ends.split(":"))
    except ValueError:
        raise InvalidInput(
            f"--range takes REGIME=LOW:HIGH, as in pong=-21:21, not {text!r}."
        ) from None
    return regime, (low, high)
