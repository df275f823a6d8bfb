"""Counts steps and configures the worlds as a schedule says."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from numbers import Integral
from typing import Any

from worldbridge.continual.batch import Step
from worldbridge.continual.schedule import Regime, Schedule, Segment
from worldbridge.continual.sections import ConfigError, within
from worldbridge.protocol.errors import InvalidInput, suggest
from worldbridge.protocol.parameters import Configured

Configure = Callable[..., Configured]

SCHEDULED_TWICE = (
    "this env already has a schedule, or sets info['regime'] itself. Keep one of the two."
)


class Clock:
    """A schedule at work on one world or one batch.

    Args:
        schedule: Every regime of it is checked against the world now.
        configure: The world's `configure`, or None if it has none.
    """

    steps: int
    """Steps taken so far, which is the index of the next."""
    labels: dict[str, Any]
    """What the next step's `info` is to say of the regime."""
    regime_labels: dict[str, Any]
    """Only those that name it, for the `info` of a reset."""
    _next_change: float
    _in_force: Mapping[str, Any]
    _segment: Segment
    _action_masks: Sequence[Any]

    def __init__(self, schedule: Schedule, configure: Configure | None) -> None:
        self.schedule = schedule
        self._names = schedule.parameter_names
        self._configure = configure if self._names else None
        self.rebuilds = False
        """Whether any regime builds the world again."""
        for index, regime in enumerate(schedule.regimes):
            with within("regimes", index):
                self._check(regime)
        self.set_state({"steps": 0, "held": None})

    def process(self, step: Step) -> bool:
        """Label a step and count it. True when it is truncated, for the world to be rebuilt."""
        if "regime" in step.infos[0]:
            raise InvalidInput(SCHEDULED_TWICE)
        step.labels = self.labels
        self.steps += 1
        if self.steps < self._next_change:
            return False
        is_shift, before = self.steps == self._segment.stop, self._in_force
        self._action_masks = ()
        if not self._change():
            step.action_masks = self._action_masks
            step.precedes_shift = is_shift and self._in_force != before
            return False
        step.labels = {**step.labels, "needs_reset": True}
        step.cut_short = [
            not (a or b) for a, b in zip(step.terminated, step.truncated, strict=True)
        ]
        step.truncated = [True] * len(step.truncated)
        return True

    def get_state(self) -> dict[str, Any]:
        return {"steps": self.steps, "held": self._held}

    def set_state(self, state: Mapping[str, Any]) -> bool:
        """Put in force the regime of `steps`, or stay in the one named `held`.

        Returns:
            Whether the world is to be built again, by the next reset.
        """
        self.steps, self._held = state["steps"], state["held"]
        schedule = self.schedule
        if self._held is not None:
            named = {regime.regime_id: regime for regime in schedule.regimes}
            if (regime := named.get(self._held)) is None:
                raise InvalidInput(
                    f"there is no regime {self._held!r}. {suggest(self._held, named)}"
                )
            while regime.alias_of:
                regime = named[regime.alias_of]
            schedule = Schedule(regimes=[regime])
        self._segments = schedule.segments()
        segment = next(segment for segment in self._segments if self.steps < segment.stop)
        needs_reset = self._enter(segment)
        if self.steps > segment.start and self._parameters(self.steps - 1) == self._in_force:
            self.labels = self.regime_labels
        return needs_reset

    def _change(self) -> bool:
        if self.steps == self._segment.stop:
            return self._enter(next(self._segments))
        self.labels = self.regime_labels
        if not self._drifts:
            self._next_change = self._segment.stop
        elif (parameters := self._parameters(self.steps)) != self._in_force and self._apply(
            parameters
        ):
            raise InvalidInput(f"{', '.join(self._drifts)} {_CANNOT_DRIFT}")
        return False

    def _enter(self, segment: Segment) -> bool:
        self._segment, self._drifts = segment, segment.original.drifts()
        self._next_change = self.steps + 1
        self.labels = self.regime_labels = {"regime": segment.regime.regime_id}
        if segment.regime is not segment.original:
            self.labels["alias_of"] = segment.original.regime_id
        return self._apply(self._parameters(self.steps))

    def _parameters(self, step: int) -> dict[str, Any]:
        elapsed, duration = step - self._segment.start, self._segment.regime.duration_steps
        drifted = {name: drift.value(elapsed, duration) for name, drift in self._drifts.items()}
        return self._segment.original.parameters | drifted

    def _apply(self, parameters: Mapping[str, Any]) -> bool:
        self._in_force = parameters
        if self._configure is None:
            return False
        answer = self._configure(parameters)
        self._action_masks = answer.action_masks
        # Only the scheduled names: the rest may be constructor keywords that hold secrets.
        applied = {name: answer.applied[name] for name in self._names if name in answer.applied}
        self.labels = {**self.regime_labels, "applied": applied}
        return answer.needs_reset

    def _check(self, regime: Regime) -> None:
        if self._configure is None:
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
                self.rebuilds |= self._configure(parameters, check_only=True).needs_reset
            except InvalidInput as error:
                self._require_real(self._configure, regime)
                raise ConfigError(f"in regime {regime.regime_id!r}, {error}") from None
        for name, drift in drifts.items():
            if any(self._rebuilds(self._configure, {name: value}) for value in drift.ends):
                raise ConfigError(f"this parameter {_CANNOT_DRIFT}", (name,))

    @staticmethod
    def _require_real(configure: Configure, regime: Regime) -> None:
        drifts = regime.drifts()
        fixed = {name: value for name, value in regime.parameters.items() if name not in drifts}
        try:
            starting = configure(fixed, check_only=True).applied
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
    def _rebuilds(configure: Configure, parameters: Mapping[str, Any]) -> bool:
        # A value may be valid only beside the regime's others; `process` then has the last word.
        with suppress(InvalidInput):
            return configure(parameters, check_only=True).needs_reset
        return False


_CANNOT_DRIFT = "cannot drift, because each change builds the world again. Use several regimes."
