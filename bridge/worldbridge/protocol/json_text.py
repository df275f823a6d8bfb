"""JSON of values that may hold NumPy's."""

from collections.abc import Callable, Mapping
from typing import Any

import msgspec
import numpy as np


def json_encoder(otherwise: Callable[[Any], Any] | None = None) -> msgspec.json.Encoder:
    """An encoder that gives any type that neither it nor NumPy has to `otherwise`."""

    def plain(value: Any) -> Any:
        if isinstance(value, np.ndarray | np.generic):
            # By way of text, so that a float32's 0.1 is not written as 0.10000000149011612.
            is_short = value.dtype.kind == "f" and value.itemsize < 8
            return (value.astype(str).astype(float) if is_short else value).tolist()
        for base, make in _BASES.items():
            if isinstance(value, base):
                return make(value)
        if otherwise is None:
            raise TypeError(f"a {type(value).__name__} has no form in JSON")
        return otherwise(value)

    return msgspec.json.Encoder(enc_hook=plain)


_BASES: dict[type, Callable[[Any], Any]] = {Mapping: dict, str: str.__str__, float: float, int: int}
to_json = json_encoder().encode
