"""`algorithm: react`: the panels' agent in the continual runner."""

import json

import psutil
import pytest

from worldbridge.protocol.errors import BridgeError, InvalidInput
from worldbridge.train import ExperimentConfig, run_experiment

PLACE, PANEL = "Small Skills: Pick and Place Test", "small-skills-pick-and-place-1"
TURN = {"action": "ROTATE_CW", "thought": "Looking around."}
SUBMIT = {"action": "SUBMIT", "arg1": "done"}
SCHEDULE = [
    {"regime_id": "place", "duration_steps": 4},
    {"regime_id": "plants", "duration_steps": 4, "scenario": "Plant Nutrients"},
]


@pytest.fixture
def train(model, tmp_path, monkeypatch):
    """Run a document, and give its trace's lines."""
    monkeypatch.chdir(tmp_path)

    def command(steps, params=None, world=None, resume=False, worlds=1, env=None, **sections):
        kwargs = {"scenario": PLACE, "observations": "panel", "actions": "panel", **(world or {})}
        params = {"model": "scripted", "base_url": model.url, "max_cost": 50, **(params or {})}
        rollout = {"total_steps": steps, "window_steps": 2, "auto_reset": True, "num_envs": worlds}
        document = {
            "env": {**(env or {"id": "discoveryworld"}), "kwargs": kwargs},
            "algorithm": {"name": "react", "params": params},
            "rollout": rollout,
            "run": {"checkpoint_seconds": 0},
            **sections,
        }
        run_experiment(ExperimentConfig.from_yaml(json.dumps(document)), resume=resume)
        [trace] = (tmp_path / "runs").rglob("*.jsonl")
        return [json.loads(line) for line in trace.read_text().splitlines()]

    return command


def steps_of(lines):
    return [line for line in lines if "reward" in line]


def figures_of(lines):
    return [line["figures"] for line in lines if line.get("event") == "window"]


def spent(model):
    return sum(len(prompt) // 4 * 5e-6 + 100 * 15e-6 for prompt in model.prompts)


def test_it_sends_the_prompts_of_a_panel_and_each_episode_starts_afresh(train, run, model):
    model.says(TURN, {"action": "DISCOVERY_FEED_GET_UPDATES"}, SUBMIT)
    run(PANEL)
    of_panel = model.prompts
    model.requests.clear()
    model.says(TURN, {"action": "DISCOVERY_FEED_GET_UPDATES"}, SUBMIT, TURN)
    lines = train(4)
    assert model.prompts == [*of_panel, of_panel[0]]
    assert [step["terminated"] for step in steps_of(lines)] == [False, False, True, False]


def test_notes_cross_episodes_and_regimes_and_probes_read_them_without_writing(train, model):
    written = []

    def script(request):
        if "Write your notes anew" not in request["messages"][0]["content"]:
            return TURN
        written.append(f"Lesson {len(written) + 1}.")
        return written[-1]

    model.script = script
    regime = {"params": {"schedule": {"regimes": SCHEDULE}}}
    world = {"max_steps": 2, "difficulty": "Normal"}
    lines = train(8, {"notes": True}, world, regime=regime, probes={"episodes": 1})
    assert [figures["notes"] for figures in figures_of(lines)] == written
    assert len(written) == 4
    rewriting = [prompt for prompt in model.prompts if "Write your notes anew" in prompt]
    assert "Lesson 2." in rewriting[2]
    assert rewriting[2].count("Looking around.") == 2
    probes = [line for line in lines if line.get("event") == "probe"]
    assert [set(probe["scores"]) for probe in probes] == [{"place", "plants"}] * 3
    assert "Your notes" not in model.prompts[0]
    assert all("Lesson 4." in prompt for prompt in model.prompts[-4:])


def test_each_world_of_a_batch_has_its_own_history(train, model):
    model.script = lambda _: {**TURN, "thought": f"call {len(model.requests)}"}
    train(2, worlds=2)
    assert [("call 1" in p, "call 2" in p) for p in model.prompts[2:]] == [(1, 0), (0, 1)]


def test_a_malformed_reply_spends_a_step_and_is_counted(train, model):
    model.says("I would rather look around.", TURN)
    lines = train(2)
    assert [step["action_valid"] for step in steps_of(lines)] == [False, True]
    [figures] = figures_of(lines)
    cost = pytest.approx(spent(model))
    assert figures == {"model_calls": 2, "malformed_replies": 1, "reference_cost": cost}


def test_the_cap_holds_for_probes_and_training_together(train, model):
    model.says(TURN)
    with pytest.raises(BridgeError, match=r"could pass max_cost 0\.15"):
        train(50, {"max_cost": 0.15}, {"max_steps": 2}, probes={"episodes": 1})
    assert 0.1 < spent(model) <= 0.15


def test_the_cap_holds_through_a_simulators_death(train, model):
    before = set(psutil.Process().children(recursive=True))

    def script(_):
        if len(model.requests) == 3:
            for worker in set(psutil.Process().children(recursive=True)) - before:
                worker.kill()
        return TURN

    model.script = script
    with pytest.raises(BridgeError, match="could pass max_cost"):
        train(50, {"max_cost": 0.2}, env={"launch": "discoveryworld"})
    assert len(model.requests) > 3
    assert spent(model) <= 0.2


def test_a_failed_call_is_no_step_and_a_resume_goes_on_with_the_history(train, model):
    model.says(TURN, TURN, (500, {"error": "on fire"}))
    params = {"limits": {"retries": 0}}
    with pytest.raises(BridgeError, match=r"react stopped \(transport\).*on fire"):
        train(4, params)
    model.says(TURN)
    steps = steps_of(train(4, params, resume=True))
    assert [step["action_valid"] for step in steps] == [True] * 4
    assert model.prompts[3] == model.prompts[2]


@pytest.mark.parametrize(
    ("params", "world", "message"),
    [
        ({}, {"observations": "features"}, "observations: panel"),
        ({}, {"observations": "text"}, "observations: panel"),
        ({"max_cost": -1}, {}, "number of dollars"),
        ({"note": True}, {}, "Did you mean 'notes'"),
        ({"limits": {"env_calls": 5}}, {}, "no limit 'env_calls'"),
        ({"learner": [1]}, {}, "mapping"),
        ({"learner": {"max_tokens": None}}, {}, "algorithm.params.learner.max_completion_tokens"),
    ],
)
def test_a_mistake_is_named_before_any_call(train, model, params, world, message):
    with pytest.raises(InvalidInput, match=message):
        train(2, params, world)
    assert not model.requests
