import os
import random
import re
import shutil
import signal
import subprocess
import time
import zipfile

import pytest

import worldbridge
from tests.processes import WORLDBRIDGE, eventually
from tests.train.experiments import (
    WORLDS,
    command,
    document,
    events_of,
    lines_of,
    schedule,
    size_of,
    start,
    steps_of,
)
from worldbridge.evaluate import score_traces
from worldbridge.protocol.errors import InvalidInput, SimulatorDied
from worldbridge.train import run_experiment

posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and resource limits")
CYCLE = schedule(("a", 13, {}), ("b", 9, {"pay": {"sine": [0, 2]}}), order="cycle")


def climbing(world, steps, kwargs=None, **settings):
    kwargs = {"noise": 1, **(kwargs or {})}
    return document(
        world,
        steps=steps,
        algorithm="discrete_hill_climbing",
        kwargs=kwargs,
        regime=CYCLE,
        **settings,
    )


@pytest.mark.parametrize(("route", "worlds"), [("id", 1), ("id", 2), ("launch", 2)])
def test_a_longer_run_goes_on_exactly_as_if_it_had_never_stopped(tmp_path, route, worlds):
    config = climbing("Restorable", 100, {"lifetime": 10}, route=route).updated(
        {"rollout.auto_reset": True, "rollout.num_envs": worlds}
    )
    config = config.updated({"probes.steps": 2}) if route == "id" else config
    whole = run_experiment(config, tmp_path / "whole")
    run_experiment(config.updated({"rollout.total_steps": 30}), tmp_path)
    resumed = run_experiment(config, tmp_path, resume=True)

    assert lines_of(resumed.trace_path)[1:] == lines_of(whole.trace_path)[1:]
    assert lines_of(resumed.trace_path)[0]["config"]["rollout"]["total_steps"] == 100
    assert (resumed.regimes, resumed.window_metrics) == (whole.regimes, whole.window_metrics)


def test_a_world_without_state_starts_a_new_episode_and_the_trace_marks_the_break(tmp_path):
    config = document(algorithm="OwnLoop", rollout__auto_reset=True)
    run_experiment(config.updated({"rollout.total_steps": 10}), tmp_path)
    result = run_experiment(config, tmp_path, resume=True)
    assert [line["episode"] for line in steps_of(result.trace_path)] == [0] * 10 + [1] * 10
    assert [(e["step"], e["world"]) for e in events_of(result.trace_path, "break")] == [(10, "new")]
    assert result.window_metrics[2]["windows"] == 2


def test_a_persistent_world_is_replaced_only_on_request(tmp_path):
    trace = run_experiment(document(steps=10), tmp_path).trace_path
    before = trace.read_bytes()
    with pytest.raises(InvalidInput, match="--new-world"):
        run_experiment(document(), tmp_path, resume=True)
    assert trace.read_bytes() == before
    assert run_experiment(document(), tmp_path, resume=True, new_world=True).steps == 20


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"rollout.total_steps": 5}, "rollout.total_steps was 20 and is now 5"),
        ({"env.kwargs.noise": 2}, "env.kwargs"),
        ({"rollout.window_steps": 4}, "rollout.window_steps was 5 and is now 4"),
    ],
)
def test_resume_refuses_any_other_change(tmp_path, change, message):
    run_experiment(document("Restorable"), tmp_path)
    with pytest.raises(InvalidInput, match=message):
        run_experiment(document("Restorable").updated(change), tmp_path, resume=True)


def test_resume_starts_a_run_that_never_began_and_skips_one_that_finished(tmp_path):
    first, second = (run_experiment(document(), tmp_path, resume=True) for _ in range(2))
    assert (first.skipped, second.skipped, second.steps) == (False, True, 20)
    assert first.trace_path == second.trace_path


def test_a_learner_that_cannot_be_saved_is_never_resumed_untrained(tmp_path):
    run_experiment(document("Restorable", steps=10, algorithm="Witness"), tmp_path)
    with pytest.raises(InvalidInput, match="has no save and load"):
        run_experiment(document("Restorable", algorithm="Witness"), tmp_path, resume=True)


@pytest.mark.parametrize("algorithm", ["LoadsByClass", "LoadsAnother"])
def test_a_load_that_would_leave_the_learner_untrained_is_refused_at_once(tmp_path, algorithm):
    with pytest.raises(InvalidInput, match="change self and return nothing"):
        run_experiment(document(algorithm=algorithm), tmp_path)
    assert not list(tmp_path.rglob("*.jsonl"))


def test_a_run_follows_its_world_to_another_address_and_takes_no_other_world(tmp_path):
    def run(server, steps=20, seed=0, **env):
        config = document(steps=steps, run__seed=seed, env={"address": server.address, **env})
        return run_experiment(config, tmp_path, resume=True)

    world = f"{WORLDS}:Paying"
    with worldbridge.serve(world) as first:
        run(first, seed=1)
        trace = run(first, steps=10).trace_path
    before = trace.read_bytes()
    with worldbridge.serve(world, pay=2.0, actions=3) as other:
        with pytest.raises(InvalidInput, match="its parameter 'pay', action space"):
            run(other)
        assert trace.read_bytes() == before
        run(other, seed=2)
    with worldbridge.serve(f"{WORLDS}:Restorable") as alike:
        with pytest.raises(InvalidInput, match="differs in its name"):
            run(alike)
        assert trace.read_bytes() == before
    with worldbridge.serve(world) as moved:
        assert run(moved, lane="grpc", timeout=99).trace_path == trace
        run(moved, seed=3)
    seeds = [sorted(run.seed[0] for run in c.runs) for c in score_traces(tmp_path).columns]
    assert sorted(seeds) == [[0, 3], [1], [2]]


def test_a_simulator_that_comes_back_with_other_settings_fails_the_run(tmp_path):
    died, world = tmp_path / "died", tmp_path / "fickle.py"
    world.write_text(
        "import os, runpy\n"
        f"Paying = runpy.run_path({WORLDS!r})['Paying']\n"
        f"def make(once={str(died)!r}):\n"
        "    return Paying(1.0 + os.path.exists(once), fail_at=7, once=once)\n"
    )
    with pytest.raises(InvalidInput, match="its parameter 'pay'"):
        run_experiment(document(env={"launch": f"{world}:make"}), tmp_path)
    assert {line["reward"] for line in steps_of(tmp_path / "test/seed-0.jsonl")} == {1}


def newer_checkpoint(trace):
    with zipfile.ZipFile(trace.with_suffix(".checkpoint"), "w") as archive:
        archive.writestr("run.json", '{"format": "worldbridge.checkpoint/3"}')


def newer_trace(trace):
    trace.write_bytes(trace.read_bytes().replace(b"worldbridge.trace/1", b"worldbridge.trace/2"))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda trace: trace.with_suffix(".checkpoint").unlink(), "is gone"),
        (lambda trace: os.truncate(trace.with_suffix(".checkpoint"), 99), "cannot read"),
        (lambda trace: os.truncate(trace, size_of(trace) - 300), "lost lines"),
        (newer_checkpoint, "checkpoint/3"),
        (newer_trace, "trace/2"),
    ],
)
def test_damaged_files_are_refused_and_the_trace_is_left_alone(tmp_path, damage, message):
    trace = run_experiment(document("Restorable", steps=10), tmp_path).trace_path
    damage(trace)
    before = trace.read_bytes()
    with pytest.raises(InvalidInput, match=message):
        run_experiment(document("Restorable"), tmp_path, resume=True)
    assert trace.read_bytes() == before


def written_at(trace):
    return trace.stat().st_mtime_ns if trace.exists() else None


@posix
def test_a_run_killed_at_20_random_moments_ends_with_the_trace_of_an_unbroken_one(tmp_path):
    config = climbing("Restorable", 20_000, {"delay": 1e-4}, run__checkpoint_seconds=0.01)
    trace, moments = tmp_path / "runs/test/seed-0.jsonl", random.Random(0)
    for _ in range(20):
        changed = written_at(trace)
        with start(config, tmp_path, "--resume") as process:
            assert eventually(lambda: written_at(trace) != changed, 120)  # noqa: B023
            time.sleep(moments.uniform(0, 0.06))
            process.kill()
        assert process.returncode == -signal.SIGKILL
    assert len(trace.read_bytes().splitlines()) > 100
    run_experiment(config, tmp_path / "runs", resume=True)
    whole = run_experiment(config.updated({"env.kwargs.delay": 0}), tmp_path).trace_path
    assert lines_of(trace)[1:] == lines_of(whole)[1:]


@posix
@pytest.mark.parametrize(("number", "window"), [(signal.SIGINT, 5), (signal.SIGTERM, 10**6)])
def test_a_signal_checkpoints_every_step_taken_and_stops_cleanly(tmp_path, number, window):
    config = document("Restorable", "launch", 10**6, kwargs={"delay": 0.002})
    config = config.updated({"rollout.window_steps": window, "run.checkpoint_seconds": 999})
    trace = tmp_path / "runs/test/seed-0.jsonl"
    with start(config, tmp_path, start_new_session=True) as process:
        assert eventually(lambda: size_of(trace) > 3000, 120)
        with pytest.raises(InvalidInput, match="another process is still writing"):
            run_experiment(config, tmp_path / "runs", resume=True)
        os.killpg(process.pid, number)
        _, err = process.communicate(timeout=60)
    assert process.returncode == 128 + number
    assert err == "[1/1] test interrupted: pass --resume to go on.\n"
    with zipfile.ZipFile(trace.with_suffix(".checkpoint")) as archive:
        assert f'"steps":{len(steps_of(trace))},'.encode() in archive.read("run.json")


def test_ctrl_c_reaches_a_python_caller_after_the_checkpoint(tmp_path):
    config = document("Restorable")
    with pytest.raises(KeyboardInterrupt):
        run_experiment(config, tmp_path, on_progress=lambda _: signal.raise_signal(signal.SIGINT))
    assert lines_of(tmp_path / "test/seed-0.jsonl")[-1]["status"] == "interrupted"
    assert len(steps_of(run_experiment(config, tmp_path, resume=True).trace_path)) == 20


def test_a_dead_simulator_with_state_is_restored_as_if_it_had_lived(tmp_path):
    dying = {"fail_at": 12, "once": str(tmp_path / "died")}
    config = climbing("Restorable", 20, dying, route="launch", run__checkpoint_seconds=0)
    restarted = run_experiment(config, tmp_path).trace_path
    whole = run_experiment(config, tmp_path).trace_path
    rewards = [[line["reward"] for line in steps_of(trace)] for trace in (restarted, whole)]
    assert rewards[0] == rewards[1]
    assert (lines_of(restarted)[-1]["restarts"], "restarts" in lines_of(whole)[-1]) == (1, False)


@pytest.mark.parametrize("algorithm", ["random", "Witness"])
def test_a_simulator_that_keeps_dying_is_restarted_a_bounded_number_of_times(tmp_path, algorithm):
    config = document(route="launch", algorithm=algorithm, kwargs={"fail_at": 7})
    config = config.updated({"rollout.auto_reset": True, "run.max_restarts": 1})
    with pytest.raises(SimulatorDied, match=r"run\.max_restarts"):
        run_experiment(config, tmp_path)
    trace = tmp_path / "test/seed-0.jsonl"
    assert [(s["step"], s["episode"]) for s in steps_of(trace)] == [(n, n // 7) for n in range(14)]
    assert [event["step"] for event in events_of(trace, "break")] == [7]


def test_a_dead_persistent_world_is_not_replaced_without_leave(tmp_path):
    config = document(route="launch", kwargs={"fail_at": 7, "once": str(tmp_path / "died")})
    with pytest.raises(SimulatorDied, match="--new-world"):
        run_experiment(config, tmp_path)
    trace = run_experiment(config, tmp_path, resume=True, new_world=True).trace_path
    assert [line["episode"] for line in steps_of(trace)] == [0] * 7 + [1] * 13


@posix
def test_a_full_disk_is_an_error_that_leaves_a_trace_to_read_and_resume(tmp_path):
    import resource

    config = document("Restorable", steps=2000)

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    code, _, err = command(config, tmp_path, preexec_fn=limit)
    assert code == 1
    assert "cannot write" in err
    assert "Traceback" not in err
    trace = tmp_path / "runs/test/seed-0.jsonl"
    assert len(steps_of(trace)) > 100
    run_experiment(config, tmp_path / "runs", resume=True)
    assert [line["step"] for line in steps_of(trace)] == list(range(2000))


@posix
@pytest.mark.parametrize("algorithm", ["random", "discrete_hill_climbing"])
def test_a_stop_within_a_long_window_resumes_exactly(tmp_path, algorithm):
    config = document("Restorable", steps=900, algorithm=algorithm, kwargs={"noise": 1})
    config = config.updated({"rollout.window_steps": 400, "run.checkpoint_seconds": 0})
    whole = run_experiment(config, tmp_path / "whole").trace_path
    trace, slow = tmp_path / "runs/test/seed-0.jsonl", os.environ | {"SLOW_FROM": "410"}
    with start(config, tmp_path, env=slow) as process:
        assert eventually(lambda: size_of(trace) and b'{"step":411,' in trace.read_bytes(), 120)
        process.terminate()
    assert 411 < len(steps_of(trace)) < 800
    run_experiment(config, tmp_path / "runs", resume=True)
    assert lines_of(trace)[1:] == lines_of(whole)[1:]


def test_the_last_info_comes_back_and_what_cannot_be_stored_is_a_break(tmp_path):
    config = document("Tells", steps=10, algorithm="ReadsInfo")
    run_experiment(config, tmp_path)
    result = run_experiment(config.updated({"rollout.total_steps": 15}), tmp_path, resume=True)
    assert result.window_metrics[-1]["names"] == ["left", "right"]
    [line] = events_of(result.trace_path, "break")
    assert (line["world"], line["reason"].endswith("info['handle']")) == ("restored", True)


def test_regimes_of_different_simulators_resume_exactly(tmp_path):
    other = {"simulator": "tests.train.stacks:SeedsItself", "pull": 0.7}
    config = document(
        steps=50,
        env={
            "id": "tests.train.stacks:Drifter",
            "wrappers": ["gymnasium.wrappers:NormalizeReward"],
        },
        regime=schedule(("a", 7, {"pull": 0.3}), ("b", 6, other), order="cycle"),
        rollout__auto_reset=True,
    )
    whole = run_experiment(config, tmp_path / "whole").trace_path
    for steps in (3, 10, 16, 50):
        trace = run_experiment(
            config.updated({"rollout.total_steps": steps}), tmp_path, resume=True
        ).trace_path
    assert lines_of(trace)[1:] == lines_of(whole)[1:]


def test_a_launched_worlds_own_schedule_is_probed_and_told_to_the_learner(tmp_path):
    config = document(steps=20, algorithm="Witness", algorithm__params={"told": True})
    config = config.updated({"rollout.auto_reset": True, "probes.steps": 3})
    traces = [
        run_experiment(
            config.updated({"env": {route: "tests.train.stacks:scheduled_cartpole"}}), tmp_path
        )
        for route in ("id", "launch")
    ]
    assert traces[1].window_metrics[-1]["shifts"] == ["swaying", "sparse"]
    assert lines_of(traces[0].trace_path)[1:] == lines_of(traces[1].trace_path)[1:]


def delete(*paths):
    for path in paths:
        path.unlink()


@pytest.mark.parametrize(
    ("tidy", "resumed"),
    [
        (lambda at: delete(*at.glob("seed-0.*")), "seed-0-3"),
        (lambda at: delete(*at.glob("seed-0-2.*")), "seed-0-3"),
        (lambda at: (at / "seed-0-4.jsonl").touch(), "seed-0-3"),
        (lambda at: delete(at / "seed-0-3.jsonl"), "seed-0-2"),
        (lambda at: delete(at / "seed-0-3.checkpoint"), "seed-0-2"),
        (lambda at: (at / "seed-0-3.checkpoint").write_bytes(b""), "seed-0-2"),
    ],
)
def test_resume_finds_the_newest_run_that_can_go_on(tmp_path, tidy, resumed):
    for _ in range(3):
        run_experiment(document("Restorable", steps=10), tmp_path)
    tidy(tmp_path / "test")
    assert run_experiment(document("Restorable"), tmp_path, resume=True).trace_path.stem == resumed


def test_the_newest_run_is_the_last_started_whatever_its_number(tmp_path):
    for _ in range(2):
        run_experiment(document("Restorable", steps=10), tmp_path)
    delete(*tmp_path.glob("test/seed-0.*"))
    newest = run_experiment(document("Restorable", steps=10), tmp_path).trace_path
    assert run_experiment(document("Restorable"), tmp_path, resume=True).trace_path == newest


@posix
@pytest.mark.parametrize("options", [["--resume"], []])
def test_what_a_kill_left_half_written_is_removed_by_the_next_run(tmp_path, options):
    config, temporary = document("Restorable", algorithm="KilledInSave"), tmp_path / "tmp"
    temporary.mkdir()
    environment = os.environ | {"TMPDIR": str(temporary)}
    assert command(config, tmp_path, env=environment | {"DIE": "1"})[0] == -signal.SIGKILL
    assert list(temporary.rglob("large"))
    assert list(tmp_path.rglob("*.partial"))
    assert command(config, tmp_path, *options, env=environment)[0] == 0
    assert [*temporary.iterdir(), *tmp_path.rglob("*.partial")] == []


@pytest.mark.skipif(not shutil.which("setpriv"), reason="needs setpriv, from util-linux")
@pytest.mark.parametrize("options", [["--resume"], []])
def test_a_read_only_folder_gets_a_sentence(tmp_path, options):
    trace = run_experiment(document("Restorable", steps=10), tmp_path / "runs").trace_path
    (tmp_path / "experiment.yaml").write_text(document("Restorable").model_dump_json())
    before = trace.read_bytes()
    for path in (*trace.parent.iterdir(), trace.parent):
        path.chmod(0o555)
    # Root may write anywhere until it gives up that right.
    as_user = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    run = [*as_user, *WORLDBRIDGE, "run", "--config", "experiment.yaml", *options]
    done = subprocess.run(run, cwd=tmp_path, capture_output=True, text=True)
    trace.parent.chmod(0o755)
    assert done.returncode == 1
    assert re.fullmatch(r"error: cannot write .*Make its folder writable.*\n", done.stderr)
    assert trace.read_bytes() == before
