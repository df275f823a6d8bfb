"""Tells whether a world that a run opens is the one that it began with."""

import hashlib
import json
from pathlib import PurePath
from typing import Any

import gymnasium as gym

from worldbridge.continual.trace import json_line
from worldbridge.protocol.errors import InvalidInput
from worldbridge.protocol.values import is_value
from worldbridge.train.policy import store_spaces
from worldbridge.worlds.local import find_configurable


class KnownWorlds:
    """Each simulator as a run first met it. Only digests, since a parameter can be a secret."""

    def __init__(self) -> None:
        self.digests: dict[str, dict[str, str]] = {}

    @property
    def digest(self) -> str:
        return _digest(self.digests)

    def require_same(self, simulator: str, env: Any, spaces: tuple[gym.Space[Any], ...]) -> None:
        controls = find_configurable(env)
        facts = {f"parameter {k!r}": v for k, v in controls.parameters.items() if is_value(v)}
        if name := getattr(controls, "simulator", None):
            # Less its folder, since a world's file may be served from anywhere.
            facts["name"] = PurePath(name).name
        facts |= zip(("observation space", "action space"), map(store_spaces, spaces), strict=True)
        now = {name: _digest(fact) for name, fact in facts.items()}
        before = self.digests.setdefault(simulator, now)
        if changed := [name for name in before | now if before.get(name) != now.get(name)]:
            raise InvalidInput(
                f"this is not the world that the run began with: it differs in its "
                f"{', '.join(changed)}. Start it with the earlier settings and pass --resume, or "
                "start a new run."
            )


def _digest(value: Any) -> str:
    plain = json.loads(json_line(value), object_hook=_sort_characters)
    return hashlib.sha256(json.dumps(plain, sort_keys=True).encode()).hexdigest()[:16]


def _sort_characters(fields: dict[str, Any]) -> dict[str, Any]:
    # A Text space may list them in a set's order, which changes from process to process.
    if isinstance(fields.get("characters"), str):
        fields["characters"] = sorted(fields["characters"])
    return fields
