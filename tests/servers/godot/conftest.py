import os
import shutil
import subprocess

import pytest
from filelock import FileLock

from tests.servers.godot.projects import ROOT, SCENES, Game, command, godot, require
from worldbridge_servers.godot.engine import import_if_needed
from worldbridge_servers.godot.project import Project


@pytest.fixture(scope="session")
def shared_folder(tmp_path_factory):
    """One folder for all of pytest's workers, since an import takes Godot several seconds."""
    base = tmp_path_factory.getbasetemp()
    return base.parent if "PYTEST_XDIST_WORKER" in os.environ else base


@pytest.fixture(scope="session", params=[4, 3], ids=["godot4", "godot3"])
def game(request, shared_folder, tmp_path_factory):
    """Apple seeker's project, with the scenes of these tests added."""
    major, engine = request.param, godot(request.param)
    made = Game(shared_folder / f"a game {major}", major)
    with pytest.MonkeyPatch.context() as patch:
        for kind in ("DATA", "CONFIG", "CACHE"):
            patch.setenv(f"XDG_{kind}_HOME", str(tmp_path_factory.mktemp("godot-home")))
        with FileLock(shared_folder / f"game-{major}.lock"):
            if not made.folder.exists():
                _build(made)
            import_if_needed(Project.at(made.folder), engine)
        yield made


@pytest.fixture
def own_game(game, tmp_path):
    """A copy that a test may damage."""
    return Game(shutil.copytree(game.folder, tmp_path / "game"), game.major)


@pytest.fixture
def screen(monkeypatch):
    """A virtual screen, as DISPLAY."""
    reading, writing = os.pipe()
    xvfb = [require("Xvfb", "Xvfb"), "-displayfd", str(writing), "-nolisten", "tcp", "-noreset"]
    with subprocess.Popen(xvfb, pass_fds=[writing]) as process, os.fdopen(reading) as number:
        os.close(writing)
        monkeypatch.setenv("DISPLAY", f":{number.readline().strip()}")
        yield
        process.terminate()


@pytest.fixture
def display(game, screen):
    """A Godot that can draw."""
    return godot(game.major, "-display" if game.major == 3 else "")


def _build(made):
    ignored = shutil.ignore_patterns(".*", "*.uid")
    shutil.copytree(ROOT / f"godot_addon/godot{made.major}", made.folder, ignore=ignored)
    for script in SCENES.glob("*.gd"):
        made.add_scene(script.stem, script.read_text())
    proto = shutil.copy(SCENES / "typed.proto", made.folder)
    arguments = ["--project", made.folder, "--output", "typed_schema.gd"]
    written = command("godot", "schema", proto, *arguments)
    assert written.returncode == 0, written.stderr
