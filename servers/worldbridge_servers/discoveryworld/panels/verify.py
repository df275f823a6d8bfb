"""Checks an archive with no model: its hashes, and then its story, on the engine's stock tick."""

import json
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

from worldbridge.protocol.errors import InvalidInput, needs_extra
from worldbridge_servers.discoveryworld.panels import archive
from worldbridge_servers.discoveryworld.panels.index import PANELS
from worldbridge_servers.discoveryworld.panels.judge import Judgement, count
from worldbridge_servers.discoveryworld.panels.play import Tally, ending_by_action, ending_by_limit
from worldbridge_servers.discoveryworld.panels.protocol import ZERO_VERDICT, sha256
from worldbridge_servers.discoveryworld.panels.react import read_reply
from worldbridge_servers.discoveryworld.panels.recording import (
    TURNS,
    VERDICTS,
    as_prompted,
    for_engine,
    read_lines,
)
from worldbridge_servers.discoveryworld.panels.results import (
    Result,
    Scores,
    Unscored,
    identity,
    read_result,
)


class _Mismatch(Exception):
    pass


def find_archives(paths: Sequence[Path]) -> list[Path]:
    found = []
    for path in paths:
        patterns = (f"*{archive.SUFFIX}", f"*{archive.BASE64_SUFFIX}")
        inside = sorted(p for pattern in patterns for p in path.rglob(pattern))
        if not inside and not path.is_file():
            raise InvalidInput(f"there is no panel archive at {path}.")
        found += inside or [path]
    return found


def verify_all(archives: Sequence[Path], jobs: int) -> Iterator[Result | InvalidInput]:
    """For each archive, its result or why it is refused."""
    if min(jobs, len(archives)) == 1:
        yield from map(_outcome, archives)
        return
    with ProcessPoolExecutor(min(jobs, len(archives)), get_context("spawn")) as pool:
        yield from pool.map(_outcome, archives)


def _outcome(path: Path) -> Result | InvalidInput:
    try:
        return verify(path)
    except InvalidInput as refusal:
        return refusal


def verify(path: Path) -> Result:
    with archive.opened(path) as (folder, result):
        try:
            _check_settings(folder, result)
            _check_play(folder, result)
            beside = path.with_name(f"{result.panel}.json")
            if path.name.startswith(f"{result.panel}.") and beside.exists():
                _expect(read_result(beside), result, f"{beside.name}, beside it,", "the archive")
        except (_Mismatch, Unscored, InvalidInput) as mismatch:
            raise InvalidInput(f"{path} is refused: {mismatch}") from None
        except (LookupError, TypeError, AttributeError, FileNotFoundError) as error:
            raise InvalidInput(
                f"{path} is refused: its records are incomplete ({error!r})."
            ) from None
    return result


def _check_settings(folder: Path, result: Result) -> None:
    for name, value in identity(result.settings).items():
        _expect(getattr(result, name), value, f"the result's {name}", "its settings")
    if result.settings.learner.name == "react":
        template = (folder / "prompt.jinja").read_text("utf-8", errors="replace")
        _expect(sha256(template), result.settings.learner.sha256, "prompt.jinja", "its settings")


def _check_play(folder: Path, result: Result) -> None:
    with needs_extra("discoveryworld"):
        from worldbridge_servers.discoveryworld.engine.game import StockGame

    panel, settings = PANELS[result.panel], result.settings
    game, tally, ending = StockGame(panel.case), Tally(), None
    for number, turn in enumerate(read_lines(folder / TURNS)):
        if ending or number != tally.actions:
            raise _Mismatch(f"turn {number} comes after the panel's end.")
        ui = as_prompted(game.observe(0))
        _expect(turn["observation"], json.loads(json.dumps(ui)), f"turn {number}'s observation")
        _expect(turn["scorecard"], game.scorecard(), f"turn {number}'s scorecard")
        if "reply" in turn:
            tally.model_calls += 1
            tally.reference_cost += turn["cost"]
        ending = ending_by_limit(panel, settings.limits, ui["world_steps"], tally)
        if "action" in turn and not ending:
            is_react = settings.learner.name == "react"
            said = read_reply(turn["reply"], settings)[1] if is_react else json.loads(turn["reply"])
            recorded = json.dumps(turn["action"])
            _expect(recorded, json.dumps(said), f"turn {number}'s action", "the reply")
            ending = ending_by_action(said, ui)
            if "result" in turn and not ending:
                _expect(turn["result"], game.act(0, for_engine(said)), f"turn {number}'s result")
                game.tick()
                tally.actions += 1
    for name, value in vars(tally).items():
        _expect(getattr(result, name), value, f"the result's {name}")
    for played in (result, result.unjudged):
        if played and played.scores:
            scorecard = game.scorecard()
            _expect(played.ending, ending, "the result's ending")
            judged = _judgement(folder, result, scorecard) if played is result else Judgement()
            _expect(played.scores, Scores.of(scorecard, judged.knowledge), "the result's score")
            if result.malformed_verdicts is not None:
                _expect(
                    result.malformed_verdicts, judged.malformed, "the count of malformed verdicts"
                )


def _judgement(folder: Path, result: Result, scorecard: list[dict[str, Any]]) -> Judgement:
    judge = result.settings.judge
    if judge is None or not PANELS[result.panel].has_judge:
        return Judgement()
    verdicts = list(read_lines(folder / VERDICTS))[-1]["verdicts"]
    asked = [verdict["question"] for verdict in verdicts]
    _expect(asked, scorecard[0]["criticalQuestions"], "the list of critical questions")
    return Judgement(0.0, 0) if judge.name == ZERO_VERDICT else count(verdicts, judge)


def _expect(recorded: Any, found: Any, what: str, source: str = "the replay") -> None:
    if recorded != found:
        raise _Mismatch(f"{what} does not agree with {source}.")
