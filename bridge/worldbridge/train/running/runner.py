"""Runs one experiment: starts or resumes it, checkpoints it, and restarts its simulator."""

import dataclasses
import logging
import statistics
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress
from os import PathLike
from pathlib import Path
from typing import Any

from worldbridge.continual.batch import Batch
from worldbridge.continual.recorder import Event, Recorder
from worldbridge.continual.scheduled import without_clock
from worldbridge.continual.trace import checkpoint_of, claim, json_line, make_header
from worldbridge.protocol.errors import (
    BridgeError,
    ConnectionFailed,
    InvalidInput,
    SimulatorDied,
    SimulatorTimeout,
)
from worldbridge.train.algorithms.interface import can_save, wants_shifts
from worldbridge.train.document.config import ExperimentConfig
from worldbridge.train.document.grid import expand
from worldbridge.train.document.secrets import Secrets
from worldbridge.train.running.env_builder import EnvBuilder, import_plugins
from worldbridge.train.running.learner_builder import LearnerBuilder
from worldbridge.train.running.probing import Prober
from worldbridge.train.running.seeds import Purpose, derive_seed
from worldbridge.train.running.stopping import StopRequest, deferring_signals
from worldbridge.train.running.training import Parts, Training
from worldbridge.train.storage import run_files
from worldbridge.train.storage.checkpoint import Checkpoint, add_policy, write_checkpoint
from worldbridge.train.storage.identity import quick_digest
from worldbridge.train.storage.result import RunResult
from worldbridge.train.storage.run_state import Live, RunInfo, RunState
from worldbridge.train.storage.spaces import one_worlds_spaces, store_spaces
from worldbridge.train.storage.tracking import TensorBoard
from worldbridge.worlds.randomness import own_random_numbers

logger = logging.getLogger(__name__)

_LOST = (SimulatorDied, SimulatorTimeout, ConnectionFailed)
_CHECKPOINT_SHARE = 0.02
_NEW_WORLD = (
    "With auto_reset off the world is persistent, and this one cannot be restored. "
    "Pass --resume --new-world to go on in a new one."
)


def run_experiment(
    config: ExperimentConfig,
    output_dir: str | PathLike[str] | None = None,
    *,
    plugins: Sequence[str] = (),
    resume: bool = False,
    new_world: bool = False,
    on_progress: Callable[[int], None] = lambda steps: None,
    on_event: Callable[[Event], Any] | None = None,
    stop: StopRequest | None = None,
) -> RunResult:
    """Train as `config` says, writing a trace and a checkpoint.

    Args:
        config: The document of one run.
        output_dir: Where its files go, "runs" by default.
        plugins: Modules or files to import first, here and in workers.
        resume: Go on from the run's checkpoint, if it has one.
        new_world: With `resume`, go on even if the world has changed or cannot be restored.
        on_progress: Called with the number of steps after each window.
        on_event: Called with each event of the trace as it is written, and with one named
            `episode` for each whole episode. `scalars` turns one into numbers for a tracker.
        stop: Ends the run once it is set. Without it, Ctrl-C and SIGTERM write a checkpoint and
            then take effect.

    Raises:
        InvalidInput: The document has a mistake, or the run cannot be resumed.
    """
    runs = expand(config)
    if len(runs) > 1:
        raise InvalidInput(f"this document makes {len(runs)} runs. Pass it to run_sweep.")
    config, folder = runs[0], None if output_dir is None else Path(output_dir)
    import_plugins(plugins)
    began, wanted = time.monotonic(), run_files.wanted_path(config, folder)
    with deferring_signals(stop) as stop, config.source.locating(), ExitStack() as held:
        run_files.remove_partial_files(wanted)
        path = run_files.find_resumable(config, folder) if resume else None
        if path:
            if earlier := ended_before(config, path, new_world):
                return earlier
            held.enter_context(run_files.sole_writer(path))
            config = run_files.as_begun(config, run_files.read_header(path))
        run = _Run(config, plugins, held, stop, new_world, on_progress, on_event)
        path = run.execute(path, wanted)
        result = RunResult.of_trace(config, path, seconds=time.monotonic() - began)
    assert result is not None
    return result


def ended_before(config: ExperimentConfig, path: Path, new_world: bool) -> RunResult | None:
    """The result of the run at `path`, if resuming it has nothing to add."""
    result = RunResult.of_trace(config, path, skipped=True)
    has_ended = result and result.status == "ended_early" and not new_world
    return result if has_ended or run_files.is_whole(result, config) else None


def check_experiment(config: ExperimentConfig, plugins: Sequence[str]) -> None:
    """Raise the mistake, if any, that this run would meet before its first step."""
    with config.source.locating():
        secrets = Secrets()
        envs, learners = EnvBuilder(config, plugins, secrets), LearnerBuilder(config, secrets)
        with closing(envs.make_worlds(1)[0]) as world:
            spaces = one_worlds_spaces(world)
            learners.check_loading(learners.make(spaces)[0], spaces)
            if config.probes:
                Prober(config, envs, learners, world).close()


class _Run:
    """One invocation of a run. Each start of its simulator has a `Training` of its own."""

    def __init__(
        self,
        config: ExperimentConfig,
        plugins: Sequence[str],
        held: ExitStack,
        stop: StopRequest,
        new_world: bool,
        on_progress: Callable[[int], None],
        on_event: Callable[[Event], Any] | None,
    ) -> None:
        self._config, self._held, self._stop, self._on_progress = config, held, stop, on_progress
        self._secrets = Secrets()
        self._envs = EnvBuilder(config, plugins, self._secrets)
        self._learners = LearnerBuilder(config, self._secrets)
        self._new_world, self._may_renew = new_world, new_world or config.rollout.auto_reset
        self._board = TensorBoard() if config.run.tensorboard else None
        self._listeners = [each for each in (self._board and self._board.log, on_event) if each]
        self._training: Training | None = None
        self._saved_wrappers: list[Any] = []
        self._saved_at: int | None = None
        self._restarts = 0

    def execute(self, resumed: Path | None, wanted: Path) -> Path:
        """Run to the end, whatever that is, and return the trace's path."""
        self._path, self._wanted = resumed, wanted
        try:
            self._train_through_deaths()
        except BaseException as error:
            self._record_failure(error, is_new=resumed is None)
            raise
        assert self._path is not None
        return self._path

    def _train_through_deaths(self) -> None:
        cause = "the run was resumed"
        while True:
            before = self._training
            with ExitStack() as closing_worlds:
                try:
                    training = self._start(closing_worlds, cause)
                    self._train(training)
                    return self._finish(training)
                except _LOST as error:
                    if self._training is None:
                        raise
                    if self._training is not before:
                        self._keep_steps_of_lost_world(self._training)
                    if self._stop:
                        return self._end(self._training)
                    self._allow_restart(self._training, error)
                    cause = f"the simulator was restarted after: {error}"
            if self._training is before:
                time.sleep(min(2.0**self._restarts, 30))

    # Starting

    def _start(self, closing_worlds: ExitStack, cause: str) -> Training:
        """Make the worlds and the learner, as of the checkpoint if there is one."""
        config, identity = self._config, self._envs.identity
        checkpoint = run_files.read_checkpoint(self._path) if self._path else None
        saved = checkpoint.state if checkpoint else None
        step = saved.progress.steps if saved else 0
        has_steps_left = step < config.rollout.total_steps
        if saved:
            identity.expect(saved.info, may_change=self._new_world)
        closing_worlds.enter_context(
            own_random_numbers(derive_seed(config.seed, Purpose.GLOBAL, step))
        )
        parts, keeps_learner = self._make_parts(closing_worlds, checkpoint)
        changes, identity.changes = identity.changes, []
        live = saved.live.with_text(self._secrets.restore) if saved else None
        if live and (changes or not parts.worlds.has_state):
            live = dataclasses.replace(live, episode=None)
        if live and not live.episode and has_steps_left and not self._may_renew:
            raise InvalidInput(f"cannot resume {self._path}. {_NEW_WORLD}")

        recorder = self._open_trace(parts, saved, bool(changes))
        training = self._training = Training(parts, recorder, saved, self._stop)
        self._saved_at, self._saved_wrappers = (step, live.wrappers) if live else (None, [])
        missing = training.start(live, bool(changes)) + ["the learner's place"] * keeps_learner
        if live and has_steps_left and (missing or not live.episode):
            reason = cause + (f", in a world with another {', '.join(changes)}" if changes else "")
            if missing:
                reason += f", without the state of {', '.join(missing)}"
            recorder.event("break", reason=reason, world="restored" if live.episode else "new")
        if not saved or changes:
            self._checkpoint(training)
        return training

    def _make_parts(
        self, closing_worlds: ExitStack, saved: Checkpoint | None
    ) -> tuple[Parts, bool]:
        """Also says whether the learner is the last start's, since it cannot be loaded."""
        worlds, clock, terms = self._envs.make_worlds(self._config.rollout.num_envs)
        closing_worlds.callback(worlds.close)
        prober = None
        if self._config.probes:
            prober = Prober(self._config, self._envs, self._learners, worlds)
            closing_worlds.callback(prober.close)
        last, spaces = self._training and self._training.parts, one_worlds_spaces(worlds)
        if last and not can_save(last.learner):
            return dataclasses.replace(
                last, worlds=worlds, clock=clock, terms=terms, prober=prober
            ), True
        learner, given = self._learners.make(spaces)
        if saved:
            saved.load_into(learner)
        else:
            self._learners.check_loading(learner, spaces)
        builders = self._envs, self._learners
        return Parts(self._config, *builders, worlds, clock, terms, prober, learner, given), False

    def _open_trace(
        self, parts: Parts, saved: RunState | None, world_has_changed: bool
    ) -> Recorder:
        if self._path is None:
            self._path = claim(self._wanted)
            self._held.enter_context(run_files.sole_writer(self._path))
        if self._training:
            self._training.recorder.trace.close()
        elif self._board:
            self._board.open(self._path)
            self._held.callback(self._board.close)
        stored, world = self._config.stored(), self._envs.identity.digest
        header = run_files.read_header(self._path) if saved else None
        header = header or make_header(
            stored,
            told_of_shifts=wants_shifts(parts.learner),
            **({"world": world} if world else {}),
        )
        self._header: dict[str, Any] = header | {"config": stored}
        if "probes" in stored:  # As they were written, by which `as_begun` knows an older run's.
            stored["probes"] = header["config"]["probes"]
        if world_has_changed:
            # The trace now spans two worlds, and is to be pooled with the runs of neither.
            self._header["world"] = quick_digest([header.get("world"), world, header["started"]])
        trace = run_files.reopen(self._path, self._header, saved.trace_bytes if saved else 0)
        keys = self._config.rollout.record_info or ()
        recorder = Recorder(trace, Batch.of(parts.worlds).size, self._secrets.conceal, keys)
        recorder.listeners += self._listeners
        return recorder

    # Training

    def _train(self, training: Training) -> None:
        pace = self._config.run.checkpoint_seconds
        saved_at = window_began = time.monotonic()
        cost = 0.0
        for _ in training.windows(before_cut_window=lambda: self._checkpoint(training)):
            self._on_progress(training.steps)
            now = time.monotonic()
            interval = max(1.0, cost / _CHECKPOINT_SHARE) if pace is None else pace
            # A stop may not be able to wait for the next window, and would go back to here.
            is_slow = now - window_began > max(1.0, cost) and not training.can_resume_in_window
            if is_slow or now - saved_at >= interval:
                self._checkpoint(training)
                saved_at = time.monotonic()
                cost = saved_at - now
            window_began = time.monotonic()

    def _checkpoint(self, training: Training, live: Live | None = None) -> None:
        parts, trace = training.parts, training.recorder.trace
        live = live or training.get_live_state()
        info = RunInfo(
            config=self._header["config"],
            started=self._header["started"],
            learner_seed=self._learners.seed,
            has_learner=can_save(parts.learner),
            spaces=store_spaces(*one_worlds_spaces(parts.worlds)),
            metadata=self._secrets.conceal(dict(parts.worlds.metadata)),
            identity=self._envs.identity.digests,
        )
        state = training.get_state(
            info, trace.sync() - len(json_line(self._header)), live.with_text(self._secrets.conceal)
        )
        write_checkpoint(checkpoint_of(trace.path), state, parts.learner)
        self._saved_at, self._saved_wrappers = training.steps, live.wrappers

    def _keep_steps_of_lost_world(self, training: Training) -> None:
        """A world with state goes back to its checkpoint. Any other goes on from this step."""
        if not training.parts.worlds.has_state and training.steps != self._saved_at:
            wrappers = [without_clock(each) for each in self._saved_wrappers]
            self._checkpoint(training, Live(None, wrappers, training.get_generators()))

    def _allow_restart(self, training: Training, error: BridgeError) -> None:
        limit = self._config.run.max_restarts
        if not training.parts.worlds.has_state and not self._may_renew:
            raise type(error)(f"{error}\n{_NEW_WORLD}") from error
        if self._restarts == limit:
            raise type(error)(
                f"{error}\nThe simulator was restarted {limit} times, which is run.max_restarts. "
                "Pass --resume to go on."
            ) from error
        self._restarts += 1
        logger.warning("%s\nRestarting the simulator (%d of %d).", error, self._restarts, limit)

    # Ending

    def _finish(self, training: Training) -> None:
        """Checkpoint before the lines that a longer run would lack, so that a resume cuts them."""
        parts = training.parts
        if not parts.worlds.has_state:
            self._close_window(training)  # A resume has a break here, which no window spans.
        if training.is_in_window and not training.can_resume_in_window:
            path = checkpoint_of(training.recorder.trace.path)
            latest = Live(None, parts.worlds.get_wrapper_states(), None)
            add_policy(path, parts.learner, latest.with_text(self._secrets.conceal).wrappers)
        elif training.steps != self._saved_at:
            self._checkpoint(training)
        self._close_window(training)
        is_done = training.steps >= self._config.rollout.total_steps or training.env.is_over
        if is_done and self._config.probes:
            training.probe()
        self._end(training)

    def _close_window(self, training: Training) -> None:
        if training.steps > training.recorder.progress.window_start:
            training.close_window()
            self._on_progress(training.steps)

    def _end(self, training: Training) -> None:
        recorder = training.recorder
        latest = recorder.progress.latest_returns
        totals = {
            "episodes": recorder.progress.whole_episodes,
            "mean_return": statistics.fmean(latest) if latest else None,
            "was_rewarded": recorder.progress.was_rewarded,
        } | ({"restarts": self._restarts} if self._restarts else {})
        if training.steps >= self._config.rollout.total_steps:
            recorder.end("finished", **totals)
        elif training.env.is_over:
            reason = (
                f"an episode ended after {training.steps} steps, and rollout.auto_reset is off. "
                "Set it to true to go on into the next episode."
            )
            recorder.end("ended_early", reason=reason, **totals)
        else:
            recorder.end("interrupted", reason="pass --resume to go on.", **totals)

    def _record_failure(self, error: BaseException, is_new: bool) -> None:
        if self._training is None:
            return
        recorder = self._training.recorder
        with suppress(Exception):  # A full disk, or the listener that has just failed.
            recorder.end_with(error)
        if is_new and self._training.steps == 0 and isinstance(error, InvalidInput):
            recorder.trace.path.unlink()
            checkpoint_of(recorder.trace.path).unlink(missing_ok=True)
