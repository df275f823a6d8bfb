"""The notebook holds enough to do the science, and nothing that a text agent is not shown."""

import json
import random

import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence
from hypothesis import given, settings
from hypothesis import strategies as st

from examples.discoveryworld_solvers import SOLVERS, column, completion, rows_called
from worldbridge_servers.discoveryworld import make_world
from worldbridge_servers.discoveryworld.engine.game import Game
from worldbridge_servers.discoveryworld.notebook import COLUMNS, Notebook, name_code
from worldbridge_servers.discoveryworld.notebook_menu import NOTEBOOK_SLOTS
from worldbridge_servers.discoveryworld.readings import read_report

UNSEEN = [5_000_000, 6_000_000]


def notebook_world(scenario, **settings):
    settings = {"observations": "notebook", "actions": "notebook_menu", **settings}
    return make_world(scenario=scenario, **settings)


def do(env, *slots):
    return [env.step(NOTEBOOK_SLOTS.index(slot)) for slot in slots][-1][0]


@pytest.mark.parametrize("scenario", SOLVERS)
def test_a_script_that_reads_only_the_notebook_solves_unseen_worlds(scenario):
    assert completion(scenario, UNSEEN, episodes=40) == 1


@pytest.mark.parametrize(
    ("scenario", "difficulty"),
    [
        ("Plant Nutrients", "Easy"),
        ("Archaeology Dating", "Easy"),
        ("Small Skills: Pick and Place Test", "Normal"),
        ("Reactor Lab", "Normal"),
        ("Space Sick", "Normal"),
        ("Lost in Translation", "Challenge"),
    ],
)
def test_the_notebook_follows_from_the_text_and_the_actions_alone(
    scenario, difficulty, monkeypatch
):
    sent, act = [], Game.act
    monkeypatch.setattr(Game, "act", lambda *given: sent.append(given[2]) or act(*given))
    env = notebook_world(scenario, difficulty=difficulty, observations=["notebook", "text"])
    (observation, info), rng = env.reset(), random.Random(0)
    apart = Notebook()  # It is given JSON, and has no way to reach the world.
    for _ in range(300):
        ui = json.loads(observation["text"])
        in_dialog = env.get_data(["in_dialog"])["in_dialog"]
        apart.read(ui, in_dialog)
        assert data_equivalence(apart.observation(), observation["notebook"], exact=True)
        assert env.observation_space["notebook"].contains(observation["notebook"])
        slot = rng.choice(np.flatnonzero(info["action_mask"]))
        name = "" if in_dialog else NOTEBOOK_SLOTS[slot]
        if name.startswith("row_"):
            apart.point_at(apart.rows[int(name.removeprefix("row_"))])
        elif name.startswith("next_"):
            (apart.hold_next if name == "next_object" else apart.target_next)()
        observation, *_, info = env.step(slot)
        apart.note_action(
            json.loads(json.dumps(sent.pop())) if sent else None, info["action_valid"]
        )


def test_a_hidden_answer_changes_nothing_until_it_is_measured():
    plain, altered = (notebook_world("Archaeology Dating") for _ in range(2))
    page, _ = plain.reset()
    altered.reset()
    task = altered._game.task
    artifacts = task.scoringInfo["unknownArtifacts"]
    task.scoringInfo["targetArtifact"] = artifacts[
        1 - artifacts.index(task.scoringInfo["targetArtifact"]) % 2
    ]
    for artifact in artifacts:
        artifact.attributes["radiocarbonAge"] += 1000
    task.scoreCard.reverse()
    meter, rows = rows_called(page, "radiocarbon meter")[0], rows_called(page, "ancient artifact")
    for slot in [f"row_{meter}", "pickup", *(f"row_{row}" for row in rows)]:
        assert data_equivalence(do(plain, slot), do(altered, slot), exact=True)
    assert not data_equivalence(do(plain, "use"), do(altered, "use"), exact=True)


def test_a_row_has_the_number_that_was_reported_and_its_rank():
    env = notebook_world("Archaeology Dating", observations=["notebook", "text"])
    page = env.reset()[0]["notebook"]
    rows, ages = rows_called(page, "ancient artifact"), []
    do(env, f"row_{rows_called(page, 'radiocarbon meter')[0]}", "pickup")
    for row in rows:
        seen = do(env, f"row_{row}", "use")
        ages.append(int(json.loads(seen["text"])["lastActionMessage"].split()[-2]))
    page = seen["notebook"]
    scaled = column(page, "reading_0")[rows].astype(float)
    np.testing.assert_allclose(np.expm1(scaled / (1 - scaled)), ages, rtol=1e-4)
    assert list(column(page, "rank_0")[rows]) == [sorted(ages).index(age) - 1 for age in ages]
    assert column(page, "measured").sum() == 3
    assert not column(env.reset()[0]["notebook"], "measured").any()


def test_a_reading_is_of_the_thing_measured_whichever_way_round_they_were_named():
    env = make_world(
        scenario="Archaeology Dating", observations=["notebook", "text"], actions="json"
    )
    sides = json.loads(env.reset()[0]["text"])["nearbyObjects"]["objects"]
    uuids = {thing["name"]: thing["uuid"] for side in sides.values() for thing in side}
    meter, artifact = uuids["radiocarbon meter"], str(uuids["ancient artifact"])
    for verb, first in [
        ("TELEPORT_TO_OBJECT", meter),
        ("PICKUP", meter),
        ("TELEPORT_TO_OBJECT", artifact),
    ]:
        env.step({"action": verb, "arg1": first})
    page = env.step({"action": "USE", "arg1": artifact, "arg2": meter})[0]["notebook"]
    [measured] = np.flatnonzero(column(page, "measured"))
    assert measured in rows_called(page, "ancient artifact")


def test_the_task_names_a_key_that_has_since_rusted():
    page, _ = notebook_world("Small Skills: Pick and Place Test", world_seed=166).reset()
    [first], [second] = (np.flatnonzero(column(page, f"named_{n}")) for n in ("first", "second"))
    assert [first] == rows_called(page, "rusted key (heavily rusted)")
    assert [second] == rows_called(page, "jar")


def test_in_a_crowded_world_what_is_in_reach_always_has_a_row():
    env = notebook_world(
        "Lost in Translation", difficulty="Challenge", observations=["notebook", "text"]
    )
    (seen, info), rng, was_full = env.reset(), random.Random(1), False
    for _ in range(300):
        seen, *_, info = env.step(rng.choice(np.flatnonzero(info["action_mask"])))
        page, ui = seen["notebook"], json.loads(seen["text"])
        was_full |= bool(column(page, "known").all())
        in_reach = page["things"][column(page, "in_reach") == 1, COLUMNS.index("name_0") :].tolist()
        for thing in ui["inventoryObjects"] + ui["accessibleEnvironmentObjects"]:
            if thing["name"].endswith(("key", "flower", "mushroom", "door")):
                assert list(name_code(thing["name"])) in in_reach
    assert was_full


@pytest.mark.parametrize(
    ("report", "values"),
    [
        ("You use it on crystal 2.\nThe meter estimates an age of 150000 years.\n", {"": 150000}),
        ("As follows:\n- Channel 1: 0.30\n- barium: high\n", {"Channel 1": 0.3, "barium": 3}),
        ("The density of the crystal 1 appears to be approximately 7.5 grams.", {"": 7.5}),
        ("It reports a temperature of -20.50 degrees Celsius.", {"": -20.5}),
        ("The test ranges from 0 (none) to 10 (much). \n Nitrogen: 2.0\n", {"Nitrogen": 2}),
        ("The results are inconclusive.\n", {}),
    ],
)
def test_a_report_is_read_for_its_values_and_not_for_other_numbers(report, values):
    assert read_report(report) == values


@settings(derandomize=True, max_examples=100, deadline=None)
@given(
    st.dictionaries(st.from_regex(r"[A-Z][a-z]{0,5}( \d)?", fullmatch=True), st.floats(-1e9, 1e9))
)
def test_any_listed_number_is_read_back(values):
    assert (
        read_report("".join(f"- {label}: {value}\n" for label, value in values.items())) == values
    )
