"""The wheel, as someone with no checkout gets it."""

import json
import subprocess
import sys
import sysconfig
from pathlib import Path

from tests.processes import ROOT


def test_the_wheel_installs_with_no_compiler_and_does_the_main_job(tmp_path):
    def run(*command):
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    uv, home = [sys.executable, "-m", "uv", "--quiet"], tmp_path / "environment"
    # uv builds the wheel from the sdist, so that is tested too.
    run(*uv, "build", "--python", sys.executable, "--out-dir", "dist", ROOT)
    run(*uv, "venv", "--python", sys.executable, home)
    (wheel,) = tmp_path.glob("dist/*.whl")
    pinned = ["--constraint", ROOT / "constraints.txt"]
    run(*uv, "pip", "install", "--python", home, "--only-binary", ":all:", *pinned, wheel)

    places = sysconfig.get_paths("venv", {"base": home, "platbase": home})
    installed = {path.name for path in Path(places["purelib"]).iterdir()}
    assert "numpy" in installed
    assert not installed & {"torch", "pygame", "grpc_tools", "matplotlib"}
    for package in ("worldbridge", "worldbridge_servers"):
        assert Path(places["purelib"], package, "py.typed").is_file()

    worldbridge = Path(places["scripts"], "worldbridge")
    experiment = ROOT / "examples/shifting_cartpole.yaml"
    run(worldbridge, "run", "--config", experiment, "--set", "rollout.total_steps=2500")
    trace = (tmp_path / "runs/shifting-cartpole/seed-0.jsonl").read_text().splitlines()
    assert json.loads(trace[-1])["status"] == "finished"
    scores = run(worldbridge, "eval", "--traces", "runs", "--signal", "episode")
    assert "1 trace(s), 2 configuration(s)" in scores

    for major in (4, 3):
        game, source = tmp_path / f"game{major}", ROOT / f"godot_addon/godot{major}"
        game.mkdir()
        (game / "project.godot").write_text(f"config_version={major + 1}\n")
        run(worldbridge, "godot", "install", game)
        assert scripts_of(game) == scripts_of(source) != {}


def scripts_of(project):
    return {it.relative_to(project): it.read_bytes() for it in project.glob("addons/**/*.gd")}


def test_rllib_can_be_installed_beside_it():
    # Only resolved: Ray looks for cloud addresses when it starts.
    command = [sys.executable, "-m", "uv", "pip", "compile", "--python", sys.executable]
    command += ["--extra", "godot", "--extra", "multiagent", "pyproject.toml", "-"]
    # Without a bound, the resolver could settle on an old Ray that pins nothing.
    done = subprocess.run(
        command, cwd=ROOT, input="ray[rllib]>=2.61", capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
