"""One unbroken stretch of training: windows, with probes and shifts between them."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from worldbridge.continual.clock import Clock
from worldbridge.continual.recorder import Recorder
from worldbridge.continual.rewarded import RewardTerms
from worldbridge.continual.scheduled import schedule_of, set_clock, without_clock
from worldbridge.protocol.errors import InvalidInput
from worldbridge.protocol.values import is_value
from worldbridge.train.algorithms.interface import generators_of, wants_shifts
from worldbridge.train.document.config import ExperimentConfig
from worldbridge.train.running.env_builder import EnvBuilder
from worldbridge.train.running.learner_builder import LearnerBuilder
from worldbridge.train.running.probing import Due, Prober, probes_due, regime_before
from worldbridge.train.running.seeds import Purpose, derive_seed
from worldbridge.train.running.stopping import StopRequest
from worldbridge.train.running.training_env import EndWindow, TrainingEnv
from worldbridge.train.storage.run_state import Episode, Live, RunInfo, RunState
from worldbridge.train.storage.spaces import Spaces
from worldbridge.worlds.randomness import get_global_state, set_global_state
from worldbridge.worlds.saved_values import from_saved, to_saved

# A learner that works in whole windows does its last one again after a stop within it.
_SECONDS_TO_END_WINDOW = 2.0

Item = TypeVar("Item")


@dataclass(frozen=True)
class Parts:
    """What a run is made of."""

    config: ExperimentConfig
    envs: EnvBuilder
    learners: LearnerBuilder
    worlds: Any
    clock: Clock | None
    terms: RewardTerms | None
    prober: Prober | None
    learner: Any
    learners_spaces: Spaces


class _Upcoming(Generic[Item]):
    """Things that fall due at steps, of which the first `done` have been dealt with."""

    def __init__(self, items: Iterable[tuple[int, Item]], done: int) -> None:
        self._items, self.done = itertools.islice(items, done, None), done - 1
        self.advance()

    def advance(self) -> None:
        self.done, self.step = self.done + 1, math.inf
        if upcoming := next(self._items, None):
            self.step, self.item = upcoming


class Training:
    """A learner at work on its worlds.

    Args:
        parts: The worlds and the learner, which is already as of `saved`.
        recorder: Writes the trace.
        saved: Where the run is to go on from, unless it is new.
        stop: Ends the training once it is set.
    """

    def __init__(
        self, parts: Parts, recorder: Recorder, saved: RunState | None, stop: StopRequest
    ) -> None:
        self.parts, self.recorder, self._stop = parts, recorder, stop
        config, learner = parts.config, parts.learner
        if saved:
            recorder.set_state(saved.progress)
        if saved and saved.reward_terms and parts.terms:
            parts.terms.set_state(saved.reward_terms)
        self._schedule = parts.clock.schedule if parts.clock else schedule_of(parts.worlds)
        probes = probes_due(self._schedule, config.probes.every) if config.probes else ()
        told = self._schedule.segments() if self._schedule and wants_shifts(learner) else ()
        shifts = ((segment.start, segment.original.regime_id) for segment in told)
        self._probes = _Upcoming(probes, saved.probes_done if saved else 0)
        self._shifts = _Upcoming(shifts, saved.shifts_told if saved else 1)
        self._total = config.rollout.total_steps
        self._ignores_windows = bool(getattr(learner, "ignores_windows", False))
        self._figures: dict[str, Any] = {}
        self._is_learning = False
        self.env = TrainingEnv(parts.worlds, parts.clock, parts.terms, recorder, config.rollout)
        self.env.pause = self._pause
        for index, space in enumerate(self.env.action_spaces):
            space.seed(derive_seed(parts.learners.seed, Purpose.LEARNER, self.steps) + index)
        stop.listener = lambda: setattr(self.env, "pause_at", 0)

    @property
    def steps(self) -> int:
        return self.recorder.progress.steps

    # Saving and restoring

    def get_state(self, info: RunInfo, trace_bytes: int, live: Live) -> RunState:
        terms = self.parts.terms.get_state() if self.parts.terms else None
        done = self._probes.done, self._shifts.done
        return RunState(info, self.recorder.get_state(), trace_bytes, *done, terms, live)

    def get_live_state(self) -> Live:
        worlds, episode = self.parts.worlds, None
        if worlds.has_state and not self.env.is_over:
            info = to_saved(self.env.info)
            unsaved = [key for key in info if not is_value(info[key], python=True)]
            kept = {key: value for key, value in info.items() if key not in unsaved}
            names = [f"info[{key!r}]" for key in unsaved]
            episode = Episode(worlds.get_state(), to_saved(self.env.observation), kept, names)
        return Live(episode, worlds.get_wrapper_states(), self.get_generators())

    def get_generators(self) -> dict[str, Any]:
        return get_global_state() | {"spaces": [each.state for each in self._space_generators()]}

    def start(self, saved: Live | None, world_has_changed: bool) -> list[str]:
        """Put the worlds back as `saved` has them, or else start an episode in each.

        Returns:
            The names of the parts of a saved episode that could not be restored.
        """
        config, worlds, batch = self.parts.config, self.parts.worlds, self.env.batch
        count = config.rollout.num_envs
        if frozen := getattr(self.parts.learner, "wrapper_state", None):
            worlds.set_wrapper_states([frozen] * count, frozen=True)
        if self.steps and not self.parts.clock and self._schedule:
            set_clock(worlds, self.steps)
        if saved and saved.wrappers:
            # An edited wrapper may no longer take what it saved. The trace has a break anyway.
            with suppress(Exception) if world_has_changed else nullcontext():
                worlds.set_wrapper_states(saved.wrappers)
        if self.steps and self.parts.clock:
            self.parts.clock.set_state({"steps": self.steps, "held": None})
        seeds = [derive_seed(config.seed, Purpose.WORLD, each, self.steps) for each in range(count)]
        self.env.start_episodes(batch.per_world(seeds))
        if frozen:
            self.parts.learner.check_wrappers(worlds.get_wrapper_states()[0])
        missing = []
        if episode := saved and saved.episode:
            missing = worlds.set_state(episode.state) + episode.unsaved
            self.env.observation, self.env.info = from_saved([episode.observation, episode.info])
        else:
            self.recorder.note_reset(range(batch.size), is_seeded=True)
        if saved and saved.generators:
            set_global_state(saved.generators)
            for each, state in zip(
                self._space_generators(), saved.generators["spaces"], strict=True
            ):
                each.state = state
        return missing

    def _space_generators(self) -> list[Any]:
        spaces = *self.env.action_spaces, self.parts.learners_spaces[1]
        return [generator for space in spaces for generator in generators_of(space)]

    # Training

    @property
    def is_in_window(self) -> bool:
        """Whether the learner has begun a window that has no line yet."""
        return self._is_learning or self.steps > self.recorder.progress.window_start

    @property
    def can_resume_in_window(self) -> bool:
        """False if the learner would learn something else from a window in two parts."""
        # Without the worlds' state there is a break anyway, and no step need be taken twice.
        return self._ignores_windows or not self.parts.worlds.has_state or self.env.is_over

    def windows(self, before_cut_window: Callable[[], None]) -> Iterator[None]:
        """Train, yielding after each whole window, until the run is done, over or asked to stop.

        Args:
            before_cut_window: Called where a longer run will have to go on from, if the run's end
                falls within a window and the learner cannot resume there.
        """
        learner = self.parts.learner
        with suppress(EndWindow):
            while not (self.env.is_over or self._stop):
                self._pause(is_between_steps=True)
                while self._shifts.step <= self.steps:
                    learner.on_shift(self._shifts.item)
                    self._shifts.advance()
                start, window = self.steps, self.parts.config.rollout.window_steps
                end = min(start - start % window + window, self._shifts.step)
                if end > self._total and not self.can_resume_in_window:
                    before_cut_window()
                self._is_learning = True
                figures = learner.learn(self.env, int(min(end, self._total)) - start)
                self._is_learning = False
                if self.steps == start or not isinstance(figures, Mapping | None):
                    raise InvalidInput(
                        "the algorithm's learn(env, steps) must step the env and return a dict."
                    )
                self._figures = dict(figures or {})
                if self.steps == self._total < end:
                    return
                self.close_window()
                yield

    def close_window(self) -> None:
        """Write the line of the window under way."""
        progress, figures, self._figures = self.recorder.progress, self._figures, {}
        steps = progress.steps - progress.window_start
        mean_reward = progress.window_reward / (steps * self.env.batch.size)
        progress.window_start, progress.window_reward = progress.steps, 0.0
        self.recorder.event("window", steps=steps, mean_reward=mean_reward, figures=figures)

    def _pause(self, is_between_steps: bool) -> None:
        if self.steps >= self._total or self._must_stop(is_between_steps):
            raise EndWindow
        if self.steps >= self._probes.step:
            self.probe(self._probes.item, lambda: self._must_stop(is_between_steps))
            self._probes.advance()
        self.env.pause_at = min(self._total, self._probes.step)
        if self._stop:  # Checked last, since a signal may have set `pause_at` meanwhile.
            self.env.pause_at = 0

    def _must_stop(self, is_between_steps: bool) -> bool:
        if self._ignores_windows:
            return is_between_steps and bool(self._stop)
        return self._stop.older_than(_SECONDS_TO_END_WINDOW)

    def probe(self, due: Due | None = None, must_stop: Callable[[], bool] = bool) -> None:
        """Score the policy on every regime, through the wrappers as they are now.

        Args:
            due: Which probe this is. By default, the one at the run's end.
            must_stop: Asked before each step.
        """
        parts, progress = self.parts, self.recorder.progress
        assert parts.prober is not None
        due = due or Due(regime_before(self._schedule, self.steps))
        wrapper_state = without_clock(parts.worlds.get_wrapper_states()[0])

        def before_step() -> None:
            if must_stop():
                raise EndWindow

        scores = parts.prober.score(parts.learner, wrapper_state, progress, before_step)
        within = {"within": True} if due.is_within else {}
        self.recorder.event("probe", after=due.after, **within, scores=scores)
