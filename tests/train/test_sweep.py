import os
import signal
import subprocess
import sys
from contextlib import ExitStack

import psutil
import pytest

from tests.processes import eventually
from tests.train.experiments import (
    WORLDS,
    command,
    document,
    lines_of,
    size_of,
    start,
    steps_of,
)
from worldbridge.protocol.errors import InvalidInput
from worldbridge.train import expand, run_experiment, run_sweep


def test_seeds_and_a_grid_expand_to_named_runs():
    grid = {"env.kwargs.noise": [0, 1e-3], "algorithm": {"a": "random", "b/c": {"name": "ppo"}}}
    runs = expand(document(run__seeds=[3, 4], run__grid=grid))
    assert len(runs) == 8
    last = runs[-1]
    assert (last.run.name, last.seed) == ("test/env.kwargs.noise=0.001,algorithm=b_c", 4)
    assert (last.env.kwargs, last.algorithm.name) == ({"noise": 1e-3}, "ppo")


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        ({"rollout.total_step": [1]}, "mean 'total_steps'"),
        ({"algorithm.name": ["random", "randon"]}, "mean 'random'"),
        ({"env.kwargs.noise": [1, 1]}, "share a folder"),
        ({f"env.kwargs.{key}": list(range(100)) for key in "abc"}, "1,000,000 runs"),
    ],
)
def test_a_mistake_anywhere_in_the_grid_is_reported_before_any_run(tmp_path, grid, message):
    with pytest.raises(InvalidInput, match=message):
        run_sweep(document(run__grid=grid), tmp_path)
    assert not list(tmp_path.iterdir())


def test_a_sweep_gives_a_world_numbers_as_keys_as_a_single_run_does(tmp_path):
    [result] = run_sweep(document("PaysByAction", kwargs={"pays": {0: 3.0, 1: 3.0}}), tmp_path)
    assert {line["reward"] for line in steps_of(result.trace_path)} == {3}


def test_a_crashed_run_stops_no_other_and_resume_does_only_that_one(tmp_path):
    kwargs = {"once": str(tmp_path / "died")}
    config = document("Restorable", kwargs=kwargs, run__grid={"env.kwargs.fail_at": [3, -1]})
    code, out, err = command(config, tmp_path)
    assert code == 1
    assert (
        "[1/2] test/env.kwargs.fail_at=3 seed 0 failed: the run's process exited with code 7" in err
    )
    assert "[2/2] test/env.kwargs.fail_at=-1 seed 0: 20 steps" in out
    results = run_sweep(config, tmp_path / "runs", resume=True)
    assert [(result.steps, result.skipped) for result in results] == [(20, False), (20, True)]
    assert len(list(tmp_path.rglob("*.jsonl"))) == 2


def test_a_sweep_keeps_to_the_cores_it_was_given_and_equals_single_runs(tmp_path, monkeypatch):
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "1")
    config = document(algorithm="OwnLoop", kwargs={"noise": 1}, run__seeds=[0, 1])
    results = run_sweep(config, tmp_path)
    assert {result.window_metrics[0]["threads"] for result in results} == {"1"}
    alone = run_experiment(expand(config)[1], tmp_path)
    assert steps_of(results[1].trace_path) == steps_of(alone.trace_path)


def test_list_and_index_serve_a_job_array(tmp_path):
    config = document(run__seeds=[5, 6, 7])
    assert command(config, tmp_path, "--list")[1].splitlines()[2] == "2\ttest\tseed 7"
    assert command(config, tmp_path, "--index", "2")[1].startswith("[3/3] test seed 7: 20 steps")
    assert [path.name for path in tmp_path.rglob("*.jsonl")] == ["seed-7.jsonl"]
    assert command(config, tmp_path, "--index", "3")[0] == 2


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
@pytest.mark.parametrize("name", ["SIGTERM", "SIGKILL"])
def test_the_runs_of_a_stopped_or_killed_sweep_checkpoint_and_end(tmp_path, name):
    config = document("Restorable", steps=10**6, kwargs={"delay": 0.002}, run__seeds=[0, 1])
    trace = tmp_path / "runs/test/seed-0.jsonl"
    with start(config, tmp_path, "--jobs", "1") as process:
        assert eventually(lambda: size_of(trace) > 3000, 120)
        children = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(signal.Signals[name])
        # The children share these pipes, so this waits for them too.
        process.communicate(timeout=60)
    assert children
    assert lines_of(trace)[-1]["status"] == "interrupted"
    assert not trace.with_name("seed-1.jsonl").exists()


@pytest.fixture
def scheduler(tmp_path):
    """A Dask scheduler on loopback, with two workers whose folder is not ours."""
    import distributed

    elsewhere = tmp_path / "elsewhere"
    elsewhere.mkdir()
    options = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=0, **options) as cluster, ExitStack() as ending:
        worker = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address]
        worker += ["--host", "127.0.0.1", "--nthreads", "1", "--no-nanny", "--no-dashboard"]
        worker += ["--dashboard-address", "127.0.0.1:0", "--local-directory", str(elsewhere)]
        for _ in range(2):
            process = ending.enter_context(subprocess.Popen(worker, cwd=elsewhere))
            ending.callback(process.kill)
        cluster.wait_for_workers(2, timeout=60)
        yield cluster.scheduler_address


def test_a_cluster_runs_and_resumes_a_sweep_with_no_shared_disk(tmp_path, scheduler):
    config = document(steps=10, kwargs={"noise": 1}, run__seeds=[0, 1]).updated(
        {"env.id": "runner_worlds:Restorable", "algorithm.name": "runner_worlds:OwnLoop"}
    )
    options = {"plugins": [WORLDS], "cluster": scheduler}
    first = run_sweep(config, tmp_path / "runs", **options)
    assert {result.window_metrics[0]["cwd"] for result in first} == {str(tmp_path / "elsewhere")}
    alone = run_experiment(expand(config)[1], tmp_path)
    assert steps_of(first[1].trace_path) == steps_of(alone.trace_path)
    longer = config.updated({"rollout.total_steps": 20})
    unbroken = run_experiment(expand(longer)[1], tmp_path / "unbroken")
    for result in run_sweep(longer, tmp_path / "runs", **options, resume=True):
        assert result.trace_path == tmp_path / f"runs/test/seed-{result.seed}.jsonl"
        assert [line["step"] for line in steps_of(result.trace_path)] == list(range(20))
        assert result.window_metrics[2]["first"] == unbroken.window_metrics[2]["first"]
    assert not list((tmp_path / "elsewhere").rglob("*.jsonl"))
