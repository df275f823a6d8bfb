"""The sessions behind one env: opening them, and making a call on several at once."""

import itertools
import multiprocessing
import os
import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Self, TypeVar

from worldbridge.client.options import SessionOptions
from worldbridge.client.reopening import Reopen
from worldbridge.client.server_process import Server
from worldbridge.client.session import Reply, Session
from worldbridge.client.siblings import Siblings
from worldbridge.client.together import Together
from worldbridge.protocol.arrays import StepArrays, sample_bytes
from worldbridge.protocol.errors import (
    BridgeError,
    InvalidInput,
    ProtocolError,
    SimulatorError,
    SimulatorTimeout,
)
from worldbridge.protocol.generated import simulator_pb2 as pb
from worldbridge.protocol.layouts import Layout
from worldbridge.protocol.limits import MAX_MESSAGE_BYTES
from worldbridge.transport.grpc_stream import Endpoint
from worldbridge.transport.shared_memory import map_file, nameless_file
from worldbridge.transport.waiting import current_core, own_cores
from worldbridge.worlds.overlap import YIELD_TO_OTHERS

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


class SessionGroup:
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
        self.settle: Callable[[], None] | None = None
        """Called before a call on every session, to finish any that are under way on some."""
        self._together: Together | None = None
        self._receive: Callable[[Session, str, float | None], Reply] = Session.receive
        self._by_core: dict[int, Session] = {}
        """Where each worker prefers a core of its own."""
        self._server = server
        self._still_open = {id(self)}
        """Those that share the server, which ends with the last of them."""

    def open(
        self, endpoints: Sequence[Endpoint], worlds: int, sessions: int, one_each: bool = False
    ) -> None:
        """Spread the worlds over that many sessions, or more if a session cannot hold its share.

        With `one_each`, every world has a session of its own, and that many open at a time.
        """
        places = itertools.cycle(endpoints)
        siblings = Siblings(worlds if one_each else sessions)
        shares = [1 if one_each else (worlds + i) // sessions for i in range(sessions)]
        self._open_at_once([(next(places), share) for share in shares], siblings)
        while missing := worlds - self.count:
            size = min(session.worlds for session in self.sessions)
            # A few at a time: each must start within the timeout, and they share the cores.
            sizes = [min(size, left) for left in range(missing, 0, -size)][: max(sessions, 4)]
            self._open_at_once([(next(places), each) for each in sizes], siblings)
        for session in self.sessions if len(self.sessions) > 1 else ():
            session.watch_others()
        self._together = Together(self.sessions) or None
        if siblings.gives_way and all(session.offers_arrays for session in self.sessions):
            self._by_core = dict(zip(own_cores(), self.sessions, strict=False))

    def reopen_one_each(self, endpoints: Sequence[Endpoint]) -> None:
        """Close the sessions, and give each of their worlds one of its own."""
        count, before, self.sessions = self.count, self.sessions, []
        for session in before:
            session.close()
        self.open(endpoints, count, len(before), one_each=True)

    def rows(self, rows_per_world: int = 1) -> dict[Session, range]:
        """Each session's rows of the batch."""
        sizes = [session.worlds * rows_per_world for session in self.sessions]
        bounds = itertools.pairwise(itertools.accumulate(sizes, initial=0))
        return dict(zip(self.sessions, itertools.starmap(range, bounds), strict=True))

    def share_arrays(
        self, observation: Layout, action: Layout, buffers: int, may_cast: bool
    ) -> StepArrays | None:
        """Arrays for steps in place, if any session can use them. Those then have `has_arrays`."""
        size = sample_bytes(observation)
        # What is too large for a message is refused on every lane.
        sharing = {
            session: rows
            for session, rows in self.rows().items()
            if session.offers_arrays and 0 < size * len(rows) < MAX_MESSAGE_BYTES
        }
        if not sharing:
            return None
        with os.fdopen(nameless_file(), "r+b", buffering=0) as file:

            def allocate(size: int) -> memoryview:
                return map_file(file.fileno(), file.truncate(size))

            arrays = StepArrays(observation, action, self.count, buffers, allocate)
            for session, rows in sharing.items():
                request = pb.UseArrays(
                    rows=self.count, first_row=rows.start, buffers=buffers, may_cast=may_cast
                )
                session.use_arrays(request, file.fileno())
                session.receive("values")
        return arrays

    def exchange(
        self,
        call: str,
        encode: Callable[[Any], bytes],
        argument: Any,
        read: Callable[[Reply], Result],
    ) -> Result:
        """Step or reset the only session, with no other thread between `encode` and `read`."""
        if not self.in_use.acquire(False):
            raise InvalidInput(TWO_THREADS)
        try:
            session = self.sessions[0]
            session.send(encode(argument), call)
            if pause := YIELD_TO_OTHERS.get():
                pause()
            return read(session.receive("outcome"))
        finally:
            self.in_use.release()

    def split(self) -> list[Self]:
        """Each session by itself."""
        parts = [type(self)(self.options, self._server) for _ in self.sessions]
        still_open = set(map(id, parts))
        for part, session in zip(parts, self.sessions, strict=True):
            part.sessions, part._still_open = [session], still_open
            part.is_ours = self.is_ours
        return parts

    def _open_at_once(self, wanted: Iterable[tuple[Endpoint, int]], siblings: Siblings) -> None:
        start = len(self.sessions)
        for endpoint, worlds in wanted:
            places = range(self.count, self.count + worlds)
            self.sessions.append(Session(endpoint, self.options, places, self._server, siblings))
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
                    results.append(read(session, self._receive(session, expected, left)))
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
        if self.settle:
            self.settle()
        self._start(call, dict, requests, None)

    def start_step(self, encode: Callable[[Any], Mapping[Session, bytes]], actions: Any) -> None:
        """`encode` makes a request for every session, once no call can be under way."""
        self._start("step", encode, actions, self._together)

    def _start(
        self,
        call: str,
        encode: Callable[[Any], Mapping[Session, bytes]],
        argument: Any,
        together: Together | None,
    ) -> None:
        if not self.in_use.acquire(False):
            raise InvalidInput(TWO_THREADS)
        try:
            if self.awaited:
                raise InvalidInput(
                    f"a {self.awaited} is under way: call {self.awaited}_wait() before {call}."
                )
            requests, self.awaited = encode(argument), call
            self._receive = together.receive if together else Session.receive
            try:
                if together:
                    together.send(requests)
                else:
                    # A worker that wakes on this core may take it, and hold up the other requests.
                    last = self._by_core and self._by_core.get(current_core())
                    for session, request in requests.items():
                        if session is not last:
                            session.send(request, call)
                    if last and last in requests:
                        last.send(requests[last], call)
            except BaseException as error:
                self._abandon(error)
                raise
        finally:
            self.in_use.release()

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
