"""Scripted solvers for three tasks. They read only the notebook, and use only its menu.

python -m examples.discoveryworld_solvers

Each is a generator that yields the names of slots. `page` always holds the latest observation.
"""

import numpy as np

from worldbridge_servers.discoveryworld import make_world
from worldbridge_servers.discoveryworld.notebook import COLUMNS, STATUS, name_code
from worldbridge_servers.discoveryworld.notebook_menu import NOTEBOOK_SLOTS

NAME = slice(COLUMNS.index("name_0"), None)
# The soil meter lists titanium, potassium, barium, lithium and thorium. These are their options.
NUTRIENT_OPTIONS = [1, 0, 4, 2, 3]


def column(page, name):
    return page["things"][:, COLUMNS.index(name)]


def rows_called(page, name):
    return np.flatnonzero((page["things"][:, NAME] == name_code(name)).all(axis=1))


def pick_and_place(page):
    yield f"row_{column(page, 'named_first').argmax()}"
    yield "pickup"
    yield f"row_{column(page, 'named_second').argmax()}"
    yield "put"


def archaeology(page):
    yield f"row_{rows_called(page, 'radiocarbon meter')[0]}"
    yield "pickup"
    for row in rows_called(page, "ancient artifact"):
        yield f"row_{row}"
        yield "use"
    yield f"row_{rows_called(page, 'flag')[0]}"
    yield "pickup"
    yield f"row_{column(page, 'reading_0').argmax()}"
    yield "drop"


def plant_nutrients(page):
    yield f"row_{rows_called(page, 'soil nutrient meter')[0]}"
    yield "pickup"
    for row in rows_called(page, "soil"):
        yield f"row_{row}"
        if column(page, "shares_tile")[row]:  # Something grows in it.
            yield "use"
            levels = [column(page, f"reading_{number}")[row] for number in range(5)]
    yield f"row_{rows_called(page, 'soil nutrient controller')[0]}"
    yield "talk"
    assert page["status"][STATUS.index("in_dialog")]
    yield NOTEBOOK_SLOTS[NUTRIENT_OPTIONS[np.argmax(levels)]]


SOLVERS = {
    "Small Skills: Pick and Place Test": pick_and_place,
    "Plant Nutrients": plant_nutrients,
    "Archaeology Dating": archaeology,
}


def solve(env, solver):
    """Play one episode. True if its task was completed successfully."""
    page, info = env.reset()
    for slot in solver(page):
        observation, _, terminated, truncated, info = env.step(NOTEBOOK_SLOTS.index(slot))
        page.update(observation)
        if terminated or truncated:
            break
    return info["success"]


def completion(scenario, world_seeds, episodes):
    """The share of episodes that the scenario's solver completes, on worlds drawn from a range."""
    env = make_world(
        scenario=scenario, world_seeds=world_seeds, observations="notebook", actions="notebook_menu"
    )
    env.reset(seed=0)
    return np.mean([solve(env, SOLVERS[scenario]) for _ in range(episodes)])


if __name__ == "__main__":
    for scenario in SOLVERS:
        print(f"{scenario}: {completion(scenario, [1_000_001, 2_000_000], 200):.0%}")
