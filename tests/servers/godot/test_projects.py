import os
import subprocess
import sys
import zipfile

import pytest

import worldbridge
from tests.servers.godot.projects import ROOT, command, godot
from worldbridge import InvalidInput
from worldbridge_servers.godot.project import Project

SETTINGS = 'config_version=%d\n\n[autoload]\n\nMusic="*res://music.gd"\n\n[physics]\n\n%s=120\n'


@pytest.mark.parametrize(
    ("major", "rate"), [(3, "common/physics_fps"), (4, "common/physics_ticks_per_second")]
)
def test_install_copies_the_right_addon_and_keeps_the_projects_settings(tmp_path, major, rate):
    settings = SETTINGS % (major + 1, rate)
    (tmp_path / "project.godot").write_text(settings, "utf-8-sig", newline="\r\n")
    with pytest.raises(InvalidInput, match="worldbridge godot install"):
        Project.at(tmp_path).require_addon()
    for _ in range(2):
        assert command("godot", "install", tmp_path).returncode == 0
    project = Project.at(tmp_path)
    project.require_addon()
    assert (project.major, project.tick_rate) == (major, 120)
    entry = 'Worldbridge="*res://addons/worldbridge/worker/worker.gd"\n'
    assert project.text.startswith(settings.replace("Music=", entry + "Music="))
    assert project.text.count("worker_pool/max_threads.worldbridge_one_core=1") == (major == 4)


@pytest.mark.parametrize("game", [3], ids=["godot3"], indirect=True)
def test_install_removes_an_earlier_addons_scripts_and_a_launch_asks_for_it(own_game, capfd):
    scripts = own_game.folder / "addons/worldbridge/sensors"
    (scripts / "grid_2d.gd").rename(scripts / "earlier.gd")
    (scripts / "earlier.gd").write_text("extends Node\n")
    own_game.launch("probe").close()
    assert "older worldbridge addon. Run: worldbridge godot install" in capfd.readouterr().err
    Project.at(own_game.folder).install_addon()
    assert ((scripts / "grid_2d.gd").exists(), (scripts / "earlier.gd").exists()) == (True, False)


def test_install_works_from_a_wheel(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(tmp_path / "site")
    (tmp_path / "project.godot").write_text("config_version=4\n")
    subprocess.run(
        [sys.executable, "-m", "worldbridge", "godot", "install", "."],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(tmp_path / "site")},
        check=True,
    )
    Project.at(tmp_path).require_addon()


def test_a_new_class_name_is_imported_but_an_edited_body_is_not(own_game, capfd):
    def imports():
        own_game.launch("probe").close()
        return "importing" in capfd.readouterr().err

    with (own_game.folder / "addons/worldbridge/rl_agent.gd").open("a") as script:
        script.write("\n\nfunc added():\n\tpass\n")
    assert not imports()
    if own_game.major == 3:  # Godot 4's import takes several seconds, and the rule is the same.
        (own_game.folder / "new.gd").write_text("class_name Novelty\nextends Node\n")
        assert imports()
        assert "Novelty" in Project.at(own_game.folder).text


def test_a_godot_in_the_working_directory_can_be_named(game, tmp_path, monkeypatch):
    (tmp_path / "mine").symlink_to(godot(game.major))
    monkeypatch.chdir(tmp_path)
    with game.launch("probe", godot="./mine") as env:
        assert env.metadata["godot"].startswith(str(game.major))


@pytest.mark.parametrize(
    ("path", "settings", "message"),
    [
        ("nowhere", {}, "not a Godot project"),
        ("README.md", {}, "neither a project's folder nor a game"),
        ("godot_addon/godot4", {"scnee": "a"}, "Did you mean 'scene'"),
        ("godot_addon/godot4", {"observe": "rays"}, "a list of names"),
        ("godot_addon/godot4", {"godot": "no-such-godot"}, "not a program that can be run"),
        ("godot_addon/godot4", {"godot": sys.executable}, "is not Godot"),
    ],
)
def test_a_mistake_in_naming_the_scene_is_explained(path, settings, message):
    with pytest.raises(InvalidInput, match=message):
        worldbridge.launch(f"godot:{ROOT / path}", **settings)
