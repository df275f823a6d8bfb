"""Certification, `panel verify` and `panel replay`."""

import hashlib
import io
import json
import tarfile

import imageio_ffmpeg
import pytest

from tests.processes import ROOT

PANEL = "plant-nutrients-normal-1"
SCRIPT = "</script><script>alert(1)</script>"
POLICY = f"""
def act(observation):
    if observation["ui"]["world_steps"] == 14:
        return "SUBMIT"
    return {{"action": "MOVE_DIRECTION", "arg1": "east", "thought": {SCRIPT!r}}}
"""


@pytest.fixture(scope="module")
def archive(panel, tmp_path_factory):
    folder = tmp_path_factory.mktemp("archive")
    (folder / "walker.py").write_text(POLICY)
    panel(
        "run", PANEL, "--policy", f"{folder / 'walker.py'}:act", "--output-dir", folder, "--base64"
    )
    [path] = folder.rglob("*.tar.gz")
    return path


def unpack(archive):
    with tarfile.open(archive) as tar:
        return {member.name: tar.extractfile(member).read() for member in tar}


def pack(files, path, rehash=False):
    if rehash:
        hashes = {
            n: hashlib.sha256(d).hexdigest() for n, d in files.items() if n != "manifest.json"
        }
        files["manifest.json"] = json.dumps({"format_version": 1, "sha256": hashes}).encode()
    with tarfile.open(path, "w:gz", compresslevel=1) as tar:
        for name, data in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            tar.addfile(member, io.BytesIO(data))
    return path


def test_certification_runs_offline_verifies_and_says_what_it_proves(panel, tmp_path):
    ran = panel(
        "run", "reactor-lab-easy-*", "--policy", "submit", "--jobs", 2, "--output-dir", tmp_path
    )
    assert "5 scored, 0 unscored" in ran.stdout
    assert "not ability" in ran.stdout
    assert "5 verified, 0 refused" in panel("verify", tmp_path, "--jobs", 2).stdout
    [run] = json.loads(panel("score", tmp_path, "--json").stdout)["runs"]
    assert run["settings"]["judge"]["name"] == "zero-verdict"
    assert run["themes"][0]["mean"]["knowledge"] == 0


def test_a_repeats_seed_changes_the_policy_and_never_the_world(panel, tmp_path):
    turns = []
    for seed in (1, 2):
        words = [
            "--seed",
            seed,
            "--set",
            "limits.env_calls=15",
            "--output-dir",
            tmp_path / str(seed),
        ]
        panel("run", "space-sick-normal-1", "--policy", "random", "--no-frames", *words)
        [path] = (tmp_path / str(seed)).rglob("*.tar.gz")
        files = unpack(path)
        assert not [name for name in files if "frames" in name or "history" in name]
        turns.append([json.loads(line) for line in files["turns.jsonl"].splitlines()])
    assert turns[0][0]["observation"] == turns[1][0]["observation"]
    assert [turn["reply"] for turn in turns[0]] != [turn["reply"] for turn in turns[1]]
    assert "1 verified" in panel("verify", path).stdout
    panel("replay", path, "--output", tmp_path / "replay")
    assert len(list((tmp_path / "replay" / "frames").iterdir())) == 15


def test_an_archive_holds_every_frame_and_the_tiles_that_changed(archive):
    files = unpack(archive)
    assert len({files[f"frames/{turn:05}.png"] for turn in range(4)}) == 4
    history = [json.loads(line)["tiles"] for line in files["history.jsonl"].splitlines()]
    assert len(history[0]) == 32 * 32
    assert "agent" in [thing["type"] for thing in history[1]["14,14"]]
    assert len(history[1]) < 32


def test_the_base64_form_verifies_after_a_text_host_has_had_it(panel, archive, tmp_path):
    text = archive.with_name(archive.name + ".b64").read_bytes()
    (tmp_path / "pasted.txt").write_bytes(b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n") + b"\r\n")
    assert "1 verified" in panel("verify", tmp_path / "pasted.txt").stdout


def edit(files, name, old, new):
    assert old in files[name]
    return {**files, name: files[name].replace(old, new)}


@pytest.mark.parametrize(
    ("change", "rehash", "message"),
    [
        (
            lambda f: edit(f, "turns.jsonl", b"east", b"west"),
            False,
            "'turns.jsonl' has been changed",
        ),
        (lambda f: {**f, "extra.jsonl": b""}, False, "'extra.jsonl' has been changed or added"),
        (lambda f: {n: d for n, d in f.items() if "002" not in n}, False, "00002.png' is missing"),
        (lambda f: {**f, "../outside.json": b""}, True, "'../outside.json' is not a file of"),
        (lambda f: edit(f, "manifest.json", b'ion": 1', b'ion": 2'), False, "format_version"),
        (
            lambda f: {**edit(f, "manifest.json", b'ion": 1', b'ion": 2, "new": 0'), "a.new": b""},
            False,
            "format_version is 2, and this worldbridge reads 1",
        ),
        (lambda f: edit(f, "result.json", b'"completion": 0', b'"completion": 1'), True, "score"),
        (lambda f: edit(f, "result.json", b'"frozen": false', b'"frozen": true'), True, "frozen"),
        (
            lambda f: edit(f, "turns.jsonl", b"MOVE_DIRECTION", b"ROTATE_DIRECTION"),
            True,
            "turn 1's obs",
        ),
    ],
)
def test_a_changed_archive_is_refused_by_name(panel, archive, tmp_path, change, rehash, message):
    checked = panel("verify", pack(change(unpack(archive)), tmp_path / "bad.tar.gz", rehash))
    assert checked.exit_code == 2
    assert "bad.tar.gz is refused" in checked.stderr
    assert message in checked.stderr


@pytest.mark.parametrize("kept", [0, 1000, -4])
def test_a_cut_archive_is_refused(panel, archive, tmp_path, kept):
    (tmp_path / "cut.tar.gz").write_bytes(archive.read_bytes()[:kept])
    assert (
        "cut.tar.gz is refused: it is cut short" in panel("verify", tmp_path / "cut.tar.gz").stderr
    )


def test_a_replay_has_a_video_and_a_page_in_which_thoughts_stay_text(panel, archive, tmp_path):
    panel("replay", archive, "--output", tmp_path)
    page = (tmp_path / "index.html").read_text()
    assert SCRIPT not in page
    assert page.count("&lt;script&gt;alert(1)") >= 3
    assert imageio_ffmpeg.count_frames_and_secs(str(tmp_path / "replay.mp4"))[0] == 4


def test_an_archive_of_the_first_release_verifies(panel):
    stored = ROOT / "tests/cases/release_0_1_0/plant-nutrients-easy-1.tar.gz"
    done = panel("verify", stored)
    assert (done.exit_code, "1 verified" in done.output) == (0, True)
