"""`--set KEY=VALUE`."""

from collections.abc import Iterable
from typing import Any

from worldbridge.protocol.errors import InvalidInput


def parse_settings(settings: Iterable[str] | None) -> dict[str, Any]:
    """Each value is read as in a document, so `1e-3` is a number and `[a, b]` a list."""
    parsed: dict[str, Any] = {}
    for setting in settings or ():
        key, equals, text = setting.partition("=")
        if not (key := key.strip()) or not equals:
            raise InvalidInput(f"--set takes KEY=VALUE, not {setting!r}.")
        if key in parsed:
            raise InvalidInput(f"--set gives {key!r} twice. Keep one.")
        parsed[key] = parse_value(text, f"--set {key}")
    return parsed


def parse_value(text: str, option: str) -> Any:
    """One value of a command's option, read as in a document."""
    from worldbridge.train.document.reading import read_document

    value = read_document(text, option)[0] if text.strip() else ""
    # "Small Skills: Doors Test" is a name, and only braces ask for a mapping.
    is_text = isinstance(value, dict) and not text.lstrip().startswith("{")
    return text if is_text else value
