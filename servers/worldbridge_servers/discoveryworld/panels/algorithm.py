"""`algorithm: react`: the panels' agent as a learner in the continual runner."""

import asyncio
import json
import math
import threading
import uuid
import weakref
from collections import Counter, defaultdict
from collections.abc import Coroutine, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from gymnasium import Space, spaces

from worldbridge.protocol.errors import BridgeError, InvalidInput, suggest
from worldbridge.train import StepwiseAlgorithm
from worldbridge_servers.discoveryworld.panels.chat import Budget
from worldbridge_servers.discoveryworld.panels.prompts import TEMPLATES, Prompt
from worldbridge_servers.discoveryworld.panels.react import React
from worldbridge_servers.discoveryworld.panels.recording import for_engine, read_observation
from worldbridge_servers.discoveryworld.panels.results import Unscored
from worldbridge_servers.discoveryworld.panels.seating import Options, Seating

_T = TypeVar("_T")
_LIMITS = ("history_characters", "context_tokens", "request_seconds", "retries")
_NEEDS = "react needs DiscoveryWorld, with env.kwargs {observations: panel, actions: panel}."
_AS_PARAMS = {
    "--set ": "--set algorithm.params.",
    "--max-cost": "max_cost",
    "--base-url": "base_url",
}
_STATE = "react.json"


class CallFailed(BridgeError):
    """A call to the model failed, or would pass the cost cap. No step is scored in its place."""


@dataclass
class _Episode:
    history: list[str] = field(default_factory=list)
    reward: float = 0.0


class ReactAlgorithm(StepwiseAlgorithm):
    """A language model that plays DiscoveryWorld as it does in a panel.

    Args:
        observation_space: That of `observations="panel"`.
        action_space: That of `actions="panel"`.
        seed: Sent with each request.
        model: The model's name.
        max_cost: Dollars for this command, probes included, at the reference prices.
        base_url: An OpenAI-compatible endpoint.
        prompt: A Jinja template in place of ours.
        notes: The model rewrites its notes after each training episode, and is always shown them.
        learner: Fields of the request to change, add, or with None drop.
        limits: Those of a panel's limits that concern one call.
    """

    def __init__(
        self,
        observation_space: Space[Any],
        action_space: Space[Any],
        seed: int,
        model: str,
        max_cost: float,
        base_url: str | None = None,
        prompt: str | None = None,
        notes: bool = False,
        learner: Mapping[str, Any] | None = None,
        limits: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__(observation_space, action_space, seed)
        if not all(isinstance(space, spaces.Text) for space in (observation_space, action_space)):
            raise InvalidInput(_NEEDS)
        if not 0 <= max_cost < math.inf:
            raise InvalidInput(f"react's max_cost is a number of dollars, not {max_cost!r}.")
        options = Options(
            model=model,
            base_url=base_url,
            prompt=Path(prompt) if prompt else None,
            seed=seed % 2**31,
            changes=_changes(learner=learner, limits=limits),
            max_cost=max_cost,
        )
        self._model = _Model(options)
        self._notes_prompt = Prompt(TEMPLATES / "notes.jinja") if notes else None
        self.notes = ""
        self._episodes: dict[int, _Episode] = defaultdict(_Episode)
        self._counts: Counter[str] = Counter()

    def on_episode_start(self) -> None:
        self._episodes.pop(self.world_index, None)

    def act(self, observation: str) -> str:
        agent, seen = self._agent(observation)
        self._counts["model_calls"] += 1
        answer = self._model.wait_for(agent.answer(seen))
        try:
            return json.dumps(for_engine(agent.read(answer.reply)))
        except Unscored:
            # The model's own answer, unlike a failed call. The world refuses it, for one step.
            self._counts["malformed_replies"] += 1
            return ""

    def observe(
        self,
        observation: str,
        action: str,
        reward: float,
        next_observation: str,
        terminated: bool,
        truncated: bool,
    ) -> None:
        episode = self._episodes[self.world_index]
        episode.reward += reward
        if self._notes_prompt and (terminated or truncated):
            agent, seen = self._agent(next_observation)
            agent.remember(seen)
            succeeded = all(task["completedSuccessfully"] for task in seen["ui"]["taskProgress"])
            prompt = self._notes_prompt.fill(
                notes=self.notes,
                episode=agent.task_with_history(seen["task"]),
                outcome="in success" if succeeded else "without success",
                reward=episode.reward,
            )
            self._counts["model_calls"] += 1
            self.notes = self._model.wait_for(self._model.ask(prompt)).text.strip() or self.notes

    def update(self) -> Mapping[str, Any]:
        counts, self._counts = self._counts, Counter()
        return {
            "model_calls": counts["model_calls"],
            "malformed_replies": counts["malformed_replies"],
            "reference_cost": self._model.budget.spent,
            **({"notes": self.notes} if self._notes_prompt else {}),
        }

    def copy_policy(self) -> "ReactAlgorithm":
        """An agent with these notes, which it never changes, and the same budget."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), _episodes=defaultdict(_Episode), _counts=Counter())
        twin._notes_prompt = None
        return twin

    def save(self, folder: Path) -> None:
        episodes = [[world, vars(episode)] for world, episode in self._episodes.items()]
        state = {"notes": self.notes, "episodes": episodes, "counts": self._counts}
        state["model"] = self._model.id
        (folder / _STATE).write_text(json.dumps(state), encoding="ascii")

    def load(self, folder: Path) -> None:
        state = json.loads((folder / _STATE).read_bytes())
        # A learner that is made again, as after a simulator's death, goes on with the same budget.
        self._model = _models.get(state["model"], self._model)
        self.notes, self._counts = state["notes"], Counter(state["counts"])
        self._episodes.update({world: _Episode(**saved) for world, saved in state["episodes"]})

    def _agent(self, observation: str) -> tuple[React, dict[str, Any]]:
        try:
            case, seen = read_observation(observation)
        except (KeyError, TypeError, ValueError):
            raise InvalidInput(_NEEDS) from None
        agent = self._model.seating.react(case, self._model.ask)
        agent.history, agent.notes = self._episodes[self.world_index].history, self.notes
        return agent, seen


class _Model:
    """The learner's seat, for callers that are not coroutines."""

    def __init__(self, options: Options) -> None:
        with _in_a_documents_words():
            self.seating = Seating(options)
        assert self.seating.chat
        self.ask = self.seating.chat.ask
        self.budget: Budget = self.seating.budget
        self._loop: asyncio.AbstractEventLoop | None = None
        self.id = uuid.uuid4().hex
        _models[self.id] = self

    def wait_for(self, call: Coroutine[Any, Any, _T]) -> _T:
        if self._loop is None:
            # On a thread, since the caller's may have a loop already, as a notebook's does.
            self._loop = asyncio.new_event_loop()
            threading.Thread(target=_serve, args=(self._loop, self.seating), daemon=True).start()
            weakref.finalize(self, self._loop.call_soon_threadsafe, self._loop.stop).atexit = False
        future = asyncio.run_coroutine_threadsafe(call, self._loop)
        try:
            with _in_a_documents_words():
                return future.result()
        except BaseException:
            future.cancel()
            _models.pop(self.id, None)  # The run has failed, and its resume is a new command.
            raise


_models: weakref.WeakValueDictionary[str, _Model] = weakref.WeakValueDictionary()


def _serve(loop: asyncio.AbstractEventLoop, seating: Seating) -> None:
    loop.run_forever()
    loop.run_until_complete(seating.close())
    loop.close()


def _changes(**sections: Mapping[str, Any] | None) -> dict[str, Any]:
    for section, given in sections.items():
        if not isinstance(given or {}, Mapping):
            raise InvalidInput(f"react's {section} is a mapping of names to values, not {given!r}.")
    for name in sections["limits"] or ():
        if name not in _LIMITS:
            raise InvalidInput(f"react has no limit {name!r}. {suggest(name, _LIMITS)}")
    return {f"{s}.{k}": v for s, given in sections.items() for k, v in (given or {}).items()}


@contextmanager
def _in_a_documents_words() -> Iterator[None]:
    """A panel's errors name its command's options, which here are params."""

    def reworded(text: str) -> str:
        for option, param in _AS_PARAMS.items():
            text = text.replace(option, param)
        return text

    try:
        yield
    except InvalidInput as error:
        raise InvalidInput(reworded(str(error))) from None
    except Unscored as failure:
        raise CallFailed(
            f"react stopped ({failure.reason}): {reworded(failure.detail)}\n"
            "--resume goes on from the last checkpoint, and may spend max_cost again."
        ) from None
