"""A world's `close` gets its time, however its session ends."""

import os
import signal
import subprocess
import sys

import pytest

import worldbridge
from tests.processes import eventually

WORLD = """import time, gymnasium as gym
class Slow(gym.Env):
    observation_space = action_space = gym.spaces.Discrete(2)
    def __init__(self, log): self.log, self.was_used = log, False
    def reset(self, *, seed=None, options=None):
        self.was_used = True
        return 0, {}
    def step(self, action):
        time.sleep(action)
        return 0, 0.0, False, False, {}
    def close(self):
        if self.was_used:
            time.sleep(1.5)
            with open(self.log, "a") as file: file.write("closed ")
"""


@pytest.fixture
def world(tmp_path):
    (tmp_path / "slow.py").write_text(WORLD)
    return f"{tmp_path}/slow.py:Slow"


@pytest.mark.parametrize(
    ("opening", "ending", "worlds"),
    [
        ("launch(world, log='log')", "", 1),
        ("launch(world, log='log', lane='grpc')", "1 / 0", 1),
        ("launch_vector(world, 3, log='log')", "del env", 3),
    ],
)
def test_a_script_that_just_ends_waits_for_its_worlds(tmp_path, world, opening, ending, worlds):
    script = f"import worldbridge\nworld = {world!r}\nenv = worldbridge.{opening}\nenv.reset()\n"
    subprocess.run([sys.executable, "-c", script + ending], cwd=tmp_path, timeout=120)
    assert (tmp_path / "log").read_text() == "closed " * worlds


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
@pytest.mark.parametrize("lane", ["local", "grpc"])
@pytest.mark.parametrize("seconds_in_step", [0, 1])
def test_a_server_that_is_stopped_waits_for_its_worlds(tmp_path, world, lane, seconds_in_step):
    with worldbridge.serve(world, log=str(tmp_path / "log")) as server:
        envs = worldbridge.connect_vector(server.address, lane=lane)
        envs.reset()
        envs.step_async([seconds_in_step])
        server.process.send_signal(signal.SIGTERM)
        assert eventually(lambda: server.process.poll() is not None, 60)
        assert (tmp_path / "log").read_text() == "closed "
        envs.close()
