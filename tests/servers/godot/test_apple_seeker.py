import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence

import worldbridge
from tests.servers.godot.projects import ROOT, command

pytestmark = pytest.mark.filterwarnings("ignore:.*(infinity|alternative render modes)")


@pytest.fixture(scope="module")
def server(game):
    with worldbridge.serve(game.world) as started:
        yield started


def toward_apple(observation):
    """Follows a ray that sees the apple. The rays go clockwise from behind."""
    angle = 2 * np.pi * (np.argmax(observation[1::2]) / 32 - 0.5)
    right, forward = np.sin(angle), np.cos(angle)
    return int(np.argmax([-right, right, forward, -forward]))


@pytest.mark.parametrize(("lane", "taken"), [("auto", "local"), ("grpc", "grpc")])
def test_check_env_passes(server, lane, taken):
    with worldbridge.connect(server.address, lane=lane) as env:
        assert env.lane == taken
        check_env(env, skip_render_check=True)


def test_the_conformance_suite_passes(server):
    checked = command("check", server.address)
    assert checked.returncode == 0, checked.stdout + checked.stderr


def test_following_the_rays_catches_the_apple(server):
    with worldbridge.connect(server.address) as env:
        for seed in range(10):
            observation, _ = env.reset(seed=seed)
            terminated = truncated = False
            while not (terminated or truncated):
                observation, reward, terminated, truncated, info = env.step(
                    toward_apple(observation)
                )
            assert terminated
            assert info["reward_components"]["apple"] == 1
            assert reward == pytest.approx(sum(info["reward_components"].values()))


def test_a_regime_changes_the_room(server):
    with worldbridge.connect(server.address) as env:
        for regime, half_width in [({"room_size": 16}, 8), ({}, 5)]:
            assert env.configure(regime).needs_reset
            walls = env.reset()[0].reshape(32, 2)[::8]
            assert 10 * (1 - walls[walls[:, 1] == 0, 0]) == pytest.approx(half_width, abs=0.01)


@pytest.mark.parametrize("mode", gym.vector.AutoresetMode)
def test_a_vector_env_equals_sync_vector_env(server, mode):
    ours = worldbridge.connect_vector(server.address, 2, autoreset_mode=mode)
    make = [lambda: worldbridge.connect(server.address, lane="grpc")] * 2
    theirs = gym.vector.SyncVectorEnv(make, autoreset_mode=mode)
    try:
        results = [env.reset(seed=5) for env in (ours, theirs)]
        ends = 0
        for _ in range(70):
            assert data_equivalence(*results, exact=True)
            actions = np.array([toward_apple(results[0][0][0]), 0])
            results = [env.step(actions) for env in (ours, theirs)]
            ended = results[0][2] | results[0][3]
            ends += ended
            if ended.any() and mode is gym.vector.AutoresetMode.DISABLED:
                results = [env.reset(options={"reset_mask": ended}) for env in (ours, theirs)]
        assert ends.all()
    finally:
        ours.close()
        theirs.close()


def test_the_two_trees_are_alike():
    def names(major):
        tree = ROOT / f"godot_addon/godot{major}"
        return {
            path.relative_to(tree)
            for kind in ("gd", "tscn")
            for path in tree.rglob(f"*.{kind}")
            if "editor" not in path.parts[-2:]
        }

    assert names(3) == names(4)
    assert subprocess.run([sys.executable, ROOT / "scripts/port-addon", "--check"]).returncode == 0


def test_the_manuals_scripts_are_apple_seekers():
    tutorial = (ROOT / "docs/godot-scripting.md").read_text()
    for name in ("world", "agent", "environment"):
        script = ROOT / f"godot_addon/godot4/examples/apple_seeker/{name}.gd"
        assert script.read_text() in tutorial
