import csv
import json

import numpy as np
import pytest

from tests.processes import run
from tests.train.experiments import schedule
from tests.train.test_probes import scripted
from worldbridge import InvalidInput
from worldbridge.evaluate import read_columns, score_traces, write_csv
from worldbridge.train import run_experiment


def rows_of(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file, strict=True))


@pytest.mark.parametrize("worlds", [1, 2])
def test_steps_episodes_and_probes_come_as_columns_and_as_csv(tmp_path, worlds):
    regimes = schedule(("a", 12, {}), ("b", 13, {"scale": 2.0}), ("a2", 15, {"alias_of": "a"}))
    config = scripted(regime=regimes, rollout__record_info=["age"], rollout__num_envs=worlds)
    run_experiment(config, tmp_path / "runs")
    tables = read_columns(tmp_path / "runs")
    steps, episodes, probes = tables.values()
    assert steps["info.age"].tolist() == [1, 2, 3, 4, 5] * 8 * worlds
    assert (steps["regime"][-1], steps["label"][-1], steps["env"][-1]) == ("a", "a2", worlds - 1)
    assert episodes["return"].tolist() == [5, 5, 8, 10, 10, 5, 5, 5] * worlds
    assert episodes["crosses_shift"][:4].tolist() == [False, False, True, False]
    assert probes["mean_return"].tolist() == [5, 10] * 4
    assert probes["after"][::2].tolist() == [None, "a", "b", "a"]

    assert run("eval", "--traces", tmp_path / "runs", "--csv", tmp_path / "out").returncode == 0
    for name, table in tables.items():
        rows = rows_of(tmp_path / "out" / f"{name}.csv")
        for key, column in table.items():
            expected = ["" if it is None or it != it else str(it) for it in column.tolist()]
            assert [row[key].removeprefix("'") for row in rows] == expected


def test_a_label_stays_text_in_a_spreadsheet(write_trace, tmp_path):
    risky = ["=1+1", "+cmd", "-2", "@SUM(A1)", "\t=1", " =1", "007", "1-2", "TRUE", "NA", "mar-3"]
    plain = ["calm", 'a,"b";=c', "é\nnext", "/runs/a", "../b"]
    lines = [
        {"step": step, "regime": label, "reward": -1, "info": {"said": label}}
        for step, label in enumerate(risky + plain)
    ]
    header = {"format": "worldbridge.trace/1", "config": {"run": {"name": "=name"}}}
    steps, _, _ = write_csv(score_traces(write_trace(header, *lines)), tmp_path)
    rows = rows_of(steps)
    for key in ("regime", "label", "info.said"):
        assert [row[key] for row in rows] == [f"'{label}" for label in risky] + plain
    assert {(row["experiment"], row["reward"]) for row in rows} == {("'=name", "-1.0")}


def test_runs_with_different_keys_share_one_table(write_trace, tmp_path):
    write_trace(name="runs/a.jsonl", a=[1], each={"info": {"note": "x\r\ny"}})
    more = {"info": {"at": [1, 2], "deep": {"n": 3}}, "reward_components": {"fuel": -0.5}}
    write_trace(name="runs/b.jsonl", a=[2], each=more)
    steps = read_columns(tmp_path / "runs")["steps"]
    assert steps["info.at"].tolist() == [None, [1, 2]]
    np.testing.assert_equal(steps["info.deep.n"], [np.nan, 3])
    first, second = rows_of(write_csv(score_traces(tmp_path / "runs"), tmp_path)[0])
    assert (first["info.note"], first["reward_components.fuel"]) == ("x\ny", "")
    assert (json.loads(second["info.at"]), second["reward_components.fuel"]) == ([1, 2], "-0.5")


def test_a_table_cannot_grow_a_column_for_each_step(write_trace):
    lines = [{"step": t, "regime": "a", "reward": 0, "info": {t: 1}} for t in range(1100)]
    with pytest.raises(InvalidInput, match="more than 1,000 keys"):
        read_columns(write_trace(*lines))
