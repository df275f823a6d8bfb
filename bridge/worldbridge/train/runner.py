"""Runs one experiment: starts or resumes it, checkpoints it, and restarts its simulator."""

import logging
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress
from os import PathLike
from pathlib import Path
from typing import Any

from worldbridge.continual.probes import own_random_numbers
from worldbridge.continual.recorded import Recorder
from worldbridge.continual.trace import checkpoint_of, claim, json_line, make_header
from worldbridge.protocol.errors import (
    BridgeError,
    ConnectionFailed,
    InvalidInput,
    SimulatorDied,
    SimulatorTimeout,
)
from worldbridge.train import run_files
from worldbridge.train.algorithm import can_save, wants_shifts
from worldbridge.train.assembly import Assembly, spaces_of
from worldbridge.train.checkpoint import Checkpoint, write_checkpoint
from worldbridge.train.config import ExperimentConfig
from worldbridge.train.grid import expand
from worldbridge.train.policy import store_spaces
from worldbridge.train.result import RunResult
from worldbridge.train.seeds import Purpose, derive_seed
from worldbridge.train.stopping import StopRequest, deferring_signals
from worldbridge.train.tensorboard import TensorBoard
from worldbridge.train.training import Training
from worldbridge.worlds.loading import import_plugin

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
    stop: StopRequest | None = None,
) -> RunResult:
    """Train as `config` says, writing a trace and a checkpoint under `output_dir` ("runs").

    Ctrl-C and SIGTERM write a checkpoint before they take effect, unless the caller brings `stop`.
    """
    runs = expand(config)
    if len(runs) > 1:
        raise InvalidInput(f"this document makes {len(runs)} runs. Pass it to run_sweep.")
    config, folder = runs[0], None if output_dir is None else Path(output_dir)
    for plugin in plugins:
        import_plugin(plugin)
    began = time.monotonic()
    with deferring_signals(stop) as stop, config.source.locating(), ExitStack() as held:
        path = run_files.find_resumable(config, folder) if resume else None
        if path:
            held.enter_context(run_files.sole_writer(path))
            if earlier := ended_before(config, path, new_world):
                return earlier
        run = _Run(config, Assembly(config, plugins), held, stop, new_world, on_progress)
        path = run.execute(path, run_files.wanted_path(config, folder))
        result = RunResult.of_trace(config, path, seconds=time.monotonic() - began)
    assert result is not None
    return result


def ended_before(config: ExperimentConfig, path: Path, new_world: bool) -> RunResult | None:
    """The result of the run at `path`, if resuming it has nothing to add."""
    result = RunResult.of_trace(config, path, skipped=True)
    if result and result.status == "finished" and result.steps >= config.rollout.total_steps:
        return result
    return result if result and result.status == "ended_early" and not new_world else None


def check_experiment(config: ExperimentConfig, plugins: Sequence[str]) -> None:
    """Raise the mistake, if any, that this run would meet before its first step."""
    with config.source.locating():
        assembly = Assembly(config, plugins)
        with closing(assembly.make_env()) as env:
            assembly.check_loading(assembly.make_learner(spaces_of(env)), spaces_of(env))


class _Run:
    def __init__(
        self,
        config: ExperimentConfig,
        assembly: Assembly,
        held: ExitStack,
        stop: StopRequest,
        new_world: bool,
        on_progress: Callable[[int], None],
    ) -> None:
        self._config, self._assembly, self._held, self._stop = config, assembly, held, stop
        self._may_renew = new_world or config.rollout.auto_reset
        self._on_progress = on_progress
        self._board = TensorBoard() if config.run.tensorboard else None
        self._training: Training | None = None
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
            with ExitStack() as worlds:
                try:
                    return self._train(self._start(worlds, cause))
                except _LOST as error:
                    if self._training is None:
                        raise
                    if self._training is not before and not self._training.saves_world:
                        self._checkpoint(self._training, None)
                    if self._stop:
                        return self._end(self._training)
                    self._allow_restart(self._training, error)
                    cause = f"the simulator was restarted after: {error}"
            if self._training is before:
                time.sleep(min(2.0**self._restarts, 30))

    def _allow_restart(self, training: Training, error: BridgeError) -> None:
        limit = self._config.run.max_restarts
        if not training.saves_world and not self._may_renew:
            raise type(error)(f"{error}\n{_NEW_WORLD}") from error
        if self._restarts == limit:
            raise type(error)(
                f"{error}\nThe simulator was restarted {limit} times, which is run.max_restarts. "
                "Pass --resume to go on."
            ) from error
        self._restarts += 1
        logger.warning("%s\nRestarting the simulator (%d of %d).", error, self._restarts, limit)

    def _start(self, worlds: ExitStack, cause: str) -> Training:
        """Make the env and the learner, as of the checkpoint if there is one."""
        config, saved = self._config, self._read_checkpoint()
        facts = saved.facts if saved else {}
        step = facts["recorder"]["steps"] if saved else 0
        has_steps_left = step < config.rollout.total_steps
        if saved and has_steps_left and saved.world is None and not self._may_renew:
            raise InvalidInput(f"cannot resume {self._path}. {_NEW_WORLD}")
        self._assembly.known_worlds.digests |= facts.get("worlds", {})
        worlds.enter_context(own_random_numbers(derive_seed(config.seed, Purpose.GLOBAL, step)))
        env = worlds.enter_context(closing(self._assembly.make_env(config.rollout.num_envs)))
        if keeps_learner := self._training is not None and not can_save(self._training.learner):
            learner = self._training.learner
        else:
            learner = self._assembly.make_learner(spaces_of(env))
            if saved:
                saved.load_into(learner)
            else:
                self._assembly.check_loading(learner, spaces_of(env))
        self._about = {
            "learner_seed": self._assembly.learner_seed,
            "spaces": store_spaces(*spaces_of(env)),
            "worlds": self._assembly.known_worlds.digests,
            "metadata": self._assembly.secrets.conceal(dict(env.metadata)),
        }
        recorder = self._open_trace(saved, getattr(env, "num_envs", 1), wants_shifts(learner))
        training = self._training = Training(
            config, self._assembly, env, learner, recorder, facts.get("passed", {}), self._stop
        )
        if self._board:
            training.on_figures = self._board.log
        if has_steps_left:
            training.begin(saved.world if saved else None)
        if not saved:
            self._checkpoint(training, training.save_world())
        elif has_steps_left and (saved.world is None or config.env.wrappers or keeps_learner):
            recorder.event("break", reason=cause, world="restored" if saved.world else "new")
        return training

    def _read_checkpoint(self) -> Checkpoint | None:
        if self._path is None or (header := run_files.read_header(self._path)) is None:
            return None
        if (path := checkpoint_of(self._path)).exists():
            saved = Checkpoint.read(path)
            if saved.facts["started"] != header["started"]:
                raise InvalidInput(f"{path} belongs to another run than {self._path}.")
            return saved
        if b'{"step"' in self._path.read_bytes():
            raise InvalidInput(f"cannot resume {self._path}: {path} is gone.")
        return None

    def _open_trace(self, saved: Checkpoint | None, worlds: int, told: bool) -> Recorder:
        if self._path is None:
            self._path = claim(self._wanted)
            self._held.enter_context(run_files.sole_writer(self._path))
        if self._training:
            self._training.recorder.trace.close()
        elif self._board:
            self._board.open(self._path)
            self._held.callback(self._board.close)
        stored = self._config.stored()
        world = {"world": self._assembly.known_worlds.digest} if self._config.env.address else {}
        header = run_files.read_header(self._path) or make_header(
            stored, told_of_shifts=told, **world
        )
        self._header = header | {"config": stored}
        kept = saved.facts["trace_bytes"] if saved else 0
        trace = run_files.reopen(self._path, self._header, kept)
        recorder = Recorder(trace, worlds, self._assembly.secrets.conceal)
        if saved:
            recorder.set_state(saved.facts["recorder"])
        return recorder

    def _train(self, training: Training) -> None:
        pace = self._config.run.checkpoint_seconds
        due = time.monotonic() + (1.0 if pace is None else pace)
        for _ in training.windows():
            self._on_progress(training.recorder.steps)
            if (began := time.monotonic()) >= due:
                self._checkpoint(training, training.save_world())
                now = time.monotonic()
                due = now + (max(1.0, (now - began) / _CHECKPOINT_SHARE) if pace is None else pace)
        if hasattr(training.env, "observation"):
            self._checkpoint(training, training.save_world())
        if training.recorder.steps >= self._config.rollout.total_steps or training.env.is_over:
            training.probe_at_end()
        self._end(training)

    def _end(self, training: Training) -> None:
        recorder = training.recorder
        restarts = {"restarts": self._restarts} if self._restarts else {}
        if recorder.steps >= self._config.rollout.total_steps:
            recorder.end("finished", **restarts)
        elif training.env.is_over:
            reason = (
                f"an episode ended after {recorder.steps} steps, and rollout.auto_reset is off. "
                "Set it to true to go on into the next episode."
            )
            recorder.end("ended_early", reason=reason, **restarts)
        else:
            recorder.end("interrupted", reason="pass --resume to go on.", **restarts)

    def _checkpoint(self, training: Training, world: Any) -> None:
        recorder = training.recorder
        facts = self._about | {
            "config": self._header["config"],
            "started": self._header["started"],
            "trace_bytes": recorder.trace.sync() - len(json_line(self._header)),
            "recorder": recorder.get_state(),
            "passed": training.passed,
        }
        write_checkpoint(checkpoint_of(recorder.trace.path), facts, world, training.learner)

    def _record_failure(self, error: BaseException, is_new: bool) -> None:
        if self._training is None:
            return
        recorder = self._training.recorder
        status = "interrupted" if isinstance(error, KeyboardInterrupt) else "failed"
        with suppress(BridgeError):
            recorder.end(status, reason=f"{type(error).__name__}: {error}")
        if is_new and recorder.steps == 0 and isinstance(error, InvalidInput):
            recorder.trace.path.unlink()
            checkpoint_of(recorder.trace.path).unlink(missing_ok=True)
