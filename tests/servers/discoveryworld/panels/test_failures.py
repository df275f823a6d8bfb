"""A call that failed is never a score, and every one that may have been billed is counted."""

import json
import os
import re
import socket
import subprocess
import threading

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.processes import WORLDBRIDGE
from worldbridge.protocol.errors import InvalidInput
from worldbridge_servers.discoveryworld.panels.responses import Completion, Failed, read_response

PICK, JUDGED = "small-skills-pick-and-place-1", "archaeology-dating-easy-1"
TURN = {"action": "ROTATE_CW", "thought": "Looking around."}
SUBMIT = {"action": "SUBMIT", "arg1": "done"}
YES = '{"evaluation": 1}'
FENCED_YES = f"Here it is:\n```json\n{YES}\n```"


def answer(content, finish_reason, usage=None, **message):
    choice = {"message": {"content": content, **message}, "finish_reason": finish_reason}
    return 200, {"choices": [choice], "usage": usage}


def error(status, message, **fields):
    return status, {"error": {"message": message, **fields}}


@pytest.fixture
def judge(start_model, model):
    model.says(TURN, SUBMIT)
    server = start_model()
    server.words = ["--judge-model", "judge", "--judge-base-url", server.url]
    return server


@pytest.fixture
def command(panel, model, tmp_path):
    """Run ReAct on the scripted model, and give what was printed."""
    where = ["--base-url", model.url, "--output-dir", tmp_path / "out", "--no-frames"]
    return lambda *words: panel("run", *words, "--model", "m", "--jobs", 1, *where).output


@pytest.mark.parametrize(
    ("reply", "ending"),
    [
        (answer(None, "content_filter"), "filtered"),
        (answer('{"criticalQuestion": "Does', "content_filter"), "filtered"),
        (answer(None, "stop", refusal="I cannot help with that."), "filtered"),
        (error(400, "The prompt was filtered.", code="content_filter"), "filtered"),
        (answer('{"criticalQuestion": "Does', "length"), "token_limit"),
        (answer('{"criticalQuestion": "Does', None, {"completion_tokens": 800}), "token_limit"),
        (answer('{"criticalQuestion": "Does', "insufficient_system_resource"), "transport"),
        (answer(None, "stop"), "transport"),
    ],
)
def test_a_verdict_that_was_withheld_or_cut_leaves_the_panel_unscored(run, judge, reply, ending):
    judge.says(YES, YES, reply)
    result = run(JUDGED, *judge.words)[JUDGED]
    assert (result["ending"], result["scores"]) == (ending, None)


def test_a_panel_whose_judge_failed_is_judged_again_without_being_played_again(
    run, model, judge, panel, tmp_path
):
    judge.says(YES, answer("{", "length"))
    run(JUDGED, *judge.words)
    judge.says(YES, answer("{", "length"))
    again = ["score", tmp_path / "out", *judge.words, "--set", "judge.max_tokens=4000"]
    failed = panel(*again)
    assert (failed.exit_code, "was not judged (token_limit)" in failed.output) == (1, True)
    judge.says(YES)
    runs = json.loads(panel(*again, "--json").stdout)["runs"]
    [scored] = [run["panels"][0] for run in runs if run["panels"][0]["scores"]]
    assert (scored["ending"], scored["scores"]["knowledge"]) == ("submitted", 1.0)
    assert len(model.requests) == 2
    assert "2 verified" in panel("verify", tmp_path / "out", "--jobs", 1).stdout


def test_a_whole_but_malformed_verdict_counts_zero_and_is_counted(command, judge, panel, tmp_path):
    judge.says(YES, YES, answer("It does.", "stop"))
    beside = "0.50 with 1 malformed verdict"
    assert f"knowledge {beside}" in command(JUDGED, *judge.words)
    assert beside in panel("score", tmp_path / "out").stdout
    assert beside in panel("verify", tmp_path / "out").stdout


def test_a_learners_reply_is_unscored_if_filtered_and_read_if_only_cut(run, model):
    model.says(answer(json.dumps(TURN), "length"), answer(json.dumps(TURN), "content_filter"))
    result = run(PICK)[PICK]
    assert (result["ending"], result["actions"]) == ("filtered", 1)


@pytest.mark.parametrize(
    ("reply", "way_out"),
    [
        (FENCED_YES, "--judge-fences"),
        ("Yes, it does.", "keep to JSON mode.$"),
        (answer("", "length"), r"Raise judge\.max_tokens"),
        (error(404, "no such model"), "model's name"),
    ],
)
def test_a_judge_that_cannot_be_counted_stops_the_run_before_any_panel_is_paid_for(
    run, model, judge, reply, way_out
):
    judge.says(reply)
    with pytest.raises(InvalidInput, match=way_out):
        run("easy", *judge.words)
    assert (len(judge.requests), model.requests) == (1, [])


def test_fenced_verdicts_count_when_asked_for_and_are_not_frozen(command, judge, panel, tmp_path):
    judge.says(FENCED_YES)
    said = command(JUDGED, *judge.words, "--judge-fences")
    assert "knowledge 1.00 (" in said
    assert "not frozen (prompt, judge.fences)" in said
    assert "1 verified" in panel("verify", tmp_path / "out").stdout
    with pytest.raises(InvalidInput, match="--judge-fences"):
        panel("score", tmp_path / "out", *judge.words)


def test_a_judge_is_not_tried_where_no_panel_needs_it(run, judge):
    assert run(PICK, *judge.words)[PICK]["scores"]
    assert judge.requests == []


@pytest.mark.parametrize(
    ("usage", "ending"),
    [
        ({"prompt_tokens": 2048}, "context_overflow"),
        ({"prompt_tokens": 5000}, "submitted"),
        ({"prompt_tokens": 200, "prompt_tokens_details": {"cached_tokens": 4800}}, "submitted"),
        (None, "submitted"),
    ],
)
def test_a_prompt_that_the_server_cut_is_an_overflow(run, model, usage, ending):
    model.says(answer(json.dumps(SUBMIT), "stop", usage))
    assert run(PICK)[PICK]["ending"] == ending


def test_a_judges_prompt_that_the_server_cut_is_an_overflow(run, judge):
    judge.says(YES, answer(YES, "stop", {"prompt_tokens": 64}))
    assert run(JUDGED, *judge.words)[JUDGED]["ending"] == "context_overflow"


def dollars(said):
    return float(re.search(r"\$([\d.]+) at reference prices", said)[1])


@pytest.mark.parametrize("failure", ["silence", None, (504, {}), (200, {"choices": []})])
def test_every_attempt_that_may_have_been_billed_counts_towards_max_cost(command, model, failure):
    model.script = lambda _: model.stopping.wait() if failure == "silence" else failure
    limits = ["--set", "limits.request_seconds=1"] if failure == "silence" else []
    said = command("small-skills-pick-and-place-[123]", "--max-cost", 0.1, *limits)
    billed = sum(len(prompt) // 3 * 5e-6 + 400 * 15e-6 for prompt in model.prompts)
    assert 0 < billed <= dollars(said) + 0.005 <= 0.105
    assert "unscored (max_cost)" in said
    assert "for requests that got no answer" in said


def test_a_request_under_way_when_the_panels_time_ends_is_counted(command, model):
    model.script = lambda _: model.stopping.wait()
    # The first may spend its time on starting the simulator.
    said = command("small-skills-doors-[12]", "--set", "limits.panel_seconds=1.5")
    assert "wall_clock" in said
    assert dollars(said) > 0


def test_requests_that_were_turned_away_cost_nothing(command, model, panel, tmp_path):
    model.says((429, {}), (503, {}))
    assert dollars(command(PICK)) == 0
    assert len(model.requests) == 6
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        where = ["--base-url", f"http://127.0.0.1:{unused.getsockname()[1]}/v1"]
        where += ["--output-dir", tmp_path, "--set", "limits.retries=0"]
        said = panel("run", PICK, "--model", "m", "--no-frames", *where).output
    assert ("unscored (transport)" in said, dollars(said)) == (True, 0)


@pytest.mark.parametrize(
    "refusal",
    [
        error(429, "You exceeded your current quota.", code="insufficient_quota"),
        error(400, "Your credit balance is too low."),
        error(402, "Payment required."),
        error(200, "Payment required.", code=402),
    ],
)
def test_an_exhausted_quota_stops_the_run_at_once_and_keeps_its_replies(run, model, refusal):
    model.says(TURN, refusal)
    with pytest.raises(InvalidInput, match="quota or credit is used up") as stopped:
        run("small-skills")
    assert refusal[1]["error"]["message"] in str(stopped.value)
    assert len(model.requests) == 2
    model.says(SUBMIT)
    assert run("small-skills-dialog-1")["small-skills-dialog-1"]["actions"] == 1


@pytest.mark.parametrize(
    ("body", "ending"),
    [
        ({"error": {"message": "The GPU fell over."}}, "transport"),
        ({"error": "The GPU fell over."}, "transport"),
        ({"detail": "The GPU fell over."}, "transport"),
        ({"choices": [{"error": {"message": "The GPU fell over.", "code": 502}}]}, "transport"),
        ({"error": {"message": "The GPU fell over. Maximum context."}}, "context_overflow"),
    ],
)
def test_an_error_that_comes_with_http_200_keeps_its_message(run, model, body, ending):
    model.says((200, body))
    result = run(PICK)[PICK]
    assert (result["ending"], "The GPU fell over." in result["detail"]) == (ending, True)


KEYS = st.sampled_from(["choices", "message", "content", "error", "code", "usage", "prompt_tokens"])
BODIES = st.recursive(
    st.none() | st.integers(-1, 600) | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3),
)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.sampled_from([200, 400, 500]), BODIES)
def test_any_response_is_an_answer_or_a_failure(status, body):
    class Response:
        status_code, text, headers = status, json.dumps(body), {"retry-after": "soon"}

    found = read_response(Response)
    assert isinstance(found, Failed) or (isinstance(found, Completion) and status == 200)


def test_the_folders_of_a_killed_run_are_removed_by_the_next(model, tmp_path):
    temporary = tmp_path / "tmp"
    temporary.mkdir()
    both_playing = threading.Semaphore(0)

    def script(_):
        if len(model.requests) == 1:
            return TURN
        both_playing.release()
        return model.stopping.wait()

    model.script = script
    words = [*WORLDBRIDGE, "panel", "run", "small-skills-doors-[12]", "--no-frames"]
    words += ["--model", "m", "--base-url", model.url, "--output-dir", tmp_path / "out"]
    environment = {**os.environ, "TMPDIR": str(temporary)}
    with subprocess.Popen(words, env=environment) as killed:
        try:
            assert all(both_playing.acquire(timeout=120) for _ in range(2))
        finally:
            killed.kill()
    assert len(list(temporary.rglob("turns.jsonl"))) == 2
    model.says(SUBMIT)
    subprocess.run(words, env=environment, check=True)
    assert list(temporary.iterdir()) == []
