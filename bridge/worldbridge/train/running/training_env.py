"""The env as a learner sees it: one stream of steps, which no window's start can disturb."""

import copy
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Self

from gymnasium.vector import AutoresetMode, VectorEnv
from numpy import ndarray

from worldbridge.continual.batch import LABELS, REPORTED, Result, Step
from worldbridge.continual.clock import Clock
from worldbridge.continual.recorder import Recorder
from worldbridge.continual.rewarded import RewardTerms
from worldbridge.continual.simulator_choice import SimulatorChoice
from worldbridge.continual.wrapper import BatchWrapper
from worldbridge.protocol.errors import InvalidInput
from worldbridge.train.document.config import RolloutSection
from worldbridge.worlds.attributes import BatchAttributes
from worldbridge.worlds.local import LocalEnv
from worldbridge.worlds.saved_values import to_saved


class EndWindow(BaseException):
    """No further step may be taken. It is no Exception, so that no learner swallows it."""


class TrainingEnv(BatchWrapper):
    """Schedules, rewards and records each step, and resets each world within the step that ends it.

    Args:
        worlds: One world or a batch.
        clock: The document's schedule, if it has one that the worlds do not bring.
        terms: The document's reward terms, if it has any.
        recorder: Writes the trace, and counts the steps.
        rollout: How long the run is, and whether an episode may follow another.
    """

    observation: Any
    """What the next action answers, with its `info`."""
    info: dict[str, Any]

    def __init__(
        self,
        worlds: Any,
        clock: Clock | None,
        terms: RewardTerms | None,
        recorder: Recorder,
        rollout: RolloutSection,
    ) -> None:
        super().__init__(worlds, (*LABELS, *REPORTED, *recorder.info_keys))
        if recorder.info_keys and isinstance(worlds, BatchAttributes):
            worlds.infos_as_given = True  # Or one world's 0 would round another's 0.5.
        self._clock, self._recorder, self._auto_reset = clock, recorder, rollout.auto_reset
        self._stages = [stage.process for stage in (clock, terms, recorder) if stage]
        self.total_steps = rollout.total_steps
        self.pause: Callable[[bool], None] = lambda is_between_steps: None
        """Called before each step from `pause_at` on. It may raise `EndWindow`."""
        self.pause_at: float = 0
        self.is_over = False
        """An episode has ended, and no other may follow."""
        self._is_vector, self._awaits_reset = isinstance(worlds, VectorEnv), False
        # A world in this process may write its next observation over the one that the learner has.
        self._may_reuse_arrays = isinstance(worlds, LocalEnv | SimulatorChoice)
        # The learner samples these, and must not move the generators of the worlds' own.
        self.action_space = copy.deepcopy(worlds.action_space)
        self.action_spaces = [self.action_space]
        if self._is_vector:
            self.single_action_space = copy.deepcopy(worlds.single_action_space)
            self.action_spaces.append(self.single_action_space)
            self.metadata = {**worlds.metadata, "autoreset_mode": AutoresetMode.SAME_STEP}

    @property
    def steps(self) -> int:
        """Steps taken so far in each world."""
        return self._recorder.progress.steps

    @property
    def starting(self) -> list[bool]:
        """For each world, whether its next step is the first of an episode."""
        return [not running for running in self._recorder.progress.running]

    def each_step(self, steps: int) -> Iterator[None]:
        """Count to `steps`. A loop over this is probed and stopped before it draws an action."""
        progress = self._recorder.progress
        for _ in range(steps):
            if progress.steps >= self.pause_at:
                self.pause(True)
            yield

    def reset(self, **keywords: Any) -> tuple[Any, dict[str, Any]]:
        """The current observation, which is a new episode's first if the last has ended."""
        if self._awaits_reset and not self.is_over:
            self._awaits_reset = False
            return self.observation, self.info
        return copy.deepcopy((self.observation, self.info))

    def step(self, action: Any) -> Result:
        if self._recorder.progress.steps >= self.pause_at:
            self.pause(False)
        if self._awaits_reset:
            if self.is_over:
                raise EndWindow
            raise InvalidInput("the algorithm stepped past an episode's end without env.reset().")
        step = self.batch.step(action)
        for process in self._stages:
            process(step)
        if True in step.terminated or True in step.truncated:
            return self._end_episodes(step)
        observation, reward, terminated, truncated, self.info = self.batch.result(step)
        if self._may_reuse_arrays:
            observation = (
                observation.copy() if type(observation) is ndarray else to_saved(observation)
            )
        self.observation = observation
        return observation, reward, terminated, truncated, self.info

    def start_episodes(self, seeds: Sequence[int] | int) -> None:
        """Reset every world. For the runner, since the learner's `reset` never does."""
        self._take_first(*self.batch.reset(seed=seeds))

    def close(self, **_: Any) -> None:
        """The runner closes the env, so that a learner's own clean-up cannot end the run."""

    def __deepcopy__(self, memo: object) -> Self:
        # A probe copies the learner, which may hold this.
        return self

    def _end_episodes(self, step: Step) -> Result:
        batch, is_shift = self.batch, "needs_reset" in (step.labels or step.infos[0])
        self.is_over = not (self._auto_reset or is_shift)
        self._awaits_reset = self.is_over or not self._is_vector
        if self.is_over and self._is_vector:
            raise EndWindow  # A same-step result would need the reset that must not happen.
        # Worlds that reset themselves know nothing of a shift that this env's clock makes.
        is_own_shift = "needs_reset" in step.labels
        if not self.is_over and (is_own_shift or batch.mode is not AutoresetMode.SAME_STEP):
            ended = [bool(a or b) for a, b in zip(step.terminated, step.truncated, strict=True)]
            self._take_first(*batch.restart(step, ended))
        elif step.precedes_shift:
            batch.restart_after_shift(step)
        result = batch.result(step)
        if self._is_vector:
            self.observation, self.info = result[0], result[4]
        return result

    def _take_first(self, observation: Any, info: dict[str, Any]) -> None:
        labels = self._clock.regime_labels if self._clock else {}
        observation = to_saved(observation) if self._may_reuse_arrays else observation
        self.observation, self.info = observation, self.batch.labelled(dict(info), labels)
