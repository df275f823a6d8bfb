"""`${env:NAME}` in a document: read from the environment when used, and never stored."""

import os
import re
from collections.abc import Callable
from typing import Any

from worldbridge.continual.sections import within
from worldbridge.protocol.errors import InvalidInput

REFERENCE = re.compile(r"\$\{env:(\w+)\}")
_CREDENTIAL = re.compile(
    r"secret|passw(or)?d|passphrase|credential|api_?key"
    r"|((key|token)|(^|_)(pass|pin|auth|pat|dsn|cookie)|_pwd)(_?\d+)?$"
)


def is_credential(name: object) -> bool:
    """Whether a variable or a key of this name holds a password, a token or the like."""
    return bool(_CREDENTIAL.search(re.sub(r"[\W_]+", "_", str(name).lower())))


class Secrets:
    """Fills in references, and turns what it filled in back into them."""

    def __init__(self) -> None:
        self._references: dict[str, str] = {}

    def reveal(self, value: Any) -> Any:
        return _map_text(value, lambda text: REFERENCE.sub(self._look_up, text))

    def conceal(self, value: Any) -> Any:
        if not self._references:
            return value
        secret = re.compile("|".join(map(re.escape, sorted(self._references, key=len)[::-1])))
        return _map_text(value, lambda text: secret.sub(lambda m: self._references[m[0]], text))

    def _look_up(self, reference: re.Match[str]) -> str:
        if reference[1] not in os.environ:
            raise InvalidInput(f"the environment variable {reference[1]} is not set.")
        if secret := os.environ[reference[1]]:
            self._references[secret] = reference[0]
        return secret


def _map_text(value: Any, change: Callable[[str], str]) -> Any:
    def inside(key: Any, item: Any) -> Any:
        with within(key):
            return _map_text(item, change)

    if isinstance(value, dict):
        return {key: inside(key, item) for key, item in value.items()}
    if isinstance(value, list):
        return [inside(index, item) for index, item in enumerate(value)]
    return change(value) if isinstance(value, str) else value
