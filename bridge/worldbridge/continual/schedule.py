"""Which regime is in force at each step, and with what parameters."""

import itertools
import math
import random
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Field, model_validator

from worldbridge.continual.sections import (
    AnyCase,
    ConfigError,
    Count,
    Natural,
    Section,
    Text,
    within,
)
from worldbridge.protocol.errors import suggest

Ends = Annotated[list[float], Field(min_length=2, max_length=2)]


class Drift(Section):
    """A parameter that moves within a regime, written in place of its value."""

    ramp: Ends | None = None
    """From the first value at the regime's first step to the second at its last."""
    sine: Ends | None = None
    """Between the two values, starting halfway and heading for the second."""
    period: Count | None = None
    """Of the sine, in steps. The regime's duration by default."""
    every: Count = 1
    """Steps between changes, each of which is a call to the simulator."""

    @model_validator(mode="after")
    def _check_shape(self) -> Self:
        if (self.ramp is None) == (self.sine is None):
            raise ConfigError("a drift is either a ramp or a sine.")
        if self.ramp and self.period:
            raise ConfigError("only a sine has a period.", ("period",))
        return self

    @property
    def ends(self) -> list[float]:
        return self.ramp or self.sine or []

    def value(self, elapsed: int, duration: int) -> float:
        elapsed -= elapsed % self.every
        if self.ramp:
            share = min(1.0, elapsed / max(1, duration - 1))
        else:
            share = (1 + math.sin(math.tau * elapsed / (self.period or duration))) / 2
        first, second = self.ends
        return first * (1 - share) + second * share


class Regime(Section):
    """A named set of world parameters: every key but these three is one."""

    model_config = ConfigDict(extra="allow")

    regime_id: Text
    duration_steps: Count
    alias_of: Text | None = None

    @model_validator(mode="before")
    @classmethod
    def _name_misspelt_keys(cls, settings: Any) -> Any:
        # Any key may be a parameter, so only the lack of a required one shows a misspelling.
        for required in ("regime_id", "duration_steps"):
            if isinstance(settings, Mapping) and required not in settings:
                for key in settings:
                    if (hint := suggest(key, [required])).startswith("Did"):
                        raise ConfigError(f"unknown key. {hint}", (str(key),))
        return settings

    @property
    def parameters(self) -> dict[str, Any]:
        return self.model_extra or {}

    def drifts(self) -> dict[str, Drift]:
        found = {}
        for name, value in self.parameters.items():
            if isinstance(value, Mapping) and value.keys() & {"ramp", "sine"}:
                with within(name):
                    found[name] = Drift.parse(value)
        return found


@dataclass(frozen=True)
class Segment:
    """One stay in a regime."""

    regime: Regime
    original: Regime
    """The regime whose parameters hold: itself, unless it is an alias."""
    start: int
    stop: float
    """The first step of the next segment; infinite for the last."""


class Schedule(Section):
    """Regimes, and the order in which they come."""

    regimes: Annotated[list[Regime], Field(min_length=1)]
    order: Annotated[Literal["once", "cycle", "random"], AnyCase] = "once"
    seed: Natural = 0
    """Of the random order, which is thus the same for every seed of a run."""

    @model_validator(mode="after")
    def _check_regimes(self) -> Self:
        earlier: dict[str, Regime] = {}
        for index, regime in enumerate(self.regimes):
            with within("regimes", index):
                _check_regime(regime, earlier)
            earlier[regime.regime_id] = regime
        if self.order != "once" and len(self.regimes) < 2:
            raise ConfigError(f"the order {self.order!r} needs at least two regimes.", ("order",))
        return self

    @property
    def originals(self) -> list[Regime]:
        """The regimes that are not aliases."""
        return [regime for regime in self.regimes if regime.alias_of is None]

    @property
    def parameter_names(self) -> list[str]:
        return list(dict.fromkeys(name for regime in self.regimes for name in regime.parameters))

    def segments(self) -> Iterator[Segment]:
        """Every segment in turn, without end unless the order is `once`."""
        original: dict[str, Regime] = {}
        for regime in self.regimes:
            original[regime.regime_id] = original[regime.alias_of] if regime.alias_of else regime
        start = 0
        for regime in self._in_order():
            is_last = self.order == "once" and regime is self.regimes[-1]
            stop = start + regime.duration_steps
            yield Segment(regime, original[regime.regime_id], start, math.inf if is_last else stop)
            start = stop

    def _in_order(self) -> Iterator[Regime]:
        if self.order == "once":
            yield from self.regimes
        elif self.order == "cycle":
            yield from itertools.cycle(self.regimes)
        else:
            # random() is the one method whose stream Python keeps from version to version.
            draw, index, count = random.Random(self.seed).random, 0, len(self.regimes)
            while True:
                yield self.regimes[index]
                index = (index + 1 + int(draw() * (count - 1))) % count


def _check_regime(regime: Regime, earlier: Mapping[str, Regime]) -> None:
    name, original = regime.regime_id, regime.alias_of
    if name in earlier:
        raise ConfigError(
            f"{name!r} is used twice. To come back to it, use a new name with alias_of: {name}.",
            ("regime_id",),
        )
    if original is not None and original not in earlier:
        raise ConfigError(
            f"no earlier regime is named {original!r}. {suggest(original, earlier)}", ("alias_of",)
        )
    if original is not None and regime.parameters:
        raise ConfigError(
            f"an alias has the parameters of {original!r}, and none of its own.",
            (next(iter(regime.parameters)),),
        )
    regime.drifts()
