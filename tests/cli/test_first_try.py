"""`worldbridge train` and `worldbridge play`."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys

import imageio_ffmpeg
import pytest

import worldbridge
from tests.processes import ROOT, started
from tests.train.experiments import steps_of
from worldbridge.train import ExperimentConfig, load_policy

COMMAND = [sys.executable, "-m", "worldbridge"]
WORLDS = ROOT / "tests" / "cli" / "first_try_worlds.py"
EPISODE = re.compile(r"episode \d+: seed (\d+), return (.+) in (\d+) steps")


def command(*words, cwd, code=0, prefix=()):
    env = {key: value for key, value in os.environ.items() if "DISPLAY" not in key}
    words = [*prefix, *COMMAND, *map(str, words)]
    done = subprocess.run(words, cwd=cwd, env=env, capture_output=True, text=True, timeout=200)
    assert done.returncode == code, done.stderr
    return done.stderr if code else done.stdout


@pytest.fixture(scope="module")
def cartpole(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cartpole")
    return folder, command("train", "CartPole-v1", "--steps", 30_000, cwd=folder)


def test_train_shows_a_return_that_climbs_and_ends_with_it(cartpole):
    *_, last = lines = cartpole[1].splitlines()
    returns = [float(line.split()[-1]) for line in lines if re.match(r"step \d+ of 30000: ", line)]
    assert len(returns) >= 10
    assert returns[0] < 40 < 150 < returns[-1]
    found = re.fullmatch(
        r"30000 steps in [\d.]+s: mean return (\S+) over the last 100 of \d+ episodes", last
    )
    assert float(found[1]) == pytest.approx(returns[-1])


def test_the_saved_document_gives_the_same_run_again(cartpole, tmp_path):
    run = cartpole[0] / "runs" / "CartPole-v1"
    output = command("run", "--config", run / "experiment.yaml", cwd=tmp_path)
    assert steps_of(tmp_path / "runs/CartPole-v1/seed-0.jsonl") == steps_of(run / "seed-0.jsonl")
    assert output.splitlines()[-1].split(": ")[1] == cartpole[1].splitlines()[-1].split(": ")[1]


def test_train_follows_a_kept_document_in_all_that_its_options_leave_open(tmp_path):
    words = "train", "CartPole-v1", "--config", "kept/cart.yaml"
    command(*words, "--steps", 16, "--seed", 3, cwd=tmp_path)
    kept = tmp_path / "kept/cart.yaml"
    kept.write_text(edited := kept.read_text().replace("num_envs: 8", "num_envs: 2"))
    assert "\n10 steps in" in command(*words, "--steps", 10, cwd=tmp_path)
    config = load_policy(tmp_path / "runs/CartPole-v1-2").config
    assert (config["rollout"]["num_envs"], config["run"]["seed"]) == (2, 3)
    assert kept.read_text() == edited


def test_an_episodes_seed_plays_it_again_and_a_video_has_its_every_frame(cartpole, tmp_path):
    run = cartpole[0] / "runs" / "CartPole-v1"
    played = EPISODE.findall(command("play", run, "--headless", "--episodes", 6, cwd=tmp_path))
    assert [int(seed) for seed, *_ in played] == list(range(6))
    seed, _, steps = worst = min(played[1:], key=lambda each: float(each[1]))
    again = command(
        "play", run, "--seed", seed, "--episodes", 1, "--video", "-a b.MP4", cwd=tmp_path
    )
    assert EPISODE.findall(again) == [worst]
    assert [path.name for path in tmp_path.iterdir()] == ["-a b.MP4"]
    assert imageio_ffmpeg.count_frames_and_secs(tmp_path / "-a b.MP4")[0] == int(steps) + 1


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ((), "no screen here.*--video FILE"),
        (("--video", "a.txt"), r"ends in \.mp4, \.webm, \.gif"),
        (("--set", "g=2"), "would change nothing.*env.kwargs.g"),
    ],
)
def test_play_says_what_it_needs(cartpole, words, message):
    assert re.search(message, command("play", "runs/CartPole-v1", *words, cwd=cartpole[0], code=2))


@pytest.mark.skipif(not shutil.which("xvfb-run") and not os.environ.get("CI"), reason="needs Xvfb")
def test_play_shows_a_window_of_the_worlds_own_or_of_its_frames(cartpole, tmp_path):
    command("train", f"{WORLDS}:Silent", "--steps", 16, cwd=tmp_path)
    for run in cartpole[0] / "runs/CartPole-v1", tmp_path / "runs/Silent":
        words = "play", run, "--episodes", 1, "--max-steps", 5
        output = command(*words, cwd=tmp_path, prefix=["xvfb-run", "-a"])
        assert output.endswith("in 5 steps, and not ended (--max-steps)\n")


def test_train_stops_after_its_minutes_and_says_that_there_was_nothing_to_learn(tmp_path):
    output = command("train", f"{WORLDS}:Silent", "--minutes", 0.05, cwd=tmp_path)
    assert re.search("no episode ended.*no reward was ever paid\n$", output)
    assert load_policy(tmp_path / "runs" / "Silent").act(0) in (0, 1)


def test_ctrl_c_saves_the_agent_and_another_try_has_a_folder_of_its_own(tmp_path):
    (tmp_path / "runs" / "Pendulum-v1").mkdir(parents=True)
    words = [*COMMAND, "train", "Pendulum-v1", "--set", "g=2.0"]
    with started(words, cwd=tmp_path) as process:
        assert any(line.startswith("step ") for line in process.stdout)
        process.send_signal(signal.SIGINT)
        assert "mean return -" in process.communicate(timeout=60)[0].splitlines()[-1]
    assert process.returncode == 0
    assert load_policy(tmp_path / "runs" / "Pendulum-v1-2").config["env"]["kwargs"] == {"g": 2.0}


@pytest.mark.parametrize(
    ("world", "shape"),
    [
        ("ale_py:ALE/Breakout-v5", "(4, 84, 84)"),
        (f"{WORLDS}:Camera", "(4, 84, 84, 3)"),
        (f"{WORLDS}:ColoursFirst", "(3, 48, 48)"),
        ("minigrid:MiniGrid-Empty-5x5-v0", "(7, 7, 3)"),
    ],
    ids=["atari", "camera", "colours first", "minigrid"],
)
def test_train_fits_wrappers_to_the_observations(world, shape, tmp_path):
    command("train", world, "--steps", 32, cwd=tmp_path)
    assert shape in str(load_policy(tmp_path / "runs").observation_space)


def test_train_and_play_take_a_server_whose_agents_share_a_policy(tmp_path):
    with worldbridge.serve("tests.train.learners.toys:Pair") as server:
        command("train", server.address, "--steps", 8000, cwd=tmp_path)
        output = command("play", "runs", "--headless", "--greedy", "--episodes", 1, cwd=tmp_path)
    assert EPISODE.findall(output) == [("0", "10, 10", "10")]


def test_train_refuses_agents_that_take_turns_before_it_writes_anything(tmp_path):
    refusal = command("train", "pettingzoo.classic.tictactoe_v3:env", cwd=tmp_path, code=2)
    assert "take turns" in refusal
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["minigrid_sequence", "atari_sequence", "mujoco_shifts"])
def test_each_standard_benchmark_runs_through_its_regimes_and_can_be_played(name, tmp_path):
    document = ExperimentConfig.from_file(ROOT / "examples" / f"{name}.yaml").model_dump()
    regimes = document["regime"]["params"]["schedule"]["regimes"]
    for regime in regimes:
        regime["duration_steps"] = 8
    document["rollout"] |= {"total_steps": 8 * len(regimes), "num_envs": 2}
    document["algorithm"]["params"] |= {"n_steps": 8, "batch_size": 16, "n_epochs": 1}
    document["probes"] = {"steps": 4, "num_envs": 1} if name != "atari_sequence" else None
    (tmp_path / "brief.yaml").write_text(json.dumps(document))
    output = command("run", "--config", "brief.yaml", cwd=tmp_path)
    assert f"{len(regimes)} configurations" in output
    played = command("play", "runs", "--headless", "--episodes", 1, "--max-steps", 3, cwd=tmp_path)
    assert played.startswith(f"in the regime {regimes[-1]['regime_id']}\nepisode 1: seed 0")
