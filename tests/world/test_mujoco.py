"""MuJoCo's physics as parameters, each tested by its effect on the motion."""

import gymnasium as gym
import numpy as np
import pytest

import worldbridge
from worldbridge.continual import Scheduled
from worldbridge.protocol.errors import InvalidInput
from worldbridge.worlds.making import make_world

NAMES = ("gravity", "mass", "friction", "damping")
# These move in a level plane or touch nothing, so physics gives the listed parameters no hold.
WITHOUT_EFFECT = {
    "Ant": (),
    "HalfCheetah": (),
    "Hopper": (),
    "Humanoid": (),
    "HumanoidStandup": (),
    "Walker2d": (),
    "InvertedPendulum": ("friction",),
    "InvertedDoublePendulum": ("friction",),
    "Pusher": ("friction",),
    "Reacher": ("gravity", "friction"),
    "Swimmer": ("gravity", "friction"),
}


def motion(env, parameters, steps=40):
    env.configure(parameters)
    env.reset(seed=0)
    actions = np.random.default_rng(0).uniform(-0.4, 0.4, (steps, *env.action_space.shape))
    return np.array([env.step(action)[0] for action in actions])


@pytest.mark.parametrize("name", WITHOUT_EFFECT)
def test_each_parameter_changes_the_motion_and_changes_back(name):
    with make_world(f"{name}-v5") as env:
        assert [env.parameters[each] for each in NAMES] == [9.81 * (name != "Pusher"), 1, 1, 1]
        usual = motion(env, {})
        for parameter in NAMES:
            has_effect = not np.allclose(motion(env, {parameter: 0.3}), usual, atol=1e-6)
            assert has_effect == (parameter not in WITHOUT_EFFECT[name]), parameter
        assert motion(env, {}) == pytest.approx(usual, abs=1e-9)


def falling_speed(env):
    return -env.step(np.zeros(3))[0][6]


def test_gravity_changes_a_fall_under_way_and_leaves_the_state_alone():
    with worldbridge.launch("Hopper-v5", reset_noise_scale=0.0) as env:
        env.reset(seed=0)
        assert falling_speed(env) == pytest.approx(9.81 * 0.008)
        assert not env.configure({"gravity": 1.62, "mass": 3.0}).needs_reset
        assert falling_speed(env) == pytest.approx((9.81 + 1.62) * 0.008)


def test_twice_the_mass_takes_twice_the_force():
    def speed(mass, force):
        with make_world("InvertedPendulum-v5", {"reset_noise_scale": 0.0}) as env:
            env.configure({"mass": mass, "gravity": 0.0, "damping": 0.0})
            env.reset(seed=0)
            return env.step([force])[0][2]

    assert speed(2.0, 0.2) == pytest.approx(speed(1.0, 0.1), rel=1e-3)


def test_less_friction_and_less_damping_each_let_a_motion_last():
    def left_of(index, **parameters):
        with make_world("HalfCheetah-v5", {"reset_noise_scale": 0.0}) as env:
            env.configure(parameters)
            env.reset(seed=0)
            for _ in range(20):
                env.step(np.zeros(6))
            env.env.unwrapped.data.qvel[index] = 2
            return np.abs([env.step(np.zeros(6))[0][8 + index] for _ in range(10)]).mean()

    assert left_of(0, friction=0.05) > 1.5 * left_of(0)
    assert left_of(5, damping=0.05) > 2 * left_of(5)


def test_gravity_drifts_in_an_env_that_the_user_made():
    drift = {"ramp": [10.0, 2.0]}
    schedule = {"regimes": [{"regime_id": "lighter", "duration_steps": 5, "gravity": drift}]}
    with Scheduled(gym.make("Hopper-v5", reset_noise_scale=0.0), schedule) as env:
        env.reset(seed=0)
        speeds = [0, *(falling_speed(env) for _ in range(5))]
    assert np.diff(speeds) / 0.008 == pytest.approx([10, 8, 6, 4, 2])


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"gravity": -9.81}, "downward, from 0"),
        ({"mass": 0.0}, "factor of the model's own, above 0"),
    ],
)
def test_impossible_physics_is_refused(parameters, message):
    with make_world("Hopper-v5") as env, pytest.raises(InvalidInput, match=message):
        env.configure(parameters)
