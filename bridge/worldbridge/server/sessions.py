"""The `Simulator` service: each session's messages, passed between its stream and its worker."""

import contextlib
import re
import socket
import threading
from collections.abc import Callable, Iterator
from urllib.parse import unquote

import grpc
from google.protobuf.message import DecodeError

from worldbridge.protocol import wire
from worldbridge.protocol.compression import Compressor
from worldbridge.protocol.errors import (
    BridgeError,
    ConnectionFailed,
    InvalidInput,
    SimulatorTimeout,
)
from worldbridge.protocol.failures import check_version, error_response, exception_for
from worldbridge.protocol.generated import simulator_pb2 as pb
from worldbridge.protocol.limits import MAX_WORLDS_PER_SESSION
from worldbridge.protocol.version import PROTOCOL_VERSION, SOFTWARE
from worldbridge.server.leases import Lease
from worldbridge.server.simulators import Simulator
from worldbridge.server.supervision import Worker
from worldbridge.server.together import WorkerDirectory
from worldbridge.transport import heartbeats
from worldbridge.transport.channels import is_loopback

_SECONDS_TO_SEND_OPEN = 30
_SECONDS_TO_DESCRIBE = 120
_SECONDS_TO_CLOSE = 10


class Sessions:
    """Every session of one server.

    Args:
        simulator: Where their workers come from.
        max_sessions: A limit below the simulator's own.
        is_shared: The server is for anyone, and is not a launch that ends with its one client.
    """

    def __init__(self, simulator: Simulator, max_sessions: int | None, is_shared: bool) -> None:
        self._simulator, self._is_shared = simulator, is_shared
        self.max_sessions = min(max_sessions or simulator.max_sessions, simulator.max_sessions)
        self._free_slots = threading.Semaphore(self.max_sessions)
        self._describing = threading.Lock()
        self._description: bytes | None = None
        self._directory = WorkerDirectory()
        self.is_stopping = False
        self.port = 0
        """The port that the server listens on."""

    def describe(self) -> bytes:
        """A serialized `Description`. It opens a session to find out, the first time."""
        with self._describing:
            if self._description is None:
                self._description = self._describe_anew()
            return self._description

    def relay(self, requests: Iterator[bytes], context: grpc.ServicerContext) -> Iterator[bytes]:
        try:
            with self._reserve_slot():
                request = _read_open(requests, context)
                worker = self._simulator.start_worker(request.open.render_mode)
                lease = Lease(request.open.heartbeat_name, context.cancel)
                try:
                    if not context.add_callback(worker.abandon):
                        return
                    with self._directory.listing(worker) as key:
                        response = self._open(worker, request)
                        if response.HasField("opened"):
                            self._add_offers(response.opened, request.open, context, key)
                        if response.opened.wants_heartbeats:
                            lease.start()
                        yield response.SerializeToString()
                        answers = self._answer(requests, worker, lease)
                        if response.opened.compresses:
                            compressor = Compressor(
                                response.opened.description, request.open.worlds
                            )
                            answers = map(compressor.pack, answers)
                        yield from answers
                finally:
                    lease.end()
                    # Stopping a shared server abandons sessions that are only in mid-step.
                    worker.may_be_stuck = not (self.is_stopping and self._is_shared)
                    worker.stop(_SECONDS_TO_CLOSE)
        except BridgeError as error:
            yield error_response(error)

    @contextlib.contextmanager
    def _reserve_slot(self) -> Iterator[None]:
        if not self._free_slots.acquire(blocking=False):
            raise ConnectionFailed(
                f"{self._simulator.name} is at its limit of {self.max_sessions} session(s). "
                "Close one first."
            )
        try:
            yield
        finally:
            self._free_slots.release()

    def _open(self, worker: Worker, request: pb.Request) -> pb.Response:
        try:
            response = pb.Response.FromString(worker.exchange(request.SerializeToString()))
        except DecodeError:
            raise ConnectionFailed(
                f"{worker.name} does not speak worldbridge's protocol."
            ) from None
        if response.HasField("opened"):
            description = response.opened.description
            description.name = self._simulator.name
            if self._description is None and not request.open.python:
                self._description = description.SerializeToString()
            if request.open.seeds:
                description.sources.update(self._simulator.sources())
        elif response.error.see_output:
            response.error.see_output = False
            with contextlib.suppress(BridgeError):
                response.error.message += f"\n{worker.output()}"
        return response

    def _add_offers(
        self, opened: pb.Opened, request: pb.Open, context: grpc.ServicerContext, key: bytes
    ) -> None:
        """What this server does for a session, whatever its worker is."""
        opened.wants_heartbeats = self._is_shared and _may_be_tunnelled(request, context)
        opened.reports_death = True
        opened.server_id, opened.session_key = self._directory.server_id, key
        # A tunnel or a proxy arrives on loopback too, but under another host's name or port.
        is_direct = request.compression.unless_local == f"{socket.gethostname()}:{self.port}"
        is_local = is_direct and _is_on_loopback(context)
        opened.compresses = request.HasField("compression") and not is_local

    def _answer(self, requests: Iterator[bytes], worker: Worker, lease: Lease) -> Iterator[bytes]:
        for data in requests:
            if data == wire.HEARTBEAT:
                lease.heartbeats += 1
            elif data == wire.GET_OUTPUT:
                yield pb.Response(output=worker.output()).SerializeToString()
            elif data == wire.IS_DEAD:
                worker.require_alive()
            else:
                lease.activity += 1
                is_together = data.startswith(wire.TOGETHER_TAG)
                answer = (
                    self._directory.exchange(data, worker) if is_together else worker.exchange(data)
                )
                lease.activity += 1
                yield answer

    def _describe_anew(self) -> bytes:
        request = pb.Request(open=pb.Open(protocol_version=PROTOCOL_VERSION))
        name = self._simulator.name
        with self._reserve_slot():
            worker = self._simulator.start_worker("")
            try:
                with _after(_SECONDS_TO_DESCRIBE, worker.abandon):
                    response = self._open(worker, request)
            except BridgeError:
                if worker.is_abandoned:
                    late = f"{name} was still starting after {_SECONDS_TO_DESCRIBE} s."
                    raise SimulatorTimeout(late) from None
                raise
            finally:
                worker.stop(_SECONDS_TO_CLOSE)
        if not response.HasField("opened"):
            raise exception_for(response.error, name, "open")
        description = response.opened.description
        check_version(description.protocol_version, description.software, SOFTWARE)
        return description.SerializeToString()


def _may_be_tunnelled(request: pb.Open, context: grpc.ServicerContext) -> bool:
    """Whether the client can send heartbeats, and may be behind a tunnel that ends here."""
    can_send = re.fullmatch("[0-9a-f]{32}", request.heartbeat_name) is not None
    return heartbeats.IS_SUPPORTED and can_send and _is_on_loopback(context)


def _is_on_loopback(context: grpc.ServicerContext) -> bool:
    return is_loopback(unquote(context.peer()).partition(":")[2].rpartition(":")[0])


def _read_open(requests: Iterator[bytes], context: grpc.ServicerContext) -> pb.Request:
    request = pb.Request()
    with _after(_SECONDS_TO_SEND_OPEN, context.cancel), contextlib.suppress(DecodeError):
        request = pb.Request.FromString(next(requests, b""))
    if not request.HasField("open"):
        raise InvalidInput("the first request of a session must be `open`.")
    check_version(request.open.protocol_version, "the client", f"the server's {SOFTWARE}")
    if request.open.worlds > MAX_WORLDS_PER_SESSION:
        raise ConnectionFailed(
            f"{request.open.worlds} worlds are past the limit of {MAX_WORLDS_PER_SESSION} for a "
            "session. Spread them over more sessions."
        )
    if request.open.local_host != socket.gethostname():
        request.open.local_host = ""
    return request


@contextlib.contextmanager
def _after(seconds: float, action: Callable[[], object]) -> Iterator[None]:
    """Run `action` if the block lasts that long."""
    timer = threading.Timer(seconds, action)
    timer.daemon = True
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
