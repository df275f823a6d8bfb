"""DiscoveryWorld as an ordinary env, in this process."""

import json
import os
import random
import subprocess
import sys

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence
from pettingzoo.test import parallel_api_test, parallel_seed_test

from worldbridge.protocol.errors import InvalidInput
from worldbridge_servers.discoveryworld import make_world
from worldbridge_servers.discoveryworld.menu import SLOTS

PICK_AND_PLACE = "Small Skills: Pick and Place Test"
WAIT = SLOTS.index("wait")


def play(env, steps, seed=0):
    rng = random.Random(seed)
    return [env.step(rng.randrange(21)) for _ in range(steps)]


@pytest.mark.filterwarnings("ignore:.*not having a spec")
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"world_seeds": [1, 99], "observations": "notebook", "actions": "notebook_menu"},
        {"actions": "panel", "observations": "panel"},
        {"actions": "json", "observations": ["text", "rgb"], "render_mode": "rgb_array"},
    ],
)
def test_gymnasium_accepts_it(settings):
    check_env(make_world(**settings))


def test_worlds_in_one_process_share_no_randomness_with_each_other_or_the_user():
    settings = {"scenario": "Space Sick", "difficulty": "Normal", "observations": "text"}
    alone, first, second = (make_world(**settings) for _ in range(3))
    alone.reset(seed=1)
    expected = play(alone, 60)
    before = random.getstate()
    first.reset(seed=2)
    second.reset()
    rng, interleaved = random.Random(0), []
    for _ in range(60):
        interleaved.append(first.step(rng.randrange(21)))
        second.step(WAIT)
    assert data_equivalence(interleaved, expected, exact=True)
    assert random.getstate() == before


QUIET = """
import sys, hashlib, json
from worldbridge_servers.discoveryworld import make_world
seen = []
for scenario in ("Space Sick", "Lost in Translation", "It's (not) Rocket Science!"):
    env = make_world(scenario=scenario, difficulty="Normal", observations="text",
                     render_mode="rgb_array")
    env.reset()
    seen += [env.step(step * 8 % 21)[0] for step in range(40)] + [env.get_data(["scorecard"])]
    env.render()
sys.stdout.write(hashlib.sha256(json.dumps(seen).encode()).hexdigest())
"""


def test_it_prints_nothing_leaves_no_files_and_ignores_the_environment(tmp_path):
    runs = [
        subprocess.run(
            [sys.executable, "-c", QUIET],
            env={**os.environ, "HOME": str(tmp_path), **extra},
            cwd=tmp_path,
            capture_output=True,
            text=True,
            check=True,
        )
        for extra in ({"PYTHONHASHSEED": "1"}, {"PYTHONHASHSEED": "2", "FRENCH": "1", "MARC": "1"})
    ]
    assert len(runs[0].stdout) == 64
    assert runs[0].stdout == runs[1].stdout
    assert runs[0].stderr == ""
    assert not list(tmp_path.iterdir())


def test_the_menu_is_enough_to_finish_a_task():
    env = make_world(scenario=PICK_AND_PLACE, observations="text")
    env.reset()
    slots = ["east", "north", "pickup", "east", "next_target", "put"]
    steps = [env.step(SLOTS.index(slot)) for slot in slots]
    _, _, terminated, truncated, info = steps[-1]
    assert terminated
    assert not truncated
    assert info["reward_components"] == {"progress": 0.5, "completion": 1.0, "action_validity": 0.0}
    assert sum(step[1] for step in steps) == 2.0


@pytest.mark.parametrize("scenario", ["Tutorial", "Reactor Lab", "Combinatorial Chemistry"])
@pytest.mark.parametrize(
    ("actions", "observations"), [("menu", "features"), ("notebook_menu", ["notebook", "features"])]
)
def test_a_masked_slot_is_always_refused_and_costs_a_little(scenario, actions, observations):
    env = make_world(scenario=scenario, max_steps=1500, actions=actions, observations=observations)
    _, info = env.reset()
    rng, refused = random.Random(0), 0
    for _ in range(1500):
        slot = rng.randrange(env.action_space.n)
        allowed = info["action_mask"][slot]
        observation, _, _, _, info = env.step(slot)
        assert env.observation_space.contains(observation)
        if not allowed:
            refused += 1
            assert not info["action_valid"], slot
            assert info["reward_components"]["action_validity"] == -0.05
    assert refused > 100


def test_a_score_that_starts_above_zero_is_not_paid_as_progress():
    env = make_world(scenario="Reactor Lab", difficulty="Normal", tier=1)
    env.reset()
    assert env.get_data(["scorecard"])["scorecard"][0]["scoreNormalized"] > 0
    _, reward, _, _, info = env.step(WAIT)
    assert reward == 0
    assert set(info) == {"action_mask"}


@pytest.mark.parametrize(
    ("settings", "limit"),
    [
        ({}, 100),
        ({"scenario": PICK_AND_PLACE}, 100),
        ({"scenario": "archaeology DATING", "difficulty": "normal"}, 1000),
        ({"max_steps": 3}, 3),
    ],
)
def test_an_episode_is_truncated_at_its_limit(settings, limit):
    env = make_world(**settings)
    env.reset()
    assert [env.step(WAIT)[3] for _ in range(limit)] == [False] * (limit - 1) + [True]


@pytest.mark.parametrize(
    "text",
    [
        "",
        "go north",
        "null",
        "7",
        "[" * 10_000,
        '{"action": "FLY"}',
        '{"action": "TELEPORT_TO_LOCATION", "arg1": []}',
        '{"action": "DISCOVERY_FEED_GET_ARTICLES"}',
    ],
    ids=lambda text: text[:40],
)
def test_text_that_is_no_action_is_an_invalid_action(text):
    env = make_world(actions="json")
    env.reset()
    _, reward, _, _, info = env.step(text)
    assert (reward, info["action_valid"]) == (-0.05, False)
    assert env.step({"action": "ROTATE_CW"})[4]["action_valid"]


@pytest.mark.parametrize("action", [21, -1, 1.0, True, "north", [1], None])
def test_what_is_not_a_slot_is_refused_and_never_cast(action):
    env = make_world()
    env.reset()
    with pytest.raises(InvalidInput, match="integer from 0 to 20"):
        env.step(action)


def test_looking_changes_nothing_and_the_answers_stay_out_of_sight():
    env = make_world(observations="text", render_mode="rgb_array")
    env.reset()
    observation, *_, info = env.step(SLOTS.index("read_feed"))
    assert json.loads(observation)["extended_action_message"]
    looked_at = make_world(observations="text", render_mode="rgb_array")
    looked_at.reset()
    data = looked_at.get_data(looked_at.data_keys)
    assert len(np.unique(looked_at.render())) > 20
    assert looked_at.step(SLOTS.index("read_feed"))[0] == observation
    assert data["scorecard"][0]["criticalHypotheses"][0] not in observation + str(info)
    assert len(data["known_actions"]) == 17


def test_each_episode_has_a_world_from_the_range_and_one_seed_gives_one_series():
    def series(seed):
        env = make_world(world_seeds=[7, 10], observations="text")
        return [env.reset(seed=seed), *(env.reset() for _ in range(30))]

    episodes = series(0)
    assert data_equivalence(episodes, series(0))
    assert not data_equivalence(episodes, series(1))
    texts = {info["world_seed"]: text for text, info in episodes}
    assert set(texts) == {7, 8, 9, 10}
    for seed, text in texts.items():
        assert text == make_world(world_seed=seed, observations="text").reset()[0]


def test_each_episode_has_one_of_several_scenarios_with_its_own_limit():
    env, limits = make_world(scenario=[PICK_AND_PLACE, "tutorial"]), {}
    env.reset(seed=0)
    while len(limits) < 2:
        index = env.reset()[1]["scenario_index"]
        limits[index] = limits.get(index) or next(n for n in range(1, 9999) if env.step(WAIT)[3])
    assert limits == {0: 100, 1: 1000}


def test_a_state_holds_the_world_that_was_drawn():
    env, copy = (make_world(world_seeds=[1, 1000], observations="text") for _ in range(2))
    env.reset(seed=3)
    play(env, 10)
    copy.set_state(env.get_state())
    assert data_equivalence(play(copy, 5), play(env, 5), exact=True)
    with pytest.raises(InvalidInput, match="this state is of"):
        make_world(world_seeds=[2000, 3000]).set_state(env.get_state())


def test_several_agents_get_new_worlds_too():
    env = make_world(difficulty="Normal", agents=2, world_seeds=[1, 1000])
    first, second, again = (env.reset(seed)[1]["agent_1"]["world_seed"] for seed in (0, None, 0))
    assert first == again != second


@pytest.mark.parametrize(("actions", "ends"), [("panel", True), ("json", False)])
def test_submit_ends_an_episode_only_with_a_panels_actions(actions, ends):
    env = make_world(actions=actions)
    env.reset()
    _, reward, terminated, _, _ = env.step({"action": "SUBMIT", "arg1": "done"})
    assert (reward, terminated) == (0 if ends else -0.05, ends)


def test_a_saved_state_goes_on_as_the_original_does():
    env, copy = (make_world(scenario="Space Sick", difficulty="Normal") for _ in range(2))
    env.reset()
    play(env, 50)
    copy.set_state(env.get_state())
    assert data_equivalence(play(copy, 30, seed=1), play(env, 30, seed=1), exact=True)
    with pytest.raises(InvalidInput, match="Space Sick"):
        make_world().set_state(env.get_state())


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"scenario": "Plant Nutrient"}, "Did you mean 'Plant Nutrients'"),
        ({"senario": "Tutorial"}, "Did you mean 'scenario'"),
        ({"scenario": "Tutorial", "difficulty": "Easy"}, "Set difficulty to 'Normal'"),
        ({"world_seed": -1}, "0 or more"),
        ({"world_seed": "1"}, "integer"),
        ({"world_seeds": 5}, r"\[FIRST, LAST\]"),
        ({"world_seeds": [1, 2, 3]}, r"\[FIRST, LAST\]"),
        ({"world_seeds": [9, 2]}, "last of world_seeds is an integer from 9"),
        ({"world_seeds": [-1, 2]}, "first of world_seeds"),
        ({"world_seeds": [0, 2**64]}, "last of world_seeds"),
        ({"scenario": []}, "no scenario"),
        ({"scenario": ["Proteomics", "Tutorial"], "difficulty": "Easy"}, "leave it out"),
        ({"observations": "panel"}, "actions='panel'"),
        ({"tier": 3}, "from 1 to 2"),
        ({"observations": ["text", "pixels"]}, "'pixels'"),
        ({"agents": 2}, "room for 1 of the 2"),
        ({"agents": 2, "scenario": "Tutorial"}, "room for 1 of the 2"),
        ({"agents": 4, "scenario": "Reactor Lab", "difficulty": "Normal"}, "room for 3 of the 4"),
    ],
)
def test_a_wrong_setting_is_named_with_a_way_out(settings, message):
    with pytest.raises(InvalidInput, match=message):
        make_world(**settings)


@pytest.mark.parametrize("scenario", ["Proteomics", "Space Sick"])
def test_pettingzoo_accepts_several_agents(scenario):
    def make():
        return make_world(scenario=scenario, difficulty="Normal", agents=3, max_steps=30)

    assert make().possible_agents == ["agent_0", "agent_1", "agent_2"]
    parallel_api_test(make(), num_cycles=40)
    parallel_seed_test(make, num_cycles=40)


def test_each_agent_answers_for_its_own_action():
    env = make_world(scenario="Archaeology Dating", difficulty="Normal", agents=2)
    env.reset()
    _, rewards, *_ = env.step({"agent_0": WAIT, "agent_1": SLOTS.index("drop")})
    assert rewards == {"agent_0": 0.0, "agent_1": -0.05}
