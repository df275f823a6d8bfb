"""Counts steps and configures the worlds as a schedule says."""

from collections.abc import Mapping
from contextlib import suppress
from numbers import Integral
from typing import Any

from worldbridge.continual.controls import Controls
from worldbridge.continual.schedule import Regime, Schedule, Segment
from worldbridge.continual.sections import ConfigError, within
from worldbridge.protocol.errors import InvalidInput


class Clock:
    """A schedule at work on one world or one batch."""

    steps: int
    """Steps taken so far, which is the index of the next."""
    labels: dict[str, Any]
    """What the next step's `info` is to say of the regime."""
    _next_change: float

    def __init__(self, schedule: Schedule, controls: Controls | None) -> None:
        self.schedule = schedule
        self._names = schedule.parameter_names
        self._controls = controls if self._names else None
        self.rebuilds = False
        """Whether any regime builds the world again."""
        for index, regime in enumerate(schedule.regimes):
            with within("regimes", index):
                self._check(regime)
        self.seek(0)

    def seek(self, step: int) -> None:
        """Put the regime of `step` in force. A reset must follow."""
        self.steps = step
        self._segments = self.schedule.segments()
        self._enter(next(segment for segment in self._segments if step < segment.stop))

    def hold(self, regime: Regime) -> None:
        """Leave the schedule, and stay in `regime` from its start. A reset must follow."""
        self.steps = 0
        self._enter(next(Schedule(regimes=[regime]).segments()))

    def tick(self) -> bool:
        """Count a step. True when the next regime needs the world built again."""
        self.steps += 1
        if self.steps < self._next_change:
            return False
        if self.steps == self._segment.stop:
            return self._enter(next(self._segments))
        self.labels.pop("applied", None)
        if not self._drifts:
            self._next_change = self._segment.stop
        elif (parameters := self._parameters()) != self._in_force and self._apply(parameters):
            raise InvalidInput(f"{', '.join(self._drifts)} {_CANNOT_DRIFT}")
        return False

    def _enter(self, segment: Segment) -> bool:
        self._segment, self._drifts = segment, segment.original.drifts()
        self._next_change = self.steps + 1
        self.labels = {"regime": segment.regime.regime_id}
        if segment.regime is not segment.original:
            self.labels["alias_of"] = segment.original.regime_id
        return self._apply(self._parameters())

    def _parameters(self) -> dict[str, Any]:
        elapsed, duration = self.steps - self._segment.start, self._segment.regime.duration_steps
        drifted = {name: drift.value(elapsed, duration) for name, drift in self._drifts.items()}
        return self._segment.original.parameters | drifted

    def _apply(self, parameters: Mapping[str, Any]) -> bool:
        self._in_force = parameters
        if self._controls is None:
            return False
        answer = self._controls.configure(parameters)
        # Only the scheduled names: the rest may be constructor keywords that hold secrets.
        self.labels["applied"] = {k: answer.applied[k] for k in self._names if k in answer.applied}
        return answer.needs_reset

    def _check(self, regime: Regime) -> None:
        if self._controls is None:
            if regime.parameters:
                raise ConfigError(
                    "this vector env cannot change its worlds. Use launch_vector, or wrap each "
                    "world in Scheduled."
                )
            return
        drifts = regime.drifts()
        for end in (0, 1) if drifts else (0,):
            parameters = regime.parameters | {name: d.ends[end] for name, d in drifts.items()}
            try:
                self.rebuilds |= self._controls.configure(parameters, check_only=True).needs_reset
            except InvalidInput as error:
                self._require_real(self._controls, regime)
                raise ConfigError(f"in regime {regime.regime_id!r}, {error}") from None
        for name, drift in drifts.items():
            if any(self._rebuilds(self._controls, {name: value}) for value in drift.ends):
                raise ConfigError(f"this parameter {_CANNOT_DRIFT}", (name,))

    @staticmethod
    def _require_real(controls: Controls, regime: Regime) -> None:
        drifts = regime.drifts()
        fixed = {name: value for name, value in regime.parameters.items() if name not in drifts}
        try:
            starting = controls.configure(fixed, check_only=True).applied
        except InvalidInput:
            return
        for name in drifts:
            if isinstance(starting.get(name), Integral):
                raise ConfigError(
                    "a drift needs a real-valued parameter, and this one starts as "
                    f"{starting[name]!r}. Use several regimes, or have the world start it as a "
                    "float.",
                    (name,),
                )

    @staticmethod
    def _rebuilds(controls: Controls, parameters: Mapping[str, Any]) -> bool:
        # A value may be valid only beside the regime's others; `tick` then has the last word.
        with suppress(InvalidInput):
            return controls.configure(parameters, check_only=True).needs_reset
        return False


_CANNOT_DRIFT = "cannot drift, because each change builds the world again. Use several regimes."
