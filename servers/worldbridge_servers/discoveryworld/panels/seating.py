"""From the command's options to who sits in the two seats."""

import hashlib
import inspect
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from worldbridge.protocol.errors import InvalidInput, suggest
from worldbridge.worlds.loading import load_object
from worldbridge_servers.discoveryworld.panels import protocol as frozen
from worldbridge_servers.discoveryworld.panels.chat import (
    JUDGE_KEY_VARIABLE,
    KEY_VARIABLE,
    OPENAI_URL,
    Budget,
    Chat,
    Reply,
    checked_url,
)
from worldbridge_servers.discoveryworld.panels.index import REFERENCE_POLICIES, Panel
from worldbridge_servers.discoveryworld.panels.journal import Journal
from worldbridge_servers.discoveryworld.panels.judge import TRIAL, Judgement, judge, read_verdict
from worldbridge_servers.discoveryworld.panels.policy import (
    Policy,
    RandomActions,
    Submit,
    UsersPolicy,
)
from worldbridge_servers.discoveryworld.panels.prompts import TEMPLATES, Prompt
from worldbridge_servers.discoveryworld.panels.protocol import Limits, Protocol, Seat
from worldbridge_servers.discoveryworld.panels.react import Ask, React
from worldbridge_servers.discoveryworld.panels.results import Unscored
from worldbridge_servers.discoveryworld.settings import Case


@dataclass(frozen=True)
class Options:
    policy: str = "react"
    model: str | None = None
    base_url: str | None = None
    judge_model: str | None = None
    judge_base_url: str | None = None
    prompt: Path | None = None
    seed: int = frozen.SEED
    changes: Mapping[str, Any] = field(default_factory=dict)
    max_cost: float | None = None
    judge_fences: bool = False

    @property
    def learner_url(self) -> str:
        return checked_url(self.base_url or os.environ.get("OPENAI_BASE_URL") or OPENAI_URL)


class JudgeSeat:
    """A model, or else the zero-verdict judge."""

    def __init__(
        self, options: Options, changes: Mapping[str, Any], limits: Limits, budget: Budget
    ) -> None:
        self.seat = Seat(name=frozen.ZERO_VERDICT)
        self.chat: Chat | None = None
        if options.judge_model:
            self._prompt = Prompt(TEMPLATES / "judge.jinja")
            url = checked_url(options.judge_base_url or options.learner_url)
            self.seat = Seat(
                name=frozen.FENCED_JUDGE if options.judge_fences else "judge",
                model=options.judge_model,
                base_url=url,
                request=frozen.changed_request(frozen.JUDGE_REQUEST, changes),
                sha256=self._prompt.sha256,
            )
            # The learner's key goes to no other server than the learner's.
            shares_key = url == options.learner_url and JUDGE_KEY_VARIABLE not in os.environ
            variable = KEY_VARIABLE if shares_key else JUDGE_KEY_VARIABLE
            self.chat = Chat(self.seat, variable, limits, budget)

    async def try_out(self) -> None:
        """Ask for one verdict, and raise `InvalidInput` unless it can be counted."""
        if self.chat is None:
            return
        failed = f"the judge {self.seat.label!r} failed a trial question, so nothing was run"
        try:
            reply = (await self.chat.ask(self._prompt.fill(**TRIAL))).text
        except Unscored as failure:
            raise InvalidInput(f"{failed} ({failure.reason}): {failure.detail}") from None
        if read_verdict(reply, self.seat.name == frozen.FENCED_JUDGE) is None:
            advice = "Choose a judge and an endpoint that keep to JSON mode"
            if read_verdict(reply, may_be_fenced=True) is not None:
                advice += ", or add --judge-fences to read verdicts from inside their fences"
            raise InvalidInput(
                f"{failed}: {reply[:200]!r} is not bare JSON with an integer `evaluation`, and "
                f"every verdict like it would count zero. {advice}."
            )

    async def judge(self, folder: Path, journal: Journal) -> Judgement:
        seated = (self._prompt, partial(journal.ask, self.chat)) if self.chat else None
        return await judge(folder, seated, self.seat)


class Seating:
    def __init__(self, options: Options) -> None:
        is_react = options.policy == "react"
        if not is_react and (options.model or options.prompt):
            raise InvalidInput("--model and --prompt are for --policy react.")
        if (options.judge_base_url or options.judge_fences) and not options.judge_model:
            raise InvalidInput("--judge-base-url and --judge-fences need --judge-model.")
        sections = [*["learner"] * is_react, *["judge"] * bool(options.judge_model), "limits"]
        changes = frozen.split_changes(options.changes, sections)
        limits = frozen.changed_limits(changes["limits"])
        self.budget = Budget(options.max_cost)
        self.prompt: Prompt | None = None
        self.chat: Chat | None = None
        if is_react:
            learner = self._seat_model(options, changes["learner"], limits)
        elif options.policy in REFERENCE_POLICIES:
            learner = Seat(name=options.policy)
        else:
            learner = self._seat_code(options.policy)
        self.judge = None
        if options.judge_model or options.policy in REFERENCE_POLICIES:
            self.judge = JudgeSeat(options, changes.get("judge", {}), limits, self.budget)
        judge_seat = self.judge.seat if self.judge else None
        self.protocol = Protocol(
            learner=learner, judge=judge_seat, limits=limits, seed=options.seed
        )

    def policy_for(self, panel: Panel, journal: Journal) -> Policy:
        if chat := self.chat:

            async def ask(prompt: str) -> Reply:
                if '"role": "user"' in prompt:
                    raise Unscored("malformed_reply", "the authors' client takes this for JSON")
                return await journal.ask(chat, prompt)

            return self.react(panel.case, ask)
        if self.protocol.learner.name == "random":
            return RandomActions(f"{self.protocol.seed} {panel.id}")
        return Submit() if self.protocol.learner.name == "submit" else UsersPolicy(self._code)

    def react(self, case: Case, ask: Ask) -> React:
        assert self.prompt
        return React(case, self.protocol, self.prompt, ask)

    async def close(self) -> None:
        for chat in (self.chat, self.judge.chat if self.judge else None):
            if chat:
                await chat.close()

    def _seat_model(self, options: Options, changes: Mapping[str, Any], limits: Limits) -> Seat:
        if not options.model:
            raise InvalidInput("give --model, or try the wiring with --policy submit.")
        self.prompt = Prompt(options.prompt or TEMPLATES / "react.jinja")
        seat = Seat(
            name="react",
            model=options.model,
            base_url=options.learner_url,
            request=frozen.changed_request(
                {**frozen.LEARNER_REQUEST, "seed": options.seed}, changes
            ),
            sha256=self.prompt.sha256,
        )
        self.chat = Chat(seat, KEY_VARIABLE, limits, self.budget)
        return seat

    def _seat_code(self, name: str) -> Seat:
        if ":" not in name:
            advice = suggest(name, ["react", *REFERENCE_POLICIES])
            raise InvalidInput(f"there is no policy {name!r}. {advice} Your own is FILE.py:NAME.")
        self._code = load_object(name)
        if not callable(self._code):
            raise InvalidInput(f"{name} is not a function or a class.")
        source = getattr(inspect.getmodule(self._code), "__file__", None)
        digest = hashlib.sha256(Path(source).read_bytes()).hexdigest() if source else None
        return Seat(name=Path(name).name, sha256=digest)
