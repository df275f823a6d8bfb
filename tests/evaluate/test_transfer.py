import math

import pytest

from worldbridge.continual import probe
from worldbridge.evaluate import ProbeMatrix, format_table, score_traces
from worldbridge_servers.operations import make_world

THREE_REGIMES = [
    (None, {"a": 1, "b": 2, "c": 3}),
    ("a", {"a": 8, "b": 3, "c": 0}),
    ("b", {"a": 9, "b": 7, "c": 6}),
    ("c", {"a": 4, "b": 5, "c": 9}),
]


def test_regimes_met_once_get_the_usual_measures():
    matrix = ProbeMatrix.of(THREE_REGIMES)
    assert matrix.forgetting() == ((9 - 4) + (7 - 5)) / 2
    assert matrix.backward_transfer() == ((4 - 8) + (5 - 7)) / 2
    assert matrix.forward_transfer() == ((3 - 2) + (6 - 3)) / 2


def test_coras_measures_take_each_pair_of_regimes_on_its_own_scale():
    matrix = ProbeMatrix.of(THREE_REGIMES)
    assert matrix.isolated_forgetting() == pytest.approx((-1 / 9 + 5 / 9 + 2 / 7) / 3)
    assert matrix.zero_shot_transfer() == pytest.approx((1 / 7 - 3 / 9 + 6 / 9) / 3)
    again = ProbeMatrix.of([*THREE_REGIMES, ("a", {"a": 9, "b": 0, "c": 0})])
    assert again.isolated_forgetting() == matrix.isolated_forgetting()


def test_a_probe_after_an_alias_is_one_after_its_original(write_trace):
    scores = [("a", 9), ("b", 2), ("a2", 9)]
    probes = [
        {"event": "probe", "step": step, "after": after, "scores": {"a": {"mean_reward": score}}}
        for step, (after, score) in enumerate(scores)
    ]
    alias = {"step": 2, "regime": "a2", "alias_of": "a", "reward": 0}
    metrics = score_traces(write_trace(*probes, alias, a=[0], b=[0])).columns[0].metrics
    assert metrics["probed_forgetting"] == 7


def test_a_released_trace_loses_its_cut_episodes_and_keeps_its_survivors(write_trace, header):
    first = header(steps=3)
    first["config"]["probes"] = {"steps": 100}
    survived = {"mean_reward": 1, "mean_return": None, "episodes": 0}
    fell = {"mean_reward": 1, "mean_return": 10, "episodes": 10}
    lines = [
        {"event": "probe", "step": 2, "after": "a", "scores": {"a": survived}},
        {"event": "shift", "step": 2, "regime": "b", "rebuilt": True},
        {"event": "probe", "step": 3, "after": "b", "scores": {"a": fell}},
    ]
    scores = score_traces(write_trace(first, *lines, a=[5, 1], b=[5], each={"truncated": True}))
    assert scores.columns[0].metrics["episode_return"] == 5
    assert scores.columns[0].metrics["probed_forgetting"] == 90
    assert "outlived the budget" in format_table(scores)


def test_relearning_does_not_hide_forgetting():
    matrix = ProbeMatrix.of([("a", {"a": 9}), ("b", {"a": 2}), ("a", {"a": 9})])
    assert (matrix.forgetting(), matrix.backward_transfer()) == (7, -7)


def test_what_was_not_probed_is_not_a_number():
    matrix = ProbeMatrix.of([("a", {"a": 9, "b": 1}), ("b", {"a": None, "b": math.inf})])
    assert math.isnan(matrix.forgetting())
    assert math.isnan(matrix.forward_transfer())
    assert math.isnan(ProbeMatrix.of([]).backward_transfer())


@pytest.mark.parametrize(("signal", "forgetting"), [("step", 3.5), ("episode", 35)])
def test_the_probes_of_a_trace_reach_the_table(write_trace, signal, forgetting):
    probes = [
        {
            "event": "probe",
            "step": step,
            "after": after,
            "scores": {it: {"mean_reward": n, "mean_return": 10 * n} for it, n in row.items()},
        }
        for step, (after, row) in enumerate(THREE_REGIMES)
    ]
    scores = score_traces(write_trace(*probes, a=[0], b=[0], c=[0]), signal=signal)
    assert scores.columns[0].metrics["probed_forgetting"] == forgetting
    assert "Forward transfer" in format_table(scores)


def test_a_loop_of_ones_own_can_measure_forgetting():
    regimes = [
        {"regime_id": "quiet", "duration_steps": 1},
        {"regime_id": "rush", "duration_steps": 1, "demand": 4},
    ]
    orders = {"quiet": lambda observation: 1, "rush": lambda observation: 4}
    rows = [(name, probe(act, make_world, {"regimes": regimes})) for name, act in orders.items()]
    lost = rows[0][1]["quiet"]["mean_reward"] - rows[1][1]["quiet"]["mean_reward"]
    assert ProbeMatrix.of(rows).forgetting() == lost > 0
