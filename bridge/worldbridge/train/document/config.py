"""The experiment document."""

import re
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PrivateAttr, model_validator

from worldbridge.continual.probes import DEFAULT_STEPS, Budget
from worldbridge.continual.schedule import Regime, Schedule
from worldbridge.continual.sections import (
    AnyCase,
    ConfigError,
    Count,
    Natural,
    Section,
    Text,
    within,
)
from worldbridge.protocol.errors import InvalidInput
from worldbridge.train.document.reading import MAX_BYTES, Source, override, read_document
from worldbridge.train.document.secrets import REFERENCE

Seconds = Annotated[float, Field(gt=0)]
Named = BeforeValidator(lambda value: {"name": value} if isinstance(value, str) else value)


class WrapperSection(Section):
    name: Text
    kwargs: dict[str, Any] = Field(default_factory=dict)


class EnvSection(Section):
    id: Text | None = None
    launch: Text | None = None
    address: Text | None = None
    kwargs: dict[str, Any] = Field(default_factory=dict)
    wrappers: list[Annotated[WrapperSection, Named]] = Field(default_factory=list)
    lane: Annotated[Literal["auto", "grpc"] | None, AnyCase] = None
    timeout: Seconds | None = None
    workers: Count | None = None
    python: Text | None = None
    token: Text | None = None
    tls: Any = None
    per_agent: bool | None = None

    @model_validator(mode="after")
    def _check_route(self) -> Self:
        if sum(getattr(self, route) is not None for route in _ROUTES) != 1:
            raise ConfigError("give exactly one of id (in this process), launch and address.")
        for key in sorted(self.model_fields_set - {self.route, "wrappers"}):
            if getattr(self, key) and key not in _ROUTES[self.route]:
                takers = " or ".join(route for route, keys in _ROUTES.items() if key in keys)
                raise ConfigError(f"this goes with {takers}, not with {self.route}.", (key,))
        if self.token and not REFERENCE.fullmatch(self.token):
            raise ConfigError("write it as ${env:NAME}, or it would be stored.", ("token",))
        if self.per_agent and self.wrappers:
            raise ConfigError("these wrap one world, which per_agent does not give.", ("wrappers",))
        return self

    @property
    def route(self) -> str:
        """Which of `id`, `launch` and `address` names the simulator."""
        return next(route for route in _ROUTES if getattr(self, route) is not None)

    @property
    def simulator(self) -> str:
        return str(getattr(self, self.route))


_ROUTES = {
    "id": {"kwargs"},
    "launch": {"kwargs", "lane", "timeout", "workers", "python", "per_agent"},
    "address": {"lane", "timeout", "workers", "token", "tls", "per_agent"},
}


class AlgorithmSection(Section):
    name: Text
    params: dict[str, Any] = Field(default_factory=dict)


class RolloutSection(Section):
    window_steps: Count = 1000
    total_steps: Count
    auto_reset: bool = False
    num_envs: Count = 1
    record_info: list[Text] | None = None


class ScheduleParams(Section):
    schedule: Schedule


class RegimeSection(Section):
    provider: Annotated[Literal["scheduled"], AnyCase] = "scheduled"
    params: ScheduleParams


class RewardSection(Section):
    terms: Annotated[dict[str, float], Field(min_length=1)]


def _with_duration(regime: Any) -> Any:
    """A held-out regime needs a duration only for a drift."""
    is_written = isinstance(regime, Mapping)
    return {"duration_steps": DEFAULT_STEPS, **regime} if is_written else regime


class ProbesSection(Budget):
    every: Count | None = None
    greedy: bool = False
    regimes: list[Annotated[Regime, BeforeValidator(_with_duration)]] | None = None
    num_envs: Count | None = None


class RunSection(Section):
    name: Text = "experiment"
    seed: Natural | None = None
    seeds: Annotated[list[Natural], Field(min_length=1)] | None = None
    grid: dict[str, Any] = Field(default_factory=dict)
    from_scratch: bool = False
    trace_path: Text | None = None
    checkpoint_seconds: Annotated[float, Field(ge=0)] | None = None
    max_restarts: Natural = 3
    tensorboard: bool = False

    @model_validator(mode="after")
    def _check(self) -> Self:
        if re.search(r"(^|/)\.{0,2}(/|$)|[\\:\x00-\x1f]", self.name):
            raise ConfigError(
                f"{self.name!r} cannot name a folder inside the output one.", ("name",)
            )
        if self.trace_path and not self.trace_path.endswith(".jsonl"):
            raise ConfigError("a trace's name ends in .jsonl.", ("trace_path",))
        if self.seeds and self.seed is not None:
            raise ConfigError("give seed or seeds, not both.", ("seeds",))
        if self.seeds and len(set(self.seeds)) < len(self.seeds):
            raise ConfigError("a seed is listed twice.", ("seeds",))
        for key, values in self.grid.items():
            if not values or not isinstance(values, list | dict):
                raise ConfigError(
                    "give a list of values, or a mapping of named ones.", ("grid", key)
                )
            if key.partition(".")[0] == "run":
                raise ConfigError("a grid cannot set run's own keys. Use run.seeds.", ("grid", key))
        return self


class ExperimentConfig(Section):
    """A validated experiment document. See docs/experiments.md for its keys."""

    env: EnvSection
    algorithm: Annotated[AlgorithmSection, Named]
    rollout: RolloutSection
    regime: RegimeSection | None = None
    reward: RewardSection | None = None
    probes: ProbesSection | None = None
    run: RunSection = Field(default_factory=lambda: RunSection())

    _source: Source = PrivateAttr(default_factory=Source)

    @model_validator(mode="after")
    def _check_across_sections(self) -> Self:
        if self.env.per_agent and self.probes:
            raise ConfigError(
                "a probe steps one world, which per_agent does not give.", ("probes",)
            )
        names = (
            {regime.regime_id for regime in self.schedule.regimes} if self.schedule else {"default"}
        )
        for index, regime in enumerate((self.probes and self.probes.regimes) or ()):
            with within("probes", "regimes", index):
                if regime.regime_id in names or regime.alias_of:
                    raise ConfigError(
                        "a held-out regime is never trained on, so it has a name and parameters of "
                        "its own. Those of the schedule are probed anyway.",
                        ("alias_of" if regime.alias_of else "regime_id",),
                    )
                regime.drifts()
            names.add(regime.regime_id)
        return self

    @classmethod
    def from_yaml(
        cls,
        text: str | bytes,
        settings: Mapping[str, Any] | None = None,
        name: str = "the document",
    ) -> Self:
        """Read a document. `settings` replaces values by dotted key, as `--set` does."""
        document, source = read_document(text, name)
        return cls._build(document, settings or {}, source)

    @classmethod
    def from_file(
        cls, path: str | PathLike[str], settings: Mapping[str, Any] | None = None
    ) -> Self:
        try:
            with Path(path).open("rb") as file:
                text = file.read(MAX_BYTES + 1)
        except OSError as error:
            raise InvalidInput(f"cannot read {path}: {error.strerror}.") from None
        return cls.from_yaml(text, settings, str(path))

    def updated(self, settings: Mapping[str, Any]) -> Self:
        """A copy with these dotted keys replaced."""
        return self._build(self.model_dump(), settings, self._source)

    @classmethod
    def _build(cls, document: Any, settings: Mapping[str, Any], source: Source) -> Self:
        if settings.keys() & {"run.seed", "run.seeds"}:
            settings = {"run.seed": None, "run.seeds": None, **settings}
        # The file's lines do not hold the values that replace them.
        replaced = tuple(f"{key}." for key in settings)
        lines = {
            place: line
            for place, line in source.lines.items()
            if not f"{'.'.join(map(str, place))}.".startswith(replaced)
        }
        source = Source(source.name, lines)
        with source.locating():
            config = cls.parse(override(document, settings))
        config._source = source
        return config

    @property
    def source(self) -> Source:
        return self._source

    @property
    def seed(self) -> int:
        return self.run.seed or 0

    @property
    def schedule(self) -> Schedule | None:
        return self.regime.params.schedule if self.regime else None

    def stored(self) -> dict[str, Any]:
        """What a trace keeps of one run's document: all that can change a result."""
        run = self.run.model_dump(include={"name", "trace_path"}, exclude_none=True)
        return self.model_dump(exclude_none=True) | {"run": run | {"seed": self.seed}}
