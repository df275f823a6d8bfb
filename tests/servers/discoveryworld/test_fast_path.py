"""The fast path gives what the stock engine gives."""

import json
import random
import subprocess
import sys

import numpy as np
import pytest

from worldbridge_servers.discoveryworld.engine.game import Game, StockGame
from worldbridge_servers.discoveryworld.settings import SCENARIOS, Case

PAIRS = [(scenario, level) for scenario, levels in SCENARIOS.items() for level in levels]


def meddle(game, rng):
    """Random actions that mostly work: go to things of every kind, and do what they allow."""
    player = game.players[0]
    if player.isInDialog():
        options = player.getAgentInDialogWith().dialogTree.getCurrentDialog()[1]
        return {"chosen_dialog_option_int": rng.randint(1, max(len(options), 1))}
    carried = player.getInventory()
    ahead = player.getObjectsAgentFacing(respectContainerStatus=True)
    verbs = {
        "isMovable": "PICKUP",
        "isOpenable": rng.choice(["OPEN", "OPEN", "CLOSE"]),
        "isActivatable": "ACTIVATE",
        "isDialogable": "TALK",
        "isEdible": "EAT",
        "isReadable": "READ",
    }
    moves = [(v, t, None) for t in ahead for can, v in verbs.items() if t.attributes[can]]
    if carried and ahead:
        moves += [("USE", t, rng.choice(ahead)) for t in carried if t.attributes["isUsable"]][-4:]
        moves += [("PUT", rng.choice(carried), t) for t in ahead if t.attributes["isContainer"]]
        moves += [("DROP", rng.choice(carried), None)] * (rng.random() < 0.2)
    if moves and rng.random() < 0.65:
        verb, first, second = rng.choice(moves)
        return {"action": verb, "arg1": first.uuid, "arg2": second and second.uuid}
    if rng.random() < 0.1:
        return {"action": "MOVE_DIRECTION", "arg1": rng.choice(["north", "east", "south", "west"])}
    by_name = {}
    for thing in game.world.getAllWorldObjects():
        by_name.setdefault(thing.name, []).append(thing.uuid)
    return {"action": "TELEPORT_TO_OBJECT", "arg1": rng.choice(rng.choice(list(by_name.values())))}


def assert_same_play(fast, stock, steps, seed=0):
    rng = random.Random(seed)
    for step in range(steps):
        action = meddle(stock, rng)
        assert fast.act(0, action) == stock.act(0, action), (step, action)
        fast.tick()
        stock.tick()
        assert json.dumps(fast.observe(0)) == json.dumps(stock.observe(0)), (step, action)
        assert fast.scorecard() == stock.scorecard(), (step, action)
    np.testing.assert_array_equal(fast.draw(0), stock.draw(0))
    for ours, theirs in zip(fast.snapshot(), stock.snapshot(), strict=True):
        assert ours == theirs


def without_saving(stock):
    """Saving history is most of a stock tick, and drawing each object is its only effect."""
    world = stock.world
    world.saveWorldHistory = lambda: [thing.getSpriteName() for thing in world.getAllWorldObjects()]
    return stock


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("scenario", "difficulty"), PAIRS)
def test_every_scenario_plays_as_on_the_stock_engine(scenario, difficulty):
    case = Case(scenario, difficulty, 1)
    assert_same_play(Game(case), StockGame(case), steps=8)


@pytest.mark.parametrize(
    ("scenario", "difficulty"),
    [
        ("Space Sick", "Challenge"),
        ("Plant Nutrients", "Normal"),
        ("Combinatorial Chemistry", "Normal"),
        ("Lost in Translation", "Challenge"),
        ("It's (not) Rocket Science!", "Challenge"),
    ],
)
def test_long_play_stays_equal_as_characters_walk_and_things_grow(scenario, difficulty):
    case = Case(scenario, difficulty, 2)
    assert_same_play(Game(case), without_saving(StockGame(case)), steps=250)


@pytest.mark.parametrize("seed", [0, 77, 1_000_003])
@pytest.mark.parametrize("scenario", ["Plant Nutrients", "Archaeology Dating", "Reactor Lab"])
def test_worlds_that_follow_each_other_share_nothing(scenario, seed):
    case = Case(scenario, "Easy", seed)
    assert_same_play(Game(case), without_saving(StockGame(case)), steps=25, seed=seed)


def test_grass_that_nobody_has_seen_can_be_teleported_to():
    case = Case("Plant Nutrients", "Easy", 1)
    fast, stock = Game(case), without_saving(StockGame(case))
    for thing in stock.world.getAllWorldObjects()[::97]:
        for game in (fast, stock):
            game.act(0, {"action": "TELEPORT_TO_OBJECT", "arg1": str(thing.uuid)})
            game.tick()
        assert fast.observe(0) == stock.observe(0)


UNTOUCHED = """
import contextlib, io, json, sys
with contextlib.redirect_stdout(io.StringIO()):
    from discoveryworld.DiscoveryWorldAPI import DiscoveryWorldAPI
    api, seen = DiscoveryWorldAPI(), []
    api.loadScenario("Archaeology Dating", "Easy", 3)
    for action in json.load(sys.stdin):
        result = api.performAgentAction(0, action)
        api.tick()
        seen.append([result, api.getAgentObservation(0)["ui"]])
json.dump(seen, sys.stdout)
"""


def test_it_equals_the_authors_api_in_a_process_that_we_never_touched(tmp_path):
    game, rng, actions, seen = Game(Case("Archaeology Dating", "Easy", 3)), random.Random(0), [], []
    for _ in range(12):
        actions.append(meddle(game, rng))
        result = game.act(0, actions[-1])
        game.tick()
        seen.append([result, game.observe(0)])
    theirs = subprocess.check_output(
        [sys.executable, "-c", UNTOUCHED], input=json.dumps(actions), text=True, cwd=tmp_path
    )
    assert json.loads(theirs) == seen
