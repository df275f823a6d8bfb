import numpy as np
import pytest
from scipy import stats

from worldbridge.evaluate import compare, estimate, format_table, score_traces

TRIALS = 4000


@pytest.mark.parametrize("seeds", [3, 4, 5, 6, 7, 8, 10, 12, 30])
def test_the_interval_holds_the_truth_about_95_times_in_100(seeds):
    found = map(estimate, np.random.default_rng(seeds).normal(7, 2, (TRIALS, seeds)))
    assert 0.93 <= np.mean([each.low <= 7 <= each.high for each in found]) <= 0.975


@pytest.mark.parametrize(
    ("ours", "theirs", "spread"), [(3, 3, 1), (3, 10, 4), (5, 5, 1), (8, 3, 0.2)]
)
def test_the_interval_of_a_difference_holds_the_truth_too(ours, theirs, spread):
    random = np.random.default_rng(ours)
    scores = random.normal(1, spread, (TRIALS, ours)), random.normal(0, 1, (TRIALS, theirs))
    assert 0.93 <= np.mean([it.low <= 1 <= it.high for it in map(compare, *scores)]) <= 0.99


def test_the_numbers_agree_with_scipy():
    ours, theirs = [1.0, 4.0, 2.5], [2.5, 0.0, 1.5, 9.0, 1.0, 0.5, 3.0, 2.0]
    assert estimate(theirs).iqm == pytest.approx(stats.trim_mean(theirs, 0.25))
    assert estimate(ours)[1:3] == pytest.approx(stats.ttest_1samp(ours, 0).confidence_interval())
    wins = stats.mannwhitneyu(ours, theirs).statistic / 24
    assert compare(ours, theirs).improvement == wins
    assert compare(ours, theirs, higher_is_better=False).improvement == 1 - wins


def test_one_failed_seed_of_five_shows_in_the_interval():
    assert estimate([0, 1, 1, 1, 1]).low < 0.5
    assert estimate([0.1] * 5) == (0.1, 0.1, 0.1, 5)


def test_two_seeds_get_a_range_and_no_interval(write_trace, header, tmp_path):
    assert estimate([1.0, 2.0, np.nan]) is None
    for seed in (0, 1):
        write_trace(header(seed=seed), name=f"{seed}.jsonl", a=[seed + 1] * 4)
    scores = score_traces(tmp_path)
    assert "4 to 8" in format_table(scores)
    assert scores.as_dict()["columns"][0]["range"]["undiscounted_return"] == [4, 8]


def test_two_experiments_are_compared_by_their_returns_first(write_trace, header, tmp_path):
    """The slow one earns less at each step, and more in each episode."""
    for seed in range(3):
        for name, reward, length in ("fast", 2 + seed / 10, 1), ("slow", 1 + seed / 10, 4):
            lines = [
                {"step": t, "regime": "a", "reward": reward, "terminated": (t + 1) % length == 0}
                for t in range(4)
            ]
            write_trace(header(name=name, seed=seed), *lines, name=f"{name}/{seed}.jsonl")
    scores = score_traces(tmp_path)
    lines = [" ".join(line.split()) for line in format_table(scores).splitlines()]
    assert lines[2:5:2] == ["Returns fast slow", "Episode return 2.1 4.4"]
    at = lines.index("slow less fast Difference [95% interval] P(improvement)")
    assert lines[at + 2 : at + 4] == [
        "Episode return 2.3 [1.3, 3.3] 1.00",
        "Per-configuration reward -1 [-1.23, -0.77] 0.00",
    ]
    compared = scores.as_dict()["columns"][1]["against_first"]["episode_return"]
    assert (compared["difference"], compared["improvement"]) == (pytest.approx(2.3), 1)
