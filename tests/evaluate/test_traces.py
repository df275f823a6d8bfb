import json
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from worldbridge.evaluate import format_table, read_trace, score_traces
from worldbridge.protocol.errors import InvalidInput

CLEAN = Path(__file__).parent.parent / "cases" / "three_segments.jsonl"
STEP = b'{"step": 0, "regime": "a", "reward": 1}\n'
LATER_STEP = b'{"step": 99999, "regime": "a", "reward": 1}\n'

SAVED_AS = {
    "a byte order mark": lambda text: b"\xef\xbb\xbf" + text,
    "CRLF": lambda text: text.replace(b"\n", b"\r\n"),
    "blank lines": lambda text: b"\n" + text.replace(b"\n", b"\n \n"),
    "no last newline": bytes.rstrip,
    "lines in another order": lambda text: b"\n".join(reversed(text.splitlines())),
    "numbers for flags": lambda text: text.replace(b"false", b"0").replace(b"true", b"1"),
    "nulls": lambda text: text.replace(b"}", b', "event": null, "env": null}'),
    "unknown fields": lambda text: text.replace(b"}", b', "loss": NaN, "x": {"event": "y"}}'),
    "unknown events": lambda text: text.replace(b"}\n", b'}\n{"event": "x", ' + STEP[1:]),
}


@pytest.fixture
def saved(tmp_path):
    def save(content):
        (tmp_path / "saved.jsonl").write_bytes(content)
        return tmp_path / "saved.jsonl"

    return save


@pytest.mark.parametrize("change", SAVED_AS.values(), ids=SAVED_AS)
def test_a_trace_as_people_save_it_scores_like_a_clean_one(saved, change):
    scores = score_traces(saved(change(CLEAN.read_bytes())))
    assert scores.metrics == score_traces(CLEAN).metrics
    assert scores.warnings == []


@pytest.mark.parametrize("tail", [b'{"step": 1, "regi', b'{"regime": "\xc3', b"\0" * 99, b"{\n\n"])
def test_a_last_line_cut_off_by_a_crash_is_dropped_with_a_warning(saved, tail):
    scores = score_traces(saved(STEP + tail))
    assert scores.metrics["undiscounted_return"] == 1
    assert "saved.jsonl, line 2: cut off" in scores.warnings[0]


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        (b'{"step": 1, "regi', "not JSON"),
        (b"step,regime,reward", "not JSON"),
        (b'{"step": 1, "regime": "\xe9", "reward": 1}', "UTF-8"),
        (b'{"step": 1, "regime": "a"}', "missing required field `reward`"),
        (b'{"step": 1, "regime": "a", "reward": "high"}', "reward"),
        (b'{"step": -1, "regime": "a", "reward": 1}', "step"),
        (b"[1, 2]", "a step looks like"),
        (b'{"format": "worldbridge.trace/1"}', "header may only come first"),
        (b'{"event": "probe", "step": 1, "scores": 3}', "scores"),
        (b'{"x": ' + b"[" * 100_000, "nested too deeply"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_broken_line_is_an_error_that_names_the_file_and_the_line(saved, line, complaint):
    many = b"".join(STEP.replace(b"0", b"%d" % step) + b'{"event": 1}\n\n' for step in range(6000))
    with pytest.raises(InvalidInput, match=rf"saved\.jsonl, line 18001: .*{complaint}"):
        read_trace(saved(many + line + b"\n" + LATER_STEP))


@pytest.mark.parametrize(
    "reward", [b"NaN", b"Infinity", b"-Infinity", b"null", b"1e999", b'"nan"', b'"inf"', b"1e300"]
)
@pytest.mark.parametrize("rest", [b"", b"\n" + LATER_STEP], ids=["last", "within"])
def test_a_reward_that_is_not_finite_is_never_scored(saved, reward, rest):
    with pytest.raises(InvalidInput, match=r"line 2: .*reward"):
        score_traces(saved(STEP + b'{"step": 1, "regime": "a", "reward": %s}' % reward + rest))


def test_a_whole_last_line_with_a_mistake_is_not_taken_for_a_cut_one(saved):
    with pytest.raises(InvalidInput, match="line 2: not JSON"):
        read_trace(saved(STEP + LATER_STEP.replace(b"}", b",}")))


@pytest.mark.parametrize("spelling", ["Caf\u00e9", " caf\u00e9 ", "caf\u00e9."])
def test_one_label_spelled_two_ways_is_refused_unless_a_schedule_wrote_it(
    write_trace, header, spelling
):
    segments = {"caf\u00e9": [1], spelling: [1]}
    with pytest.raises(InvalidInput, match="look like one regime"):
        read_trace(write_trace(**segments))
    assert read_trace(write_trace(header(), **segments)).labels == list(segments)


def test_an_accent_is_one_label_however_it_is_encoded(write_trace):
    segments = {"caf\u00e9": [1], "cafe\u0301": [1]}
    assert read_trace(write_trace(**segments)).labels == ["caf\u00e9"]


def test_a_bound_that_is_not_finite_is_no_bound(write_trace):
    metrics = score_traces(write_trace(a=[1], each={"upper_bound": float("inf")})).metrics
    assert (metrics["regret"], metrics["performance_gap"]) == (None, None)


def test_a_newer_format_is_refused_with_both_versions(write_trace):
    with pytest.raises(InvalidInput, match=r"trace/2.*trace/1"):
        read_trace(write_trace({"format": "worldbridge.trace/2"}, a=[1]))


def test_a_line_past_the_limit_is_refused(saved):
    with pytest.raises(InvalidInput, match="limit of 64 MB"):
        read_trace(saved(STEP + b" " * 65 * 2**20))


def test_two_runs_in_one_file_are_not_scored_as_one(saved):
    with pytest.raises(InvalidInput, match="world 0 has step 0 twice"):
        read_trace(saved(CLEAN.read_bytes() * 2))


def test_missing_steps_are_reported(saved):
    assert "99998 step(s) are missing" in read_trace(saved(STEP + LATER_STEP)).warnings[0]


def test_each_world_of_a_batch_is_a_series(write_trace):
    lines = [
        {"step": t, "env": n, "regime": 7, "reward": 10 * n + t} for t in (0, 1) for n in (0, 1)
    ]
    trace = read_trace(write_trace(*lines))
    assert [series.reward.tolist() for series in trace.series] == [[0, 1], [10, 11]]
    assert trace.labels == ["7"]


def aliased(*pairs):
    return [
        {"step": step, "regime": label, "alias_of": earlier, "reward": 0}
        for step, (label, earlier) in enumerate(pairs)
    ]


def test_an_alias_of_an_alias_revisits_the_original(write_trace):
    trace = read_trace(write_trace(*aliased(("a", None), ("b", "a"), ("c", "b"))))
    assert trace.originals == ["a", "a", "a"]


def test_an_alias_of_nothing_is_reported(write_trace):
    assert "revisits 'b', which no" in read_trace(write_trace(*aliased(("a", "b")))).warnings[0]


@pytest.mark.parametrize("pairs", [[("c", "a"), ("c", "b")], [("a", "b"), ("b", "a")]])
def test_aliases_that_contradict_each_other_are_refused(write_trace, pairs):
    with pytest.raises(InvalidInput, match="alias"):
        read_trace(write_trace(*aliased(*pairs)))


WORDS = (
    "step regime reward alias_of env episode terminated upper_bound event probe window end break "
    "scores after figures effective_rank mean_reward config run name seed rollout total_steps "
    "algorithm params status"
)
words = st.sampled_from(WORDS.split())
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | words,
    lambda inner: st.dictionaries(words, inner, max_size=3) | st.lists(inner, max_size=2),
    max_leaves=6,
)


@settings(
    max_examples=150,
    derandomize=True,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(
    base=st.sampled_from(
        [
            {"step": 1, "regime": "b", "reward": 1},
            {"format": "worldbridge.trace/1"},
            {"event": "probe", "step": 0, "scores": {}},
            {"event": "window"},
            {"event": "end"},
        ]
    ),
    changes=st.dictionaries(words, values, max_size=3),
)
def test_any_line_is_either_scored_or_refused_in_plain_words(saved, base, changes):
    with suppress(InvalidInput):
        scores = score_traces(saved(json.dumps(base | changes).encode() + b"\n" + STEP))
        json.dumps(scores.as_dict(), allow_nan=False)
        assert format_table(scores).startswith("1 trace(s)")


def test_events_that_were_typed_or_went_through_a_data_frame_mean_the_same(write_trace):
    scores = {"a": {"mean_return": 1}}
    path = write_trace(
        {"step": 0.0, "regime": "a", "reward": 1, "truncated": 1.0},
        {"event": "shift", "step": 1.0, "rebuilt": 1.0},
        {"event": "Probe ", "step": 1.0, "within": 1.0, "scores": scores},
    )
    trace = read_trace(path)
    assert (trace.probes[0].step, trace.probes[0].within) == (1, True)
    assert not trace.series[0].ended.any()
