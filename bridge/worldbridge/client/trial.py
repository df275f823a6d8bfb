"""A session that is played with seeded random actions, for `worldbridge check`."""

import copy
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
from gymnasium.utils.env_checker import data_equivalence

from worldbridge.client.episodes import Agents, read_infos, read_scores, read_slots
from worldbridge.client.worlds import RemoteWorlds
from worldbridge.protocol import wire
from worldbridge.protocol.generated import simulator_pb2 as pb
from worldbridge.protocol.rows import Form, pack_rows, unpack_rows

SEED = 7
Moment = dict[str, Any]
"""What one reset or step gave: `slots`, `observations`, `rewards` and `ended`."""


class Failed(Exception):
    """The simulator fails a check."""


class Doubtful(Exception):
    """What a check found is usually a mistake, but may be meant."""


class NothingToCheck(Exception):
    """The simulator does not have this part, which is optional."""


class Trial:
    """One session, played with seeded random actions."""

    def __init__(
        self, worlds: RemoteWorlds, described: pb.Description, first_episodes: list[list[Moment]]
    ) -> None:
        self.first_episodes = first_episodes
        """What `SEED` gave at the start of earlier sessions."""
        self.worlds, self.described, self.description = worlds, described, worlds.description
        self.agents = Agents(self.description)
        self.acting: list[int] = []
        self.is_over = False

    def call(self, request: bytes, call: str, expected: str) -> tuple[pb.Response, Any]:
        session = self.worlds.sessions[0]
        session.send(request, call)
        return session.receive(expected)

    def reset(self, seed: int | None, action_seed: int = SEED) -> Moment:
        self._spaces = [copy.deepcopy(layout.space) for layout in self.agents.action_layouts]
        for slot, space in enumerate(self._spaces):
            space.seed(action_seed + 1000 * slot)
        return self._read(self.agents.reset_request({0: (seed, None)}), "reset")

    def step(self) -> Moment:
        layouts = [self.agents.action_layouts[slot] for slot in self.acting]
        actions = [self._spaces[slot].sample() for slot in self.acting]
        packed, _ = pack_rows(layouts, actions, "the action", Form.PACKED)
        return self._read(self.step_request(b"".join(packed)), "step")

    def step_request(self, actions: bytes) -> bytes:
        slots = self.acting if self.description.multi_agent else []
        return wire.step_request(actions, b"", pb.Step(slots=slots).SerializeToString())

    def play(
        self, between: Callable[[], object] = object, steps: int = 20, seed: int | None = SEED
    ) -> list[Moment]:
        """The start of the episode of one seed, calling `between` before each step."""
        episode = [self.reset(seed)]
        while len(episode) <= steps and not self.is_over:
            between()
            episode.append(self.step())
        return episode

    def is_undisturbed_by(self, between: Callable[[], object]) -> bool:
        """Also true of a world that differs from itself, which is the seeding check's to report."""
        first = self.play()
        is_seeded = same(first, self.play())
        return same(first, self.play(between)) or not is_seeded

    def values(self, moment: Moment) -> dict[str, Any]:
        """Each array or text in a moment's observations, by a name such as "observation.rays"."""
        found: dict[str, Any] = {}
        for slot, observation in zip(moment["slots"], moment["observations"], strict=True):
            owner = f"{self.agents.names[slot]}'s " if self.description.multi_agent else ""
            found |= _leaves(observation, f"{owner}observation")
        return found

    def _read(self, request: bytes, call: str) -> Moment:
        response, packed = self.call(request, call, "outcome")
        outcome, slots, waiting = response.outcome, [0], set[int]()
        if self.description.multi_agent:
            slots, waiting = read_slots(outcome, len(self.agents.names))
        layouts = [self.agents.observation_layouts[slot] for slot in slots]
        observations = unpack_rows(layouts, packed, outcome.verbatim_observations, self.agents.form)
        read_infos(outcome, len(slots))
        rewards: list[float] = []
        ended = [False] * len(slots)
        if call == "step":
            rewards, terminated, truncated = read_scores(outcome, len(slots))
            ended = [a or b for a, b in zip(terminated, truncated, strict=True)]
        elif any(outcome.terminated) or any(outcome.truncated) or not slots:
            raise Failed("a reset gave an episode that had already ended")
        present = [slot for slot, gone in zip(slots, ended, strict=True) if not gone]
        self.acting = [slot for slot in present if slot not in waiting]
        self.is_over = not present
        return {"slots": slots, "observations": observations, "rewards": rewards, "ended": ended}


def same(first: object, second: object) -> bool:
    return data_equivalence(first, second, exact=True)


def _leaves(value: Any, name: str) -> Iterator[tuple[str, Any]]:
    if isinstance(value, Mapping):
        for key, part in value.items():
            yield from _leaves(part, f"{name}.{key}")
    elif isinstance(value, tuple):
        for index, part in enumerate(value):
            yield from _leaves(part, f"{name}[{index}]")
    else:
        yield name, np.ravel(value)
