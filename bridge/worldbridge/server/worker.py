"""The process that holds a session's Python worlds: `python -m worldbridge.server.worker`."""

import contextlib
import os
import pickle
import secrets
import selectors
import sys
import threading
from typing import Any

from google.protobuf.message import DecodeError

from worldbridge.protocol.errors import InvalidInput, ProtocolError, SimulatorError
from worldbridge.protocol.failures import NO_DEBUGGER, error_response
from worldbridge.protocol.generated import simulator_pb2 as pb
from worldbridge.server.worlds import Parts, Worlds, open_worlds
from worldbridge.transport.handshake import Listener, connect
from worldbridge.transport.processes import CLOSING
from worldbridge.transport.sockets import SPIN_SECONDS, SocketTransport
from worldbridge.worlds.loading import import_plugin
from worldbridge.worlds.making import make_world
from worldbridge.worlds.randomness import watch_generators
from worldbridge.worlds.registration import add_to_registry
from worldbridge.worlds.spec import WorldSpec, seeding_worlds


def main() -> None:
    port = os.environ.pop("WORLDBRIDGE_PORT")
    server = connect(
        int(port) if port.isdecimal() else port, os.environ.pop("WORLDBRIDGE_SECRET").encode()
    )
    # From our own parent, through a pipe that nobody else holds.
    spec = pickle.load(sys.stdin.buffer)
    # A copy, since a world may redirect the original.
    with contextlib.suppress(OSError), os.fdopen(os.dup(1), "wb", buffering=0) as output:
        request = pb.Request.FromString(bytes(server.receive())).open
        try:
            worlds = _open(spec, request)
        except (Exception, SystemExit) as error:
            server.send([error_response(error)])
            return
        try:
            with contextlib.suppress(OSError):  # How every session ends.
                _serve_session(worlds, server, request)
        finally:
            with contextlib.suppress(OSError):
                output.write(CLOSING.encode())
            worlds.close()


def _open(spec: WorldSpec, request: pb.Open) -> Worlds:
    sys.path[:] = [*spec.path, *(entry for entry in sys.path if entry not in spec.path)]
    watch_generators()
    if "PYTHONBREAKPOINT" not in os.environ:
        sys.breakpointhook = _refuse_breakpoint
    with seeding_worlds(request.seeds):
        for plugin in spec.plugins:
            import_plugin(plugin)
    add_to_registry(spec.registry, replace=bool(spec.path))
    (world, settings), wrappers = spec.unpack(), spec.unpack_wrappers()

    def make(place: int, **keywords: Any) -> Any:
        own = world[place] if isinstance(world, list | tuple) else world
        return make_world(own, settings | keywords, wrappers, spec.exposed)

    return open_worlds(spec.name, make, request)


def _refuse_breakpoint(*_: Any, **__: Any) -> None:
    raise SimulatorError(NO_DEBUGGER)


def _serve_session(worlds: Worlds, server: SocketTransport, request: pb.Open) -> None:
    opened = pb.Opened(description=worlds.description)
    listener = None
    if request.local_host:
        lane = opened.local_lane
        lane.greeting, lane.secret = secrets.token_bytes(32), secrets.token_bytes(32)
        listener = Listener(lane.secret, lane.greeting)
        setattr(
            lane, "port" if isinstance(listener.address, int) else "socket_name", listener.address
        )
    server.send([pb.Response(opened=opened).SerializeToString()])
    if listener and (client := listener.accept(unless_readable=server.socket)):
        client.spin = 0 if request.crowded else SPIN_SECONDS
        with contextlib.suppress(OSError), contextlib.closing(client):
            client.send([])
            threading.Thread(target=_end_lane_with, args=[server, client], daemon=True).start()
            _answer_requests(worlds, client)
    _answer_requests(worlds, server)


def _end_lane_with(server: SocketTransport, client: SocketTransport) -> None:
    """Leave the local lane as soon as the server goes or has a request."""
    with selectors.DefaultSelector() as selector:
        selector.register(server.socket, selectors.EVENT_READ)
        selector.select()
    client.spin = 0  # A busy wait on shared memory would not notice the socket's end.
    client.shut_down()


def _answer_requests(worlds: Worlds, transport: SocketTransport) -> None:
    """Runs until the transport closes, which raises."""
    parse = pb.Request.FromString
    while True:
        data = transport.receive()
        try:
            request = parse(data if type(data) is bytes else bytes(data))
            parts = (
                worlds.step(request.step) if request.HasField("step") else _other(worlds, request)
            )
        except DecodeError:
            parts = [error_response(ProtocolError("the request is not a message of the schema."))]
        except (Exception, SystemExit) as error:
            parts = [error_response(error)]
        try:
            transport.send(parts)
        except ProtocolError as too_large:
            transport.send([error_response(SimulatorError(str(too_large)))])


def _other(worlds: Worlds, request: pb.Request) -> Parts:
    call = request.WhichOneof("call")
    if call not in (
        "reset",
        "configure",
        "get_data",
        "render",
        "get_state",
        "set_state",
        "use_attribute",
    ):
        raise InvalidInput(f"an open session cannot answer {call or 'an empty request'}.")
    parts: Parts = getattr(worlds, call)(getattr(request, call))
    return parts


if __name__ == "__main__":
    main()
