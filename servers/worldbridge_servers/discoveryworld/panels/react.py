"""The authors' ReAct agent: what its prompt holds and how its reply is read, quirks included."""

import json
import math
from collections.abc import Awaitable, Callable
from typing import Any

from worldbridge_servers.discoveryworld.panels.chat import Reply
from worldbridge_servers.discoveryworld.panels.policy import Answer, Observation, Policy, is_submit
from worldbridge_servers.discoveryworld.panels.prompts import Prompt
from worldbridge_servers.discoveryworld.panels.protocol import Protocol
from worldbridge_servers.discoveryworld.panels.results import Unscored
from worldbridge_servers.discoveryworld.settings import Case

Ask = Callable[[str], Awaitable[Reply]]


class React(Policy):
    def __init__(self, case: Case, protocol: Protocol, prompt: Prompt, ask: Ask) -> None:
        self._case, self._protocol, self._prompt, self._ask = case, protocol, prompt, ask
        self.history: list[str] = []
        self.notes = ""
        """From earlier episodes. A panel has none."""

    def remember(self, observation: Observation) -> None:
        """Add the last action's result to the history."""
        if observation["last_result"] is not None:
            result = json.dumps(observation["last_result"])
            self.history.append(f"Observation:\n```json\n{result}```\n\n")

    async def answer(self, observation: Observation) -> Answer:
        self.remember(observation)
        prompt = self._fill(observation)
        if self.notes:
            prompt = f"Your notes from earlier episodes:\n{self.notes}\n\n{prompt}"
        reply = await self._ask(prompt)
        return Answer(reply.text, prompt, reply.cost)

    def read(self, reply: str) -> Any:
        text, action = read_reply(reply, self._protocol)
        self.history.append(f"Action:\n```json\n{text.replace('Task:', 'Task :')}\n```\n\n")
        return action

    def _fill(self, observation: Observation) -> str:
        ui = dict(observation["ui"])
        tasks = ui.pop("taskProgress")
        in_reach = ui["inventoryObjects"] + ui["accessibleEnvironmentObjects"]
        listed = (f'{{"name": "{thing["name"]}", "uuid": {thing["uuid"]}}}' for thing in in_reach)
        return self._prompt.fill(
            input_str=self.task_with_history(observation["task"]),
            task=observation["task"],
            task_str="".join(f"{t['description']}\n Progress: {t['completed']}\n\n" for t in tasks),
            scenario_name=self._case.scenario,
            difficulty=self._case.difficulty,
            random_seed=self._case.world_seed,
            facing_direction=ui["agentLocation"]["faceDirection"],
            valid_dirs=ui["agentLocation"]["directions_you_can_move"],
            additional_instructions=observation["action_format"],
            observation=_indented({"errors": [], "ui": ui}),
            known_actions=_indented(observation["known_actions"]),
            teleport_destinations=_indented(observation["teleport_locations"]),
            interactable_objects=f"[{', '.join(listed)}]",
            in_dialog=observation["in_dialog"],
            dialog_box=_indented(ui["dialog_box"]),
        )

    def task_with_history(self, task: str) -> str:
        """The newest whole entries that fit, oldest first."""
        head = f"{task}\n\nHistory of action-observations:\n"
        room = (self._protocol.limits.history_characters or math.inf) - len(head)
        first = len(self.history)
        while first and (room := room - len(self.history[first - 1])) >= 0:
            first -= 1
        return head + "".join(self.history[first:])


def read_reply(reply: str, protocol: Protocol) -> tuple[str, Any]:
    """The JSON in a reply, as text and as a value. What aborts the authors' run is `Unscored`."""
    stops = protocol.learner.request.get("stop") or []
    for stop in stops if isinstance(stops, list) else [stops]:
        reply = reply.partition(str(stop))[0] if stop else reply
    _, fence, fenced = reply.partition("```json\n")
    text = fenced.partition("```")[0].strip() if fence else reply.lstrip()
    try:
        action = json.loads(text)
    except (ValueError, RecursionError):
        raise Unscored("malformed_reply", f"no JSON in the reply {reply!r}") from None
    if not isinstance(action, dict):
        # A list or a string reaches the engine, and spends a step.
        if not isinstance(action, list | str) or "action" in action:
            raise Unscored("malformed_reply", f"the reply {text!r} is no action")
    elif is_submit(action) and not (
        isinstance(action.get("arg1"), str) and isinstance(action.get("thought", ""), str)
    ):
        raise Unscored("malformed_reply", f"SUBMIT needs text as its arg1: {text!r}")
    return text, action


def _indented(value: Any) -> str:
    return json.dumps(value, indent=4, sort_keys=True)
