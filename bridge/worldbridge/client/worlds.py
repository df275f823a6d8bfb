"""The remote worlds behind one env, and the calls that every kind of env shares."""

import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeVar

from worldbridge.client.options import SessionOptions
from worldbridge.client.server_process import Server
from worldbridge.client.session import Reply, Session
from worldbridge.protocol.errors import BridgeError, InvalidInput, ProtocolError, SimulatorError
from worldbridge.protocol.generated import simulator_pb2 as pb
from worldbridge.protocol.parameters import Configured, complete_parameters
from worldbridge.protocol.values import decode_value, encode_value
from worldbridge.transport.grpc_stream import Endpoint
from worldbridge.transport.processes import usable_cores
from worldbridge.worlds.interface import World, WrapperState
from worldbridge.worlds.spec import WORLD_SEEDS

Result = TypeVar("Result")


class RemoteWorlds:
    """Sessions with one simulator, and the server too if it was launched for them."""

    def __init__(self, options: SessionOptions, server: Server | None = None) -> None:
        self.options = options
        self.sessions: list[Session] = []
        self.is_awaiting = self._is_crowded = False
        self._server = server
        self._open_siblings = [self]
        """Those that share the server, which ends with the last of them."""

    def open(
        self, endpoints: Sequence[Endpoint], worlds: int, sessions: int, one_each: bool = False
    ) -> None:
        """Spread the worlds over that many sessions, or more if a session cannot hold its share.

        With `one_each`, every world has a session of its own, and that many open at a time.
        """
        places, in_all = itertools.cycle(endpoints), worlds if one_each else sessions
        self._is_crowded = in_all > 1 and in_all >= usable_cores()
        shares = [1 if one_each else (worlds + i) // sessions for i in range(sessions)]
        self._open_at_once([(next(places), share) for share in shares])
        while missing := worlds - self.count:
            size = min(session.worlds for session in self.sessions)
            # A few at a time: each must start within the timeout, and they share the cores.
            sizes = [min(size, left) for left in range(missing, 0, -size)][: max(sessions, 4)]
            self._open_at_once([(next(places), each) for each in sizes])

    def split(self) -> list["RemoteWorlds"]:
        """Each session by itself."""
        parts = [RemoteWorlds(self.options, self._server) for _ in self.sessions]
        siblings = list(parts)
        for part, session in zip(parts, self.sessions, strict=True):
            part.sessions, part._open_siblings = [session], siblings
        return parts

    def _open_at_once(self, wanted: Iterable[tuple[Endpoint, int]]) -> None:
        start = len(self.sessions)
        for endpoint, worlds in wanted:
            seeds = WORLD_SEEDS.get()[self.count : self.count + worlds]
            self.sessions.append(
                Session(endpoint, self.options, worlds, seeds, self._server, self._is_crowded)
            )
        for session in self.sessions[start:]:
            session.finish_opening()
            if not session.description.agents:
                raise ProtocolError(f"{session.name} describes no agent.")
            for what, field in {"spaces": "agents", "starting parameters": "parameters"}.items():
                if getattr(session.description, field) != getattr(self.description, field):
                    raise InvalidInput(
                        f"the worlds of {session.name} differ in their {what}, so they make no "
                        "batch. Start every server with the same settings."
                    )

    @property
    def description(self) -> pb.Description:
        return self.sessions[0].description

    @property
    def count(self) -> int:
        return sum(session.worlds for session in self.sessions)

    @property
    def name(self) -> str:
        return self.sessions[0].name

    def gather(
        self, sessions: Iterable[Session], expected: str, read: Callable[[Session, Reply], Result]
    ) -> list[Result]:
        """Read a reply from each session. One that fails leaves none of the others unread."""
        results, failure = [], None
        try:
            for session in sessions:
                try:
                    results.append(read(session, session.receive(expected)))
                except (SimulatorError, InvalidInput) as error:
                    failure = failure or error
        except BaseException as error:
            self._abandon(error)
            raise
        self.is_awaiting = False
        if failure:
            raise failure
        return results

    def scatter(self, requests: Mapping[Session, bytes], call: str) -> None:
        """Send to every session before reading from any, so that the workers run side by side."""
        if self.is_awaiting:
            raise InvalidInput(f"a step is under way: call step_wait() before {call}.")
        self.is_awaiting = True
        try:
            for session, request in requests.items():
                session.send(request, call)
        except BaseException as error:
            self._abandon(error)
            raise

    def configure(self, parameters: Mapping[str, Any], check_only: bool) -> Configured:
        complete_parameters(parameters, read_map(self.description.parameters), self.name)
        encoded = encode_value(dict(parameters), "the parameters")
        request = pb.Request(configure=pb.Configure(parameters=encoded, check_only=check_only))
        self.scatter(dict.fromkeys(self.sessions, request.SerializeToString()), "configure")
        answers = self.gather(self.sessions, "configured", lambda _, reply: reply[0].configured)
        return Configured(read_map(answers[0].applied), any(each.needs_reset for each in answers))

    def get_data(self, keys: Sequence[str]) -> list[dict[str, Any]]:
        if isinstance(keys, str) or not all(isinstance(key, str) for key in keys):
            raise InvalidInput(f"get_data takes a list of names, such as ['score'], not {keys!r}.")
        return self._values("get_data", lambda _: pb.Request(get_data=pb.GetData(keys=keys)))

    def render(self) -> list[Any]:
        if self.options.render_mode is None:
            return [None] * self.count
        return self._values("render", lambda _: pb.Request(render=pb.Render()))

    def get_state(self, part: pb.StatePart = pb.STATE_PART_UNSPECIFIED) -> list[Any]:
        return self._values("get_state", lambda _: pb.Request(get_state=pb.GetState(part=part)))

    def set_state(
        self,
        states: Sequence[Any],
        part: pb.StatePart = pb.STATE_PART_UNSPECIFIED,
        frozen: bool = False,
    ) -> list[str]:
        """Returns the names of what the states lacked."""
        if len(states) != self.count:
            raise InvalidInput(f"set_state takes a state for each of the {self.count} worlds.")
        rest = iter(states)

        def request(session: Session) -> pb.Request:
            own = [next(rest) for _ in range(session.worlds)]
            encoded = encode_value(own, "the state")
            return pb.Request(set_state=pb.SetState(states=encoded, part=part, frozen=frozen))

        answers = [each for each in self._values("set_state", request) if isinstance(each, list)]
        return list(dict.fromkeys(str(name) for names in answers for name in names))

    def close(self) -> None:
        try:
            for session in self.sessions:
                session.hang_up()
            for session in self.sessions:
                session.close()
        finally:
            self._open_siblings[:] = [each for each in self._open_siblings if each is not self]
            if self._server and not self._open_siblings:
                self._server.close()

    def _abandon(self, error: BaseException) -> None:
        """After a death, a timeout or Ctrl-C the batch is broken: wait for none of the others."""
        self.is_awaiting = False
        for session in self.sessions:
            session.abandon_call(error if isinstance(error, BridgeError) else None)

    def _values(self, call: str, request: Callable[[Session], pb.Request]) -> list[Any]:
        def read(session: Session, reply: Reply) -> list[Any]:
            values = decode_value(reply[0].values)
            if type(values) is not list or len(values) != session.worlds:
                raise ProtocolError(
                    f"{session.name} must answer {call} with an item for each world"
                )
            return values

        self.scatter({each: request(each).SerializeToString() for each in self.sessions}, call)
        return [value for values in self.gather(self.sessions, "values", read) for value in values]


class Remote(World):
    """The parameters, data and state of an env whose worlds run in other processes."""

    def __init__(self, worlds: RemoteWorlds) -> None:
        self._worlds = worlds
        description = worlds.description
        self.render_mode = worlds.options.render_mode
        self.metadata = read_map(description.metadata) | {
            "render_modes": description.render_modes[:]
        }
        self.parameters = read_map(description.parameters)
        self.data_keys = tuple(description.data_keys)
        self.simulator = description.name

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
        if not self._worlds.description.has_state_parts:
            return [[] for _ in range(self._worlds.count)]
        return self._worlds.get_state(pb.STATE_PART_WRAPPERS)

    def set_wrapper_states(self, states: Sequence[WrapperState], frozen: bool = False) -> None:
        if self._worlds.description.has_state_parts:
            self._worlds.set_state(states, pb.STATE_PART_WRAPPERS, frozen)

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


def read_map(data: bytes) -> dict[str, Any]:
    value = decode_value(data) if data else {}
    if type(value) is not dict:
        raise ProtocolError(f"expected a map, not a {type(value).__name__}")
    return value
