"""A world goes on from its state as if it had never stopped, or says which part it lacks."""

import collections
import copy
import functools

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import wrappers

from tests.train.stacks import Drifter, Fatigue, Noisy, Revealing, SavedFatigue
from worldbridge import InvalidInput
from worldbridge.protocol.values import decode_value, encode_value
from worldbridge.worlds.making import make_world
from worldbridge.worlds.spec import seeding_worlds

FAMILIES = ("classic_control", "toy_text", "mujoco")
GYMNASIUMS = [
    name
    for name, spec in gym.registry.items()
    if str(spec.entry_point).startswith(tuple(f"gymnasium.envs.{each}." for each in FAMILIES))
    and (".mujoco." not in spec.entry_point or spec.version == 5)
]
ATARI = {"name": wrappers.AtariPreprocessing, "kwargs": {"terminal_on_life_loss": True}}


def walk(env, actions):
    seen = []
    for action in actions:
        observation, reward, terminated, truncated, info = env.step(action)
        info.get("episode", {}).pop("t", None)
        seen.append(encode_value([observation, reward, terminated, truncated, info]))
        if terminated or truncated:
            seen.append(encode_value(env.reset()[0]))
    return seen


def restored_alike(make, steps=30, rounds=3):
    """What `set_state` could not restore. If nothing, the copy is held to the original."""
    with seeding_worlds([7]):
        first, second = make(), make()
    space = copy.deepcopy(first.action_space)
    space.seed(0)
    first.reset(seed=1)
    walk(first, [space.sample() for _ in range(steps)])
    for _ in range(rounds):
        second.reset(seed=2)
        if missing := second.set_state(decode_value(encode_value(first.get_state(), python=True))):
            return missing
        actions = [space.sample() for _ in range(steps)]
        assert walk(second, actions) == walk(first, actions)
    return []


@pytest.mark.parametrize("name", GYMNASIUMS)
def test_gymnasiums_own_envs_need_no_help(name):
    assert restored_alike(lambda: make_world(name, {}, [Revealing] * ("Black" not in name))) == []


@pytest.mark.parametrize(
    ("name", "kwargs", "stack"),
    [
        ("Pong", {}, []),
        ("Qbert", {"frameskip": (2, 5)}, []),
        ("Breakout", {"frameskip": 1}, []),
        ("Seaquest", {"continuous": True, "obs_type": "ram"}, []),
        ("Breakout", {"frameskip": 1}, [ATARI]),
    ],
)
def test_atari_games_come_back_with_their_sticky_action(name, kwargs, stack):
    kwargs = {"repeat_action_probability": 0.6, **kwargs}
    make = functools.partial(make_world, f"ale_py:ALE/{name}-v5", kwargs, stack)
    assert restored_alike(make, steps=23, rounds=8) == []


@pytest.mark.parametrize(
    ("wrapper", "kwargs"),
    [
        (wrappers.Autoreset, {}),
        (wrappers.ClipReward, {"max_reward": 0.5}),
        (wrappers.DelayObservation, {"delay": 3}),
        (wrappers.FlattenObservation, {}),
        (wrappers.FrameStackObservation, {"stack_size": 4}),
        (wrappers.MaxAndSkipObservation, {"skip": 3}),
        (wrappers.NormalizeObservation, {}),
        (wrappers.NormalizeReward, {}),
        (wrappers.RecordEpisodeStatistics, {}),
        (wrappers.StickyAction, {"repeat_action_probability": 0.5, "repeat_action_duration": 3}),
        (wrappers.TimeAwareObservation, {}),
        (wrappers.TimeLimit, {"max_episode_steps": 7}),
        (wrappers.TransformReward, {"func": lambda reward: 2 * reward}),
        (Noisy, {}),
        (SavedFatigue, {}),
    ],
    ids=lambda each: getattr(each, "__name__", ""),
)
@pytest.mark.parametrize("in_factory", [False, True])
def test_a_wrapper_comes_back_with_its_world(wrapper, kwargs, in_factory):
    def make():
        if in_factory:
            return make_world(lambda: wrapper(gym.make("CartPole-v1"), **kwargs))
        return make_world("CartPole-v1", {}, [{"name": wrapper, "kwargs": kwargs}])

    assert restored_alike(make, steps=31) == []


class RandomGravity(gym.Wrapper):
    def reset(self, **keywords):
        self.unwrapped.gravity = np.random.uniform(5, 30)
        return self.env.reset(**keywords)


def test_physics_that_a_wrapper_draws_come_back():
    assert restored_alike(lambda: make_world("CartPole-v1", {}, [RandomGravity])) == []


VISITS = collections.Counter()


class CountsInAGlobal(gym.ObservationWrapper):
    def observation(self, observation):
        VISITS[observation[0] > 0] += 1
        return observation


class CountsInItsClass(gym.RewardWrapper):
    steps = 0

    def reward(self, reward):
        type(self).steps += 1
        return reward


class CountsDeepInside(wrappers.TimeLimit):
    def __init__(self, env):
        super().__init__(env, 9)
        self.tables = {"seen": [np.zeros(2)]}

    def step(self, action):
        self.tables["seen"][0][action] += 1
        return super().step(action)


class HasItsOwnGenerator(gym.RewardWrapper):
    def __init__(self, env):
        super().__init__(env)
        self.generator = np.random.default_rng(0)

    def reward(self, reward):
        return self.generator.random()


class NarrowsTheTrack(gym.Wrapper):
    def step(self, action):
        self.unwrapped.x_threshold *= 0.99
        return self.env.step(action)


def counts_in_a_closure(env):
    seen = []
    return wrappers.TransformReward(env, lambda reward: seen.append(reward) or len(seen))


@pytest.mark.parametrize(
    ("wrapper", "name"),
    [
        (Fatigue, "Fatigue"),
        (CountsInAGlobal, "CountsInAGlobal"),
        (CountsInItsClass, "CountsInItsClass"),
        (CountsDeepInside, "CountsDeepInside"),
        (HasItsOwnGenerator, "HasItsOwnGenerator"),
        (NarrowsTheTrack, "CartPoleEnv"),
        (counts_in_a_closure, "TransformReward"),
    ],
)
def test_state_that_nothing_saves_is_named_wherever_it_is_kept(wrapper, name):
    assert restored_alike(lambda: make_world("CartPole-v1", {}, [wrapper])) == [name]


def test_a_state_is_not_changed_by_the_steps_that_follow_it():
    env = make_world(Drifter, {}, [wrappers.NormalizeObservation])
    env.reset(seed=0)
    saved = env.get_state()
    first = walk(env, [1] * 12)
    for _ in range(2):
        env.set_state(saved)
        assert walk(env, [1] * 12) == first


def test_a_state_of_other_wrappers_is_refused():
    plain, wrapped = make_world("CartPole-v1"), make_world("CartPole-v1", {}, [SavedFatigue])
    plain.reset()
    with pytest.raises(InvalidInput, match="other wrappers"):
        wrapped.set_state(plain.get_state())
    with pytest.raises(InvalidInput, match="what get_state gave"):
        wrapped.set_state({"position": 1})
