"""`panel list`, `panel run` and `panel score`."""

import gzip
import json
from collections import Counter
from pathlib import Path

import pytest

from worldbridge.protocol.errors import InvalidInput

SOLUTION = json.loads((Path(__file__).parents[3] / "cases" / "pick_and_place.json").read_text())
PICK = "small-skills-pick-and-place-1"
TURN = {"action": "ROTATE_CW"}
SUBMIT = {"action": "SUBMIT", "arg1": "done", "thought": "never judged"}
KEY = "sk-not-a-real-key-0123456789"


def test_the_index_has_four_releases_of_seeds_one_to_five(panel):
    panels = json.loads(panel("list", "--json").stdout)["panels"]
    releases = Counter(entry["release"] for entry in panels)
    assert releases == {"easy": 40, "normal": 40, "challenge": 40, "small-skills": 50}
    assert len({entry["id"] for entry in panels}) == 170
    assert {entry["world_seed"] for entry in panels} == {1, 2, 3, 4, 5}
    assert {(p["release"], p["limits"]["env_calls"], len(p["seats"])) for p in panels} == {
        ("easy", 100, 2),
        ("normal", 1000, 2),
        ("challenge", 1000, 2),
        ("small-skills", 100, 1),
    }


def test_a_scripted_model_completes_pick_and_place(run, model, panel, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    model.prompt_tokens = 9000
    model.says((429, {}), *SOLUTION["actions"], {**TURN, "thought": f"I was sent {KEY}"})
    result = run(PICK)[PICK]
    assert result["scores"] == {"procedure": 1.0, "completion": 1, "knowledge": None}
    # Completion is noticed one call late.
    assert (result["ending"], result["actions"], result["model_calls"]) == ("completed", 4, 5)
    assert result["reference_cost"] == pytest.approx(5 * (9000 * 5 + 100 * 15) / 1e6)
    assert not result["frozen"]
    sent = {name: value for name, value in model.requests[0].items() if name != "messages"}
    frozen = {"max_tokens": 400, "temperature": 0, "seed": 123, "stop": ["```\n"]}
    assert sent == {"model": "scripted", **frozen}
    assert set(model.keys) == {f"Bearer {KEY}"}
    [archive] = tmp_path.rglob("*.tar.gz")
    assert KEY.encode() not in gzip.decompress(archive.read_bytes())
    assert "1 verified" in panel("verify", archive).stdout
    run(PICK)
    assert len(model.requests) == 6, "a scored panel is skipped"


def test_a_limit_of_100_gives_100_calls_and_99_actions_with_a_bounded_history(run, model):
    model.says({"action": "DISCOVERY_FEED_GET_UPDATES", "thought": "Task: " + "x" * 300})
    result = run(PICK, "--set", "learner.stop=null", "--set", "learner.top_k=5")[PICK]
    assert (result["ending"], result["model_calls"], result["actions"]) == ("env_calls", 100, 99)
    assert "stop" not in model.requests[0]
    assert model.requests[0]["top_k"] == 5
    history = model.prompts[-1].partition("\nTask: ")[2].partition("\n\nWhat you observe")[0]
    assert 9_500 < len(history) <= 10_000
    assert '"Task : x' in history
    assert history.endswith('Observation:\n```json\n{"errors": [], "success": true}```\n\n')
    assert '"extended_action_message": ""' in model.prompts[-1]


def test_the_cost_guard_ends_a_panel_with_a_score_and_max_cost_leaves_it_unscored(run, model):
    model.says(TURN)
    model.prompt_tokens = 30_000
    results = run("small-skills-doors-[12]", "--set", "limits.cost=0.4", "--max-cost", 0.65)
    first, second = (results[f"small-skills-doors-{seed}"] for seed in (1, 2))
    assert (first["ending"], first["model_calls"]) == ("cost", 3)
    assert first["scores"] is not None
    assert (second["ending"], second["scores"], second["model_calls"]) == ("max_cost", None, 2)


def test_max_cost_needs_a_token_cap_and_reserves_it(run, model):
    words = [PICK, "--max-cost", 1, "--set", "learner.max_tokens=null"]
    with pytest.raises(InvalidInput, match=r"learner\.max_completion_tokens"):
        run(*words)
    results = run(*words, "--set", "learner.max_completion_tokens=100000")
    assert (results[PICK]["ending"], model.requests) == ("max_cost", [])


def test_a_reply_that_the_token_cap_left_empty_leaves_the_panel_unscored(run, model):
    model.says((200, {"choices": [{"message": {"content": None}, "finish_reason": "length"}]}))
    result = run(PICK)[PICK]
    assert (result["ending"], result["scores"]) == ("token_limit", None)


def test_saved_replies_of_a_newer_format_are_refused_and_kept(run, model, tmp_path):
    model.says(TURN, "no action")
    run(PICK)
    [journal] = tmp_path.rglob("*.replies")
    journal.write_text('{"format_version": 2}\n')
    with pytest.raises(InvalidInput, match="format_version is 2"):
        run(PICK)
    assert journal.read_text() == '{"format_version": 2}\n'


def test_each_failure_leaves_a_panel_unscored_and_a_second_run_goes_on(run, model, panel, tmp_path):
    too_long = {"error": {"code": "context_length_exceeded", "message": "too long"}}
    failures = [
        ("context_overflow", [(400, too_long)]),
        ("transport", [(503, {})] * 2),
        ("transport", [(200, {"choices": []})]),
        ("malformed_reply", ["I think I should look around."]),
        ("engine_error", [{"action": "TELEPORT_TO_LOCATION", "arg1": []}]),
    ]
    model.says(*(reply for _, replies in failures for reply in (TURN, *replies)))
    words = ["small-skills-search-*", "--set", "limits.retries=1"]
    results = run(*words)
    endings = [results[f"small-skills-search-{seed}"]["ending"] for seed in range(1, 6)]
    assert endings == [ending for ending, _ in failures]
    assert all(result["scores"] is None and result["detail"] for result in results.values())
    [summary] = json.loads(panel("score", tmp_path / "out", "--json").stdout)["runs"]
    assert summary["themes"] == []
    assert "5 verified" in panel("verify", tmp_path / "out", "--jobs", 1).stdout

    model.requests.clear()
    model.says(SUBMIT)
    results = run(*words)
    assert {(r["ending"], r["actions"]) for r in results.values()} == {("submitted", 1)}
    assert len(model.requests) == 5, "the saved replies are not asked for again"
    assert "Small Skills: Search Test, Normal" in panel("score", tmp_path / "out").stdout


def test_a_prompt_past_the_context_is_unscored_even_if_the_server_takes_it(run, model):
    model.says(SUBMIT)
    model.prompt_tokens = 32_768 - 399
    assert run(PICK)[PICK]["ending"] == "context_overflow"


@pytest.mark.parametrize(
    ("limit", "ending"), [("request_seconds", "transport"), ("panel_seconds", "wall_clock")]
)
def test_a_silent_server_leaves_a_panel_unscored(run, model, limit, ending):
    model.script = lambda _: model.stopping.wait()
    result = run(PICK, "--set", f"limits.{limit}=0.2", "--set", "limits.retries=0")[PICK]
    assert (result["ending"], result["scores"]) == (ending, None)


@pytest.mark.parametrize(("status", "advice"), [(401, "OPENAI_API_KEY"), (404, "model's name")])
def test_a_wrong_key_or_model_stops_at_the_first_call(
    panel, model, tmp_path, monkeypatch, status, advice
):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    model.says((status, {"error": {"message": f"no use: {KEY}"}}))
    where = ["--base-url", model.url, "--output-dir", tmp_path]
    with pytest.raises(InvalidInput, match=advice) as refusal:
        panel("run", "easy", "--model", "m", "--jobs", 2, *where)
    assert len(model.requests) == 1
    assert KEY not in str(refusal.value)


def test_a_second_seat_judges_the_thoughts_and_can_judge_them_again(
    run, model, start_model, panel, tmp_path, monkeypatch
):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    judge, name = start_model(), "reactor-lab-normal-1"
    model.says({**TURN, "thought": "one"}, TURN, {**TURN, "thought": "two"}, SUBMIT)
    yes = '{"evaluation": 1}'
    judge.says(yes, yes, "yes, it does", '{"evaluation": "1"}', '{"evaluation": true}')
    result = run(name, "--judge-model", "first", "--judge-base-url", judge.url)[name]
    del judge.requests[0]  # The trial.
    assert result["malformed_verdicts"] == len(judge.requests) - 1 > 0
    assert result["scores"]["knowledge"] == 1 / len(judge.requests)
    assert "Thought 1: one\nThought 2: two\n" in judge.prompts[0]
    assert "never judged" not in judge.prompts[0]
    assert judge.requests[0]["response_format"] == {"type": "json_object"}
    assert KEY not in str(judge.keys), "the learner's key goes to no other server"
    assert "Does it clearly state" in judge.prompts[0]
    assert "Does it clearly state" not in "".join(model.prompts)
    [archive] = tmp_path.rglob("*.tar.gz")
    assert b"yes, it does" in gzip.decompress(archive.read_bytes())

    judge.says('{"evaluation": 1}')
    again = ["--judge-model", "second", "--judge-base-url", judge.url]
    runs = json.loads(panel("score", tmp_path / "out", "--json", *again).stdout)["runs"]
    knowledge = {
        r["settings"]["judge"]["model"]: r["panels"][0]["scores"]["knowledge"] for r in runs
    }
    assert knowledge == {"first": result["scores"]["knowledge"], "second": 1.0}
    assert KEY not in str(judge.keys), "nor does it when the thoughts are judged again"
    assert len(model.requests) == 4
    assert "2 verified" in panel("verify", tmp_path / "out", "--jobs", 1).stdout


POLICY = """
class Policy:
    def __init__(self):
        self.actions = ACTIONS

    def __call__(self, observation):
        assert "score" not in str(observation).lower()
        assert observation["ui"]["world_steps"] < 3 or "spectrometer" in observation["task"]
        return {**self.actions.pop(0), "thought": "go on"} if self.actions else "SUBMIT"
"""


def test_a_users_policy_plays_and_its_exception_is_no_score(panel, tmp_path):
    (tmp_path / "mine.py").write_text(POLICY.replace("ACTIONS", str(SOLUTION["actions"])))
    policy = ["--policy", f"{tmp_path / 'mine.py'}:Policy", "--output-dir", tmp_path / "out"]
    said = panel("run", PICK, "small-skills-doors-1", "--no-frames", "--jobs", 1, *policy).stdout
    assert f"{PICK}: procedure 1.00, completion 1" in said
    assert "small-skills-doors-1: unscored (policy_error): AssertionError() in __call__" in said


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("proteomic-easy-1 --policy submit", "Did you mean 'proteomics-easy-1'"),
        ("tutorial* --policy submit", "no panel"),
        ("easy --policy randon", "Did you mean 'random'"),
        ("easy", "give --model"),
        ("--model m", "name the panels"),
        ("easy --model m --set limits.env_call=5", "Did you mean 'env_calls'"),
        ("easy --model m --set limits.cost=-1", "limits.cost"),
        ("easy --model m --set temperature=1", "learner.NAME"),
        ("easy --model m --set learner.stops=null", "Did you mean 'stop'"),
        ("easy --model m --prompt missing.txt", "missing.txt"),
    ],
)
def test_a_mistake_is_named_before_anything_runs(panel, model, tmp_path, words, message):
    with pytest.raises(InvalidInput, match=message):
        panel("run", *words.split(), "--base-url", model.url, "--output-dir", tmp_path / "out")
    assert not model.requests
    assert not (tmp_path / "out").exists()
