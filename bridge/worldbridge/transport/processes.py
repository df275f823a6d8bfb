"""Child processes: what they printed, how they ended, and ending all that they started."""

import collections
import contextlib
import io
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import IO, Any

import psutil

CORES_VARIABLE = "WORLDBRIDGE_CORES"
"""How a sweep tells each of its runs its share of the cores."""
_KEPT_LINES = 30
_LONGEST_LINE = 2000

CLOSING = "\0worldbridge is closing its worlds\n"
"""What a worker prints when its session has ended, to show that it is busy and not stuck."""

# Options for Popen. Ctrl-C in a terminal is for the parent, which may want to save before it ends
# its children, and a group lets it end all that a child started.
OWN_GROUP: dict[str, Any] = {"process_group": 0}
if sys.platform == "win32":
    OWN_GROUP = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}


class Output:
    """Passes a child's output on to our standard error, and keeps its last lines."""

    def __init__(self, *sources: IO[bytes], on_line: Callable[[str], bool] | None = None) -> None:
        self._lines: collections.deque[str] = collections.deque(maxlen=_KEPT_LINES)
        self._readers = [
            threading.Thread(target=self._read, args=[source, on_line], daemon=True)
            for source in sources
        ]
        for reader in self._readers:
            reader.start()

    def take(self, wait: float) -> str:
        """The lines kept since the last call, after waiting a little for any on their way."""
        for reader in self._readers:
            reader.join(wait / len(self._readers))
        return "".join(self._lines.popleft() for _ in range(len(self._lines))).rstrip()

    def _read(self, pipe: IO[bytes], on_line: Callable[[str], bool] | None) -> None:
        with io.TextIOWrapper(pipe, "utf-8", errors="replace") as text:
            while line := text.readline(_LONGEST_LINE):
                if on_line is None or on_line(line):
                    self._lines.append(line)
                    with contextlib.suppress(OSError, ValueError):
                        print(line, end="", file=sys.stderr, flush=True)


class GrowingFile(io.FileIO):
    """A file that reads like a pipe: it ends only once its writer has."""

    def __init__(self, path: os.PathLike[str], writer_ended: threading.Event) -> None:
        super().__init__(path)
        self._writer_ended = writer_ended
        self.writer = io.FileIO(path, "a")

    def empty(self) -> None:
        """Cut the file to nothing. Call it from the reading thread, while the writer waits."""
        self.writer.truncate(0)
        self.writer.seek(0)  # On Windows, a child writes where this handle stands.
        self.seek(0)

    def close(self) -> None:
        self.writer.close()
        super().close()

    def read(self, size: int | None = -1) -> bytes:
        while True:
            is_whole = self._writer_ended.is_set()
            if (data := super().read(size)) or is_whole:
                return data
            self._writer_ended.wait(0.1)


def how_it_ended(process: subprocess.Popen[Any], output: str) -> str:
    """The rest of a sentence about a process that has ended."""
    code = process.returncode
    names = {-each.value: each.name for each in signal.Signals}
    ending = f"was killed by signal {names[code]}" if code in names else f"exited with code {code}"
    return f"{ending}. Its last output:\n{output}" if output else f"{ending}."


def family_of(pid: int) -> list[psutil.Process]:
    """A process and its descendants, even those that have left its group."""
    try:
        process = psutil.Process(pid)
        return [process, *process.children(recursive=True)]
    except psutil.Error:
        return []


def kill_all(group: int | None, family: Iterable[psutil.Process]) -> None:
    """Kill a process group, and these processes."""
    if group is not None and hasattr(os, "killpg"):
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(group, signal.SIGKILL)
    for process in family:
        with contextlib.suppress(psutil.Error):
            process.kill()


def _visible_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return cores or 1


def has_whole_cores() -> bool:
    """Whether no quota or share limits this process, so that a busy wait costs its work nothing."""
    return usable_cores() == _visible_cores()


def usable_cores() -> int:
    """The cores that this process's affinity, its container and Slurm all allow it."""
    limits = [os.environ.get(name, "") for name in ("SLURM_CPUS_PER_TASK", CORES_VARIABLE)]
    return max(
        1, min(_visible_cores(), *_cpu_quota(), *(int(n) for n in limits if n.isdecimal()), 2**16)
    )


def _cpu_quota() -> list[int]:
    """The cores' worth of time that a Linux container may use, if it has a limit."""
    for names in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        with contextlib.suppress(OSError, ValueError):
            words = " ".join(Path("/sys/fs/cgroup", name).read_text() for name in names).split()
            quota, period = map(int, words)  # With no limit, the first is "max" or -1.
            return [-(-quota // period)] if quota > 0 else []
    return []
