import pytest

from worldbridge.evaluate import format_table, score_traces
from worldbridge.protocol.errors import InvalidInput


def returns(scores):
    return {column.title: column.metrics["undiscounted_return"] for column in scores.columns}


def test_the_seeds_of_an_experiment_are_pooled_across_subfolders(write_trace, header, tmp_path):
    for seed in range(3):
        write_trace(header(seed=seed), name=f"{seed}/deep/x.JSONL", a=[seed] * 2, b=[0] * 2)
    scores = score_traces(tmp_path)
    assert (scores.traces, scores.configurations) == (3, 2)
    assert returns(scores) == {"demo": 2}
    assert "2 [-3, 7]" in format_table(scores)


def test_a_repeated_seed_counts_once_and_the_newest_wins(write_trace, header, tmp_path):
    write_trace(header(day=2), name="a.jsonl", a=[2] * 4)
    write_trace(header(day=1), name="b.jsonl", a=[1] * 4)
    scores = score_traces(tmp_path)
    assert (scores.traces, returns(scores)) == (1, {"demo": 8})
    assert "b.jsonl is left out" in format_table(scores)


def test_different_experiments_are_never_averaged(write_trace, header, tmp_path):
    write_trace(header(algorithm="ppo"), name="a.jsonl", a=[1] * 4)
    write_trace(header(algorithm="dqn"), name="b.jsonl", a=[2] * 4)
    scores = score_traces(tmp_path)
    assert returns(scores) == {"demo #1": 4, "demo #2": 8}
    assert set(scores.metrics.values()) == {None}
    assert 'demo #2: Another experiment has this name. This one has algorithm.name="dqn"' in (
        format_table(scores)
    )


def test_a_run_that_ended_early_stands_apart_and_replaces_nothing(write_trace, header, tmp_path):
    write_trace(header(day=1), name="a.jsonl", a=[1] * 4)
    write_trace(header(day=2), name="b.jsonl", a=[1] * 3)
    scores = score_traces(tmp_path)
    assert returns(scores) == {"demo": 4, "demo (ended early)": 3}
    assert "3 of 4 steps: killed, or still running" in format_table(scores)


@pytest.mark.parametrize("first", [[], [{"format": "worldbridge.trace/1", "config": {"run": {}}}]])
def test_traces_that_do_not_say_what_made_them_each_get_a_column(write_trace, tmp_path, first):
    write_trace(*first, name="mine.jsonl", a=[1])
    write_trace(*first, name="more/yours.jsonl", a=[2])
    assert returns(score_traces(tmp_path)) == {"mine": 1, "more/yours": 2}


def test_named_runs_without_a_seed_are_pooled_and_none_is_a_repeat(write_trace, header, tmp_path):
    write_trace(header(seed=None), name="a.jsonl", a=[1] * 4)
    write_trace(header(seed=None), name="b.jsonl", a=[2] * 4)
    assert returns(score_traces(tmp_path)) == {"demo": 6}


def test_hidden_copies_and_empty_traces_are_not_scored(write_trace, header, tmp_path):
    write_trace(name="a.jsonl", a=[1])
    write_trace(name=".ipynb_checkpoints/a.jsonl", a=[1])
    write_trace(header(), name="failed.jsonl")
    scores = score_traces(tmp_path)
    assert returns(scores) == {"a": 1}
    assert "failed.jsonl has no steps" in scores.warnings[0]


def test_nothing_to_score_is_an_error(tmp_path):
    with pytest.raises(InvalidInput, match=r"holds no \*.jsonl"):
        score_traces(tmp_path)
    with pytest.raises(InvalidInput, match=r"cannot read .*gone"):
        score_traces(tmp_path / "gone")


def test_columns_that_do_not_fit_go_on_below(write_trace, tmp_path):
    for number in range(9):
        write_trace(name=f"experiment-{number}.jsonl", a=[1], b=[1])
    table = format_table(score_traces(tmp_path), width=70).split("\n* ")[0]
    assert max(map(len, table.splitlines())) <= 70
    assert table.count("experiment-") == 9


def test_a_name_cannot_steer_the_terminal(write_trace, header, tmp_path):
    write_trace(header(name="\x1b[2J\n"), name="a.jsonl", a=[1] * 4)
    write_trace(name="b.jsonl", a=[1])
    assert r"\x1b[2J\n" in format_table(score_traces(tmp_path))


def test_the_columns_of_a_grid_are_headed_by_what_differs(write_trace, header, tmp_path):
    for rate in ("0.1", "0.01"):
        write_trace(header(name=f"sweep/rate={rate}"), name=f"{rate}.jsonl", a=[1] * 4)
    scores = score_traces(tmp_path)
    assert returns(scores).keys() == {"0.1", "0.01"}
    assert "begins with sweep/rate=" in format_table(scores)
    assert scores.as_dict()["columns"][0]["name"] == "sweep/rate=0.01"
