"""The Python worlds of one session, and their answers to its requests."""

import struct
import traceback
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from worldbridge.protocol import wire
from worldbridge.protocol.buffer import Buffer
from worldbridge.protocol.descriptions import describe_spec
from worldbridge.protocol.errors import InvalidInput, SimulatorError
from worldbridge.protocol.generated import simulator_pb2 as pb
from worldbridge.protocol.layouts import Layout, layout_of
from worldbridge.protocol.parameters import Configured
from worldbridge.protocol.rows import Form, pack_rows
from worldbridge.protocol.spaces import decode_space, encode_space
from worldbridge.protocol.values import decode_value, encode_value, is_value
from worldbridge.protocol.version import PROTOCOL_VERSION, SOFTWARE
from worldbridge.server.space_watch import SpaceWatch
from worldbridge.worlds.attributes import Action, Layer

Parts = list[Buffer]

_ADD_A_METHOD = "To use such an object, give the world or a wrapper a method that does so."


class Worlds:
    """What is the same for worlds of one agent and of several."""

    def __init__(self, name: str, worlds: list[Any], agents: list[Any], request: pb.Open) -> None:
        self._worlds, self._form, self._agents = worlds, Form.of(request), agents
        self._is_python = request.python
        first, watch = worlds[0], SpaceWatch(worlds[0])
        self._watch = watch if request.follows_spaces else None
        self.description = self._describe_spaces(watch)
        metadata = _plain_metadata(first.metadata, request.python)
        self.description.MergeFrom(
            pb.Description(
                name=name,
                protocol_version=PROTOCOL_VERSION,
                software=SOFTWARE,
                parameters=encode_value(first.parameters, f"{name}'s parameters"),
                data_keys=first.data_keys,
                render_modes=[mode for mode in first.metadata.get("render_modes", []) if mode],
                render_mode=render_mode_of(first),
                metadata=encode_value(metadata, python=request.python),
                has_state=first.has_state,
                sources=first.sources if request.seeds else None,
                verbatim=True,
                python=True,
            )
        )
        if request.python:
            self.description.spec = self._sent(_spec_of(first), "its spec")
            if not all(type(agent) is str for agent in agents):
                self.description.agent_names = self._sent(agents, "its agents' names")

    def step(self, request: pb.Step) -> Parts:
        raise NotImplementedError

    def reset(self, request: pb.Reset) -> Parts:
        raise NotImplementedError

    def configure(self, request: pb.Configure) -> Parts:
        parameters = decode_value(request.parameters) if request.parameters else {}
        asked = self._worlds[:1] if request.check_only else self._worlds
        remade = request.remake and all(world.remake_world() for world in self._worlds)
        answer = Configured.join([each.configure(parameters, request.check_only) for each in asked])
        configured = pb.Configured(
            applied=self._sent(answer.applied, "the applied parameters"),
            needs_reset=answer.needs_reset,
            remade=remade,
        )
        if answer.action_masks:
            configured.action_masks = self._sent(answer.action_masks, "its action masks")
        return [pb.Response(configured=configured).SerializeToString()]

    def get_data(self, request: pb.GetData) -> Parts:
        return self._values(
            [each.get_data(list(request.keys)) for each in self._worlds], "its data"
        )

    def render(self, request: pb.Render) -> Parts:
        return self._values(list(map(_render, self._worlds)), "its picture")

    def get_state(self, request: pb.GetState) -> Parts:
        return self._values([_get_part(world, request.part) for world in self._worlds], "its state")

    def set_state(self, request: pb.SetState) -> Parts:
        states = decode_value(request.states)
        if not isinstance(states, list) or len(states) != len(self._worlds):
            raise InvalidInput(f"set_state takes a state for each of {len(self._worlds)} world(s).")
        pairs = zip(self._worlds, states, strict=True)
        return self._values(
            [_set_part(world, state, request) or None for world, state in pairs], ""
        )

    def use_attribute(self, request: pb.UseAttribute) -> Parts:
        arguments = decode_value(request.arguments)
        is_whole = type(arguments) is list and len(arguments) == len(request.worlds)
        if not is_whole or any(index >= len(self._worlds) for index in request.worlds):
            raise InvalidInput(f"an attribute is of some of the {len(self._worlds)} world(s).")
        name, action, layer = request.name, Action(request.action), Layer(request.layer)
        answers = []
        for index, own in zip(request.worlds, arguments, strict=True):
            world = self._worlds[index]
            answer = world.use_attribute(action, name, layer, own)
            if name == "spec" and action in (Action.GET, Action.CALL):
                answer = _spec_of(world)
            elif name == "metadata" and isinstance(answer, Mapping):
                answer = _plain_metadata(answer, python=True)
            if action is Action.GET:
                is_method = callable(answer) and not is_value(answer, python=True)
                answer = [is_method, None if is_method else answer]
            answers.append(answer)
        try:
            values = encode_value(answers, f"{name!r}", python=True)
        except InvalidInput as error:
            raise SimulatorError(f"{error} {_ADD_A_METHOD}") from None
        return [pb.Response(values=values).SerializeToString(), self._new_spaces()]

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
                _seed_of(each),
                decode_value(options) if (options := each.options or request.options) else None,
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
            packed, verbatim = pack_rows(layouts, observations, "its observation", self._form)
        except InvalidInput as error:
            raise SimulatorError(str(error)) from None
        return wire.outcome_response(packed, verbatim, self._pack_infos(infos), rest)

    def _pack_infos(self, infos: Sequence[Any]) -> bytes:
        return self._sent(list(infos), "its info") if any(infos) else b""

    def _describe_spaces(self, watch: SpaceWatch) -> pb.Description:
        generators = watch.take()
        agents = [
            pb.Agent(
                name=str(name), observation_space=encode_space(o), action_space=encode_space(a)
            )
            for name, (o, a) in zip(self._agents, watch.pairs, strict=True)
        ]
        rows = len(self._worlds)
        self._observation_layouts = [layout_of(decode_space(a.observation_space)) for a in agents]
        self._action_layouts = [layout_of(decode_space(a.action_space)) for a in agents] * rows
        self._observation_layouts *= rows
        description = pb.Description(agents=agents)
        if self._is_python and any(generators):
            description.space_generators = self._sent(generators, "its spaces' generators")
        return description

    def _new_spaces(self) -> bytes:
        """The field of a response that tells of changed spaces, if there are any to tell of."""
        if self._watch is None or not self._watch.has_changed():
            return b""
        spaces = self._describe_spaces(self._watch).SerializeToString()
        return pb.Response(spaces=spaces).SerializeToString()

    def _sent(self, value: Any, what: str) -> bytes:
        try:
            return encode_value(value, what, self._is_python)
        except InvalidInput as error:
            raise SimulatorError(str(error)) from None

    def _values(self, values: list[Any], what: str) -> Parts:
        return [pb.Response(values=self._sent(values, what)).SerializeToString()]


def _get_part(world: Any, part: int) -> Any:
    if part == pb.STATE_PART_WRAPPERS:
        return world.get_wrapper_states()[0]
    return world.get_random_state() if part == pb.STATE_PART_RANDOM else world.get_state()


def _set_part(world: Any, state: Any, request: pb.SetState) -> Any:
    if request.part == pb.STATE_PART_WRAPPERS:
        return world.set_wrapper_states([state], request.frozen)
    is_random = request.part == pb.STATE_PART_RANDOM
    return world.set_random_state(state) if is_random else world.set_state(state)


def pack_scores(
    rewards: Sequence[Any], terminated: Sequence[Any], truncated: Sequence[Any]
) -> bytes:
    try:
        return wire.pack_scores(rewards, terminated, truncated)
    except (struct.error, TypeError, ValueError):
        with suppress(struct.error, TypeError, ValueError):
            return wire.pack_scores([np.asarray(r).item() for r in rewards], terminated, truncated)
        raise SimulatorError(
            f"a reward must be one number and each end flag one bool, not {list(rewards)[:4]}, "
            f"{list(terminated)[:4]} and {list(truncated)[:4]}. Add a wrapper that makes one "
            "number of a vector reward, and puts its parts in info."
        ) from None


def _seed_of(start: pb.Reset.World) -> Any:
    if start.large_seed:
        return decode_value(start.large_seed)
    return start.seed if start.HasField("seed") else None


def render_mode_of(world: Any) -> str | None:
    mode = getattr(world.env, "render_mode", None)
    return mode if isinstance(mode, str) else None


def _render(world: Any) -> Any:
    # An env with no mode may still draw, and one that cannot has been asked for nothing.
    with suppress(*(() if render_mode_of(world) else (NotImplementedError,))):
        return world.render()


def _spec_of(world: Any) -> Any:
    return describe_spec(
        getattr(world.env, "spec", None), world.offers if world.is_served else None
    )


def _plain_metadata(metadata: Mapping[str, Any], python: bool) -> dict[str, Any]:
    return {key: item for key, item in metadata.items() if is_value(item, python)}
