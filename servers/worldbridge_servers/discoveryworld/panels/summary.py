"""Results by settings, with a theme's mean where all five seeds are scored. No overall number."""

from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import Any

from worldbridge.cli.terminal import plain
from worldbridge.protocol.errors import InvalidInput
from worldbridge_servers.discoveryworld.panels.index import PANELS, WORLD_SEEDS
from worldbridge_servers.discoveryworld.panels.protocol import ZERO_VERDICT, Protocol
from worldbridge_servers.discoveryworld.panels.results import Result, Scores
from worldbridge_servers.discoveryworld.settings import DIFFICULTIES

METRICS = tuple(Scores.model_fields)
_LISTED = {"panel", "scores", "malformed_verdicts", "ending", "detail"}
CERTIFICATION = "The submit policy and the zero-verdict judge prove the wiring, not ability."

# The authors' figures for ReAct with GPT-4o (Jansen et al., 2024), at each of DIFFICULTIES.
_PUBLISHED = {
    "Proteomics": ((0.87, 0.2, 0.2), (0.88, 0.4, 0.4), (0.88, 0.4, 0.6)),
    "Combinatorial Chemistry": ((0.87, 1.0, 1.0), (0.82, 0.0, 0.0), (0.9, 0.4, 0.0)),
    "Archaeology Dating": ((0.27, 0.6, 0.0), (0.72, 0.4, 0.3), (0.46, 0.2, 0.0)),
    "Reactor Lab": ((0.42, 0.0, 0.4), (0.44, 0.0, 0.2), (0.43, 0.0, 0.2)),
    "Plant Nutrients": ((0.8, 0.2, 0.2), (0.91, 0.6, 0.0), (0.89, 0.4, 0.0)),
    "Space Sick": ((0.78, 0.6, 0.0), (0.58, 0.0, 0.13), (0.55, 0.0, 0.0)),
    "It's (not) Rocket Science!": ((0.33, 0.0, 0.0), (0.51, 0.0, 0.05), (0.43, 0.0, 0.0)),
    "Lost in Translation": ((0.4, 0.4, 0.2), (0.2, 0.0, 0.0), (0.49, 0.0, 0.0)),
}


def summarize(results: Iterable[Result]) -> list[dict[str, Any]]:
    """One entry for each set of settings."""
    groups: dict[str, dict[str, Result]] = {}
    for result in results:
        if groups.setdefault(result.settings.sha256, {}).setdefault(result.panel, result) != result:
            raise InvalidInput(
                f"there are two different results for {result.panel} with the same settings. "
                "Score their folders one at a time."
            )
    return [_group([found[id] for id in PANELS if id in found]) for found in groups.values()]


def _group(results: list[Result]) -> dict[str, Any]:
    settings = results[0].settings
    themes: dict[tuple[str, str], list[Result]] = {}
    for result in results:
        case = PANELS[result.panel].case
        if result.scores:
            themes.setdefault((case.scenario, case.difficulty), []).append(result)
    return {
        "title": title(settings),
        "settings": settings.model_dump(),
        "settings_sha256": settings.sha256,
        "frozen": not settings.departures,
        "panels": [r.model_dump(include=_LISTED) for r in results],
        "themes": [
            _theme(*theme, scored, not settings.departures)
            for theme, scored in themes.items()
            if len(scored) == len(WORLD_SEEDS)
        ],
    }


def _theme(scenario: str, difficulty: str, scored: list[Result], frozen: bool) -> dict[str, Any]:
    columns = {metric: [getattr(seed.scores, metric) for seed in scored] for metric in METRICS}
    malformed = [seed.malformed_verdicts for seed in scored]
    published = None
    if frozen and scenario in _PUBLISHED:
        figures = _PUBLISHED[scenario][DIFFICULTIES.index(difficulty)]
        published = dict(zip(METRICS, figures, strict=True))
    return {
        "scenario": scenario,
        "difficulty": difficulty,
        "mean": {name: None if None in seeds else fmean(seeds) for name, seeds in columns.items()},
        "malformed_verdicts": None if None in malformed else sum(filter(None, malformed)),
        "published_react": published,
    }


def title(settings: Protocol) -> str:
    judge = f"judge {settings.judge.label}" if settings.judge else "no judge"
    departures = ", ".join(settings.departures)
    frozen = f"not frozen ({departures})" if departures else "frozen protocol"
    heading = f"{settings.learner.label}, {judge}, settings {settings.sha256[:10]}: {frozen}"
    certifies = settings.learner.name == "submit" and judge == f"judge {ZERO_VERDICT}"
    return f"{heading}\n{CERTIFICATION}" if certifies else heading


def describe(result: Result) -> str:
    """One line."""
    if result.scores is None:
        return f"{result.panel}: unscored ({result.ending}): {plain(result.detail)}"
    scores = ", ".join(f"{name} {_figure(value)}" for name, value in result.scores)
    ending = f"{result.ending}, {result.actions} actions"
    return f"{result.panel}: {scores}{_malformed(result.malformed_verdicts)} ({ending})"


def format_summary(groups: Sequence[dict[str, Any]]) -> str:
    blocks = []
    for group in groups:
        rows = [["panel", *METRICS, "ending"]]
        for panel in group["panels"]:
            why = f"unscored ({panel['ending']}): {panel['detail'][:80]}"
            ending = panel["ending"] if panel["scores"] else why
            figures = _figures(panel["scores"], panel["malformed_verdicts"])
            rows.append([panel["panel"], *figures, ending])
        blocks += [group["title"], format_rows(rows)]
        if group["themes"]:
            rows = [
                ["mean of 5 seeds (our summary)", *METRICS, "published ReAct" * group["frozen"]]
            ]
            for theme in group["themes"]:
                published = theme["published_react"]
                name = f"{theme['scenario']}, {theme['difficulty']}"
                beside = " / ".join(_figures(published)) if published else ""
                rows.append([name, *_figures(theme["mean"], theme["malformed_verdicts"]), beside])
            blocks.append(format_rows(rows))
    return plain("\n\n".join(blocks))


def format_rows(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def _figures(scores: dict[str, Any] | None, malformed: int | None = None) -> list[str]:
    *others, knowledge = (_figure(scores[metric] if scores else None) for metric in METRICS)
    return [*others, knowledge + _malformed(malformed)]


def _malformed(verdicts: int | None) -> str:
    return f" with {verdicts} malformed verdict{'s' * (verdicts > 1)}" if verdicts else ""


def _figure(value: float | None) -> str:
    return "-" if value is None else f"{value:.2f}"
