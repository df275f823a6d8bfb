"""No learner takes an action that its world rules out."""

import json

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces

import worldbridge
from tests.train.experiments import events_of
from tests.train.learners.masked_worlds import SPACES, InObservation, Strict
from tests.train.learners.toys import Ongoing, OngoingBatch
from worldbridge.protocol.errors import InvalidInput
from worldbridge.train import ExperimentConfig, load_policy, run_experiment
from worldbridge.train.learners import DQN, PPO, SAC

WORLDS = "tests.train.learners.masked_worlds"
SMALL = {"net_arch": [8], "batch_size": 16}
PARAMS = {
    "ppo": SMALL | {"n_steps": 16, "n_epochs": 2},
    "dqn": SMALL | {"learning_starts": 10, "exploration_steps": 40},
    "sac": SMALL | {"learning_starts": 10, "train_freq": 8},
}


@pytest.mark.parametrize("form", ["nested", "flat", "list"])
@pytest.mark.parametrize(
    ("kind", "actions"),
    [
        *((PPO, name) for name in SPACES),
        *((DQN, name) for name in SPACES if name != "mixed"),
        (SAC, "mixed"),
    ],
)
def test_mask_of_any_form_holds_alone_and_in_a_batch(kind, actions, form):
    for env in Ongoing(Strict(actions, form)), OngoingBatch(lambda: Strict(actions, form), 3):
        params = PARAMS[kind.__name__.lower()] | {"method": "rehearsal"}
        learner = kind(Strict.observation_space, SPACES[actions], 0, **params)
        learner.learn(env, 30)
        learner.on_shift("next")
        assert np.isfinite(list(learner.learn(env, 30).values())).all()
    world = Strict(actions, form)
    observation, info = world.reset(seed=0)
    for sample in (True, False) * 10:
        observation, *_, info = world.step(learner.act(observation, info, sample=sample))


@pytest.mark.parametrize(
    ("kind", "actions", "form"),
    [(PPO, "discrete", "flat"), (DQN, "choices", "flat"), (SAC, "mixed", "nested")],
)
def test_mask_in_the_observation_holds(kind, actions, form):
    def make():
        return InObservation(Strict(actions, form))

    for env in Ongoing(make()), OngoingBatch(make, 3):
        params = PARAMS[kind.__name__.lower()]
        learner = kind(make().observation_space, SPACES[actions], 0, **params)
        learner.learn(env, 40)
    one = Ongoing(make())
    for _ in range(10):
        one.step(learner.act(one.reset()[0], sample=True))
        env.step(learner.act_on_batch(env.reset()[0]))


def test_part_of_the_observation_that_only_has_a_masks_name_is_an_input():
    observations = spaces.Dict(action_mask=spaces.MultiBinary(2))
    learner = PPO(observations, SPACES["discrete"], 0)
    shown = {"action_mask": np.int8([1, 0])}
    assert len({int(learner.act(shown, sample=True)) for _ in range(100)}) == 5


@pytest.mark.parametrize("is_observed", [False, True])
def test_each_agents_mask_holds(is_observed, tmp_path):
    env = {"launch": f"{WORLDS}:Players", "kwargs": {"is_observed": is_observed}, "per_agent": True}
    document = {"env": env, "algorithm": {"name": "ppo", "params": PARAMS["ppo"]}}
    document["rollout"] = {"total_steps": 40, "auto_reset": True}
    assert run_experiment(ExperimentConfig.parse(document), tmp_path).steps == 40


def run(folder, env, algorithm, num_envs=1, **sections):
    regimes = [{"regime_id": name, "duration_steps": 30} for name in "ab"]
    document = sections | {
        "env": env,
        "algorithm": algorithm,
        "rollout": {"total_steps": 60, "auto_reset": True, "num_envs": num_envs},
        "regime": {"params": {"schedule": {"regimes": regimes}}},
        "probes": {"episodes": 3},
    }
    result = run_experiment(ExperimentConfig.from_yaml(json.dumps(document)), folder)
    assert (result.status, len(events_of(result.trace_path, "probe"))) == ("finished", 3)
    return result.trace_path


@pytest.mark.parametrize(
    ("route", "world", "name", "num_envs"),
    [
        ("id", "Strict", "ppo", 1),
        ("id", "WithMethod", "dqn", 2),
        ("launch", "WithMethod", "ppo", 1),
        ("launch", "Strict", "dqn", 2),
    ],
)
def test_mask_holds_in_training_in_probes_and_frozen(route, world, name, num_envs, tmp_path):
    env = {route: f"{WORLDS}:{world}", "kwargs": {"actions": "choices"}}
    trace = run(tmp_path, env, {"name": name, "params": PARAMS[name]}, num_envs)
    run(tmp_path / "frozen", env, {"name": "frozen", "params": {"policy": str(trace)}}, num_envs)
    policy = load_policy(trace)
    with policy.make_env() as one:
        for seed in range(10):
            one.step(policy.act(*one.reset(seed=seed)))


def test_a_served_worlds_action_masks_method_holds(tmp_path):
    with worldbridge.serve(f"{WORLDS}:WithMethod") as server:
        run(tmp_path, {"address": server.address}, {"name": "ppo", "params": PARAMS["ppo"]}, 2)


def test_world_need_have_no_mask_once_its_episode_is_over(tmp_path):
    run(tmp_path, {"id": f"{WORLDS}:Doors"}, {"name": "ppo", "params": PARAMS["ppo"]})


@pytest.mark.parametrize("num_envs", [1, 3])
@pytest.mark.parametrize("route", ["id", "launch"])
@pytest.mark.parametrize("form", ["flat", "list", "nested"])
def test_mask_that_a_shift_changes_holds_from_its_first_step(route, num_envs, form, tmp_path):
    # Every seventh shift comes with the end of an episode.
    regimes = [{"regime_id": f"r{n}", "duration_steps": 1, "locked": n} for n in (0, 1)]
    document = {
        "env": {route: f"{WORLDS}:Doors", "kwargs": {"form": form}},
        "algorithm": {"name": "ppo", "params": PARAMS["ppo"]},
        "rollout": {"total_steps": 30, "auto_reset": True, "num_envs": num_envs},
        "regime": {"params": {"schedule": {"order": "cycle", "regimes": regimes}}},
    }
    assert run_experiment(ExperimentConfig.parse(document), tmp_path).steps == 30


class Trap(gym.Env):
    """Action 1 pays 1 at once. Action 0 pays nothing, and leads to where only it is allowed."""

    observation_space, action_space = spaces.Discrete(2), spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        self.place = 0
        return 0, {}

    def step(self, action):
        has_ended, self.place = bool(action or self.place), 1
        return 1, float(action), has_ended, False, {"action_mask": [True, False]}


def test_dqn_does_not_count_on_the_value_of_an_action_that_is_ruled_out():
    params = {"net_arch": [], "learning_rate": 0.05, "target_update_interval": 20, "train_freq": 1}
    learner = DQN(Trap.observation_space, Trap.action_space, 0, **params)
    learner.weights["q_net.q_net.0.weight"].detach()[1, 1] = 100  # Never tried, so never corrected.
    learner.learn(Ongoing(Trap()), 400)
    assert learner.act(0) == 1


@pytest.mark.parametrize("mask", [[1, 0], "01100", {"a": [1]}, [[1, 0], [1]]])
def test_mask_that_does_not_fit_is_refused_with_the_way_out(mask):
    arguments = Strict.observation_space, SPACES["discrete"], 0
    with pytest.raises(InvalidInput, match=r"each of its 5 options, or set the param use_masks"):
        PPO(*arguments).act([0, 0], {"action_mask": mask})
    assert PPO(*arguments, use_masks=False).act([0, 0], {"action_mask": mask}) in arguments[1]


def test_flat_mask_may_be_as_long_as_a_tuple_of_actions():
    actions = spaces.Tuple([spaces.Discrete(2), spaces.Box(-1, 1)])
    learner = PPO(Strict.observation_space, actions, 0)
    for mask in [0, 1], [1, 0]:
        assert mask[learner.act([0, 0], {"action_mask": mask})[0]]


def test_one_boolean_for_each_bit_is_refused_since_it_could_mean_may_or_must():
    with pytest.raises(InvalidInput, match="each of its 6 options"):
        PPO(Strict.observation_space, SPACES["bits"], 0).act([0, 0], {"action_mask": [True] * 3})


def test_row_of_a_batch_that_gave_no_mask_is_free():
    learner, seen = PPO(Strict.observation_space, SPACES["discrete"], 0), np.zeros((5, 2))
    info = {"action_mask": np.eye(5), "_action_mask": np.arange(5) < 2}
    free = learner.act_on_batch(seen)
    assert learner.act_on_batch(seen, info).tolist() == [-2, -1, *free[2:]]


def test_mask_that_allows_nothing_is_no_mask():
    learner = PPO(Strict.observation_space, SPACES["discrete"], 0)
    info = {"action_mask": np.zeros(5)}
    assert len({int(learner.act([0, 0], info, sample=True)) for _ in range(100)}) == 5
