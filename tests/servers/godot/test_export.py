import json
import shutil
import subprocess
from contextlib import nullcontext

import gymnasium as gym
import numpy as np
import pytest
import stable_baselines3 as sb3
import torch
from gymnasium import spaces
from gymnasium.vector import SyncVectorEnv
from stable_baselines3.common.vec_env import DummyVecEnv, VecFrameStack, VecNormalize

from tests.servers.godot.projects import godot
from worldbridge.protocol.errors import InvalidInput
from worldbridge.train import ExperimentConfig, load_policy, run_experiment
from worldbridge.train.learners import SB3VecEnv
from worldbridge_servers.godot.export import export_model, export_run
from worldbridge_servers.godot.project import Project

OBSERVATIONS = {
    "plain": spaces.Box(-30, 50, (7,)),
    "flat": spaces.Dict(rays=spaces.Box(0, 9, (5,)), state=spaces.Discrete(3), z=spaces.Box(0, 1)),
    "nested": spaces.Dict(
        [
            ('wörld "1"', spaces.Tuple((spaces.Box(-9, 9, (3,)), spaces.Discrete(3, start=-1)))),
            ("agent", spaces.Dict(keys=spaces.MultiBinary(2), bag=spaces.MultiDiscrete([3, 3]))),
            ("bytes", spaces.Box(0, 255, (2,), np.uint8)),
        ]
    ),
}
ACTIONS = {
    "discrete": spaces.Discrete(5),
    "continuous": spaces.Box(-0.3, 1.7, (3,)),
    "choices": spaces.Dict([("turn", spaces.Discrete(3)), ("jump", spaces.Discrete(2))]),
    "mixed": spaces.Dict(
        [
            ("turn", spaces.Discrete(3)),
            ("legs", spaces.Dict(move=spaces.Box(0, 2, (2,)), jump=spaces.Discrete(2))),
        ]
    ),
}
RUNS = [
    "ppo-plain-discrete",
    "ppo-plain-continuous",
    "ppo-nested-choices",
    "ppo-nested-mixed",
    "dqn-plain-discrete",
    "dqn-nested-choices",
    "sac-plain-continuous",
    "sac-nested-mixed",
]
MODELS = ["PPO-flat-continuous", "SAC-plain-continuous", "DQN-flat-discrete", "PPO-nested-mixed"]
DECIDE = """extends SceneTree

func _init():
	var samples = load("res://addons/worldbridge/scene/samples.gd").new()
	for case in load("res://cases.gd").CASES:
		var policy = load("res://policies/%s.tres" % case["policy"])
		var space = case["observation_space"]
		var ticks = int(round(policy.interval * 60))
		print("case ", ticks, " ", policy.fit_error(space, case["action_space"]))
		for observation in case["observations"]:
			print("action ", _to_json(policy.decide(samples.conform(space, observation, ""))))
	quit()

# Godot 3's own JSON keeps only six decimals.
func _to_json(action):
	if action is int:
		return str(action)
	var parts = ""
	for item in action:
		if action is Dictionary:
			parts += ', "%s": %s' % [item, _to_json(action[item])]
		else:
			parts += ", %.9f" % item
	return ("{%s}" if action is Dictionary else "[%s]") % parts.substr(2)
"""


class Noise(gym.Env):
    def __init__(self, observations, actions):
        self.metadata = {"repeat_action": 7, "render_fps": 60 / 7}
        self.observation_space, self.action_space = OBSERVATIONS[observations], ACTIONS[actions]

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.observation_space.seed(0)
        return self.observation_space.sample(), {}

    def step(self, action):
        return self.observation_space.sample(), self.np_random.normal(), False, False, {}


def train(name, folder, more_params=(), **env):
    algorithm, observations, actions = name.split("-")
    pace = {"n_steps": 16} if algorithm == "ppo" else {"learning_starts": 40, "train_freq": 1}
    params = {"net_arch": [14, 9], "learning_rate": 0.02, "batch_size": 16, **pace}
    params.update(more_params)
    kwargs = {"observations": observations, "actions": actions}
    document = {
        "env": {"id": "tests.servers.godot.test_export:Noise", "kwargs": kwargs, **env},
        "algorithm": {"name": algorithm, "params": params | {"normalize_observations": True}},
        "rollout": {"window_steps": 48, "total_steps": 48},
        "run": {"name": name, "seed": 1},
    }
    config = ExperimentConfig.from_yaml(json.dumps(document))
    return run_experiment(config, output_dir=folder).trace_path


def make_model(name):
    """A user's own model, and its deterministic action for one of the world's observations."""
    algorithm, observations, actions = name.split("-")
    make = [lambda: Noise(observations, actions)]
    adapted = observations == "nested"
    inner = (
        SB3VecEnv(SyncVectorEnv(make, autoreset_mode="SameStep")) if adapted else DummyVecEnv(make)
    )
    keys = ["rays"] if observations == "flat" else None
    env = VecNormalize(inner, norm_obs_keys=keys, clip_obs=1.5)
    env.reset()
    for _ in range(20):
        env.step(np.array([env.action_space.sample()]))
    size = {} if algorithm == "PPO" else {"buffer_size": 1}
    model = getattr(sb3, algorithm)(
        "MultiInputPolicy" if keys else "MlpPolicy", env, seed=0, **size
    )
    if algorithm == "PPO":
        model.policy.action_net.weight.data *= 200

    def act(observation):
        seen = inner.observations.one_to_network(observation) if adapted else observation
        action = model.predict(env.normalize_obs(seen), deterministic=True)[0]
        return inner.actions.one_to_world(action) if adapted else action

    return model, act


def as_the_addon_has_it(space):
    if isinstance(space, spaces.Dict):
        # In another order than Python's, which must not matter.
        entries = {key: as_the_addon_has_it(space[key]) for key in reversed(space.spaces)}
        return {"kind": "dict", "entries": entries}
    if isinstance(space, spaces.Tuple):
        return {"kind": "tuple", "items": [as_the_addon_has_it(item) for item in space]}
    if isinstance(space, spaces.Discrete):
        return {"kind": "discrete", "n": space.n, "start": space.start}
    if isinstance(space, spaces.MultiDiscrete):
        return {"kind": "multi_discrete", "shape": space.shape, "n": space.nvec[0], "start": 0}
    if isinstance(space, spaces.MultiBinary):
        return {"kind": "multi_binary", "shape": space.shape}
    low, high = round(space.low.min().item(), 3), round(space.high.max().item(), 3)
    return {
        "kind": "box",
        "dtype": space.dtype.name,
        "shape": space.shape,
        "low": low,
        "high": high,
    }


def make_project(folder, version=4):
    (folder / "project.godot").write_text(f"config_version={version + 1}\n")
    Project.at(folder).install_addon()
    return folder


def decide(version, project, cases):
    """For each case of (policy, spaces, observations): its rate, its misfit and its actions."""
    listed = [
        {
            "policy": policy,
            "observation_space": as_the_addon_has_it(observation_space),
            "action_space": as_the_addon_has_it(action_space),
            "observations": observations,
        }
        for policy, observation_space, action_space, observations in cases
    ]
    literal = json.dumps(listed, default=lambda array: array.tolist(), ensure_ascii=False)
    (project / "cases.gd").write_text(f"const CASES = {literal}\n", encoding="utf-8")
    (project / "decide.gd").write_text(DECIDE)
    ended = subprocess.run(
        [godot(version), "--headless", "--path", project, "-s", "decide.gd"],
        capture_output=True,
        encoding="utf-8",
        timeout=60,
    )
    assert "ERROR" not in ended.stderr, ended.stderr[:2000]
    answers = []
    for kind, _, text in (line.partition(" ") for line in ended.stdout.splitlines()):
        if kind == "case":
            rate, _, misfit = text.partition(" ")
            answers.append((int(rate), misfit, []))
        elif kind == "action":
            answers[-1][2].append(json.loads(text))
    return answers


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    """The folder of exported policies, and for each its spaces, observations and actions."""
    project = make_project(tmp_path_factory.mktemp("project"))
    expected = {}
    for name in RUNS + MODELS:
        if name in RUNS:
            run = train(name, project / "runs")
            export_run(run, project)
            act = load_policy(run).act
        else:
            model, act = make_model(name)
            export_model(model, project, f"own {name}")
            name = f"own {name}"
        world = Noise(*name.split("-")[1:])
        world.observation_space.seed(1)
        observations = [world.observation_space.sample() for _ in range(1000)]
        case = name, world.observation_space, world.action_space, observations
        expected[name] = case, [act(observation) for observation in observations]
    return project / "policies", expected


@pytest.mark.parametrize("version", [4, 3])
def test_exported_policies_act_as_in_python_on_a_thousand_observations(version, exported, tmp_path):
    policies, expected = exported
    shutil.copytree(policies, make_project(tmp_path, version) / "policies")
    answers = decide(version, tmp_path, [case for case, _ in expected.values()])
    for (case, actions), (rate, misfit, decided) in zip(expected.values(), answers, strict=True):
        name, _, space, _ = case
        assert (rate, misfit) == (7, ""), name
        wanted, got = ([spaces.flatten(space, a) for a in each] for each in (actions, decided))
        assert len(np.unique(wanted, axis=0)) > 1, f"{name} always acts alike"
        np.testing.assert_allclose(got, wanted, atol=1e-5, rtol=0, err_msg=name)


@pytest.mark.parametrize("version", [4, 3])
def test_policy_that_does_not_fit_gives_both_spaces(version, tmp_path):
    path = export_model(make_model("SAC-plain-continuous")[0], make_project(tmp_path, version))
    path.with_stem("newer").write_text(path.read_text().replace("format = 2", "format = 3"))
    plain, continuous = OBSERVATIONS["plain"], ACTIONS["continuous"]
    cases = [
        ("policy", spaces.Box(0, 1, (8,)), ACTIONS["choices"], []),
        ("policy", plain, spaces.Box(-1, 1, (3,)), []),
        ("newer", plain, continuous, []),
    ]
    other, bounds, newer = (misfit for _, misfit, _ in decide(version, tmp_path, cases))
    assert "trained with observations (7 numbers) and actions (3 numbers from -0.3 to 1.7)" in other
    assert "agent has observations (8 numbers) and actions ([jump]: 1 choice from 0 to 1, " in other
    assert "3 numbers from -1 to 1" in bounds
    assert "format 3" in newer


def with_memory(model):
    model.policy.memory = torch.nn.LSTM(2, 2)
    return model


def own_model(env=None, policy="MlpPolicy", **policy_kwargs):
    env = env or Noise("plain", "discrete")
    return sb3.PPO(policy, env, n_steps=64, policy_kwargs=policy_kwargs)


def pictures():
    world = Noise("plain", "discrete")
    world.observation_space = spaces.Box(0, 255, (3, 36, 36), np.uint8)
    return world


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: own_model(pictures(), "CnnPolicy"), r"convolutional \(Conv2d\)"),
        (lambda: own_model(pictures()), "takes pictures"),
        (lambda: with_memory(own_model()), r"recurrent \(LSTM\)"),
        (lambda: own_model(activation_fn=torch.nn.GELU), "has a GELU layer"),
        (lambda: own_model(gym.wrappers.NormalizeObservation(pictures())), "NormalizeObservation"),
        (lambda: own_model(VecFrameStack(DummyVecEnv([pictures]), 2)), "through VecFrameStack"),
        (lambda: sb3.PPO("MlpPolicy", None, _init_setup_model=False), "has no env"),
    ],
)
def test_policy_that_the_addon_cannot_run_is_refused_by_name(make, message, tmp_path):
    with pytest.raises(InvalidInput, match=message):
        export_model(make(), make_project(tmp_path))
    assert not (tmp_path / "policies").exists()


class Masked(gym.Wrapper):
    """Rules out an action at the first reset, and never again."""

    def reset(self, **keywords):
        return self.env.reset(**keywords)[0], {"action_mask": np.arange(5) > 0}


class Flat(torch.nn.Flatten):
    def __init__(self, _space):
        super().__init__()


@pytest.mark.parametrize(
    ("params", "refusal"),
    [
        ({"memory": "lstm"}, "with LSTM memory.*memory: none"),
        ({"features": f"{__name__}:Flat"}, "with features of its own.*features: null"),
        ({}, "with action masks.*use_masks: false"),
        ({"use_masks": False, "memory": "none", "features": None}, None),
    ],
)
def test_a_run_that_the_game_would_play_otherwise_is_refused(params, refusal, tmp_path):
    run = train("ppo-plain-discrete", tmp_path, params, wrappers=[f"{__name__}:Masked"])
    with pytest.raises(InvalidInput, match=refusal) if refusal else nullcontext():
        export_run(run, make_project(tmp_path), ignore_wrappers=True)
    assert (tmp_path / "policies").exists() == (refusal is None)


def test_run_through_a_wrapper_is_exported_only_when_that_is_said_to_be_harmless(tmp_path):
    run = train(
        "ppo-plain-continuous", tmp_path, wrappers=["gymnasium.wrappers:NormalizeObservation"]
    )
    with pytest.raises(InvalidInput, match="trained through NormalizeObservation"):
        export_run(run, make_project(tmp_path))
    assert export_run(run, tmp_path, ignore_wrappers=True).is_file()


def test_export_writes_only_where_it_may(tmp_path):
    model = own_model()
    (tmp_path / "project.godot").write_text("config_version=5\n")
    with pytest.raises(InvalidInput, match="worldbridge godot install"):
        export_model(model, tmp_path)
    path = export_model(model, make_project(tmp_path))
    with pytest.raises(InvalidInput, match="cannot name a file"):
        export_model(model, tmp_path, "../outside")
    with pytest.raises(InvalidInput, match="Pass --replace"):
        export_model(model, tmp_path)
    assert export_model(model, tmp_path, replace=True) == path
