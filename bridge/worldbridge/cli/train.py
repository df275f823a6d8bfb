"""`worldbridge train`"""

import itertools
import math
import os
import re
import shlex
import signal
import threading
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from worldbridge.cli.settings import parse_settings
from worldbridge.cli.target import Plugins, Settings, Target, is_address, reaching
from worldbridge.cli.terminal import plain
from worldbridge.protocol.errors import InvalidInput

if TYPE_CHECKING:
    from worldbridge.train.running.stopping import StopRequest

_DEFAULT_STEPS = 1_000_000
_STEPS_UNTIL_STOPPED = 1_000_000_000
_SAYS_NOTHING = re.compile(r"((\.py)?:(make|(make_|parallel_|raw_)?env)|[/\\]project\.godot)$")


def train(
    world: Target,
    steps: Annotated[
        int | None,
        typer.Option(
            min=1, help="Stop after so many, in all worlds together.", show_default="1,000,000"
        ),
    ] = None,
    minutes: Annotated[float | None, typer.Option(help="Stop after so long.")] = None,
    seed: Annotated[
        int | None, typer.Option(min=0, help="Of the worlds and the learner.", show_default="0")
    ] = None,
    output_dir: Annotated[
        Path, typer.Option(metavar="DIR", help="Where the run's folder goes.")
    ] = Path("runs"),
    document: Annotated[
        Path | None,
        typer.Option(
            "--config",
            metavar="FILE",
            help="Keep the chosen settings here, to be edited. If it exists, train as it says.",
            show_default="a new one in the run's folder",
        ),
    ] = None,
    stop_on_input: Annotated[
        bool,
        typer.Option("--stop-on-input", help="Save and stop at a line, or the end, of the input."),
    ] = False,
    settings: Settings = None,
    plugin: Plugins = None,
) -> None:
    """Train an agent with settings chosen from the world's spaces. Ctrl-C stops and saves it.

    Example: worldbridge train CartPole-v1 --steps 100000
    """
    if minutes is not None and not 0 < minutes * 60 < threading.TIMEOUT_MAX:
        raise InvalidInput(f"--minutes takes a finite number above 0, not {minutes}.")
    from worldbridge.train import ExperimentConfig, run_experiment
    from worldbridge.train.document.suggestion import suggest_document
    from worldbridge.train.returns import ReturnReport, describe_return
    from worldbridge.train.running.stopping import StopRequest

    env: dict[str, Any] = {"address" if is_address(world) else "launch": world}
    env |= {"kwargs": parse_settings(settings)} if settings else {}
    observations, actions, agents = _ask_spaces(world, settings, plugin)
    name = _free_name(output_dir, world)
    folder, run = output_dir / name, {"name": name, "seed": seed or 0}
    document = document or folder / "experiment.yaml"
    count = steps or (_STEPS_UNTIL_STOPPED if minutes else None)
    if not document.exists():
        chosen = suggest_document(env, observations, actions, agents, count or _DEFAULT_STEPS, run)
        _write(document, chosen)
    # What the command line says holds for a document that an earlier run wrote, too.
    changes = {f"env.{route}": env.get(route) for route in ("id", "launch", "address")}
    changes |= {f"env.kwargs.{key}": value for key, value in env.get("kwargs", {}).items()}
    changes |= {"env.per_agent": bool(agents) or None, "run.name": name, "run.trace_path": None}
    changes |= {} if seed is None else {"run.seed": seed}
    config = ExperimentConfig.from_file(document, changes)
    rows = config.rollout.num_envs * (agents or 1)
    if count:
        config = config.updated({"rollout.total_steps": math.ceil(count / rows)})
    algorithm = plain(config.algorithm.name)
    print(f"training {algorithm} on {plain(world)}, as {document} says", flush=True)

    total = config.rollout.total_steps
    report = ReturnReport(None if total * rows >= _STEPS_UNTIL_STOPPED else total, 20, rows)
    stop = StopRequest()
    timer = threading.Timer((minutes or 0) * 60, stop.set, [signal.SIGINT])
    timer.daemon = True
    if minutes:
        timer.start()
    listener = threading.Thread(target=_stop_on_input, args=[stop], daemon=True)

    def on_progress(_steps: int) -> None:
        # Not sooner: on Windows, a thread that waits for input can hang the learner's imports.
        if stop_on_input and listener.ident is None:
            listener.start()

    with stop.on_signals():
        result = run_experiment(
            config,
            output_dir,
            plugins=plugin or (),
            on_progress=on_progress,
            on_event=report,
            stop=stop,
        )
    timer.cancel()
    if result.status == "ended_early":
        typer.echo(plain(result.reason), err=True)
    print(f"watch it with: worldbridge play {shlex.quote(str(folder))}")
    print(f"{result.steps * rows} steps in {result.seconds:.1f}s: {describe_return(result)}")
    if stop.signal == signal.SIGTERM:
        raise typer.Exit(128 + stop.signal)


def _write(document: Path, text: str) -> None:
    try:
        document.parent.mkdir(parents=True, exist_ok=True)
        document.write_text(text, "utf-8")
    except OSError as error:
        raise InvalidInput(f"cannot write {document}: {error.strerror}.") from None


def _stop_on_input(stop: "StopRequest") -> None:
    os.read(0, 1)
    stop.set(signal.SIGINT)


def _ask_spaces(
    world: str, settings: list[str] | None, plugins: list[str] | None
) -> tuple[Any, Any, int | None]:
    """The first agent's two spaces, and the number of agents in a multi-agent world."""
    from worldbridge.client.description import ask_description
    from worldbridge.client.episodes import Agents

    with reaching(world, settings, plugins, {}) as endpoint:
        description = ask_description(endpoint)
    if description.multi_agent and description.takes_turns:
        raise InvalidInput(
            f"the agents of {world} take turns, and train needs all to act at every step. Wrap it "
            "as a world of one agent with a fixed opponent, or write a loop over launch_parallel."
        )
    agents = Agents(description)
    count = len(agents.names) if description.multi_agent else None
    return agents.observation_layouts[0].space, agents.action_layouts[0].space, count


def _free_name(output_dir: Path, world: str) -> str:
    """A folder of its own for each run, named after the world."""
    named = _SAYS_NOTHING.sub("", world.rstrip("/\\"))
    last = world if is_address(world) else re.split(r"[:/\\]", named)[-1]
    stem = re.sub(r"[^\w-]+", "-", last).strip("-")[:60] or "world"
    names = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
    return next(name for name in names if not (output_dir / name).exists())
