import numpy as np
from gymnasium.vector import VectorEnv
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.protocol.test_values import fingerprint
from worldbridge.worlds.infos import merge_infos

numbers = st.integers(-9, 9) | st.floats(-9, 9) | st.booleans() | st.floats(0, 1).map(np.float32)
flat = {
    "number": numbers,
    "flag": st.booleans().map(np.bool_),
    "array": st.lists(numbers, min_size=2, max_size=2).map(np.array),
    "other": st.none() | st.text(max_size=1) | st.lists(numbers) | st.tuples(numbers),
    "final_obs": numbers | st.fixed_dictionaries({"a": numbers}),
}
infos = st.fixed_dictionaries({}, optional={**flat, 7: st.fixed_dictionaries({}, optional=flat)})


def contents(merged):
    if isinstance(merged, dict):
        return {key: contents(value) for key, value in merged.items()}
    return fingerprint(list(merged) if merged.dtype == object else merged)


@settings(derandomize=True, database=None, deadline=None, max_examples=200)
@given(st.dictionaries(st.integers(0, 2), infos))
def test_infos_merge_exactly_as_gymnasiums_do(by_row):
    envs, expected, rows = VectorEnv(), {}, sorted(by_row)
    envs.num_envs = 3
    for row in rows:
        envs._add_info(expected, by_row[row], row)
    assert contents(merge_infos(rows, [by_row[row] for row in rows], 3)) == contents(expected)
