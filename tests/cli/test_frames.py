"""Videos, as `play` writes them."""

import os

import imageio_ffmpeg
import numpy as np
import pytest

from worldbridge.cli.frames import video_writer
from worldbridge.protocol.errors import BridgeError


@pytest.mark.parametrize("name", ["a.mp4", "a.webm", "a.gif"])
def test_video_of_any_size_is_written_without_a_fork_that_grpc_would_notice(name, tmp_path):
    forks = []
    os.register_at_fork(before=lambda: forks.append(name))
    with video_writer(tmp_path / name, 4) as add:
        for shade in range(5):
            add(np.full((33, 45, 3), 50 * shade, np.uint8))
    assert not forks
    assert imageio_ffmpeg.count_frames_and_secs(tmp_path / name)[0] == 5


def test_encoder_that_fails_leaves_the_earlier_video(tmp_path):
    (path := tmp_path / "a.mp4").write_text("earlier")
    with pytest.raises(BridgeError, match="could not write"), video_writer(path, -1) as add:
        add(np.zeros((400, 400, 3), np.uint8))
    assert [each.read_text() for each in tmp_path.iterdir()] == ["earlier"]
