"""Gymnasium's batched `info`: each world's part of it, and its form after a same-step reset."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from worldbridge.protocol.errors import InvalidInput

Info = dict[str, Any]
Mask = NDArray[np.bool_]

FINAL_KEYS = ("final_obs", "_final_obs", "final_info", "_final_info")


def split(info: Info, worlds: int, keys: Iterable[str] | None = None) -> list[Info]:
    """Each world's own `info`, or just these keys of it."""
    rows: list[Info] = [{} for _ in range(worlds)]
    for key in _keys(info) if keys is None else keys:
        if key in info:
            column = info[key]
            values = split(column, worlds) if isinstance(column, dict) else column.tolist()
            for row, value, present in zip(rows, values, info[f"_{key}"].tolist(), strict=True):
                if present:
                    row[key] = value
    return rows


class InfoRows(Sequence[Info]):
    """Each world's own `info`, with arrays as they are. A row is made only when it is read."""

    def __init__(self, info: Info, worlds: int) -> None:
        self._info, self._worlds = info, worlds

    def __len__(self) -> int:
        return self._worlds

    def __getitem__(self, world: Any) -> Any:
        return _row(self._info, range(self._worlds)[world])


def _row(info: Info, world: int) -> Info:
    return {
        key: _row(info[key], world) if isinstance(info[key], dict) else info[key][world]
        for key in _keys(info)
        if key not in FINAL_KEYS and info[f"_{key}"][world]
    }


def set_entry(info: Info, key: str, world: int, worlds: int, value: Any) -> None:
    """Give one world this value under `key`, in the form that the others have. None is skipped."""
    if value is None:
        return
    if isinstance(value, dict) and isinstance(info.setdefault(key, {}), dict):
        for name, part in value.items():
            set_entry(info[key], name, world, worlds, part)
    else:
        info.setdefault(key, np.full(worlds, None))[world] = value
    info.setdefault(f"_{key}", np.zeros(worlds, bool))[world] = True


def require_floats(info: Info) -> None:
    """Refuse amounts that batching may have rounded."""
    amounts = {key: info[key] for key in ("upper_bound", "reference_reward") if key in info}
    components = info.get("reward_components", {})
    components = components if isinstance(components, dict) else {}  # Or each world's, as given.
    for name, column in (amounts | {key: components[key] for key in _keys(components)}).items():
        if column.dtype.kind in "iub":
            raise InvalidInput(
                f"a world reported {name!r} as a whole number, and a vector env then rounds the "
                "other worlds' values. Report it as a float: 0.0, not 0."
            )


def after_reset(info: Info, reset_info: Info, final_obs: NDArray[Any], worlds: Mask) -> Info:
    """A step's `info` as a same-step autoreset gives it, once these worlds have been reset."""
    before = {key: value for key, value in info.items() if key not in FINAL_KEYS}
    if "final_info" in info:
        before = _overlay(before, info["final_info"], info["_final_info"])
    final = (final_obs, worlds, _overlay({}, before, worlds), worlds)
    return _overlay(before, reset_info, worlds) | dict(zip(FINAL_KEYS, final, strict=True))


def _overlay(under: Info, over: Info, worlds: Mask) -> Info:
    """`over` for these worlds and `under` for the rest."""
    merged: Info = {}
    for key in dict.fromkeys([*_keys(under), *_keys(over)]):
        below, above = under.get(key), over.get(key)
        if isinstance(below, dict) or isinstance(above, dict):
            merged[key] = _overlay(below or {}, above or {}, worlds)
        elif below is None or above is None:
            merged[key] = above if below is None else below
        else:
            merged[key] = below.astype(np.result_type(below, above))
            merged[key][worlds] = above[worlds]
        mask = f"_{key}"
        merged[mask] = np.where(worlds, over.get(mask, False), under.get(mask, False))
    return merged


def _keys(info: Info) -> list[str]:
    return [key for key in info if f"_{key}" in info]
