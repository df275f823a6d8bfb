"""The Python worlds of one session, and their answers to its requests."""

import struct
import traceback
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from worldbridge.protocol import wire
from worldbridge.protocol.buffer import Buffer
from worldbridge.protocol.errors import InvalidInput, SimulatorError, suggest
from worldbridge.protocol.generated import simulator_pb2 as pb
from worldbridge.protocol.layouts import Layout, layout_of
from worldbridge.protocol.limits import MAX_WORLDS_PER_SESSION
from worldbridge.protocol.rows import pack_rows, unpack_rows
from worldbridge.protocol.spaces import decode_space, encode_space
from worldbridge.protocol.values import decode_value, encode_value, is_value
from worldbridge.protocol.version import PROTOCOL_VERSION, SOFTWARE
from worldbridge.worlds.batch import require_like_spaces
from worldbridge.worlds.shared import Report, SharedWorld
from worldbridge.worlds.spec import seeding_worlds
from worldbridge.worlds.stack import spaces_of

Parts = list[Buffer]


def open_worlds(name: str, make: Callable[..., Any], request: pb.Open) -> "Worlds":
    """Make the worlds that a session asks for."""
    mode = request.render_mode
    keywords = {"render_mode": mode} if mode else {}

    def make_one(index: int) -> Any:
        with seeding_worlds(request.seeds[index : index + 1]):
            return make(**keywords)

    first = make_one(0)
    modes = first.metadata.get("render_modes", [])
    if mode and mode not in modes:
        first.close()
        raise InvalidInput(f"{name} has no render mode {mode!r}. {suggest(mode, modes)}")
    if isinstance(first, SharedWorld):
        return SharedWorlds(name, first, request)
    others = [make_one(index) for index in range(1, request.worlds)]
    return SingleAgentWorlds(name, [first, *others], request)


class Worlds:
    """What is the same for worlds of one agent and of several."""

    def __init__(
        self, name: str, worlds: list[Any], spaces: Mapping[str, tuple[Any, Any]], request: pb.Open
    ) -> None:
        self._worlds, self._verbatim = worlds, request.verbatim
        first, metadata = worlds[0], worlds[0].metadata
        self.description = pb.Description(
            name=name,
            protocol_version=PROTOCOL_VERSION,
            software=SOFTWARE,
            agents=[
                pb.Agent(
                    name=agent, observation_space=encode_space(o), action_space=encode_space(a)
                )
                for agent, (o, a) in spaces.items()
            ],
            parameters=encode_value(first.parameters, f"{name}'s parameters"),
            data_keys=first.data_keys,
            render_modes=[mode for mode in metadata.get("render_modes", []) if mode],
            metadata=encode_value({key: item for key, item in metadata.items() if is_value(item)}),
            has_state=first.has_state,
            has_state_parts=True,
            sources=first.sources if request.seeds else None,
            verbatim=True,
        )
        agents = self.description.agents
        self._observation_layouts = [layout_of(decode_space(a.observation_space)) for a in agents]
        self._action_layouts = [layout_of(decode_space(a.action_space)) for a in agents]

    def step(self, request: pb.Step) -> Parts:
        raise NotImplementedError

    def reset(self, request: pb.Reset) -> Parts:
        raise NotImplementedError

    def configure(self, request: pb.Configure) -> Parts:
        parameters = decode_value(request.parameters) if request.parameters else {}
        asked = self._worlds[:1] if request.check_only else self._worlds
        answers = [world.configure(parameters, request.check_only) for world in asked]
        configured = pb.Configured(
            applied=_sent(answers[0].applied, "the applied parameters"),
            needs_reset=any(answer.needs_reset for answer in answers),
        )
        return [pb.Response(configured=configured).SerializeToString()]

    def get_data(self, request: pb.GetData) -> Parts:
        return _values([each.get_data(list(request.keys)) for each in self._worlds], "its data")

    def render(self, request: pb.Render) -> Parts:
        return _values([world.render() for world in self._worlds], "its picture")

    def get_state(self, request: pb.GetState) -> Parts:
        return _values([_get_part(world, request.part) for world in self._worlds], "its state")

    def set_state(self, request: pb.SetState) -> Parts:
        states = decode_value(request.states)
        if not isinstance(states, list) or len(states) != len(self._worlds):
            raise InvalidInput(f"set_state takes a state for each of {len(self._worlds)} world(s).")
        pairs = zip(self._worlds, states, strict=True)
        return _values([_set_part(world, state, request) or None for world, state in pairs], "")

    def close(self) -> None:
        for world in self._worlds:
            try:
                world.close()
            except Exception:
                traceback.print_exc()  # Nobody is left to tell, and the others must still close.

    def _starts(self, request: pb.Reset) -> list[tuple[Any, int | None, dict[str, Any] | None]]:
        """Each world to reset, with its seed and its own copy of the options."""
        if not request.worlds or any(each.index >= len(self._worlds) for each in request.worlds):
            raise InvalidInput(f"a reset names some of the session's {len(self._worlds)} world(s).")
        return [
            (
                self._worlds[each.index],
                each.seed if each.HasField("seed") else None,
                decode_value(request.options) if request.options else None,
            )
            for each in request.worlds
        ]

    def _outcome(
        self,
        layouts: Sequence[Layout],
        observations: Sequence[Any],
        infos: Sequence[Any],
        rest: bytes,
    ) -> Parts:
        try:
            packed, verbatim = pack_rows(layouts, observations, "its observation", self._verbatim)
        except InvalidInput as error:
            raise SimulatorError(str(error)) from None
        packed_infos = _sent(list(infos), "its info") if any(infos) else b""
        return wire.outcome_response(packed, verbatim, packed_infos, rest)


class SingleAgentWorlds(Worlds):
    """A batch of Gymnasium envs."""

    def __init__(self, name: str, worlds: list[Any], request: pb.Open) -> None:
        require_like_spaces(worlds)
        super().__init__(name, worlds, {"agent_0": spaces_of(worlds[0])}, request)
        self.description.max_worlds = MAX_WORLDS_PER_SESSION
        self._observation_layouts *= len(worlds)
        self._action_layouts *= len(worlds)

    def step(self, request: pb.Step) -> Parts:
        worlds = self._worlds
        actions = unpack_rows(self._action_layouts, request.actions, request.verbatim_actions)
        if len(worlds) == 1:
            reports = [worlds[0].step(actions[0])]
        else:
            restarting = set(request.reset_instead[:])
            reports = [
                _as_report(*world.reset()) if index in restarting else world.step(actions[index])
                for index, world in enumerate(worlds)
            ]
        try:
            observations, rewards, terminated, truncated, infos = zip(*reports)  # noqa: B905
        except (TypeError, ValueError):
            raise SimulatorError(
                "step must return observation, reward, terminated, truncated and info, as in "
                "Gymnasium. An env for the old Gym returns four values."
            ) from None
        scores = _scores(rewards, terminated, truncated)
        parts = self._outcome(self._observation_layouts, observations, infos, scores)
        if (any(terminated) or any(truncated)) and request.reset_on_end:
            # Joined first: a world may reuse its observation's array for the next episode.
            parts = [b"".join(parts)]
            ended_worlds = [w for i, w in enumerate(worlds) if terminated[i] or truncated[i]]
            parts += wire.next_episodes(self._started([world.reset() for world in ended_worlds]))
        return parts

    def reset(self, request: pb.Reset) -> Parts:
        starts = self._starts(request)
        return self._started([w.reset(seed=seed, options=options) for w, seed, options in starts])

    def _started(self, starts: list[tuple[Any, Any]]) -> Parts:
        observations, infos = zip(*starts, strict=True)
        return self._outcome(self._observation_layouts, observations, infos, b"")


class SharedWorlds(Worlds):
    """One PettingZoo env."""

    def __init__(self, name: str, world: SharedWorld, request: pb.Open) -> None:
        spaces = dict(zip(map(str, world.agents), spaces_of(world.env), strict=True))
        super().__init__(name, [world], spaces, request)
        self.description.multi_agent = True
        self.description.takes_turns = world.takes_turns
        self.description.max_worlds = 1
        self._world = world
        self._slots = {agent: slot for slot, agent in enumerate(world.agents)}

    def step(self, request: pb.Step) -> Parts:
        slots, agents = request.slots[:], self._world.agents
        if max(slots, default=0) >= len(agents):
            raise InvalidInput(f"slots go from 0 to {len(agents) - 1}.")
        layouts = [self._action_layouts[slot] for slot in slots]
        actions = unpack_rows(layouts, request.actions, request.verbatim_actions)
        by_agent = {agents[slot]: action for slot, action in zip(slots, actions, strict=True)}
        return self._report(self._world.step(by_agent), scored=True)

    def reset(self, request: pb.Reset) -> Parts:
        _, seed, options = self._starts(request)[0]
        return self._report(self._world.start(seed, options), scored=False)

    def _report(self, reports: dict[Any, Report], scored: bool) -> Parts:
        slots = sorted(self._slots[agent] for agent in reports)
        rows = [reports[self._world.agents[slot]] for slot in slots]
        observations, rewards, terminated, truncated, infos = (
            list(zip(*rows, strict=True)) or [()] * 5
        )
        waiting = sorted(self._slots[agent] for agent in self._world.waiting())
        rest = pb.Outcome(slots=slots, waiting=waiting).SerializeToString()
        if scored:
            rest += _scores(rewards, terminated, truncated)
        layouts = [self._observation_layouts[slot] for slot in slots]
        return self._outcome(layouts, observations, infos, rest)


def _get_part(world: Any, part: int) -> Any:
    if part == pb.STATE_PART_WRAPPERS:
        return world.get_wrapper_states()[0]
    return world.get_random_state() if part == pb.STATE_PART_RANDOM else world.get_state()


def _set_part(world: Any, state: Any, request: pb.SetState) -> Any:
    if request.part == pb.STATE_PART_WRAPPERS:
        return world.set_wrapper_states([state], request.frozen)
    is_random = request.part == pb.STATE_PART_RANDOM
    return world.set_random_state(state) if is_random else world.set_state(state)


def _as_report(observation: Any, info: dict[str, Any]) -> Report:
    return observation, 0.0, False, False, info


def _scores(rewards: Sequence[Any], terminated: Sequence[Any], truncated: Sequence[Any]) -> bytes:
    try:
        return wire.pack_scores(rewards, terminated, truncated)
    except (struct.error, TypeError, ValueError):
        raise SimulatorError(
            f"a reward must be one number and each end flag one bool, not {list(rewards)[:4]}, "
            f"{list(terminated)[:4]} and {list(truncated)[:4]}."
        ) from None


def _sent(value: Any, what: str) -> bytes:
    try:
        return encode_value(value, what)
    except InvalidInput as error:
        raise SimulatorError(str(error)) from None


def _values(values: list[Any], what: str) -> Parts:
    return [pb.Response(values=_sent(values, what)).SerializeToString()]
