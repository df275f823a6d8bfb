"""Runs all of a document's runs, on this machine's cores or on a Dask cluster."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from os import PathLike
from pathlib import Path
from typing import Any

from worldbridge.protocol.errors import InvalidInput
from worldbridge.train.document.config import ExperimentConfig
from worldbridge.train.document.grid import expand
from worldbridge.train.running.env_builder import import_plugins
from worldbridge.train.running.runner import check_experiment, ended_before
from worldbridge.train.running.stopping import StopRequest, deferring_signals
from worldbridge.train.storage import run_files
from worldbridge.train.storage.result import RunResult
from worldbridge.train.sweeps.job import failure, run_job
from worldbridge.transport.processes import usable_cores

Runs = dict[int, ExperimentConfig]


def run_sweep(
    config: ExperimentConfig,
    output_dir: str | PathLike[str] | None = None,
    *,
    plugins: Sequence[str] = (),
    resume: bool = False,
    new_world: bool = False,
    jobs: int | None = None,
    cluster: str | None = None,
    on_result: Callable[[int, RunResult], None] = lambda index, result: None,
    stop: StopRequest | None = None,
) -> list[RunResult]:
    """Run each of `expand(config)` in a process of its own, and give the results in that order.

    A failed run is a result like any other. Your own algorithms and worlds must come from
    `plugins` or be named as `module:name`, since the runs do not share this process.
    """
    folder = None if output_dir is None else Path(output_dir)
    pending, results = dict(enumerate(expand(config))), {}
    import_plugins(plugins)
    for index, run in list(pending.items()) if resume else ():
        path = run_files.find_resumable(run, folder)
        if path and (earlier := ended_before(run, path, new_world)):
            results[index] = earlier
            on_result(index, earlier)
            del pending[index]
    options = {"output_dir": folder, "plugins": list(plugins), "resume": resume}
    options |= {"new_world": new_world}
    if not cluster:
        _check_each_point(pending, plugins)
    with deferring_signals(stop) as stop:
        if cluster:
            from worldbridge.train.sweeps.cluster import run_on_cluster

            arriving = run_on_cluster(cluster, pending, options, stop)
        else:
            arriving = _run_here(pending, options, jobs, stop)
        for index, result in arriving:
            results[index] = result
            on_result(index, result)
    return [results[index] for index in sorted(results)]


def _check_each_point(runs: Runs, plugins: Sequence[str]) -> None:
    for run in {run.run.name: run for run in runs.values()}.values():
        try:
            check_experiment(run, plugins)
        except InvalidInput as error:
            raise InvalidInput(f"{run.run.name}: {error}") from None
        except Exception:
            # No mistake of the document's: that run will report it, and the rest go on.
            continue


def _run_here(
    runs: Runs, options: dict[str, Any], jobs: int | None, stop: StopRequest
) -> Iterator[tuple[int, RunResult]]:
    cores = usable_cores()
    jobs = max(1, min(jobs or cores, len(runs)))
    threads = max(1, cores // jobs)
    pool = ThreadPoolExecutor(jobs)
    abandoned = False
    try:
        futures = {
            pool.submit(run_job, run, options, threads, lambda: abandoned or bool(stop)): index
            for index, run in runs.items()
        }
        for future in as_completed(futures):
            index, error = futures[future], future.exception()
            yield index, failure(runs[index], error) if error else future.result()
    finally:
        abandoned = True
        pool.shutdown(cancel_futures=True)
