"""The schema as other languages and gRPC's own tools see it."""

import json
import shutil
import subprocess

import pytest

import worldbridge
from tests.processes import ROOT, run, started

SCHEMA = "proto/worldbridge/v1/simulator.proto"


@pytest.fixture
def tool(require):
    def tool(program, *arguments, cwd=ROOT):
        require(shutil.which(program), f"{program}: run the tests with `make test`")
        return subprocess.run([program, *arguments], cwd=cwd, capture_output=True, text=True)

    return tool


@pytest.fixture
def boat(tool, tmp_path):
    folder = tmp_path / "node"
    shutil.copytree(ROOT / "examples/node", folder, ignore=shutil.ignore_patterns("node_modules"))
    installed = tool("npm", "ci", "--prefer-offline", "--no-audit", cwd=folder)
    assert installed.returncode == 0, installed.stderr
    with started(["node", "boat.js", ROOT / SCHEMA, "0"], cwd=folder) as server:
        yield server.stdout.readline().split()[-1]


def test_a_server_in_node_passes_every_check_and_trains_through_shifts(boat, tmp_path):
    checked = run("check", boat)
    assert {line.split()[0] for line in checked.stdout.splitlines()} == {"ok"}, checked.stdout

    options = ["--set", f"env.address={boat}", "--output-dir", tmp_path]
    trained = run("run", "--config", "examples/node/experiment.yaml", *options)
    assert trained.returncode == 0, trained.stderr
    lines = list(map(json.loads, (tmp_path / "boat/seed-0.jsonl").read_text().splitlines()))
    shifts = [(line["step"], line["regime"]) for line in lines if line.get("event") == "shift"]
    assert shifts == [(1000, "flood"), (2000, "slack_again")]
    assert (lines[-1]["status"], lines[-1]["step"]) == ("finished", 3000)

    with worldbridge.connect(boat) as env:
        start = env.reset(seed=2**64 - 1)[0][0]
        assert env.step(1)[0][0] == start
        env.unwrapped.configure({"current": 1})
        observation, *_, info = env.step(1)
        assert observation[0] == pytest.approx(start + 0.02, abs=1e-6)
        assert info == {"distance": abs(env.unwrapped.get_data(["position"])["position"])}


def test_the_node_example_installs_from_any_registry():
    packages = json.loads((ROOT / "examples/node/package-lock.json").read_text())["packages"]
    assert [name for name, package in packages.items() if "resolved" in package] == []


def test_grpcurl_lists_and_describes_a_server_and_asks_its_health(tool, worldbridge_server):
    address = worldbridge_server("CartPole-v1").address

    def ask(*question):
        return tool("grpcurl", "-plaintext", address, *question).stdout

    assert "worldbridge.v1.Simulator" in ask("list").split()
    assert "rpc Session" in ask("describe", "worldbridge.v1.Simulator")
    assert json.loads(ask("worldbridge.v1.Simulator/Describe"))["name"] == "CartPole-v1"
    assert json.loads(ask("grpc.health.v1.Health/Check")) == {"status": "SERVING"}


@pytest.mark.parametrize(
    ("command", "old", "new"),
    [
        (["lint"], "bool check_only", "bool checkOnly"),
        (["breaking", "--against", "proto/released.binpb"], "check_only = 2", "check_only = 9"),
    ],
    ids=["lint", "breaking"],
)
def test_buf_passes_the_schema_and_refuses_a_spoilt_one(tool, tmp_path, command, old, new):
    passed = tool("buf", *command)
    assert passed.returncode == 0, passed.stdout + passed.stderr

    shutil.copytree(ROOT / "proto", tmp_path / "proto")
    shutil.copy(ROOT / "buf.yaml", tmp_path)
    (tmp_path / SCHEMA).write_text((ROOT / SCHEMA).read_text().replace(old, new))
    refused = tool("buf", *command, cwd=tmp_path)
    assert refused.returncode != 0
    assert "check_only" in refused.stdout
