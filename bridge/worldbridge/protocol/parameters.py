"""The rules of `configure` that hold for every world."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any, Self

import numpy as np

from worldbridge.protocol.errors import InvalidInput, suggest


@dataclass(frozen=True)
class Configured:
    """A world's answer to `configure`."""

    applied: dict[str, Any]
    """The parameters in force."""
    needs_reset: bool
    """The change takes effect at the next reset, which builds the world again."""
    action_masks: Sequence[Any] = field(default=(), compare=False, repr=False)
    """Within a run, what each world's `action_masks()` gives after the change, or None."""

    @classmethod
    def join(cls, answers: Sequence[Self], sizes: Sequence[int] | None = None) -> Self:
        """One answer for several, each of which is for one world or for its number in `sizes`."""
        masks: list[Any] = []
        if any(each.action_masks for each in answers):
            for each, size in zip(answers, sizes or [1] * len(answers), strict=True):
                masks += each.action_masks or [None] * size
        return cls(answers[0].applied, any(each.needs_reset for each in answers), masks)


def complete_parameters(
    given: Mapping[str, Any], starting: Mapping[str, Any], simulator: str
) -> dict[str, Any]:
    """`given` checked against a world's starting values, with those filling in what it omits."""
    if not isinstance(given, Mapping):
        raise InvalidInput(f"parameters are a dict from name to value, not {given!r}.")
    complete = dict(starting)
    for name, value in given.items():
        if name not in starting:
            raise InvalidInput(f"{simulator} has no parameter {name!r}. {suggest(name, starting)}")
        wanted, found = _kind(starting[name]), _kind(value)
        if wanted not in (None, found) and (wanted, found) != ("a number", "an integer"):
            raise InvalidInput(f"{simulator}'s parameter {name!r} takes {wanted}, not {value!r}.")
        complete[name] = float(value) if wanted == "a number" else value
    return complete


_KINDS: dict[str, Any] = {
    "true or false": bool | np.bool_,
    "an integer": Integral,
    "a number": Real,
    "text": str,
    "a list": list | tuple | np.ndarray,
    "a mapping": Mapping,
}


def _kind(value: object) -> str | None:
    return next((kind for kind, types in _KINDS.items() if isinstance(value, types)), None)
