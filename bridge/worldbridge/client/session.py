"""One session: its lane, its deadline, and what each failure means."""

import contextlib
import os
import socket
import weakref
from typing import NoReturn

from worldbridge.client.options import SessionOptions
from worldbridge.client.server_process import Server
from worldbridge.client.siblings import Siblings
from worldbridge.protocol import wire
from worldbridge.protocol.buffer import Buffer
from worldbridge.protocol.compression import Decompressor
from worldbridge.protocol.errors import (
    BridgeError,
    ConnectionFailed,
    InvalidInput,
    ProtocolError,
    SimulatorDied,
    SimulatorTimeout,
)
from worldbridge.protocol.failures import check_version, exception_for
from worldbridge.protocol.generated import simulator_pb2 as pb
from worldbridge.protocol.limits import MAX_MESSAGE_BYTES, too_large
from worldbridge.protocol.version import PROTOCOL_VERSION, SOFTWARE
from worldbridge.transport.base import Transport
from worldbridge.transport.channels import split_address
from worldbridge.transport.grpc_stream import FORKED, Endpoint, GrpcTransport
from worldbridge.transport.handshake import connect
from worldbridge.transport.shared_memory import SharedMemoryTransport
from worldbridge.worlds.spec import WORLD_SEEDS

Reply = tuple[pb.Response, Buffer]

NOTHING_MORE: Reply = pb.Response(outcome=pb.Outcome(in_place=True)), b""
"""The reply to a step whose results are all in the shared arrays."""
SECONDS_BETWEEN_CHECKS = 0.1
"""While a batch waits for one session, it looks this often for a death in the others."""

_SECONDS_TO_MOVE = 2.0
_SECONDS_TO_CLOSE = 12.0
_sessions: "weakref.WeakSet[Session]" = weakref.WeakSet()


class Session:
    """Made in two parts, so that several workers can start at once: then call `finish_opening`."""

    description: pb.Description

    def __init__(
        self,
        endpoint: Endpoint,
        options: SessionOptions,
        worlds: range,
        server: Server | None,
        siblings: Siblings,
    ) -> None:
        self._options, self._server, self._timeout = options, server, options.seconds_to_start
        self.name = server.name if server else f"the simulator at {endpoint.address}"
        self.worlds, self._siblings = len(worlds), siblings
        self.offers_arrays = self.has_arrays = self._watches_others = self._reports_death = False
        self._decompressor: Decompressor | None = None
        self._stream = GrpcTransport(endpoint, shortest=min(options.timeout, _SECONDS_TO_CLOSE))
        self.transport: Transport = self._stream
        self._transports: list[Transport] = [self._stream]
        self._release = weakref.finalize(self, _close_all, self._transports)
        self._unanswered: str | None = None
        self._ending: BridgeError | None = None
        self._is_closed = False
        _sessions.add(self)
        request = pb.Open(
            protocol_version=PROTOCOL_VERSION,
            worlds=len(worlds),
            first_world=worlds.start,
            render_mode=options.render_mode,
            local_host="" if options.lane == "grpc" else socket.gethostname(),
            verbatim=True,
            crowded=siblings.is_crowded,
            core_index=siblings.join(self),
            seeds=WORLD_SEEDS.get()[worlds.start : worlds.stop],
            python=True,
            follows_spaces=options.follows_spaces,
            spaces_may_differ=options.spaces_may_differ,
            heartbeat_name=self._stream.heartbeats.name,
        )
        if options.compression is not False:
            route = f"{socket.gethostname()}:{split_address(endpoint.address)[1]}"
            request.compression.unless_local = "" if options.compression else route
            request.compression.SetInParent()
        self.send(pb.Request(open=request).SerializeToString(), "open")

    def finish_opening(self) -> None:
        opened = self.receive("opened")[0].opened
        self.description, self._timeout = opened.description, self._options.timeout
        self.name = self.description.name or self.name
        self.worlds = min(self.worlds, self.description.max_worlds or 1)
        software = self.description.software or self.name
        check_version(self.description.protocol_version, software, f"this client's {SOFTWARE}")
        if opened.wants_heartbeats:
            self._stream.start_heartbeats()
        if self._options.lane != "grpc" and opened.HasField("local_lane"):
            self._move(opened.local_lane, opened.offers_arrays)
        if opened.compresses and self._options.compression is not False:
            self._decompressor = Decompressor(self.description, self.worlds)
        self._reports_death, self.key = opened.reports_death, opened.session_key
        self.server_id = opened.server_id if self.lane == "grpc" and self.key else b""
        """Sessions that share one can send a `Together`, with each one's `key`."""
        if self._options.lane == "local" and self.lane != "local":
            raise ConnectionFailed(f"{self.name} is not on this machine. Use lane='auto'.")

    def watch_others(self) -> None:
        """From now on, a death in the batch ends this session's wait, and `transport` can wait."""
        if self.transport is self._stream and not self._watches_others:
            self._stream.read_ahead()
        self._watches_others = True

    def use_arrays(self, request: pb.UseArrays, file: int) -> None:
        """Send `use_arrays`, where `offers_arrays`."""
        assert isinstance(self.transport, SharedMemoryTransport)
        self.expect_answer("use_arrays")
        self.has_arrays = True
        try:
            self.transport.send_with_file(pb.Request(use_arrays=request).SerializeToString(), file)
        except BaseException as error:
            self._fail(error)

    @property
    def lane(self) -> str:
        return "grpc" if self.transport is self._stream else "local"

    def send(self, request: bytes, call: str) -> None:
        if self._unanswered is not None:
            self.refuse()
        if len(request) > MAX_MESSAGE_BYTES:
            raise InvalidInput(too_large(f"the {call} request", len(request)))
        self._unanswered = call
        try:
            self.transport.send([request], self._timeout)
        except BaseException as error:
            self._fail(error)

    def receive(self, expected: str, timeout: float | None = None) -> Reply:
        """The response, whose result is `expected`. Its observations last until the next `send`."""
        try:
            timeout = timeout or self._timeout
            if self._watches_others and not self.transport.wait(
                min(timeout, SECONDS_BETWEEN_CHECKS)
            ):
                timeout = self._wait_beside_others(timeout)
            data = self.transport.receive(timeout)
            if not data and self.has_arrays and expected == "outcome":
                self._unanswered = None
                return NOTHING_MORE
            reply = wire.read_response(data)
            if self._decompressor and (frame := reply[0].compressed):
                reply = wire.read_response(self._decompressor.unpack(frame))
        except BaseException as error:
            self._fail(error)
        return self._checked(reply, expected)

    def expect_answer(self, call: str) -> None:
        """Note a call whose request goes by another way than `send`."""
        if self._unanswered is not None:
            self.refuse()
        self._unanswered = call

    def accept(self, response: bytes, expected: str) -> Reply:
        """As `receive`, for this session's part of the answer to a `Together`."""
        self._unanswered = "step"
        try:
            reply = wire.read_response(response)
        except ProtocolError as error:
            self._fail(error)
        return self._checked(reply, expected)

    def _checked(self, reply: Reply, expected: str) -> Reply:
        if reply[0].outcome.in_place and not self.has_arrays:
            self._fail(ProtocolError("it answered in place, with no arrays"))
        if not reply[0].HasField(expected):
            self._raise_reported(reply[0], expected)
        self._unanswered = None
        return reply

    def require_alive(self) -> None:
        """Raise if this session is known to be broken. It may have a call under way."""
        if self._ending is not None:
            if not self._is_closed:
                self.refuse()
        elif self.transport.has_hung_up():
            try:
                while self.transport is self._stream:  # The last response says why.
                    error = wire.read_response(self._stream.receive(self._timeout))[0].error
                    if error.kind == pb.Error.KIND_DIED:
                        raise SimulatorDied(error.message)
                raise ConnectionResetError
            except BaseException as error:
                self._fail(error)
        elif self.transport is self._stream and self._reports_death:
            is_in_call = self._unanswered is not None and not self._stream.wait(0)
            if not is_in_call:  # In a call, the server sees a death itself.
                self._stream.send([wire.IS_DEAD])

    @property
    def has_ended(self) -> bool:
        return self._ending is not None

    def abandon_call(self, reason: BridgeError | None = None) -> None:
        """End the session if a call is unanswered."""
        if self._unanswered is not None:
            self._end(reason or self._interruption())

    def hang_up(self) -> None:
        """Begin to close, so that several sessions' worlds can close at once."""
        if self._ending is None:
            for transport in self._transports:
                transport.shut_down()

    def close(self) -> None:
        """Wait for the worlds to close, so that what they write is whole."""
        try:
            if self._ending is None:
                self.hang_up()
                with contextlib.suppress(OSError, ProtocolError):
                    # The stream's end raises. The reply to a step under way may come before it.
                    for _ in range(2):
                        self._stream.receive(_SECONDS_TO_CLOSE)
        finally:
            self._is_closed = True
            self._end(ConnectionFailed("this env is closed."))

    def _wait_beside_others(self, timeout: float) -> float:
        """Wait for the response, and give the time that is left to read it in."""
        # Counted in turns, so that the time for which this process is suspended is left out.
        while (timeout := timeout - SECONDS_BETWEEN_CHECKS) > 0:
            self._siblings.require_others_alive(self)
            if self.transport.wait(min(timeout, SECONDS_BETWEEN_CHECKS)):
                return max(timeout, 1.0)
        raise TimeoutError

    def _move(self, offer: pb.LocalLane, offers_arrays: bool) -> None:
        if len(offer.greeting) != 32 or len(offer.secret) != 32 or offer.port >= 2**16:
            return
        with contextlib.suppress(OSError, ProtocolError), contextlib.ExitStack() as undo:
            address = offer.socket_name or offer.port
            transport = connect(address, offer.secret, offer.greeting, _SECONDS_TO_MOVE)
            undo.callback(transport.close)
            transport.receive(_SECONDS_TO_MOVE)
            undo.pop_all()
            self._siblings.set_waiting(transport)
            self.offers_arrays = offers_arrays and isinstance(transport, SharedMemoryTransport)
            self.transport = transport
            self._transports.insert(0, transport)

    def refuse(self) -> NoReturn:
        """Raise why the session has ended. A call that is unanswered ends it."""
        self.abandon_call()
        assert self._ending is not None
        raise type(self._ending)(*self._ending.args)

    def _interruption(self) -> BridgeError:
        # Never resent, and never read later: the world may or may not have done it.
        return ConnectionFailed(
            f"{self._unanswered} was interrupted, so the session with {self.name} has ended. "
            "Open a new one."
        )

    def _fail(self, error: BaseException) -> NoReturn:
        """End the session because its lane failed, and raise the reason."""
        if self._ending is not None:
            self.refuse()
        if isinstance(error, SimulatorDied | SimulatorTimeout):
            self._end(error)
            raise error
        if not isinstance(error, OSError | ProtocolError):
            self._end(self._interruption())
            raise error
        reason: BridgeError
        if isinstance(error, ProtocolError):
            reason = ProtocolError(f"{self.name} broke the protocol: {error}")
        elif isinstance(error, TimeoutError):
            call = self._unanswered
            doing = "was still starting" if call == "open" else f"was stuck in {call}"
            reason = SimulatorTimeout(
                f"{self.name} {doing} after {self._timeout:g} s, so its session was ended. If it "
                "needs longer, raise timeout=."
            )
        else:
            reason = error if isinstance(error, ConnectionFailed) else self._ask_cause_of_death()
            if isinstance(reason, ConnectionFailed) and self._server:
                reason = self._server.cause_of_death() or reason
        self._end(reason)
        raise reason from None

    def _ask_cause_of_death(self) -> BridgeError:
        try:
            response = self._ask_output()
        except ConnectionFailed as error:
            return error
        except (TimeoutError, ProtocolError):
            response = pb.Response()
        return SimulatorDied(response.error.message or f"{self.name} closed its connection.")

    def _ask_output(self) -> pb.Response:
        self._stream.send([wire.GET_OUTPUT])
        return wire.read_response(self._stream.receive(min(self._timeout + 1, 5)))[0]

    def _raise_reported(self, response: pb.Response, expected: str) -> NoReturn:
        if not response.HasField("error"):
            self._fail(ProtocolError(f"it answered {self._unanswered} with no {expected}"))
        output = ""
        if response.error.see_output:
            try:
                answer = self._ask_output()
            except BaseException as error:
                self._fail(error)
            output = answer.output or answer.error.message
        reason = exception_for(response.error, self.name, str(self._unanswered), output)
        self._unanswered = None
        if isinstance(reason, SimulatorDied | ConnectionFailed):
            self._end(reason)
        raise reason

    def _end(self, reason: BridgeError) -> None:
        self._ending = self._ending or reason
        self._unanswered = self._unanswered or "close"
        self._release()


def _close_all(transports: list[Transport]) -> None:
    for transport in transports:
        transport.close()


def _disown() -> None:
    """A forked child must neither use nor end its parent's sessions."""
    for session in _sessions:
        if session._release.detach():
            session._end(ConnectionFailed(FORKED))
            _close_all(session._transports[:-1])


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_disown)
