"""The process that holds a session's Python worlds: `python -m worldbridge.server.worker`."""

import contextlib
import os
import pickle
import secrets
import selectors
import sys
import threading
from collections.abc import Callable
from functools import lru_cache, partial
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

_CALLS = {
    "step",
    "reset",
    "configure",
    "get_data",
    "render",
    "get_state",
    "set_state",
    "use_attribute",
}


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
    registry = {name: data for name, data in spec.registry.items() if spec.can_load(data)}
    add_to_registry(registry, replace=bool(spec.path))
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
    # A world with choices gets the same few short requests again and again.
    read_short = lru_cache(maxsize=256)(partial(_read_request, worlds))
    while True:
        data = bytes(transport.receive())
        try:
            answer, request = read_short(data) if len(data) < 16 else _read_request(worlds, data)
            parts = answer(request)
        except DecodeError:
            parts = [error_response(ProtocolError("the request is not a message of the schema."))]
        except (Exception, SystemExit) as error:
            parts = [error_response(error)]
        try:
            transport.send(parts)
        except ProtocolError as too_large:
            transport.send([error_response(SimulatorError(str(too_large)))])


def _read_request(worlds: Worlds, data: bytes) -> tuple[Callable[[Any], Parts], Any]:
    """The method that answers a serialized request, and its argument."""
    request = pb.Request.FromString(data)
    if (call := request.WhichOneof("call")) not in _CALLS:
        raise InvalidInput(f"an open session cannot answer {call or 'an empty request'}.")
    return getattr(worlds, str(call)), getattr(request, str(call))


if __name__ == "__main__":
    main()
