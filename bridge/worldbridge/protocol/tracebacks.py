"""Tracebacks that show the user's code, without the frames that only led there."""

import traceback
from pathlib import Path

_OURS = str(Path(__file__).parents[1])
_PLUMBING = ("<frozen ", f"{_OURS}/", f"{_OURS}\\")


def users_traceback(error: BaseException) -> str:
    """The traceback of `error` and its causes, from the first frame that is not worldbridge's.

    An error that worldbridge's own code raised keeps all its frames.
    """
    whole = traceback.TracebackException.from_exception(error)
    part: traceback.TracebackException | None = whole
    while part is not None:
        ours = [index for index, frame in enumerate(part.stack) if _is_ours(frame)]
        # Whatever started worldbridge, such as the command's parser, is not the user's either.
        theirs = [frame for frame in part.stack[ours[0] if ours else 0 :] if not _is_ours(frame)]
        part.stack[:] = theirs or part.stack
        part = part.__cause__ or part.__context__
    return "".join(whole.format())


def _is_ours(frame: traceback.FrameSummary) -> bool:
    is_make = Path(frame.filename).parts[-3:] == ("gymnasium", "envs", "registration.py")
    is_library = Path(frame.filename).parent.name in ("typer", "click", "_click", "importlib")
    return frame.filename.startswith(_PLUMBING) or is_make or is_library
