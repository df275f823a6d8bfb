"""One session: its lane, its deadline, and what each failure means."""

import contextlib
import os
import socket
import weakref
from typing import NoReturn

from worldbridge.client.options import SessionOptions
from worldbridge.client.server_process import Server
from worldbridge.protocol import wire
from worldbridge.protocol.buffer import Buffer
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
from worldbridge.transport.grpc_stream import FORKED, Endpoint, GrpcTransport
from worldbridge.transport.handshake import connect
from worldbridge.transport.sockets import SPIN_SECONDS
from worldbridge.worlds.spec import WORLD_SEEDS

Reply = tuple[pb.Response, Buffer]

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
        is_crowded: bool,
    ) -> None:
        self._options, self._server, self._timeout = options, server, options.seconds_to_start
        self.name = server.name if server else f"the simulator at {endpoint.address}"
        self.worlds, self._is_crowded = len(worlds), is_crowded
        self._stream = GrpcTransport(endpoint, shortest=min(options.timeout, _SECONDS_TO_CLOSE))
        self._transport: Transport = self._stream
        self._transports: list[Transport] = [self._stream]
        self._release = weakref.finalize(self, _close_all, self._transports)
        self._unanswered: str | None = None
        self._ending: BridgeError | None = None
        _sessions.add(self)
        request = pb.Open(
            protocol_version=PROTOCOL_VERSION,
            worlds=len(worlds),
            first_world=worlds.start,
            render_mode=options.render_mode,
            local_host="" if options.lane == "grpc" else socket.gethostname(),
            verbatim=True,
            crowded=is_crowded,
            seeds=WORLD_SEEDS.get()[worlds.start : worlds.stop],
            python=True,
            follows_spaces=options.follows_spaces,
            spaces_may_differ=options.spaces_may_differ,
            heartbeat_name=self._stream.heartbeats.name,
        )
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
            self._move(opened.local_lane)
        if self._options.lane == "local" and self.lane != "local":
            raise ConnectionFailed(f"{self.name} is not on this machine. Use lane='auto'.")

    @property
    def lane(self) -> str:
        return "grpc" if self._transport is self._stream else "local"

    def send(self, request: bytes, call: str) -> None:
        if self._unanswered is not None:
            self._refuse()
        if len(request) > MAX_MESSAGE_BYTES:
            raise InvalidInput(too_large(f"the {call} request", len(request)))
        self._unanswered = call
        try:
            self._transport.send([request], self._timeout)
        except BaseException as error:
            self._fail(error)

    def receive(self, expected: str, timeout: float | None = None) -> Reply:
        """The response, whose result is `expected`. Its observations last until the next `send`."""
        try:
            reply = wire.read_response(self._transport.receive(timeout or self._timeout))
        except BaseException as error:
            self._fail(error)
        if not reply[0].HasField(expected):
            self._raise_reported(reply[0], expected)
        self._unanswered = None
        return reply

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
                with contextlib.suppress(OSError):
                    # The stream's end raises. The reply to a step under way may come before it.
                    for _ in range(2):
                        self._stream.receive(_SECONDS_TO_CLOSE)
        finally:
            self._end(ConnectionFailed("this env is closed."))

    def _move(self, offer: pb.LocalLane) -> None:
        if len(offer.greeting) != 32 or len(offer.secret) != 32 or offer.port >= 2**16:
            return
        with contextlib.suppress(OSError, ProtocolError), contextlib.ExitStack() as undo:
            address = offer.socket_name or offer.port
            transport = connect(address, offer.secret, offer.greeting, _SECONDS_TO_MOVE)
            undo.callback(transport.close)
            transport.receive(_SECONDS_TO_MOVE)
            undo.pop_all()
            transport.spin = 0 if self._is_crowded else SPIN_SECONDS
            self._transport = transport
            self._transports.insert(0, transport)

    def _refuse(self) -> NoReturn:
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
            self._refuse()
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
