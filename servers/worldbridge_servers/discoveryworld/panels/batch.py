"""Runs panels side by side, and judges saved ones again."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from pathlib import Path

from worldbridge.continual.scratch import scratch_folder
from worldbridge.protocol.errors import InvalidInput, needs_extra
from worldbridge_servers.discoveryworld.panels import archive
from worldbridge_servers.discoveryworld.panels.chat import Budget
from worldbridge_servers.discoveryworld.panels.index import PANELS, Panel
from worldbridge_servers.discoveryworld.panels.journal import Journal
from worldbridge_servers.discoveryworld.panels.judge import Judgement
from worldbridge_servers.discoveryworld.panels.play import OffLoop, Play
from worldbridge_servers.discoveryworld.panels.protocol import changed_limits, split_changes
from worldbridge_servers.discoveryworld.panels.recording import Recording
from worldbridge_servers.discoveryworld.panels.results import (
    Ending,
    Failure,
    Result,
    Scores,
    Unjudged,
    Unscored,
    find_results,
    folder_for,
    identity,
    read_result,
)
from worldbridge_servers.discoveryworld.panels.seating import JudgeSeat, Options, Seating


@dataclass
class Batch:
    seating: Seating
    output: Path
    frames: bool = True
    as_text: bool = False

    def __post_init__(self) -> None:
        with needs_extra("discoveryworld"):
            self._versions = {name: version(name) for name in ("worldbridge", "discoveryworld")}
        self.folder = folder_for(self.output, self.seating.protocol)
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InvalidInput(f"cannot write to {self.output}: {error.strerror}.") from None

    def still_to_run(self, panels: Sequence[Panel]) -> list[Panel]:
        return [panel for panel in panels if not self._is_scored(panel)]

    def run(self, panels: Sequence[Panel], jobs: int, report: Callable[[Result], None]) -> None:
        waiting = iter(panels)
        work = partial(self._work, waiting, report)
        judge = self.seating.judge if any(panel.has_judge for panel in panels) else None
        asyncio.run(_side_by_side(work, min(jobs, len(panels)), judge, self.seating.close))

    def _is_scored(self, panel: Panel) -> bool:
        result, packed = (self.folder / (panel.id + end) for end in (".json", archive.SUFFIX))
        is_scored = result.exists() and packed.exists() and read_result(result).scores is not None
        if is_scored and self.as_text:
            archive.save_as_text(packed)
        return is_scored

    async def _work(self, waiting: Iterator[Panel], report: Callable[[Result], None]) -> None:
        recording = Recording(self.frames)
        with ThreadPoolExecutor(1) as thread:
            off_loop = partial(asyncio.get_running_loop().run_in_executor, thread)
            try:
                for panel in waiting:
                    with scratch_folder() as folder:
                        report(await self._attempt(panel, folder, recording, off_loop))
            finally:
                thread.submit(recording.close)

    async def _attempt(
        self, panel: Panel, folder: Path, recording: Recording, off_loop: OffLoop
    ) -> Result:
        seating = self.seating
        journal = Journal(self.folder / f"{panel.id}.replies")
        play = Play(panel, seating.protocol.limits, folder)
        if seating.prompt:
            (folder / "prompt.jinja").write_text(seating.prompt.text, "utf-8", newline="\n")
        ending: Ending | Failure
        scores, unjudged, judgement, detail = None, None, Judgement(), ""
        try:
            ending = await play.run(seating.policy_for(panel, journal), recording, off_loop)
            if seating.judge and panel.has_judge:
                unjudged = Unjudged(ending=ending, scores=Scores.of(recording.scorecard, None))
                async with play.clock.running():
                    judgement = await seating.judge.judge(folder, journal)
            scores, unjudged = Scores.of(recording.scorecard, judgement.knowledge), None
        except Unscored as failure:
            ending, detail = failure.reason, failure.detail
            if ending in ("malformed_reply", "engine_error"):
                journal.forget_last()
        result = Result(
            panel=panel.id,
            scores=scores,
            malformed_verdicts=judgement.malformed,
            unjudged=unjudged,
            ending=ending,
            detail=detail,
            versions=self._versions,
            **vars(play.tally),
            **identity(seating.protocol),
        )
        await off_loop(archive.save, folder, result, self.folder, self.as_text)
        if scores:
            journal.discard()
        return result


def judge_again(
    folder: Path, options: Options, jobs: int, budget: Budget
) -> tuple[Path, list[str]]:
    """Judge the thoughts of every panel that was played out. Each judge has its own folder.

    Gives the folder that holds those, and a line for each panel that could not be judged.
    """
    changes = split_changes(options.changes, ["judge", "limits"])
    limits = changed_limits(changes["limits"])
    seat = JudgeSeat(options, changes["judge"], limits, budget)
    results = find_results(folder)
    output = folder.resolve().parent if any(path.parent == folder for path in results) else folder
    sources: dict[tuple[Path, str], Path] = {}
    for path, result in results.items():
        target = folder_for(output, result.settings.model_copy(update={"judge": seat.seat}))
        # This judge's own archive goes first, so that its earlier verdicts are kept.
        is_preferred = (target, result.panel) not in sources or path.parent == target
        if (result.scores or result.unjudged) and is_preferred:
            sources[target, result.panel] = path.with_name(result.panel + archive.SUFFIX)
    waiting, failures = iter(sources.items()), []

    async def work() -> None:
        for (target, panel), source in waiting:
            try:
                await _judge_archive(source, target, seat)
            except Unscored as failure:
                failures.append(f"{panel} was not judged ({failure.reason}): {failure.detail}")

    assert seat.chat
    is_needed = any(PANELS[panel].has_judge for _, panel in sources)
    asyncio.run(_side_by_side(work, jobs, seat if is_needed else None, seat.chat.close))
    return output, failures


async def _judge_archive(source: Path, target: Path, seat: JudgeSeat) -> None:
    with archive.opened(source) as (folder, result):
        target.mkdir(exist_ok=True)
        journal = Journal(target / f"{result.panel}.verdicts")
        changes = identity(result.settings.model_copy(update={"judge": seat.seat}))
        played = result.unjudged or result
        if played.scores and PANELS[result.panel].has_judge:
            judgement = await seat.judge(folder, journal)
            changes |= {
                "scores": played.scores.model_copy(update={"knowledge": judgement.knowledge}),
                "malformed_verdicts": judgement.malformed,
                "ending": played.ending,
                "detail": "",
                "unjudged": None,
            }
        archive.save(folder, result.model_copy(update=changes), target)
        journal.discard()


async def _side_by_side(
    work: Callable[[], Awaitable[None]],
    jobs: int,
    judge: JudgeSeat | None,
    close: Callable[[], Awaitable[None]],
) -> None:
    """Try the judge, and then work. The first error ends all jobs, and is raised as itself."""
    tasks = []
    try:
        if judge:
            await judge.try_out()
        tasks = [asyncio.ensure_future(work()) for _ in range(jobs)]
        await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        await close()
