"""Which of a trace's labels are one regime."""

import unicodedata
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

from worldbridge.protocol.errors import InvalidInput


def as_label(written: str | int) -> str:
    """An accent is the same accent, however a system encodes it."""
    return unicodedata.normalize("NFC", str(written))


def plainly_spelled(word: str) -> str:
    """Without letter case, spacing, a last period or character width."""
    return " ".join(unicodedata.normalize("NFKC", word).casefold().split()).rstrip(".")


def originals_of(path: Path, labels: list[str], aliases: set[tuple[str, str]]) -> list[str]:
    """For each label, where its chain of (alias, earlier label) pairs ends."""
    alias_of: dict[str, str] = {}
    for label, earlier in sorted(aliases):
        if label != earlier and alias_of.setdefault(label, earlier) != earlier:
            raise InvalidInput(
                f"{path}: {label!r} is an alias of both {alias_of[label]!r} and {earlier!r}. "
                "Give each revisit a label of its own."
            )
    chains = TopologicalSorter({label: [earlier] for label, earlier in alias_of.items()})
    try:
        for label in chains.static_order():
            if label in alias_of:
                alias_of[label] = alias_of.get(alias_of[label], alias_of[label])
    except CycleError as error:
        raise InvalidInput(
            f"{path}: the aliases {error.args[1][1:]} revisit each other. Leave 'alias_of' off "
            "the original."
        ) from None
    return [alias_of.get(label, label) for label in labels]


def refuse_lookalikes(path: Path, labels: list[str]) -> None:
    """One regime spelled two ways would add shifts that never happened."""
    spelling: dict[str, str] = {}
    for label in labels:
        plain = plainly_spelled(label)
        if spelling.setdefault(plain, label) != label:
            raise InvalidInput(
                f"{path}: the labels {spelling[plain]!a} and {label!a} look like one regime. "
                "Spell them alike if they are, and further apart if they are not."
            )
