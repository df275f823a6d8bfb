"""Tests of anyone's server, through the protocol alone."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any, Literal

from worldbridge.client import learnability
from worldbridge.client.description import ask_description
from worldbridge.client.options import SessionOptions
from worldbridge.client.trial import SEED, Doubtful, Failed, Moment, NothingToCheck, Trial, same
from worldbridge.client.worlds import RemoteWorlds, read_map
from worldbridge.protocol.errors import BridgeError, InvalidInput, SimulatorError
from worldbridge.protocol.generated import simulator_pb2 as pb
from worldbridge.protocol.values import encode_value
from worldbridge.transport.grpc_stream import Endpoint

Verdict = Literal["ok", "FAIL", "warn", "skip"]

_STEPS_TO_FIND_AN_END = 1200
_UNKNOWN = "no such name, on purpose"


def check_server(endpoint: Endpoint, timeout: float) -> Iterator[tuple[str, Verdict, str]]:
    """Each check's name, verdict and reason. One that cannot reach the server at all raises."""
    described = ask_description(endpoint, timeout)
    first_episodes: list[list[Moment]] = []
    for name, check in _CHECKS.items():
        try:
            # A session each, so that no check inherits another's damage.
            with contextlib.closing(RemoteWorlds(SessionOptions("grpc", timeout))) as worlds:
                worlds.open([endpoint], worlds=1, sessions=1)
                passed = check(Trial(worlds, described, first_episodes))
        except NothingToCheck as reason:
            yield name, "skip", str(reason)
        except Doubtful as reason:
            yield name, "warn", str(reason)
        except (Failed, BridgeError) as fault:
            yield name, "FAIL", str(fault)
        else:
            yield name, "ok", passed


def _require(holds: object, fault: str) -> None:
    if not holds:
        raise Failed(fault)


def _require_refusal(attempt: Callable[[], object], what: str) -> None:
    with contextlib.suppress(InvalidInput, SimulatorError):
        attempt()
        raise Failed(f"{what} was not answered with an error")


def _describe(trial: Trial) -> str:
    for field in ("agents", "multi_agent", "parameters", "protocol_version"):
        same = getattr(trial.described, field) == getattr(trial.description, field)
        _require(same, f"Describe and the session disagree on `{field}`")
    agents = len(trial.description.agents)
    _require(agents == 1 or trial.description.multi_agent, f"{agents} agents need `multi_agent`")
    return "Describe agrees with the session"


def _spaces(trial: Trial) -> str:
    episode = trial.play(steps=learnability.COMPARED_STEPS)
    trial.first_episodes.append(episode)
    for index, moment in enumerate(episode):
        for slot, observation in zip(moment["slots"], moment["observations"], strict=True):
            space = trial.agents.observation_layouts[slot].space
            _require(space.contains(observation), f"observation {index} is outside {space}")
        finite = all(abs(reward) < float("inf") for reward in moment["rewards"])
        _require(finite, f"step {index} paid {moment['rewards']}")
    return f"{len(episode)} observations lie in their space, and rewards are finite"


def _episode_ends(trial: Trial) -> str:
    trial.reset(SEED)
    steps = 0
    while not trial.is_over:
        if steps == _STEPS_TO_FIND_AN_END:
            raise NothingToCheck(f"no episode ended within {steps} random steps")
        trial.step()
        steps += 1
    trial.reset(None)
    trial.step()
    trial.reset(SEED)
    trial.step()
    _require(steps == 1 or not trial.is_over, "after an end, a reset does not start a new episode")
    return f"an episode ended after {steps} steps, and a reset started the next"


def _configure(trial: Trial) -> str:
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
    is_seeded = same(before, trial.play())
    try:
        configure(changed, check_only=True)
    except InvalidInput:
        return f"an unknown name and a wrong type are refused, and so is {changed}"
    is_unchanged = same(before, trial.play())
    _require(is_unchanged or not is_seeded, "check_only changed the world")
    applied = configure(changed)[0].get(name)
    is_close = isinstance(applied, float) and abs(applied / changed[name] - 1) < 1e-6
    _require(is_close, f"it was sent {changed}, but applied {applied!r}")
    restored = configure({})[0].get(name, starting[name]) == starting[name]
    _require(restored, f"{name!r} was left out, but did not go back to its starting value")
    is_as_before = not is_seeded or same(before, trial.play())
    _require(is_as_before, f"the world did not go back to what it was before {changed}")
    return f"{name!r} is applied and goes back, and mistakes are refused"


def _get_data(trial: Trial) -> str:
    keys = trial.description.data_keys[:]

    def ask() -> None:
        (data,) = trial.worlds.get_data(keys)
        _require(isinstance(data, dict) and data.keys() == set(keys), f"it did not give {keys}")

    _require(trial.is_undisturbed_by(ask), "get_data changed the episode")
    _require_refusal(lambda: trial.worlds.get_data([_UNKNOWN]), "an unknown key")
    return f"{len(keys)} key(s) leave the episode alone, and an unknown one is refused"


def _errors(trial: Trial) -> str:
    def send_nonsense() -> None:
        misfit = trial.step_request(b"\xff" * 4099)
        _require_refusal(
            lambda: trial.call(misfit, "step", "outcome"), "an action of the wrong size"
        )
        _require_refusal(lambda: trial.call(b"", "nothing", "outcome"), "an empty request")

    _require(trial.is_undisturbed_by(send_nonsense), "a refused request changed the episode")
    return "bad requests are refused, change nothing, and leave the session alive"


_CHECKS: dict[str, Callable[[Trial], str]] = {
    "describe": _describe,
    "spaces": _spaces,
    "seeding": learnability.seeding,
    "resets": learnability.resets,
    "episode ends": _episode_ends,
    "observations": learnability.observations,
    "rewards": learnability.rewards,
    "configure": _configure,
    "get_data": _get_data,
    "errors": _errors,
}
