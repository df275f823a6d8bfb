"""Exceptions as the schema's `Error`, and back."""

import bdb

from worldbridge.protocol.errors import (
    BridgeError,
    ConnectionFailed,
    InvalidInput,
    MissingAttribute,
    ProtocolError,
    SimulatorDied,
    SimulatorError,
)
from worldbridge.protocol.generated import simulator_pb2 as pb
from worldbridge.protocol.tracebacks import users_traceback
from worldbridge.protocol.version import PROTOCOL_VERSION

NO_DEBUGGER = (
    "a world cannot stop at a breakpoint in its worker, which has no terminal. Debug it in this "
    "process, with gymnasium.make or env.id."
)

_EXCEPTIONS: dict[int, type[BridgeError]] = {
    pb.Error.KIND_INVALID: InvalidInput,
    pb.Error.KIND_DIED: SimulatorDied,
    pb.Error.KIND_REFUSED: ConnectionFailed,
}


def error_response(error: BaseException) -> bytes:
    """A serialized `Response` that reports `error`."""
    if isinstance(error, bdb.BdbQuit):
        error = SimulatorError(NO_DEBUGGER)
    kind = next((kind for kind, base in _EXCEPTIONS.items() if isinstance(error, base)), None)
    if isinstance(error, ProtocolError):
        kind = pb.Error.KIND_INVALID
    message = pb.Error(kind=kind, message=_sendable(str(error)))  # type: ignore[arg-type]
    if kind is None and not isinstance(error, SimulatorError):
        message.type = type(error).__name__
        message.traceback = _sendable(users_traceback(error))
    elif isinstance(error, MissingAttribute):
        message.type = "AttributeError"
    return pb.Response(error=message).SerializeToString()


def exception_for(error: pb.Error, simulator: str, call: str, output: str = "") -> BridgeError:
    """What a client raises when `call` is answered with `error`."""
    if (error.kind, error.type) == (pb.Error.KIND_INVALID, "AttributeError"):
        return MissingAttribute(error.message)
    if error.kind in _EXCEPTIONS:
        return _EXCEPTIONS[error.kind](error.message)
    cause = f"raised {error.type}" if error.type else "failed"
    lines = [f"{simulator} {cause} in {call}: {error.message}", error.traceback, output]
    return SimulatorError("\n\n".join(filter(None, lines)).rstrip(), error.type, error.traceback)


def check_version(theirs: int, they: str, we: str) -> None:
    """Refuse a peer that speaks another version of the protocol."""
    if theirs != PROTOCOL_VERSION:
        raise ConnectionFailed(
            f"{they} speaks protocol version {theirs}, and {we} speaks version "
            f"{PROTOCOL_VERSION}. Upgrade {they if theirs < PROTOCOL_VERSION else we}."
        )


def _sendable(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()
