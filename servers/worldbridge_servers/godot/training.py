"""`worldbridge godot train`: a run with settings that suit most games, which tells its return."""

import _thread
import collections
import contextlib
import itertools
import json
import os
import re
import signal
import sys
import threading
from pathlib import Path

import msgspec

import worldbridge
from worldbridge.protocol.errors import InvalidInput
from worldbridge.train import ExperimentConfig, run_experiment
from worldbridge_servers.godot.project import Project
from worldbridge_servers.godot.simulator import resource_path

FOLDER = "training"
DOCUMENT = """\
# How this scene is trained. Change it as you like: it is never overwritten.
env:
  launch: "godot:."
  kwargs: {{scene: {scene}}}
  per_agent: {per_agent}
algorithm:
  name: ppo
  params: {{learning_rate: 1.0e-3, batch_size: 256, n_epochs: 6, gamma: 0.97, ent_coef: 0.005}}
rollout: {{num_envs: {num_envs}, total_steps: 50000, window_steps: 250, auto_reset: true}}
run: {{name: {name}, seed: 0}}
"""
_REPORTS = 100
_AVERAGED_EPISODES = 100


class ReturnReport:
    """Follows a trace as it is written, and prints the mean return of its latest episodes."""

    def __init__(self, trace: Path, total_steps: int) -> None:
        self._trace, self._total_steps = trace, total_steps
        self._offset = self._reported = 0
        self._running: dict[int, float] = collections.defaultdict(float)
        self._returns: collections.deque[float] = collections.deque(maxlen=_AVERAGED_EPISODES)

    def __call__(self, step: int) -> None:
        if step - self._reported >= self._total_steps / _REPORTS:
            self.print(step)

    def print(self, step: int) -> None:
        if step == self._reported:
            return
        self._read()
        self._reported = step
        returns = self._returns or self._running.values()
        if returns:
            mean = sum(returns) / len(returns)
            note = "" if self._returns else " so far, and no episode has ended"
            print(f"step {step} of {self._total_steps}: return {mean:.3f}{note}", flush=True)

    def _read(self) -> None:
        with contextlib.suppress(FileNotFoundError), self._trace.open("rb") as file:
            file.seek(self._offset)
            for line in itertools.takewhile(lambda line: line.endswith(b"\n"), file):
                self._offset += len(line)
                row = msgspec.json.decode(line)
                if "reward" in row and "event" not in row:
                    world = row.get("env", 0)
                    self._running[world] += row["reward"]
                    if row.get("terminated") or row.get("truncated"):
                        self._returns.append(self._running.pop(world))


def train_scene(
    project: Project, scene: str | None, steps: int | None, stop_on_input: bool
) -> bool:
    """Train into training/SCENE/run-N.jsonl. Returns whether that left a policy."""
    project.require_addon()
    document = _find_or_write_document(project, scene)
    runs = document.with_suffix("")
    numbers = (re.match(r"run-(\d+)", path.name) for path in runs.glob("run-*"))
    trace = runs / f"run-{1 + max((int(found[1]) for found in numbers if found), default=0)}.jsonl"
    changes: dict[str, object] = {
        "env.launch": f"godot:{project.folder}",
        "run.trace_path": str(trace),
    }
    if steps is not None:
        changes["rollout.total_steps"] = steps
    config = ExperimentConfig.from_file(document, changes)
    report = ReturnReport(trace, config.rollout.total_steps)
    listener = threading.Thread(target=_interrupt_on_input, daemon=True)

    def on_progress(step: int) -> None:
        # Not sooner: on Windows, a thread that waits for input can hang the learner's imports.
        if stop_on_input and listener.ident is None:
            listener.start()
        report(step)

    signal.signal(signal.SIGINT, signal.default_int_handler)
    with contextlib.suppress(KeyboardInterrupt):
        result = run_experiment(config, on_progress=on_progress)
        report.print(result.steps)
        if result.reason:
            print(result.reason, file=sys.stderr)
        if result.status == "failed":
            return False
    checkpoint = trace.with_suffix(".checkpoint")
    print(f"saved {checkpoint}" if checkpoint.exists() else "stopped with nothing to save")
    return checkpoint.exists()


def _find_or_write_document(project: Project, scene: str | None) -> Path:
    path = project.main_scene if scene is None else resource_path(scene, project.folder)
    path = project.path_of_uid(path) if path.startswith("uid://") else path
    if not (project.folder / path.removeprefix("res://")).is_file():
        problem = f"has no scene {path}" if path else "has no main scene"
        raise InvalidInput(f"{project.folder} {problem}. Name one with --scene.")
    # The dock works out the same name.
    name = re.sub(r"[^A-Za-z0-9_-]", "_", path.removeprefix("res://").rpartition(".")[0])
    document = project.folder / FOLDER / f"{name}.yaml"
    os.environ["WORLDBRIDGE_SETTING_PREFIX"] = f"{FOLDER}/{document.name}'s env.kwargs."
    if document.exists():
        return document
    world = f"godot:{project.folder}"
    with contextlib.closing(worldbridge.launch_vector(world, per_agent=True, scene=path)) as envs:
        has_several_agents = envs.num_envs > 1
    text = DOCUMENT.format(
        scene=json.dumps(path),
        name=json.dumps(name),
        per_agent=json.dumps(has_several_agents),
        num_envs=1 if has_several_agents else 4,
    )
    try:
        document.parent.mkdir(exist_ok=True)
        if not any(document.parent.iterdir()):  # Else it may be a folder of the game's own.
            (document.parent / ".gdignore").touch()
        document.write_text(text, "utf-8")
    except OSError as error:
        raise InvalidInput(f"cannot write {document}: {error.strerror}.") from None
    return document


def _interrupt_on_input() -> None:
    os.read(0, 1)
    _thread.interrupt_main()
