"""Everything that worldbridge raises."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class BridgeError(Exception):
    """The base of every error that worldbridge raises."""


class InvalidInput(BridgeError, ValueError):
    """The caller's mistake: an action, a parameter, a document or an option. Nothing changed."""


class MissingAttribute(InvalidInput, AttributeError):
    """A world has no attribute of that name, or its server does not offer it."""


class SimulatorError(BridgeError):
    """The world raised an exception. The session lives on."""

    def __init__(self, message: str, remote_type: str = "", remote_traceback: str = "") -> None:
        super().__init__(message)
        self.remote_type = remote_type
        self.remote_traceback = remote_traceback


class SimulatorDied(BridgeError):
    """The simulator's process ended, and the session with it."""


class SimulatorTimeout(BridgeError, TimeoutError):
    """The simulator did not answer in time. The session has been ended."""


class ConnectionFailed(BridgeError, ConnectionError):
    """The server could not be reached, refused the session or was lost."""


class ProtocolError(BridgeError):
    """The other side sent something that the schema does not allow."""


def suggest(name: object, choices: Iterable[object], most: int = 40) -> str:
    """The sentence that follows an unknown name: the nearest valid one, or else up to `most`."""
    known = {str(choice).lower(): str(choice) for choice in choices}
    if nearest := difflib.get_close_matches(str(name).lower(), known, n=1):
        return f"Did you mean {known[nearest[0]]!r}?"
    if len(known) > most:
        return "Check its spelling."
    if known:
        return f"Choose from {', '.join(map(repr, known.values()))}."
    return "There are none to choose from."


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turn a failed import inside the block into an error that gives the install command."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise InvalidInput(
            f"this needs {error.name}, which comes with worldbridge's {extra!r} extra. "
            f'In a clone of worldbridge, run: pip install ".[{extra}]"'
        ) from error
