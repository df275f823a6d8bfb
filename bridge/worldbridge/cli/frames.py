"""Where `play` sends frames: to a video or to a window."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from worldbridge.protocol.errors import InvalidInput, needs_extra

_CODECS = {
    ".mp4": {"codec": "libx264", "macro_block_size": 2},
    ".webm": {"codec": "libvpx-vp9", "macro_block_size": 2},
    ".gif": {"codec": "gif", "pix_fmt_out": "rgb8", "macro_block_size": 1},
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
    encoder = None

    def add(frame: Any) -> None:
        nonlocal encoder
        if encoder is None:
            size = frame.shape[1], frame.shape[0]
            encoder = imageio_ffmpeg.write_frames(
                str(partial), size, fps=fps, ffmpeg_log_level="error", **options
            )
            encoder.send(None)
        encoder.send(np.ascontiguousarray(frame[..., :3], np.uint8))

    try:
        yield add
    finally:
        if encoder is None:
            partial.unlink()
        else:
            encoder.close()
            partial.replace(path)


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
