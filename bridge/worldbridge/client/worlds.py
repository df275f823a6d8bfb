"""The remote worlds behind one env, and the calls that every kind of env shares."""

import itertools
import multiprocessing
import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from operator import itemgetter
from typing import Any, TypeVar, cast

from worldbridge.client.options import SessionOptions
from worldbridge.client.reopening import Reopen
from worldbridge.client.server_process import Server
from worldbridge.client.session import Reply, Session
from worldbridge.protocol.errors import (
    BridgeError,
    InvalidInput,
    ProtocolError,
    SimulatorError,
    SimulatorTimeout,
)
from worldbridge.protocol.generated import simulator_pb2 as pb
from worldbridge.protocol.parameters import Configured, complete_parameters
from worldbridge.protocol.values import decode_value, encode_value
from worldbridge.transport.grpc_stream import Endpoint
from worldbridge.transport.processes import usable_cores
from worldbridge.worlds.attributes import Action, Layer

Result = TypeVar("Result")

_DIFFERENT_SPACES = (
    "Give them the same settings or, if only the bounds of their observations differ, pass "
    "observation_mode='different'."
)
TWO_THREADS = (
    "another thread is in a call on this env, and an env belongs to one thread at a time. Open one "
    "for each thread, or hold a lock around its calls."
)


class WaitTimeout(SimulatorTimeout, multiprocessing.TimeoutError):
    """The end of a `step_wait` or `reset_wait`, as `AsyncVectorEnv` raises it too."""


class RemoteWorlds:
    """Sessions with one simulator, and the server too if it was launched for them."""

    def __init__(self, options: SessionOptions, server: Server | None = None) -> None:
        self.options = options
        self.sessions: list[Session] = []
        self.reopen: Reopen | None = None
        self.is_ours = False
        """We launched the server, with this interpreter."""
        self.awaited: str | None = None
        """The call whose replies have not been gathered."""
        self.in_use = threading.Lock()
        """Held while a thread sends or receives."""
        self.new_spaces = b""
        """From the last call that was neither a step nor a reset, if it changed them."""
        self._is_crowded = False
        self._server = server
        self._still_open = {id(self)}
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
        still_open = set(map(id, parts))
        for part, session in zip(parts, self.sessions, strict=True):
            part.sessions, part._still_open = [session], still_open
            part.is_ours = self.is_ours
        return parts

    def _open_at_once(self, wanted: Iterable[tuple[Endpoint, int]]) -> None:
        start = len(self.sessions)
        for endpoint, worlds in wanted:
            places = range(self.count, self.count + worlds)
            self.sessions.append(
                Session(endpoint, self.options, places, self._server, self._is_crowded)
            )
        for session in self.sessions[start:]:
            session.finish_opening()
            if not session.description.agents:
                raise ProtocolError(f"{session.name} describes no agent.")
            self._require_alike(session.description)

    def _require_alike(self, other: pb.Description) -> None:
        first, options = self.description, self.options
        actions = [[agent.action_space for agent in each.agents] for each in (first, other)]
        if actions[0] != actions[1] or not (
            options.spaces_may_differ or first.agents == other.agents
        ):
            what, advice = "spaces", _DIFFERENT_SPACES
        elif first.parameters != other.parameters and not options.has_many_factories:
            what, advice = "starting parameters", "Start every server with the same settings."
        else:
            return
        raise InvalidInput(
            f"the worlds of {self.name} differ in their {what}, so they make no batch. {advice}"
        )

    @property
    def is_closed(self) -> bool:
        return self.sessions[0].has_ended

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
        self,
        sessions: Iterable[Session],
        expected: str,
        read: Callable[[Session, Reply], Result],
        timeout: float | None = None,
    ) -> list[Result]:
        """Read a reply from each session. One that fails leaves none of the others unread.

        `timeout` is for them all, in place of each one's own.
        """
        results, failure = [], None
        due = None if timeout is None else time.monotonic() + timeout
        if not self.in_use.acquire(False):
            raise InvalidInput(TWO_THREADS)
        try:
            for session in sessions:
                left = None if due is None else max(due - time.monotonic(), 1e-3)
                try:
                    results.append(read(session, session.receive(expected, left)))
                except (SimulatorError, InvalidInput) as error:
                    failure = failure or error
        except BaseException as error:
            call = self.awaited
            self._abandon(error)
            if timeout is not None and isinstance(error, SimulatorTimeout):
                late = (
                    f"{self.name} was still in {call} after {timeout:g} s, so its sessions ended."
                )
                raise WaitTimeout(late) from None
            raise
        finally:
            self.in_use.release()
        self.awaited = None
        if failure:
            raise failure
        return results

    def scatter(self, requests: Mapping[Session, bytes], call: str) -> None:
        """Send to every session before reading from any, so that the workers run side by side."""
        if not self.in_use.acquire(False):
            raise InvalidInput(TWO_THREADS)
        try:
            if self.awaited:
                raise InvalidInput(
                    f"a {self.awaited} is under way: call {self.awaited}_wait() before {call}."
                )
            self.awaited = call
            try:
                for session, request in requests.items():
                    session.send(request, call)
            except BaseException as error:
                self._abandon(error)
                raise
        finally:
            self.in_use.release()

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
        if self.options.render_mode is None and not self.description.python:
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
            encoded = encode_value(own, "the state", self.description.python)
            return pb.Request(set_state=pb.SetState(states=encoded, part=part, frozen=frozen))

        answers = [each for each in self._values("set_state", request) if isinstance(each, list)]
        return list(dict.fromkeys(str(name) for names in answers for name in names))

    def use_attributes(
        self,
        worlds: Sequence[int],
        action: Action,
        name: str,
        layer: Layer,
        arguments: Sequence[Any],
    ) -> list[Any]:
        """The answer of each of these worlds, in this order."""
        requests, places, first = {}, {}, 0
        for session in self.sessions:
            if own := [
                at for at, world in enumerate(worlds) if 0 <= world - first < session.worlds
            ]:
                given = encode_value([arguments[at] for at in own], f"what {name!r} is given", True)
                request = pb.UseAttribute(
                    name=name,
                    action=cast("Any", action),
                    layer=cast("Any", layer),
                    worlds=[worlds[at] - first for at in own],
                    arguments=given,
                )
                requests[session], places[session] = pb.Request(use_attribute=request), own
            first += session.worlds
        answers = self._exchange(name, requests, lambda session: len(places[session]))
        order = [at for own in places.values() for at in own]
        return [answer for _, answer in sorted(zip(order, answers, strict=True), key=itemgetter(0))]

    def close(self, at_once: bool = False) -> None:
        """Wait for the worlds to close or, with `at_once`, for none that is in a call."""
        try:
            for session in self.sessions if at_once else ():
                session.abandon_call()
            for session in self.sessions:
                session.hang_up()
            for session in self.sessions:
                session.close()
        finally:
            self._still_open.discard(id(self))
            if self._server and not self._still_open:
                self._server.close()

    def _abandon(self, error: BaseException) -> None:
        """After a death, a timeout or Ctrl-C the batch is broken: wait for none of the others."""
        self.awaited = None
        for session in self.sessions:
            session.abandon_call(error if isinstance(error, BridgeError) else None)

    def _values(self, call: str, request: Callable[[Session], pb.Request]) -> list[Any]:
        requests = {session: request(session) for session in self.sessions}
        return self._exchange(call, requests, lambda session: session.worlds)

    def _exchange(
        self, call: str, requests: Mapping[Session, pb.Request], count: Callable[[Session], int]
    ) -> list[Any]:
        def read(session: Session, reply: Reply) -> list[Any]:
            values, self.new_spaces = decode_value(reply[0].values), reply[0].spaces
            if type(values) is not list or len(values) != count(session):
                raise ProtocolError(
                    f"{session.name} must answer {call} with an item for each world"
                )
            return values

        self.scatter({each: requests[each].SerializeToString() for each in requests}, call)
        return [value for values in self.gather(requests, "values", read) for value in values]


def read_map(data: bytes) -> dict[str, Any]:
    value = decode_value(data) if data else {}
    if type(value) is not dict:
        raise ProtocolError(f"expected a map, not a {type(value).__name__}")
    return value
