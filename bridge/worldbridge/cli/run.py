"""`worldbridge run`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from worldbridge.cli.progress import progress_bar
from worldbridge.cli.terminal import plain

if TYPE_CHECKING:
    from worldbridge.train import RunResult


def run(
    config: Annotated[Path, typer.Option(metavar="FILE", help="The experiment document.")],
    output_dir: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Where traces go.", show_default="runs")
    ] = None,
    plugin: Annotated[
        list[str] | None,
        typer.Option(metavar="MODULE_OR_FILE", help="Import this first, here and in workers."),
    ] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="a.b=VALUE", help="Replace a value of the document."),
    ] = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Go on from each checkpoint; skip finished runs.")
    ] = False,
    new_world: Annotated[
        bool, typer.Option("--new-world", help="Go on although the world has changed or been lost.")
    ] = False,
    tensorboard: Annotated[
        bool, typer.Option("--tensorboard", help="Also log to TensorBoard, beside each trace.")
    ] = False,
    list_runs: Annotated[
        bool, typer.Option("--list", help="Print each run with its index, and run none.")
    ] = False,
    index: Annotated[
        int | None, typer.Option(min=0, metavar="I", help="Do only this run, counted from 0.")
    ] = None,
    jobs: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Runs at a time.", show_default="cores")
    ] = None,
    cluster: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
    ] = None,
) -> None:
    """Train as an experiment document says, and write a trace for each run.

    Example: worldbridge run --config examples/shifting_cartpole.yaml --set run.seeds=[0,1]
    """
    from worldbridge.cli.settings import parse_settings
    from worldbridge.protocol.errors import InvalidInput
    from worldbridge.train import ExperimentConfig, expand, run_experiment, run_sweep
    from worldbridge.train.running.env_builder import import_plugins
    from worldbridge.train.running.stopping import StopRequest

    import_plugins(plugin or ())
    changes = parse_settings(settings or []) | ({"run.tensorboard": True} if tensorboard else {})
    document = ExperimentConfig.from_file(config, changes)
    runs = expand(document)
    if index is not None and index >= len(runs):
        raise InvalidInput(f"--index {index} is past this document's last run, {len(runs) - 1}.")
    if list_runs:
        for number, each in enumerate(runs):
            print(f"{number}\t{each.run.name}\tseed {each.seed}")
        return

    first, chosen = (0, document) if index is None else (index, runs[index])
    stop, results = StopRequest(), []
    options: dict[str, Any] = {"plugins": plugin or (), "resume": resume, "new_world": new_world}

    def report(number: int, result: "RunResult") -> None:
        results.append(result)
        _print_result(first + number, len(runs), result)
        advance(len(results))

    with stop.on_signals():
        if cluster or (index is None and len(runs) > 1):
            count = len(runs) if index is None else 1
            with progress_bar(document.run.name, count, "runs") as advance:
                options |= {"jobs": jobs, "cluster": cluster, "on_result": report}
                run_sweep(chosen, output_dir, **options, stop=stop)
        else:
            count = runs[first].rollout.total_steps
            with progress_bar(chosen.run.name, count, "steps") as advance:
                only = run_experiment(chosen, output_dir, **options, on_progress=advance, stop=stop)
            report(0, only)
    statuses = {result.status for result in results}
    if stop.signal:
        raise typer.Exit(128 + stop.signal)
    if statuses & {"failed", "interrupted", "invalid"}:
        raise typer.Exit(2 if "invalid" in statuses else 1)


def _print_result(index: int, count: int, result: "RunResult") -> None:
    from worldbridge.train.returns import describe_return

    title = f"[{index + 1}/{count}] {result.name}" + (f" seed {result.seed}" if count > 1 else "")
    if result.status in ("failed", "invalid"):
        print(f"{title}: failed", flush=True)
    elif path := result.trace_path:
        is_plain = count == 1 and path.name == f"seed-{result.seed}.jsonl"
        regimes = len(result.regimes)
        print(
            f"{title}: {result.steps} steps, {regimes} configuration{'s' * (regimes != 1)}, "
            + ("done before" if result.skipped else f"{result.seconds:.1f}s")
            + f" -> {path.parent if is_plain else path}",
            flush=True,
        )
        print(f"{title}: {describe_return(result)}", flush=True)
    if result.reason:
        typer.echo(f"{title} {result.status.replace('_', ' ')}: {plain(result.reason)}", err=True)
