"""The infos of a batch's rows as one vector `info`.

The result is that of Gymnasium's `VectorEnv._add_info`, which goes a row at a time and takes longer
than the worlds' steps when there are many keys. This goes a key at a time.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from worldbridge.protocol.errors import SimulatorError


def merge_infos(
    rows: Sequence[int], infos: Sequence[dict[Any, Any]], size: int, as_given: bool = False
) -> dict[Any, Any]:
    """Each key's values in an array, and under `_key` which of the `size` rows have one.

    `rows` must ascend. With `as_given` the arrays hold objects, so that no value is cast to its
    neighbour's type.
    """
    merged: dict[Any, Any] = {}
    masks: dict[tuple[int, ...], Any] = {}
    for key, (holders, values) in _columns(rows, infos).items():
        # Most keys have the same holders.
        if (mask := masks.get(held := tuple(holders))) is None:
            mask = masks[held] = np.zeros(size, np.bool_)
            mask[slice(None) if len(held) == size else list(held)] = True
        try:
            merged[key] = _merge_column(key, holders, mask, values, size, as_given)
        except (TypeError, ValueError, AttributeError, OverflowError) as error:
            raise SimulatorError(f"the worlds' info[{key!r}] make no batch: {error}") from None
        merged[f"_{key}"] = mask.copy()
    return merged


def _columns(
    rows: Sequence[int], infos: Sequence[dict[Any, Any]]
) -> dict[Any, tuple[Sequence[int], Sequence[Any]]]:
    orders = list(map(tuple, infos))
    if orders and orders.count(orders[0]) == len(orders):
        values = zip(*map(dict.values, infos), strict=True)
        return {key: (rows, column) for key, column in zip(orders[0], values, strict=True)}
    columns: dict[Any, Any] = {}
    for row, info in zip(rows, infos, strict=True):
        for key, value in info.items():
            if column := columns.get(key):
                column[0].append(row)
                column[1].append(value)
            else:
                columns[key] = [row], [value]
    return columns


def _merge_column(
    key: Any, holders: Sequence[int], mask: Any, values: Sequence[Any], size: int, as_given: bool
) -> Any:
    first = None if key == "final_obs" or (as_given and key != "final_info") else values[0]
    if isinstance(first, dict):
        return merge_infos(holders, values, size, as_given)
    if type(first) in (int, float, bool) or isinstance(first, np.number):
        array = np.zeros(size, type(first))
        array[slice(None) if len(holders) == size else mask] = values
        return array
    if isinstance(first, np.ndarray):
        array = np.zeros((size, *first.shape), first.dtype)
    else:
        array = np.empty(size, object)
    for row, value in zip(holders, values, strict=True):
        array[row] = value
    return array
