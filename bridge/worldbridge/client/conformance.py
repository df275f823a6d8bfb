"""Tests of anyone's server, through the protocol alone."""

import contextlib
import copy
from collections.abc import Callable, Iterator
from typing import Any, Literal

from gymnasium.utils.env_checker import data_equivalence

from worldbridge.client.description import ask_description
from worldbridge.client.episodes import Agents, read_infos, read_scores, read_slots, reset_request
from worldbridge.client.options import SessionOptions
from worldbridge.client.worlds import RemoteWorlds, read_map
from worldbridge.protocol import wire
from worldbridge.protocol.errors import BridgeError, InvalidInput, SimulatorError
from worldbridge.protocol.generated import simulator_pb2 as pb
from worldbridge.protocol.rows import pack_rows, unpack_rows
from worldbridge.protocol.values import encode_value
from worldbridge.transport.grpc_stream import Endpoint

Verdict = Literal["ok", "FAIL", "skip"]

_SEED = 7
_COMPARED_STEPS = 20
_STEPS_TO_FIND_AN_END = 1200
_UNKNOWN = "no such name, on purpose"


class _Broken(Exception):
    """The server does not keep to the protocol."""


class _NothingToCheck(Exception):
    """The server does not have this part, which is optional."""


def check_server(endpoint: Endpoint, timeout: float) -> Iterator[tuple[str, Verdict, str]]:
    """Each check's name, verdict and reason. One that cannot reach the server at all raises."""
    described = ask_description(endpoint, timeout)
    for name, check in _CHECKS.items():
        try:
            # A session each, so that no check inherits another's damage.
            with contextlib.closing(RemoteWorlds(SessionOptions("grpc", timeout))) as worlds:
                worlds.open([endpoint], worlds=1, sessions=1)
                passed = check(_Trial(worlds, described))
        except _NothingToCheck as reason:
            yield name, "skip", str(reason)
        except (_Broken, BridgeError) as fault:
            yield name, "FAIL", str(fault)
        else:
            yield name, "ok", passed


class _Trial:
    """One session, played with seeded random actions."""

    def __init__(self, worlds: RemoteWorlds, described: pb.Description) -> None:
        self.worlds, self.described, self.description = worlds, described, worlds.description
        self.agents = Agents(self.description)
        self.acting: list[int] = []
        self.is_over = False

    def call(self, request: bytes, call: str, expected: str) -> tuple[pb.Response, Any]:
        session = self.worlds.sessions[0]
        session.send(request, call)
        return session.receive(expected)

    def reset(self, seed: int | None) -> dict[str, Any]:
        self._spaces = [copy.deepcopy(layout.space) for layout in self.agents.action_layouts]
        for space in self._spaces:
            space.seed(_SEED)
        return self._read(reset_request({0: seed}), "reset")

    def step(self) -> dict[str, Any]:
        layouts = [self.agents.action_layouts[slot] for slot in self.acting]
        actions = [self._spaces[slot].sample() for slot in self.acting]
        packed, _ = pack_rows(layouts, actions, "the action", verbatim=False)
        return self._read(self.step_request(b"".join(packed)), "step")

    def step_request(self, actions: bytes) -> bytes:
        slots = self.acting if self.description.multi_agent else []
        return wire.step_request(actions, b"", pb.Step(slots=slots).SerializeToString())

    def play(self, between: Callable[[], object] = object) -> list[dict[str, Any]]:
        """The start of the episode of one seed, calling `between` before each step."""
        episode = [self.reset(_SEED)]
        while len(episode) <= _COMPARED_STEPS and not self.is_over:
            between()
            episode.append(self.step())
        return episode

    def is_undisturbed_by(self, between: Callable[[], object]) -> bool:
        """Also true of a world that differs from itself, which is the seeding check's to report."""
        first = self.play()
        is_seeded = _same(first, self.play())
        return _same(first, self.play(between)) or not is_seeded

    def _read(self, request: bytes, call: str) -> dict[str, Any]:
        response, packed = self.call(request, call, "outcome")
        outcome, slots, waiting = response.outcome, [0], set[int]()
        if self.description.multi_agent:
            slots, waiting = read_slots(outcome, len(self.agents.names))
        layouts = [self.agents.observation_layouts[slot] for slot in slots]
        observations = unpack_rows(layouts, packed, outcome.verbatim_observations)
        read_infos(outcome, len(slots))
        rewards: list[float] = []
        ended = [False] * len(slots)
        if call == "step":
            rewards, terminated, truncated = read_scores(outcome, len(slots))
            ended = [a or b for a, b in zip(terminated, truncated, strict=True)]
        elif any(outcome.terminated) or any(outcome.truncated) or not slots:
            raise _Broken("a reset gave an episode that had already ended")
        present = [slot for slot, gone in zip(slots, ended, strict=True) if not gone]
        self.acting = [slot for slot in present if slot not in waiting]
        self.is_over = not present
        return {"slots": slots, "observations": observations, "rewards": rewards, "ended": ended}


def _same(first: object, second: object) -> bool:
    return data_equivalence(first, second, exact=True)


def _require(holds: object, fault: str) -> None:
    if not holds:
        raise _Broken(fault)


def _require_refusal(attempt: Callable[[], object], what: str) -> None:
    with contextlib.suppress(InvalidInput, SimulatorError):
        attempt()
        raise _Broken(f"{what} was not answered with an error")


def _describe(trial: _Trial) -> str:
    for field in ("agents", "multi_agent", "parameters", "protocol_version"):
        same = getattr(trial.described, field) == getattr(trial.description, field)
        _require(same, f"Describe and the session disagree on `{field}`")
    agents = len(trial.description.agents)
    _require(agents == 1 or trial.description.multi_agent, f"{agents} agents need `multi_agent`")
    return "Describe agrees with the session"


def _spaces(trial: _Trial) -> str:
    episode = trial.play()
    for index, moment in enumerate(episode):
        for slot, observation in zip(moment["slots"], moment["observations"], strict=True):
            space = trial.agents.observation_layouts[slot].space
            _require(space.contains(observation), f"observation {index} is outside {space}")
        finite = all(abs(reward) < float("inf") for reward in moment["rewards"])
        _require(finite, f"step {index} paid {moment['rewards']}")
    return f"{len(episode)} observations lie in their space, and rewards are finite"


def _seeding(trial: _Trial) -> str:
    first = trial.play()
    trial.reset(_SEED + 1)
    trial.step()
    _require(_same(first, trial.play()), "one seed gave two episodes")
    return "one seed gives one episode, whatever came before it"


def _episode_ends(trial: _Trial) -> str:
    trial.reset(_SEED)
    steps = 0
    while not trial.is_over:
        if steps == _STEPS_TO_FIND_AN_END:
            raise _NothingToCheck(f"no episode ended within {steps} random steps")
        trial.step()
        steps += 1
    trial.reset(None)
    trial.step()
    trial.reset(_SEED)
    trial.step()
    _require(steps == 1 or not trial.is_over, "after an end, a reset does not start a new episode")
    return f"an episode ended after {steps} steps, and a reset started the next"


def _configure(trial: _Trial) -> str:
    starting = read_map(trial.description.parameters)

    def configure(parameters: dict[str, Any], check_only: bool = False) -> tuple[Any, bool]:
        request = pb.Configure(parameters=encode_value(parameters), check_only=check_only)
        encoded = pb.Request(configure=request).SerializeToString()
        answer = trial.call(encoded, "configure", "configured")[0].configured
        return read_map(answer.applied), answer.needs_reset

    _require_refusal(lambda: configure({_UNKNOWN: 1}), "an unknown parameter")
    _require(not configure(starting)[1], "unchanged values asked for a rebuild")
    name = next((key for key, value in starting.items() if isinstance(value, float)), None)
    if name is None:
        return "an unknown name is refused, and unchanged values rebuild nothing"
    _require_refusal(lambda: configure({name: "text"}), f"text for the number {name!r}")
    changed, before = {name: starting[name] / 2 or 0.5}, trial.play()
    is_seeded = _same(before, trial.play())
    try:
        configure(changed, check_only=True)
    except InvalidInput:
        return f"an unknown name and a wrong type are refused, and so is {changed}"
    is_unchanged = _same(before, trial.play())
    _require(is_unchanged or not is_seeded, "check_only changed the world")
    applied = configure(changed)[0].get(name)
    is_close = isinstance(applied, float) and abs(applied / changed[name] - 1) < 1e-6
    _require(is_close, f"it was sent {changed}, but applied {applied!r}")
    restored = configure({})[0].get(name, starting[name]) == starting[name]
    _require(restored, f"{name!r} was left out, but did not go back to its starting value")
    is_as_before = not is_seeded or _same(before, trial.play())
    _require(is_as_before, f"the world did not go back to what it was before {changed}")
    return f"{name!r} is applied and goes back, and mistakes are refused"


def _get_data(trial: _Trial) -> str:
    keys = trial.description.data_keys[:]

    def ask() -> None:
        (data,) = trial.worlds.get_data(keys)
        _require(isinstance(data, dict) and data.keys() == set(keys), f"it did not give {keys}")

    _require(trial.is_undisturbed_by(ask), "get_data changed the episode")
    _require_refusal(lambda: trial.worlds.get_data([_UNKNOWN]), "an unknown key")
    return f"{len(keys)} key(s) leave the episode alone, and an unknown one is refused"


def _errors(trial: _Trial) -> str:
    def send_nonsense() -> None:
        misfit = trial.step_request(b"\xff" * 4099)
        _require_refusal(
            lambda: trial.call(misfit, "step", "outcome"), "an action of the wrong size"
        )
        _require_refusal(lambda: trial.call(b"", "nothing", "outcome"), "an empty request")

    _require(trial.is_undisturbed_by(send_nonsense), "a refused request changed the episode")
    return "bad requests are refused, change nothing, and leave the session alive"


_CHECKS: dict[str, Callable[[_Trial], str]] = {
    "describe": _describe,
    "spaces": _spaces,
    "seeding": _seeding,
    "episode ends": _episode_ends,
    "configure": _configure,
    "get_data": _get_data,
    "errors": _errors,
}
