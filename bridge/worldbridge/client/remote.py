"""What every kind of remote env has: its description, parameters, data, state and attributes."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from gymnasium.envs.registration import EnvSpec

from worldbridge.client.reopening import make_spec, without_token
from worldbridge.client.worlds import RemoteWorlds, read_map
from worldbridge.protocol.errors import InvalidInput, MissingAttribute
from worldbridge.protocol.generated import simulator_pb2 as pb
from worldbridge.protocol.parameters import Configured
from worldbridge.protocol.values import decode_value
from worldbridge.worlds.attributes import Action, Layer
from worldbridge.worlds.interface import World, WrapperState


class Remote(World):
    """The parameters, data and state of an env whose worlds run in other processes."""

    def __init__(self, worlds: RemoteWorlds) -> None:
        self._worlds = worlds
        description = worlds.description
        self.render_mode = description.render_mode or worlds.options.render_mode
        self.num_worlds = worlds.count
        self._spec = self._make_spec(decode_value(description.spec) if description.spec else None)
        self.metadata = read_map(description.metadata) | {
            "render_modes": description.render_modes[:]
        }
        self.parameters = read_map(description.parameters)
        self.data_keys = tuple(description.data_keys)
        self.simulator = description.name

    @property
    def spec(self) -> EnvSpec | None:
        """The world's own. From a server it has only exposed keywords, and makes a connection."""
        return self._spec

    @spec.setter
    def spec(self, spec: EnvSpec | None) -> None:
        # `gymnasium.make` sets the spec that it was called with, which says less of the world.
        if spec is None or self._spec is None:
            self._spec = spec and without_token(spec, self._worlds.reopen)

    @property
    def lane(self) -> str:
        """How messages travel: "local", or "grpc" if any do so."""
        return min(session.lane for session in self._worlds.sessions)

    @property
    def has_state(self) -> bool:
        return self._worlds.description.has_state

    @property
    def sources(self) -> dict[str, str]:
        return dict(self._worlds.description.sources)

    def configure(self, parameters: Mapping[str, Any], check_only: bool = False) -> Configured:
        return self._worlds.configure(parameters, check_only)

    def remake_world(self) -> bool:
        return self._worlds.description.python and self._worlds.remake_world()

    def get_data(self, keys: Sequence[str]) -> Any:
        return self._shape(self._worlds.get_data(keys))

    def get_state(self) -> Any:
        pairs = zip(self._worlds.get_state(), self._get_turns(), strict=True)
        return self._shape([{"world": world, "turn": turn} for world, turn in pairs])

    def set_state(self, state: Any) -> list[str]:
        states = state if isinstance(state, list) else [state]
        if not all(isinstance(each, dict) and each.keys() == {"world", "turn"} for each in states):
            raise InvalidInput("set_state takes what get_state gave.")
        missing = self._worlds.set_state([each["world"] for each in states])
        self._set_turns([each["turn"] for each in states])
        return missing

    def get_wrapper_states(self) -> list[WrapperState]:
        if not self._worlds.description.python:
            return [[] for _ in range(self._worlds.count)]
        return self._worlds.get_state(pb.STATE_PART_WRAPPERS)

    def set_wrapper_states(self, states: Sequence[WrapperState], frozen: bool = False) -> None:
        if self._worlds.description.python:
            self._worlds.set_state(states, pb.STATE_PART_WRAPPERS, frozen)

    def use_attributes(
        self,
        worlds: Sequence[int],
        action: Action,
        name: str,
        layer: Layer,
        arguments: Sequence[Any],
    ) -> list[Any]:
        """`use_attribute` on each of these worlds, with one item of `arguments` for each."""
        if not self._worlds.description.python:
            if action is Action.CALL and name == "render":
                return list(map(self._worlds.render().__getitem__, worlds))
            is_known = name in self.parameters or name in self.data_keys
            is_idle = action is Action.SET and not (is_known or any(each[1] for each in arguments))
            if is_idle or action in (Action.HAS, Action.LIST_CLASSES):
                return [[] if action is Action.LIST_CLASSES else False for _ in worlds]
            raise MissingAttribute(
                f"{self.simulator} is not a Python world, so it has no attribute {name!r}. Use "
                "configure and get_data."
            )
        answers = self._worlds.use_attributes(worlds, action, name, layer, arguments)
        if action is Action.GET:
            answers = [
                partial(self._call_method, world, name, layer) if is_method else value
                for world, (is_method, value) in zip(worlds, answers, strict=True)
            ]
        is_spec = name == "spec" and action in (Action.GET, Action.CALL)
        return list(map(self._make_spec, answers)) if is_spec else answers

    def _call_method(
        self, world: int, name: str, layer: Layer, /, *args: Any, **kwargs: Any
    ) -> Any:
        return self.use_attributes([world], Action.CALL, name, layer, [(args, kwargs)])[0]

    def _make_spec(self, described: Any) -> EnvSpec | None:
        return make_spec(described, self._worlds.reopen, self._worlds.is_ours)

    def render(self) -> Any:
        return self._shape(self._worlds.render())

    def close(self) -> None:
        self._worlds.close()

    def _get_turns(self) -> list[Any]:
        """What this env remembers of each world's next step, which belongs with its state."""
        return [None]

    def _set_turns(self, turns: list[Any]) -> None:
        pass

    def _shape(self, per_world: list[Any]) -> Any:
        return per_world[0]
