import sys

import gymnasium
import pytest

from worldbridge import InvalidInput
from worldbridge.protocol.failures import error_response
from worldbridge.worlds.making import make_world

SOURCE = """
import gymnasium
gymnasium.register("Loose-v0", "tests.worlds:Windy", kwargs={"wind": 2.0})
def make(wind=3.0):
    return gymnasium.make("Loose-v0", wind=wind)
"""


@pytest.mark.filterwarnings("ignore:.*Overriding environment")
@pytest.mark.parametrize(
    ("world", "wind"),
    [("loose_env:make", 3.0), ("./loose_env.py:make", 3.0), ("loose_env:Loose-v0", 2.0)],
)
def test_the_working_directory_is_importable(world, wind, tmp_path, monkeypatch):
    (tmp_path / "loose_env.py").write_text(SOURCE)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    try:
        assert make_world(world).parameters["wind"] == wind
    finally:
        del sys.modules["loose_env"]


@pytest.mark.parametrize(
    ("world", "kwargs", "message"),
    [
        ("CartPol-v1", {}, "Did you mean 'CartPole-v1'"),
        ("discoverywrld", {}, "Did you mean 'discoveryworld'"),
        ("no_such_package.envs:make", {}, "no module 'no_such_package.envs'"),
        (r"C:\worlds\missing.py:make", {}, "there is no file"),
        ("tests.worlds:Windi", {}, "Did you mean 'Windy'"),
        ("tests.worlds:TROUBLE", {}, "not a function or class"),
        ("tests.worlds:every_space", {}, "not a Gymnasium or PettingZoo env"),
        ("FrozenLake-v1", {"is_slipery": False}, "Did you mean 'is_slippery'"),
        ("FrozenLake-v1", {"is_slippery": "flase"}, "takes true or false"),
    ],
)
def test_a_wrong_name_is_refused_with_the_way_out(world, kwargs, message):
    with pytest.raises(InvalidInput, match=message):
        make_world(world, kwargs)


def test_a_constructors_error_does_not_show_a_client_the_other_settings():
    settings = {"key": "hidden", "size": None}
    gymnasium.register("Troubled-v0", "tests.worlds:Troubled")
    try:
        with pytest.raises(TypeError) as raised:
            make_world("Troubled-v0", settings)
    finally:
        del gymnasium.registry["Troubled-v0"]
    sent = error_response(raised.value)
    assert b"NoneType" in sent
    assert b"hidden" not in sent
