"""Every setting of a run, and whether they are the frozen ones."""

import hashlib
import json
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, JsonValue, ValidationError

from worldbridge.protocol.errors import InvalidInput, suggest

AUTHORS_TEMPLATE_SHA256 = "9dfdc58c9ef10f72f0de11d7b83d01648fcc59d8e146eae31ad681a90fe13d8e"
SEED = 123
LEARNER_REQUEST: dict[str, Any] = {
    "max_tokens": 400,
    "temperature": 0,
    "seed": SEED,
    "stop": ["```\n"],
}
JUDGE_REQUEST: dict[str, Any] = {
    "max_tokens": 800,
    "temperature": 0,
    "response_format": {"type": "json_object"},
}
ZERO_VERDICT = "zero-verdict"
FENCED_JUDGE = "fenced-judge"
"""The name of a judge's seat whose verdicts are read from inside a code fence."""
_NOT_REQUEST_FIELDS = ("model", "messages", "stream", "n", "api_key", "base_url")

_Count = Annotated[int, Field(gt=0, strict=True)]
_Amount = Annotated[float, Field(gt=0, strict=True, allow_inf_nan=False)]


class Record(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Limits(Record):
    """None is no limit."""

    env_calls: _Count | Literal["panel"] | None = "panel"
    model_calls: _Count | None = 1000
    cost: _Amount | None = 50.0
    history_characters: _Count | None = 10_000
    context_tokens: _Count | None = 32_768
    request_seconds: _Amount | None = 20.0
    panel_seconds: _Amount | None = 6000.0
    retries: Annotated[int, Field(ge=0, strict=True)] = 5


class Seat(Record):
    """Who answers: a model behind an endpoint, a Python policy or a reference."""

    name: str
    model: str | None = None
    base_url: str | None = None
    request: dict[str, JsonValue] = {}
    sha256: str | None = None
    """Of the prompt template, or of a Python policy's source file."""

    @property
    def label(self) -> str:
        return self.model or self.name


class Protocol(Record):
    learner: Seat
    judge: Seat | None
    limits: Limits
    seed: int

    @property
    def sha256(self) -> str:
        return sha256(json.dumps(self.model_dump(), sort_keys=True))

    @property
    def departures(self) -> list[str]:
        """Where these settings differ from the frozen protocol."""
        if self.learner.name != "react":
            return ["policy"]
        found = ["prompt"] * (self.learner.sha256 != AUTHORS_TEMPLATE_SHA256)
        found += _differences("learner", self.learner.request, LEARNER_REQUEST)
        if self.judge and self.judge.model:
            found += _differences("judge", self.judge.request, JUDGE_REQUEST)
            found += ["judge.fences"] * (self.judge.name == FENCED_JUDGE)
        # How often a failed request is sent again is no part of the protocol.
        used, frozen = (
            limits.model_dump(exclude={"retries"}) for limits in (self.limits, Limits())
        )
        return found + _differences("limits", used, frozen)


def sha256(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()


def split_changes(changes: Mapping[str, Any], sections: list[str]) -> dict[str, dict[str, Any]]:
    """`--set section.name=value`, by section."""
    split: dict[str, dict[str, Any]] = {section: {} for section in sections}
    for key, value in changes.items():
        section, _, name = key.partition(".")
        if section not in split or not name or "." in name:
            forms = ", ".join(f"{section}.NAME" for section in sections)
            raise InvalidInput(f"--set {key} has no effect in this run, which takes {forms}.")
        split[section][name] = value
    return split


def changed_request(request: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """`request` with `changes` made. A null drops the field."""
    for name, value in changes.items():
        if name in _NOT_REQUEST_FIELDS:
            raise InvalidInput(f"--set cannot change {name!r}. See `worldbridge panel run --help`.")
        if value is None and name not in request:
            raise InvalidInput(f"there is no field {name!r} to drop. {suggest(name, request)}")
    changed = {name: value for name, value in {**request, **changes}.items() if value is not None}
    try:
        return dict(Seat(name="", request=changed).request)
    except ValidationError as error:
        raise InvalidInput(f"a request holds only JSON values: {first_problem(error)}") from None


def changed_limits(changes: Mapping[str, Any]) -> Limits:
    for name in changes:
        if name not in Limits.model_fields:
            raise InvalidInput(f"there is no limit {name!r}. {suggest(name, Limits.model_fields)}")
    try:
        return Limits(**changes)
    except ValidationError as error:
        raise InvalidInput(f"--set limits.{first_problem(error)}") from None


def first_problem(error: ValidationError) -> str:
    for problem in error.errors():
        if problem["loc"] == ("format_version",) and problem["type"] == "literal_error":
            return (
                f"its format_version is {problem['input']!r}, and this worldbridge reads "
                f"{problem['ctx']['expected']}. Use the version that wrote it."
            )
    problem = error.errors()[0]
    return f"{next(iter(problem['loc']), 'its content')}: {problem['msg']}."


def _differences(section: str, used: Mapping[str, Any], frozen: Mapping[str, Any]) -> list[str]:
    return [
        f"{section}.{name}" for name in {**frozen, **used} if used.get(name) != frozen.get(name)
    ]
