import pytest

from tests.plain_server import plain_server
from tests.processes import run
from tests.worlds import Nim, Relay


def verdicts(address):
    done = run("check", address)
    lines = done.stdout.splitlines()
    assert len(lines) == 10, done.stderr
    return done.returncode, {line[6:19].strip(): line[:4].strip() for line in lines}


@pytest.mark.parametrize("world", ["CartPole-v1", "discoveryworld", Relay, Nim])
def test_check_passes_on_our_servers(world, worldbridge_server):
    code, found = verdicts(worldbridge_server(world).address)
    # Parts of DiscoveryWorld's vector are for things that random play never meets.
    if world == "discoveryworld":
        assert found.pop("observations") == "warn"
    assert (code, set(found.values())) == (0, {"ok"})


def test_check_and_describe_start_a_simulator_that_is_named():
    assert set(verdicts("CartPole-v1")[1].values()) == {"ok"}
    assert "Discrete(64)" in run("describe", "FrozenLake-v1", "--set", "map_name=8x8").stdout
    refused = run("describe", "127.0.0.1:1", "--set", "map_name=8x8")
    assert (refused.returncode, "whoever starts it" in refused.stderr) == (2, True)


def test_check_passes_on_a_server_written_from_the_schema():
    with plain_server() as address:
        code, found = verdicts(address)
    assert (code, set(found.values())) == (0, {"ok"})


@pytest.mark.parametrize(
    ("fault", "check"),
    [
        ("describes another", "describe"),
        ("leaves its space", "spaces"),
        ("pays NaN", "spaces"),
        ("ignores seeds", "seeding"),
        ("stays ended", "episode ends"),
        ("takes any parameter", "configure"),
        ("keeps what is left out", "configure"),
        ("applies a check", "configure"),
        ("always rebuilds", "configure"),
        ("gives any data", "get_data"),
        ("moves when read", "get_data"),
        ("takes any action", "errors"),
        ("hangs up on nonsense", "errors"),
    ],
)
def test_each_check_fails_on_a_server_broken_in_its_way(fault, check):
    with plain_server(fault) as address:
        code, found = verdicts(address)
    assert (code, found[check]) == (1, "FAIL")
