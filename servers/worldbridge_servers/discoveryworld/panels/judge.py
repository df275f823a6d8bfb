"""The second seat: a verdict on each critical question, from the learner's thoughts."""

import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from worldbridge_servers.discoveryworld.panels.prompts import Prompt
from worldbridge_servers.discoveryworld.panels.protocol import FENCED_JUDGE, Seat
from worldbridge_servers.discoveryworld.panels.react import Ask
from worldbridge_servers.discoveryworld.panels.recording import (
    TURNS,
    VERDICTS,
    append_lines,
    read_lines,
)

TRIAL = {
    "task": "Find out how heavy the stone is.",
    "thoughts": "Thought 1: The scales say that the stone weighs 3 kg.\n",
    "question": "Does it clearly state that the stone weighs 3 kg?",
}
"""What a judge is tried on, before any panel is paid for."""
_FENCE = re.compile(r"```(?:json)?\s*(.*)```", re.DOTALL | re.IGNORECASE)


class Judgement(NamedTuple):
    """A panel's knowledge, and how many replies counted zero for being no verdict."""

    knowledge: float | None = None
    malformed: int | None = None


async def judge(folder: Path, seated: tuple[Prompt, Ask] | None, seat: Seat) -> Judgement:
    """Judge the turns in `folder`, and add a line of verdicts. With no model they are all zero."""
    task = next(read_lines(folder / TURNS))["scorecard"][0]
    thoughts = thoughts_of(read_lines(folder / TURNS))
    verdicts = []
    for question in task["criticalQuestions"]:
        prompt, reply = None, json.dumps({"evaluation": 0})
        if seated:
            template, ask = seated
            prompt = template.fill(
                task=task["taskDescription"], thoughts=thoughts, question=question
            )
            reply = (await ask(prompt)).text
        verdicts.append({"question": question, "prompt": prompt, "reply": reply})
    append_lines(folder / VERDICTS, [{"judge": seat.label, "verdicts": verdicts}])
    return count(verdicts, seat)


def thoughts_of(turns: Iterable[dict[str, Any]]) -> str:
    """Only actions that were carried out count, so never SUBMIT."""
    done = (turn["action"] for turn in turns if "result" in turn)
    thoughts = (a["thought"] for a in done if isinstance(a, dict) and "thought" in a)
    text = "".join(f"Thought {number}: {thought}\n" for number, thought in enumerate(thoughts, 1))
    return text.encode(errors="replace").decode()


def count(verdicts: list[dict[str, Any]], seat: Seat) -> Judgement:
    """As the authors count: a JSON integer at face value, and anything else as zero."""
    points = [read_verdict(verdict["reply"], seat.name == FENCED_JUDGE) for verdict in verdicts]
    return Judgement(sum(filter(None, points)) / max(len(points), 1), points.count(None))


def read_verdict(reply: str, may_be_fenced: bool) -> int | None:
    """The integer under `evaluation`, or None if the reply is malformed."""
    fenced = _FENCE.search(reply) if may_be_fenced and not reply.lstrip().startswith("{") else None
    try:
        value = json.loads(fenced[1] if fenced else reply)["evaluation"]
    except (ValueError, TypeError, KeyError, RecursionError):
        return None
    return value if type(value) is int and value.bit_length() < 64 else None
