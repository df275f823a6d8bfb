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

from worldbridge.protocol.errors import InvalidInput, ProtocolError, SimulatorError, suggest
from worldbridge.protocol.failures import NO_DEBUGGER, error_response
from worldbridge.protocol.generated import simulator_pb2 as pb
from worldbridge.server.in_place import InPlaceWorlds
from worldbridge.server.multi_agent import SharedWorlds
from worldbridge.server.worlds import Parts, Worlds, render_mode_of
from worldbridge.transport.handshake import Listener, connect
from worldbridge.transport.processes import CLOSING, has_whole_cores
from worldbridge.transport.shared_memory import SharedMemoryTransport
from worldbridge.transport.sockets import SocketTransport
from worldbridge.transport.waiting import Spin
from worldbridge.worlds.loading import import_plugin
from worldbridge.worlds.making import make_world
from worldbridge.worlds.randomness import watch_generators
from worldbridge.worlds.registration import add_to_registry
from worldbridge.worlds.shared import SharedWorld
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
_SHORT_REQUEST_BYTES = 24
_SECONDS_TO_PASS_FILE = 2.0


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

    return _make_worlds(spec.name, make, request)


def _make_worlds(name: str, make: Callable[..., Any], request: pb.Open) -> Worlds:
    """Make the worlds that a session asks for. `make` takes a world's place in its batch."""
    mode = request.render_mode
    keywords = {"render_mode": mode} if mode else {}

    def make_one(index: int) -> Any:
        with seeding_worlds(request.seeds[index : index + 1]):
            return make(request.first_world + index, **keywords)

    first = make_one(0)
    modes, chosen = first.metadata.get("render_modes", []), render_mode_of(first)
    is_taken = mode == chosen or (mode in modes and first.takes_render_mode)
    if mode and not (is_taken and mode in (modes or [mode])):
        first.close()
        if mode in modes:
            raise InvalidInput(
                f"{name} takes no 'render_mode', and makes worlds whose mode is {chosen!r}. "
                "Choose the mode inside it."
            )
        raise InvalidInput(f"{name} has no render mode {mode!r}. {suggest(mode, modes)}")
    if isinstance(first, SharedWorld):
        return SharedWorlds(name, first, request)
    others = [make_one(index) for index in range(1, request.worlds)]
    return InPlaceWorlds(name, [first, *others], request)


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
        opened.offers_arrays = isinstance(worlds, InPlaceWorlds)
    server.send([pb.Response(opened=opened).SerializeToString()])
    if listener and (client := listener.accept(unless_readable=server.socket)):
        if not request.crowded:
            client.spin = Spin()
        elif request.HasField("core_index") and isinstance(client, SharedMemoryTransport):
            client.give_way(request.core_index)
        with contextlib.suppress(OSError), contextlib.closing(client):
            client.send([])
            threading.Thread(target=_end_lane_with, args=[server, client], daemon=True).start()
            _answer_requests(worlds, client)
    may_yield = request.HasField("core_index") or not request.crowded
    if may_yield and isinstance(server, SharedMemoryTransport) and has_whole_cores():
        # The server's threads need the cores too.
        server.give_way(request.core_index if request.crowded else None)
    _answer_requests(worlds, server)


def _end_lane_with(server: SocketTransport, client: SocketTransport) -> None:
    """Leave the local lane as soon as the server goes or has a request."""
    with selectors.DefaultSelector() as selector:
        selector.register(server.socket, selectors.EVENT_READ)
        selector.select()
    client.spin = None  # A busy wait on shared memory would not notice the socket's end.
    client.shut_down()


def _answer_requests(worlds: Worlds, transport: SocketTransport) -> None:
    """Runs until the transport closes, which raises."""

    def prepare(data: bytes) -> Callable[[], Parts]:
        request = pb.Request.FromString(data)
        call = request.WhichOneof("call")
        if isinstance(worlds, InPlaceWorlds) and isinstance(transport, SharedMemoryTransport):
            if request.step.HasField("in_place"):
                return worlds.prepare_step(request.step)
            if request.reset.in_place:
                return worlds.prepare_reset(request.reset)
            if call == "use_arrays":
                return partial(use_arrays, worlds, transport, request.use_arrays)
        if call not in _CALLS:
            raise InvalidInput(f"an open session cannot answer {call or 'an empty request'}.")
        return partial(getattr(worlds, str(call)), getattr(request, str(call)))

    def use_arrays(worlds: InPlaceWorlds, lane: SharedMemoryTransport, request: Any) -> Parts:
        prepare_short.cache_clear()
        with os.fdopen(lane.take_file(_SECONDS_TO_PASS_FILE), "rb", buffering=0) as file:
            return worlds.use_arrays(request, file.fileno())

    # The same few short requests come again and again: steps in place, and choices.
    prepare_short = lru_cache(maxsize=256)(prepare)
    while True:
        data = transport.receive()
        try:
            is_short = len(data) < _SHORT_REQUEST_BYTES
            parts = (prepare_short if is_short else prepare)(bytes(data))()
        except DecodeError:
            parts = [error_response(ProtocolError("the request is not a message of the schema."))]
        except (Exception, SystemExit) as error:
            parts = [error_response(error)]
        try:
            transport.send(parts)
        except ProtocolError as too_large:
            transport.send([error_response(SimulatorError(str(too_large)))])


if __name__ == "__main__":
    main()
