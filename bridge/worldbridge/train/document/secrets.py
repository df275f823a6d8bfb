"""`${env:NAME}` in a document: read from the environment when used, and never stored."""

import copy
import os
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from worldbridge.continual.sections import within
from worldbridge.protocol.errors import InvalidInput

REFERENCE = re.compile(r"\$\{env:(\w+)\}")
_CREDENTIAL = re.compile(
    r"(^|_)(secrets?|passw(or)?d|passphrase|credentials?|api_?key)(_|$)|password$"
    r"|((^|_)(key|token|pass|pin|auth|pat|dsn|cookie|login)|_pwd)(_?\d+)?$"
)


def is_credential(name: object) -> bool:
    """Whether a variable or a key of this name holds a password, a token or the like."""
    words = re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", "_", str(name))
    return bool(_CREDENTIAL.search(words.lower()))


class Secrets:
    """Fills in references, and turns what it filled in back into them."""

    def __init__(self) -> None:
        self._references: dict[str, str] = {}

    def reveal(self, value: Any) -> Any:
        """`value` from a document, with its references filled in."""
        if isinstance(value, dict | list):
            filled = copy.copy(value)
            for key, item in value.items() if isinstance(value, dict) else enumerate(value):
                with within(key):
                    filled[key] = self.reveal(item)
            return filled
        return REFERENCE.sub(self._look_up, value) if isinstance(value, str) else value

    def restore(self, value: Any) -> Any:
        """What `conceal` was given. Only the document's own references are filled in."""
        if not self._references:
            return value
        known = {reference: secret for secret, reference in self._references.items()}
        return _map_text(value, lambda text: REFERENCE.sub(lambda m: known.get(m[0], m[0]), text))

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
    if isinstance(value, dict):
        return {key: _map_text(item, change) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(_map_text(item, change) for item in value)
    if isinstance(value, np.ndarray) and value.dtype.kind in "OU":
        items = _map_text(value.ravel().tolist(), change)
        array = np.fromiter(items, object, value.size).reshape(value.shape)
        return array.astype(str) if value.dtype.kind == "U" else array
    return change(value) if type(value) in (str, np.str_) else value
