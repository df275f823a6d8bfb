"""Tells whether a world that a run opens is the one that it began with."""

import hashlib
import json
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import PurePath
from typing import Any

from worldbridge.continual.trace import REACH_KEYS, json_line
from worldbridge.protocol.errors import InvalidInput
from worldbridge.protocol.values import is_value
from worldbridge.train.document.config import ExperimentConfig
from worldbridge.train.document.reading import leaves
from worldbridge.train.document.secrets import REFERENCE, Secrets, is_credential
from worldbridge.train.storage.run_state import RunInfo
from worldbridge.train.storage.spaces import one_worlds_spaces, store_spaces
from worldbridge.worlds.sources import digest_secret

_SPACES = ("observation space", "action space")
_PASSWORD_IN_URL = re.compile(r"(?<=://)[^/@\s]*@")


class Identity:
    """Each simulator as a run first met it, in digests. A credential is in none of them.

    Args:
        config: The run's document.
        secrets: What its references were filled in with.
    """

    def __init__(self, config: ExperimentConfig, secrets: Secrets) -> None:
        self._config, self._secrets = config, secrets
        self.digests: dict[str, dict[str, str]] = {}
        self.changes: list[str] = []
        """What differs from the checkpoint, where that was allowed."""
        self._saved: RunInfo | None = None
        self._may_change = False

    def expect(self, saved: RunInfo, may_change: bool) -> None:
        """Hold the worlds to a checkpoint's, or with `may_change` only their spaces."""
        self._saved, self._may_change = saved, may_change

    @property
    def digest(self) -> str | None:
        """For the trace's header: what tells this world from another with the same document."""
        # A served world's settings are not in the document. Another's are, or follow its seed.
        kinds = "" if self._config.env.address else ("source file", "value of")
        each = {
            simulator: {name: own[name] for name in own if name.startswith(kinds)}
            for simulator, own in self.digests.items()
        }
        return quick_digest(each) if any(each.values()) else None

    def require_same(self, simulator: str, world: Any, sources: Mapping[str, str]) -> None:
        """Note what `world` is, and refuse it if this simulator has been another.

        Args:
            simulator: The key by which the run knows it.
            world: An env or a vector env that is a `World`.
            sources: Its source files.
        """
        settings = self._settings(world)
        now = {
            name: quick_digest(value) if name in _SPACES else _digest(self._secrets.conceal(value))
            for name, value in settings.items()
        }
        now |= {f"value of ${{env:{name}}}": _digest(text) for name, text in self._variables()}
        for name, digest in sources.items():
            now[f"source file {name}"] = _digest(digest) if name.endswith(".py") else digest
        if simulator in self.digests:
            _refuse(_differences(self.digests[simulator], now), "Restore it, and pass --resume.")
        elif self._saved and simulator in self._saved.identity:
            changed = self._changed_since(self._saved, simulator, settings, now)
            if not self._may_change or set(changed) & set(_SPACES):
                anew = "start a new run" if set(changed) & set(_SPACES) else _GO_ON
                _refuse(changed, f"Restore it and pass --resume, or {anew}.")
            self.changes += changed
        self.digests[simulator] = now

    def _changed_since(
        self, saved: RunInfo, simulator: str, settings: dict[str, Any], now: dict[str, str]
    ) -> list[str]:
        before = saved.identity[simulator]
        if saved.identity_format > 1:
            return _differences(before, now)
        # Format 1 knew no sources, hashed every setting quickly, and took spaces before wrappers.
        known = [
            n for n in settings if n in before and not (n in _SPACES and self._config.env.wrappers)
        ]
        return [
            name
            for name in known
            if before[name] != quick_digest(settings[name])
            and self._secrets.conceal(settings[name]) == settings[name]
        ]

    def _settings(self, world: Any) -> dict[str, Any]:
        given = self._config.env.kwargs
        hidden = {
            key for key in given if any(map(is_credential, REFERENCE.findall(str(given[key]))))
        }
        settings = {
            f"parameter {name!r}": value
            for name, value in world.parameters.items()
            if is_value(value) and not (is_credential(name) or name in hidden)
        }
        # Less its folder, since a world's file may be served from anywhere.
        settings["name"] = PurePath(world.simulator).name
        return settings | dict(
            zip(_SPACES, map(store_spaces, one_worlds_spaces(world)), strict=True)
        )

    def _variables(self) -> Iterator[tuple[str, str]]:
        """The environment variables that the document uses, and that say what is run."""
        used, credentials = {}, set()
        for place, value in leaves(
            self._config.model_dump(include={"env", "algorithm", "regime", "probes"})
        ):
            *_, key = path = place.split(".")
            is_reach = path[0] == "env" and path[1] in REACH_KEYS
            is_address = key == "simulator" and self._config.env.address
            for name in REFERENCE.findall(value) if isinstance(value, str) else ():
                if is_credential(name) or is_credential(key):
                    credentials.add(name)
                elif not (is_reach or is_address) and key not in ("regime_id", "alias_of"):
                    used[name] = os.environ.get(name, "")
        return ((name, text) for name, text in used.items() if name not in credentials)


_GO_ON = "add --new-world to go on in this one"


def _differences(before: Mapping[str, str], now: Mapping[str, str]) -> list[str]:
    return [name for name in {**before, **now} if before.get(name) != now.get(name)]


def _refuse(changed: list[str], advice: str) -> None:
    if changed:
        more = f" and {len(changed) - 5} more" if len(changed) > 5 else ""
        raise InvalidInput(
            "this is not the world that the run began with: it differs in its "
            f"{', '.join(changed[:5])}{more}. {advice}"
        )


def quick_digest(value: Any) -> str:
    return hashlib.sha256(_canonical(value).encode()).hexdigest()[:16]


def _digest(value: Any) -> str:
    """Text may be a secret under an innocent name, so its digest is short and slow to try."""
    text = _canonical(value)
    return digest_secret(_PASSWORD_IN_URL.sub("", text)) if '"' in text else quick_digest(value)


def _canonical(value: Any) -> str:
    return json.dumps(json.loads(json_line(value), object_hook=_sort_characters), sort_keys=True)


def _sort_characters(fields: dict[str, Any]) -> dict[str, Any]:
    # A Text space may list them in a set's order, which changes from process to process.
    if isinstance(fields.get("characters"), str):
        fields["characters"] = sorted(fields["characters"])
    return fields
