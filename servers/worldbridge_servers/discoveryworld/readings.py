"""The numbers in an instrument's report."""

import re

_LEVELS = {"zero": 0.0, "low": 1.0, "medium": 2.0, "high": 3.0}
_NUMBER = r"-?\d+(?:\.\d+)?(?:e[-+]?\d+)?"
# "- Channel 2: 0.30" or "- barium: high"; "... estimates an age of 150000 years."
_LISTED = re.compile(rf"[- ]*(?P<label>[^:]+): (?P<value>{_NUMBER}|{'|'.join(_LEVELS)}) *")
_IN_A_SENTENCE = re.compile(rf"\b(?:of|is|are|approximately) (?P<value>{_NUMBER})\b")


def read_report(report: str) -> dict[str, float]:
    """Each value in `report`, by its label. One in a sentence has an empty label."""
    values = {}
    for line in report.splitlines():
        if found := _LISTED.fullmatch(line) or _IN_A_SENTENCE.search(line):
            value = found["value"]
            label = found.groupdict().get("label", "")
            values[label] = _LEVELS[value] if value in _LEVELS else float(value)
    return values
