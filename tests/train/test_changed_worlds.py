"""A changed world is another world: it is neither resumed nor pooled in silence."""

import hashlib
import json
import os
import zipfile

import gymnasium as gym
import pytest

import worldbridge
from tests.train.experiments import document, events_of, lines_of, steps_of
from worldbridge import InvalidInput
from worldbridge.evaluate import score_traces
from worldbridge.train import run_experiment

FILES = {
    "edited_rules.py": "REWARD = 1.0\n",
    "edited_world.py": """import gymnasium as gym
try: from .edited_rules import REWARD
except ImportError: from edited_rules import REWARD
class World(gym.Env):
    observation_space = action_space = gym.spaces.Discrete(2)
    def __init__(self, level="", api_key="", database=""): pass
    def reset(self, *, seed=None, options=None): return 0, {}
    def step(self, action): return 0, REWARD * 1.0, False, False, {}
    def get_state(self): return 0
    def set_state(self, state): pass
""",
    "edited_wrapper.py": """import gymnasium as gym
class Wrapper(gym.RewardWrapper):
    def reward(self, reward): return reward * 1.0
""",
}


@pytest.fixture
def config(tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    env = {
        "launch": f"{tmp_path}/edited_world.py:World",
        "wrappers": [f"{tmp_path}/edited_wrapper.py:Wrapper"],
    }
    return document(steps=10, env=env)


def longer(config, folder, **options):
    config = config.updated({"rollout.total_steps": 20})
    return run_experiment(config, folder, resume=True, **options).trace_path


def pools(folder):
    return sorted(sorted(run.seed[0] for run in c.runs) for c in score_traces(folder).columns)


@pytest.mark.parametrize("name", FILES)
def test_an_edited_source_file_is_refused_by_name_and_is_not_pooled(tmp_path, config, name):
    trace = run_experiment(config, tmp_path).trace_path
    whole = config.updated({"rollout.total_steps": 20})
    run_experiment(whole.updated({"run.seed": 1}), tmp_path)
    before = trace.read_bytes()
    (tmp_path / name).write_text(FILES[name].replace("1.0", "-7.25"))
    with pytest.raises(InvalidInput, match=f"source file {name}.*--new-world"):
        longer(config, tmp_path)
    assert trace.read_bytes() == before

    longer(config, tmp_path, new_world=True)
    assert [line["reward"] for line in steps_of(trace)] == [1] * 10 + [-7.25] * 10
    [line] = events_of(trace, "break")
    assert (line["step"], line["world"], name in line["reason"]) == (10, "new", True)
    for seed in (2, 3):
        run_experiment(whole.updated({"run.seed": seed}), tmp_path)
    assert pools(tmp_path) == [[0], [1], [2, 3]]


def test_a_served_worlds_edit_is_noticed_too(tmp_path, config):
    with worldbridge.serve(config.env.launch) as server:
        served = config.updated({"env": {"address": server.address}})
        run_experiment(served, tmp_path)
        (tmp_path / "edited_rules.py").write_text("REWARD = 22.0\n")
        with pytest.raises(InvalidInput, match=r"source file edited_rules\.py"):
            longer(served, tmp_path)


def test_other_line_endings_are_the_same_world(tmp_path, config):
    run_experiment(config, tmp_path)
    for name, text in FILES.items():
        (tmp_path / name).write_text(text, "utf-8-sig", newline="\r\n")
    assert events_of(longer(config, tmp_path), "break") == []


def test_a_variables_value_is_part_of_the_world_and_a_credential_is_not(
    tmp_path, config, monkeypatch
):
    kwargs = {"level": "${env:LEVEL}", "api_key": "${env:MINE}", "database": "${env:DATABASE}"}
    config = config.updated({"env.kwargs": kwargs})

    def run(seed, level, secret):
        monkeypatch.setenv("LEVEL", level)
        monkeypatch.setenv("MINE", secret)
        monkeypatch.setenv("DATABASE", f"postgres://me:{secret}x@localhost/worlds")
        return run_experiment(config.updated({"run.seed": seed}), tmp_path).trace_path

    def stored(trace):
        info = json.loads(zipfile.ZipFile(trace.with_suffix(".checkpoint")).read("run.json"))[
            "info"
        ]
        return lines_of(trace)[0]["world"], info["identity"]

    first, other_secret, _ = run(0, "easy", "1234"), run(1, "easy", "5678"), run(2, "hard", "5678")
    assert stored(first) == stored(other_secret)
    assert pools(tmp_path) == [[0, 1], [2]]
    everything = b"".join(path.read_bytes() for path in (tmp_path / "test").iterdir())
    assert b"easy" not in everything
    assert hashlib.sha256(b'"easy"').hexdigest()[:8].encode() not in everything
    with pytest.raises(InvalidInput, match=r"value of \$\{env:LEVEL\}"):
        longer(config, tmp_path)
    monkeypatch.setenv("LEVEL", "easy")
    assert events_of(longer(config, tmp_path), "break") == []


class Remembering(gym.Env):
    observation_space = action_space = gym.spaces.Discrete(2)

    def __init__(self, api_key=""):
        self.key = api_key

    def reset(self, *, seed=None, options=None):
        return 0, {"key": self.key}

    def step(self, action):
        return 0, float(self.key == os.environ["KEY"]), False, False, {"key": self.key}

    def get_state(self):
        return {"key": self.key}

    def set_state(self, state):
        self.key = state["key"]


def test_a_secret_in_a_worlds_state_is_stored_as_its_reference(tmp_path, monkeypatch):
    monkeypatch.setenv("KEY", "hunter2-hunter2")
    env = {"id": f"{__file__}:Remembering", "kwargs": {"api_key": "${env:KEY}"}}
    config = document(steps=10, env=env)
    trace = run_experiment(config, tmp_path).trace_path
    with zipfile.ZipFile(trace.with_suffix(".checkpoint")) as checkpoint:
        assert not any(b"hunter2" in checkpoint.read(name) for name in checkpoint.namelist())
    monkeypatch.setenv("KEY", "another-key")
    assert [line["reward"] for line in steps_of(longer(config, tmp_path))] == [1] * 20
