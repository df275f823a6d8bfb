"""`worldbridge train`"""

import itertools
import re
import signal
import threading
from pathlib import Path
from typing import Annotated, Any

import typer

from worldbridge.cli.settings import parse_settings
from worldbridge.cli.target import Plugins, Settings, Target, is_address, reaching
from worldbridge.cli.terminal import plain
from worldbridge.protocol.errors import InvalidInput

_DEFAULT_STEPS = 1_000_000
_STEPS_UNTIL_STOPPED = 1_000_000_000


def train(
    world: Target,
    steps: Annotated[
        int | None,
        typer.Option(
            min=1, help="Stop after so many, in all worlds together.", show_default="1,000,000"
        ),
    ] = None,
    minutes: Annotated[float | None, typer.Option(help="Stop after so long.")] = None,
    seed: Annotated[int, typer.Option(min=0, help="Of the worlds and the learner.")] = 0,
    output_dir: Annotated[
        Path, typer.Option(metavar="DIR", help="Where the run's folder goes.")
    ] = Path("runs"),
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
    count = steps or (_STEPS_UNTIL_STOPPED if minutes else _DEFAULT_STEPS)
    text = suggest_document(env, observations, actions, agents, count, {"name": name, "seed": seed})
    config, folder = ExperimentConfig.from_yaml(text), output_dir / name
    document = folder / "experiment.yaml"
    try:
        folder.mkdir(parents=True)
        document.write_text(text, "utf-8")
    except OSError as error:
        raise InvalidInput(f"cannot write {document}: {error.strerror}.") from None
    print(f"training ppo on {plain(world)}, as {document} says", flush=True)

    rows, total = agents or config.rollout.num_envs, config.rollout.total_steps
    report = ReturnReport(None if count == _STEPS_UNTIL_STOPPED else total, 20, rows)
    stop = StopRequest()
    timer = threading.Timer((minutes or 0) * 60, stop.set, [signal.SIGINT])
    timer.daemon = True
    if minutes:
        timer.start()
    with stop.on_signals():
        result = run_experiment(
            config, output_dir, plugins=plugin or (), on_event=report, stop=stop
        )
    timer.cancel()
    print(f"watch it with: worldbridge play {folder}")
    print(f"{result.steps * rows} steps in {result.seconds:.1f}s: {describe_return(result)}")
    if stop.signal == signal.SIGTERM:
        raise typer.Exit(128 + stop.signal)


def _ask_spaces(
    world: str, settings: list[str] | None, plugins: list[str] | None
) -> tuple[Any, Any, int | None]:
    """The first agent's two spaces, and the number of agents in a multi-agent world."""
    from worldbridge.client.description import ask_description
    from worldbridge.client.episodes import Agents

    with reaching(world, settings, plugins, {}) as endpoint:
        description = ask_description(endpoint)
    agents = Agents(description)
    count = len(agents.names) if description.multi_agent else None
    return agents.observation_layouts[0].space, agents.action_layouts[0].space, count


def _free_name(output_dir: Path, world: str) -> str:
    """A folder of its own for each run, named after the world."""
    last = world if is_address(world) else re.split(r"[:/\\]", world.rstrip("/\\"))[-1]
    stem = re.sub(r"[^\w-]+", "-", last).strip("-")[:60] or "world"
    names = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
    return next(name for name in names if not (output_dir / name).exists())
