"""Where `play` sends frames: to a video or to a window."""

import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from worldbridge.protocol.errors import BridgeError, InvalidInput, needs_extra

# The format that players expect needs an even width and height.
_EVEN = ("-pix_fmt", "yuv420p", "-vf", "pad=ceil(iw/2)*2:ceil(ih/2)*2")
_CODECS = {
    ".mp4": ("libx264", *_EVEN),
    ".webm": ("libvpx-vp9", *_EVEN),
    ".gif": ("gif", "-pix_fmt", "rgb8"),
}


@contextmanager
def video_writer(path: Path, fps: float) -> Iterator[Callable[[Any], None]]:
    """Gives a function that adds a frame. The file is replaced only once there are frames.

    Raises:
        InvalidInput: The name's suffix is no known format's, or its folder cannot be written.
    """
    with needs_extra("learn"):
        import imageio_ffmpeg
    if (options := _CODECS.get(path.suffix.lower())) is None:
        raise InvalidInput(f"a video's name ends in {', '.join(_CODECS)}, and {path} does not.")
    partial = path.absolute().with_name(f".{path.stem}.partial{path.suffix.lower()}")
    try:
        partial.parent.mkdir(parents=True, exist_ok=True)
        partial.touch()
    except OSError as error:
        raise InvalidInput(f"cannot write {path}: {error.strerror}.") from None
    encoder: Any = None

    def add(frame: Any) -> None:
        nonlocal encoder
        if encoder is None:
            command = [imageio_ffmpeg.get_ffmpeg_exe(), "-y", "-v", "error", "-f", "rawvideo"]
            command += ["-s", f"{frame.shape[1]}x{frame.shape[0]}", "-pix_fmt", "rgb24"]
            command += ["-r", str(fps), "-i", "-", "-vcodec", *options, str(partial)]
            # imageio's own writer forks, which gRPC's threads may not survive. In a session of its
            # own, the encoder outlives Ctrl-C and finishes the file.
            encoder = subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True)
        encoder.stdin.write(np.ascontiguousarray(frame[..., :3], np.uint8).tobytes())

    try:
        with suppress(BrokenPipeError):  # Its exit code tells of that.
            yield add
    finally:
        if encoder:
            encoder.communicate()
        if encoder and not encoder.returncode:
            partial.replace(path)
        else:
            partial.unlink(missing_ok=True)
    if encoder and encoder.returncode:
        raise BridgeError(f"ffmpeg could not write {path}, and has said why above.")


@contextmanager
def window(fps: float) -> Iterator[Callable[[Any], None]]:
    """Gives a function that shows a frame. Once the window is closed, that acts as Ctrl-C does."""
    try:
        import pygame
    except ModuleNotFoundError:
        raise InvalidInput("this world's window needs pygame: pip install pygame.") from None
    clock = pygame.time.Clock()

    def show(frame: Any) -> None:
        picture = pygame.surfarray.make_surface(frame[..., :3].swapaxes(0, 1))
        screen = pygame.display.get_surface() or pygame.display.set_mode(picture.get_size())
        screen.blit(picture, (0, 0))
        pygame.display.flip()
        clock.tick(fps)
        if any(event.type == pygame.QUIT for event in pygame.event.get()):
            raise KeyboardInterrupt

    pygame.display.init()
    try:
        yield show
    finally:
        pygame.display.quit()
