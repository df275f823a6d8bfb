import gymnasium as gym
import numpy as np
import pytest

from tests.worlds import Windy
from worldbridge import InvalidInput
from worldbridge.worlds.adopted import AdoptedEnv
from worldbridge.worlds.classic_control import AttributeTable
from worldbridge.worlds.making import make_world

CLASSIC = ["CartPole-v1", "Pendulum-v1", "MountainCar-v0", "MountainCarContinuous-v0", "Acrobot-v1"]
PHYSICS = [
    (name, key) for name in CLASSIC for key in AttributeTable(gym.make(name).unwrapped).starting
]


def episode(env, steps=200):
    """A mountain car follows its speed, and so reaches its goal."""
    env.action_space.seed(0)
    moments = [env.reset(seed=0)[0]]
    for _ in range(steps):
        action = env.action_space.sample()
        if "MountainCar" in str(env):
            push = np.sign(moments[-1][1]) or 1
            action = np.float32([push]) if action.shape else int(push) + 1
        observation, _, terminated, _, _ = env.step(action)
        moments.append(observation)
        if terminated:
            break
    return np.array(moments).tolist()


@pytest.mark.parametrize(("world", "name"), PHYSICS)
def test_every_listed_attribute_has_its_effect_and_goes_back(world, name):
    env = make_world(world)
    before = episode(env)
    assert not env.configure({name: env.parameters[name] / 2 or 0.069}).needs_reset
    assert episode(env) != before
    env.configure({})
    assert episode(env) == before


def test_derived_values_follow():
    env = make_world("CartPole-v1")
    env.configure({"masscart": 2.0, "masspole": 0.5, "length": 2.0})
    assert env.get_data(["total_mass", "polemass_length"]) == {
        "total_mass": 2.5,
        "polemass_length": 1.0,
    }


@pytest.mark.parametrize(
    ("world", "parameters", "message"),
    [
        ("CartPole-v1", {"gravty": 1.0}, "Did you mean 'gravity'"),
        ("CartPole-v1", {"gravity": "20"}, "takes a number"),
        ("CartPole-v1", {"gravity": True}, "takes a number"),
        ("CartPole-v1", {"gravity": 1.0, "length": 0}, "above 0"),
        ("CartPole-v1", {"gravity": float("nan")}, "finite"),
        ("Pendulum-v1", {"max_speed": 4.0}, "no parameter 'max_speed'"),
        ("Acrobot-v1", {"LINK_LENGTH_2": 2.0}, "no parameter"),
        ("FrozenLake-v1", {"map_name": "8x8"}, "would change"),
        ("FrozenLake-v1", {"map_name": "9x9"}, "cannot be built"),
        (Windy, {"wind": -1.0}, "blows one way"),
        (Windy, {"wind": 3.0, "width": 2}, "would change"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(world, parameters, message):
    env = make_world(world)
    before = episode(env, 10)
    with pytest.raises(InvalidInput, match=message):
        env.configure(parameters)
    assert episode(env, 10) == before


@pytest.mark.parametrize(
    ("world", "parameters"),
    [
        ("FrozenLake-v1", {"is_slippery": False}),
        ("CliffWalking-v1", {"is_slippery": True}),
        ("Taxi-v4", {"is_rainy": True, "rainy_probability": 0.3}),
    ],
)
@pytest.mark.parametrize("make", [make_world, lambda name: AdoptedEnv(gym.make(name))])
def test_a_constructor_keyword_rebuilds_at_the_next_reset(make, world, parameters):
    env = make(world)
    before = episode(env, 60)
    assert env.configure(parameters, check_only=True).needs_reset
    assert episode(env, 60) == before
    assert env.configure(parameters).needs_reset
    assert episode(env, 60) == episode(gym.make(world, **parameters), 60) != before
    assert not env.configure(parameters).needs_reset
    assert env.configure({}).needs_reset
    assert episode(env, 60) == before


def test_a_change_that_is_taken_back_rebuilds_nothing():
    env = make_world("FrozenLake-v1")
    env.configure({"is_slippery": False})
    assert not env.configure({}).needs_reset


def test_physics_outlast_a_rebuild():
    env = make_world("CartPole-v1")
    env.configure({"gravity": 3.0, "sutton_barto_reward": True})
    env.reset()
    assert (env.step(0)[1], env.unwrapped.gravity) == (0.0, 3.0)


def test_one_seed_gives_one_run_across_a_rebuild():
    def starts():
        env = make_world("CartPole-v1")
        env.reset(seed=1)
        env.configure({"sutton_barto_reward": True})
        return env.reset()[0].tolist()

    assert starts() == starts()


def test_a_restored_world_keeps_its_place_in_a_time_limit():
    first, second = (AdoptedEnv(gym.wrappers.TimeLimit(Windy(), 3)) for _ in range(2))
    first.reset(seed=0)
    first.step(0)
    first.step(0)
    second.reset()
    second.set_state(first.get_state())
    assert second.step(0) == first.step(0)


def test_a_keyword_that_a_constructor_refuses_by_assert_is_the_callers_mistake():
    def make(size=3):
        assert size > 2
        return gym.make("FrozenLake-v1")

    with pytest.raises(InvalidInput, match=r"cannot be built with \{'size': 1\}"):
        make_world(make).configure({"size": 1})


def test_a_list_that_equals_a_constructors_tuple_rebuilds_nothing():
    env = make_world("FrozenLake-v1")
    assert not env.configure({"reward_schedule": [1, 0, 0]}).needs_reset
    assert env.configure({"reward_schedule": [1, -1, 0]}).needs_reset
