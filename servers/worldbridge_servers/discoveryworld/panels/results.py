"""What became of a panel, and where that is kept."""

import re
from pathlib import Path
from typing import Any, Literal

from pydantic import ValidationError, field_validator

from worldbridge.protocol.errors import InvalidInput
from worldbridge_servers.discoveryworld.panels.index import PANELS
from worldbridge_servers.discoveryworld.panels.protocol import Protocol, Record, first_problem

Ending = Literal["submitted", "completed", "env_calls", "model_calls", "cost"]
Failure = Literal[
    "context_overflow",
    "transport",
    "wall_clock",
    "malformed_reply",
    "token_limit",
    "filtered",
    "engine_error",
    "policy_error",
    "max_cost",
]


class Unscored(Exception):
    """An ending that is neither the engine's nor the protocol's. It is not a score of zero."""

    def __init__(self, reason: Failure, detail: str) -> None:
        super().__init__(detail)
        self.reason: Failure = reason
        self.detail = " ".join(detail.encode(errors="replace").decode().split())[:500]


class Scores(Record):
    procedure: float
    completion: int
    knowledge: float | None

    @classmethod
    def of(cls, scorecard: list[dict[str, Any]], knowledge: float | None) -> "Scores":
        return cls(
            procedure=scorecard[0]["scoreNormalized"],
            completion=int(bool(scorecard[0]["completedSuccessfully"])),
            knowledge=knowledge,
        )


class Unjudged(Record):
    """A panel that was played to its end, and whose judge then failed."""

    ending: Ending
    scores: Scores


class Result(Record):
    format_version: Literal[1] = 1
    panel: str
    scores: Scores | None
    """None when the panel is unscored."""
    malformed_verdicts: int | None = None
    """How many of the judge's replies were no verdict, and so counted zero. 0.1.0 kept no count."""
    unjudged: Unjudged | None = None
    ending: Ending | Failure
    detail: str = ""
    actions: int
    model_calls: int
    reference_cost: float
    """The learner's tokens at gpt-4o-2024-05-13's prices. It is not a bill."""
    frozen: bool
    settings: Protocol
    settings_sha256: str
    versions: dict[str, str]

    @field_validator("panel")
    @classmethod
    def _is_a_panel(cls, panel: str) -> str:
        if panel not in PANELS:
            raise ValueError("there is no such panel")
        return panel


def identity(protocol: Protocol) -> dict[str, Any]:
    """The fields of a result that follow from its settings."""
    return {
        "settings": protocol,
        "settings_sha256": protocol.sha256,
        "frozen": not protocol.departures,
    }


def folder_for(output: Path, protocol: Protocol) -> Path:
    """Unlike settings never share a folder."""
    label = "-".join(re.findall(r"\w+", protocol.learner.label, re.ASCII))[-60:]
    return output / f"{label}-{protocol.sha256[:10]}"


def read_result(path: Path, name: object = None) -> Result:
    try:
        return Result.model_validate_json(path.read_bytes().removeprefix(b"\xef\xbb\xbf"))
    except ValidationError as error:
        raise InvalidInput(
            f"cannot read {name or path} as a panel's result: {first_problem(error)}"
        ) from None


def find_results(folder: Path) -> dict[Path, Result]:
    paths = [path for path in sorted(folder.rglob("*.json")) if path.stem in PANELS]
    if not paths:
        raise InvalidInput(f"there are no panel results in {folder}. Run `worldbridge panel run`.")
    return {path: read_result(path) for path in paths}
