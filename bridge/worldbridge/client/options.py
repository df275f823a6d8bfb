"""What a client chooses for its sessions."""

from dataclasses import dataclass
from typing import Literal

from worldbridge.protocol.errors import InvalidInput, suggest

Lane = Literal["auto", "grpc", "local"]

DEFAULT_TIMEOUT = 60.0
# A short timeout is meant for steps, and starting a process takes longer than that.
_LEAST_SECONDS_TO_START = 10.0


@dataclass(frozen=True)
class SessionOptions:
    lane: Lane = "auto"
    timeout: float = DEFAULT_TIMEOUT
    render_mode: str | None = None
    follows_spaces: bool = False
    """The env is of one world, and changes its spaces when that does."""
    spaces_may_differ: bool = False
    has_many_factories: bool = False
    copy: bool = True
    """Observations are the caller's own, and not views that the next call overwrites."""
    compression: bool | None = None
    """None asks for it unless the server is reached directly, on this machine."""

    def __post_init__(self) -> None:
        lanes = ("auto", "grpc", "local")
        if self.lane not in lanes:
            raise InvalidInput(f"there is no lane {self.lane!r}. {suggest(self.lane, lanes)}")
        if not (self.compression is None or isinstance(self.compression, bool)):
            raise InvalidInput(f"compression is True, False or None, not {self.compression!r}.")
        if self.copy not in (True, False):
            raise InvalidInput(
                f"copy is True or False, not {self.copy!r}. Give a simulator's own setting of that "
                "name as kwargs={'copy': ...}."
            )
        if not (isinstance(self.timeout, int | float) and 0 < self.timeout <= 2e6):
            raise InvalidInput(f"timeout is seconds, above 0 and up to 2e6, not {self.timeout!r}.")

    @property
    def seconds_to_start(self) -> float:
        return max(self.timeout, _LEAST_SECONDS_TO_START)
