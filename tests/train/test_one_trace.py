"""Whatever the world, its wrappers, its route and its stop, a seed gives one trace."""

import contextlib
import os
import random
import signal
import subprocess
import sys

import pytest

import worldbridge
from tests.processes import ROOT
from tests.train.experiments import events_of, lines_of
from worldbridge.train import ExperimentConfig, run_experiment

DRAWS = 400 if os.environ.get("WORLDBRIDGE_ENDURANCE") else 20
OURS, GYM = "tests.train.stacks:", "gymnasium.wrappers:"

# Each with its kind of observation, and changes for regimes: in place, drifting and rebuilding.
CARTPOLE = [{"gravity": 20.0}, {"length": {"ramp": [0.3, 0.9]}}, {"sutton_barto_reward": True}]
WORLDS = {
    "CartPole-v1": ("box", CARTPOLE),
    "Pendulum-v1": ("box", [{"g": 3.0}, {"m": {"sine": [0.5, 2], "every": 2}}]),
    "Acrobot-v1": ("box", [{"torque_noise_max": 0.5}]),
    "Hopper-v5": ("box", [{"ctrl_cost_weight": 0.5}]),
    "FrozenLake-v1": ("choice", [{"is_slippery": False}, {"success_rate": 0.8}]),
    "Taxi-v4": ("choice", [{"is_rainy": True}]),
    "operations": ("box", [{"demand": 2.0}, {"price": {"ramp": [4, 6]}}]),
    f"{OURS}Drifter": ("box", [{"pull": 0.5}]),
    f"{OURS}SeedsItself": ("box", [{"pull": 0.5}]),
    f"{OURS}Stateless": ("box", [{"pull": 0.5}]),
    f"{OURS}normalized_cartpole": ("box", CARTPOLE),
    f"{OURS}scheduled_cartpole": ("box", None),
}
CONTINUOUS = ("Pendulum-v1", "Hopper-v5")
ANY_WRAPPERS = {
    f"{GYM}NormalizeReward": {},
    f"{GYM}RecordEpisodeStatistics": {},
    f"{GYM}StickyAction": {"repeat_action_probability": 0.4},
    f"{GYM}TimeLimit": {"max_episode_steps": 8},
    **{f"{OURS}{name}": {} for name in ("Bonus", "Scale", "Noisy", "Fatigue", "SavedFatigue")},
}
BOX_WRAPPERS = {
    f"{GYM}NormalizeObservation": {},
    f"{GYM}FrameStackObservation": {"stack_size": 3},
    f"{GYM}DelayObservation": {"delay": 2},
    f"{GYM}MaxAndSkipObservation": {"skip": 2},
}
WRAPPER_CHANGES = {f"{OURS}Bonus": {"bonus": 2.0}, f"{OURS}Scale": {"scale": 3.0}}
STOPPED_RUN = """
import os, signal, sys
from worldbridge.train import ExperimentConfig, run_experiment

document, folder, number, after, delay = sys.argv[1:]
signal.signal(signal.SIGALRM, lambda *_: os.kill(os.getpid(), int(number)))
timers = [float(delay)]


def on_progress(steps):
    if steps >= int(after) and timers:
        signal.setitimer(signal.ITIMER_REAL, timers.pop())


run_experiment(ExperimentConfig.from_yaml(document), folder, on_progress=on_progress)
signal.pause()
"""


def draw_document(chance):
    world = chance.choice(list(WORLDS))
    kind, changes = WORLDS[world]
    offered = ANY_WRAPPERS | (BOX_WRAPPERS if kind == "box" else {})
    if changes is None:  # Beneath a wrapper that skips, its clock would count other steps.
        del offered[f"{GYM}MaxAndSkipObservation"]
    names = chance.sample(list(offered), chance.randint(0, 4))
    wrappers = [{"name": name, "kwargs": offered[name]} for name in names]
    algorithms = ["random", f"{OURS}OwnLoop"] * 2
    algorithms += [] if world in CONTINUOUS else ["discrete_hill_climbing"] * 2
    algorithms += [{"name": "ppo", "params": {"n_steps": 16, "batch_size": 16, "n_epochs": 1}}]
    document = {
        "env": {"id": world, "wrappers": wrappers + [f"{OURS}Revealing"] * chance.randint(0, 1)},
        "algorithm": chance.choice(algorithms),
        "rollout": {
            "total_steps": 70,
            "window_steps": chance.choice([4, 9, 25]),
            "auto_reset": True,
            "num_envs": chance.choice([1, 1, 2, 3]),
        },
        "run": {"seed": chance.randrange(100), "checkpoint_seconds": chance.choice([0, 0, 0.005])},
    }
    if changes is not None and chance.random() < 0.85:
        changes = [{}, *changes, *(WRAPPER_CHANGES[n] for n in names if n in WRAPPER_CHANGES)]
        regimes = [
            {"regime_id": f"r{index}", "duration_steps": chance.randint(3, 20)}
            | chance.choice(changes)
            | chance.choice(changes)
            for index in range(chance.randint(2, 4))
        ]
        order = chance.choice(["once", "cycle", "random"])
        document["regime"] = {"params": {"schedule": {"regimes": regimes, "order": order}}}
    return ExperimentConfig.parse(document)


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
@pytest.mark.parametrize("draw", range(DRAWS))
def test_a_stopped_run_by_any_route_gives_the_unbroken_trace_or_a_break(draw, tmp_path):
    chance = random.Random(draw)
    config = draw_document(chance)
    world, route = config.env.id, chance.choice(["id", "launch", "address"])
    simulator = world
    has_schedule = config.schedule or world.endswith("scheduled_cartpole")
    if has_schedule and chance.random() < (0.5 if route == "id" else 0.1):
        config = config.updated({"probes.steps": 5})
    expected = lines_of(run_experiment(config, tmp_path / "whole").trace_path)[1:]

    with contextlib.ExitStack() as serving:
        if route == "address":
            exposed = ["pull", "sutton_barto_reward", "is_slippery", "success_rate", "is_rainy"]
            server = worldbridge.serve(world, expose=[*exposed, "ctrl_cost_weight"])
            world = serving.enter_context(server).address
        changes = {"env.id": None, f"env.{route}": world}
        config = config.updated(changes | {"env.workers": None if route == "id" else draw % 3 + 1})
        stop, after = (
            chance.choice(["longer", signal.SIGKILL, signal.SIGTERM]),
            chance.randint(1, 45),
        )
        if stop == "longer":
            run_experiment(config.updated({"rollout.total_steps": after}), tmp_path)
        else:
            arguments = [
                config.model_dump_json(),
                tmp_path,
                int(stop),
                after,
                chance.random() / 900,
            ]
            command = [sys.executable, "-c", STOPPED_RUN, *map(str, arguments)]
            assert subprocess.run(command, cwd=ROOT, timeout=120).returncode == -stop
        trace = run_experiment(config, tmp_path, resume=True).trace_path

    found, breaks = lines_of(trace)[1:], events_of(trace, "break")
    if not breaks:
        assert found == expected
        return
    [line] = breaks
    names = [wrapper.name for wrapper in config.env.wrappers]
    if line["world"] == "restored":
        assert f"{OURS}Fatigue" in names
        assert line["reason"].endswith("without the state of Fatigue")
    else:
        assert simulator.endswith("Stateless")
    steps = [[each for each in lines if "event" not in each] for lines in (found, expected)]
    before = line["step"] * config.rollout.num_envs
    assert steps[0][:before] == steps[1][:before]
    assert [(s["step"], s["regime"]) for s in steps[0]] == [
        (s["step"], s["regime"]) for s in steps[1]
    ]
