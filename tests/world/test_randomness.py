"""Each world has `np.random` and `random` to itself."""

import pickle
import random
from random import choice, gauss

import gymnasium as gym
import numpy as np
import pytest
import scipy.stats
from numpy.random import standard_normal

import worldbridge
from worldbridge.worlds.making import make_world

DRAWS = {
    "np.random": lambda: np.random.rand() + np.random.randint(9),
    "a normal with a spare": standard_normal,
    "random": lambda: random.random() + random.getrandbits(3),
    "imported names": lambda: choice([1, 2, 3]) + gauss(0, 1),
    "scipy": lambda: scipy.stats.norm.rvs(),
}


class Draws(gym.Env):
    observation_space = action_space = gym.spaces.Discrete(1)

    def __init__(self, kind="np.random", seeds="never", quiet_steps=0):
        self.draw, self.seeds, self.quiet_steps = DRAWS[kind], seeds, quiet_steps
        if seeds == "when made":
            np.random.seed(5), random.seed(5)

    def reset(self, *, seed=None, options=None):
        if self.seeds == "in reset" and seed is not None:
            np.random.seed(seed), random.seed(seed)
        self.steps = 0
        return 0, {}

    def step(self, action):
        self.steps += 1
        return 0, float(self.draw()) if self.steps > self.quiet_steps else 0.0, False, False, {}


@pytest.fixture(autouse=True)
def _unseeded_process():
    """As in a new worker. Its worlds would start from a seed that the process has been given."""
    np.random.seed(None), random.seed(None)


def alone(seed, steps=5, **settings):
    env = Draws(**settings)
    env.reset(seed=seed)
    return [env.step(0)[1] for _ in range(steps)]


def in_turn(worlds, steps=5):
    for seed, world in enumerate(worlds):
        world.reset(seed=seed)
    return np.transpose([[world.step(0)[1] for world in worlds] for _ in range(steps)]).tolist()


@pytest.mark.parametrize("kind", DRAWS)
@pytest.mark.parametrize("seeds", ["in reset", "when made"])
def test_a_world_that_seeds_draws_what_it_would_in_a_process_of_its_own(kind, seeds):
    worlds = [make_world(Draws, {"kind": kind, "seeds": seeds}) for _ in range(3)]
    assert in_turn(worlds) == [alone(seed, kind=kind, seeds=seeds) for seed in range(3)]


@pytest.mark.parametrize("kind", DRAWS)
def test_a_world_that_only_draws_follows_its_resets_seed_however_late_it_starts(kind):
    def rewards(count):
        worlds = [make_world(Draws, {"kind": kind, "quiet_steps": 300}) for _ in range(count)]
        return [each[300:] for each in in_turn(worlds, 320)]

    three = rewards(3)
    assert rewards(2) == three[:2]
    assert three[0] != three[1]


@pytest.mark.parametrize("kind", DRAWS)
def test_a_world_neither_moves_its_hosts_generators_nor_is_moved_by_them(kind):
    def draws(world):
        np.random.seed(1), random.seed(1)
        return [(world and world.step(0)[1], DRAWS[kind]()) for _ in range(5)]

    world = make_world(Draws, {"kind": kind, "seeds": "in reset"})
    world.reset(seed=9)
    own, hosts = zip(*draws(world), strict=True)
    assert list(hosts) == [drawn for _, drawn in draws(None)]
    assert list(own) == alone(9, kind=kind, seeds="in reset")


def test_a_batch_gives_the_same_numbers_with_any_number_of_workers():
    def rewards(workers):
        envs = worldbridge.launch_vector(Draws, 3, workers=workers, kind="imported names")
        envs.reset(seed=4)
        drawn = [envs.step(np.zeros(3, int))[1].tolist() for _ in range(4)]
        envs.close()
        return drawn

    assert rewards(1) == rewards(3)


def test_a_seed_that_a_module_sets_as_it_loads_holds_in_its_launch(tmp_path):
    (tmp_path / "seeded_at_import.py").write_text(
        f"import numpy as np\nfrom {__name__} import Draws\nnp.random.seed(5)\n"
    )
    with worldbridge.launch(f"{tmp_path}/seeded_at_import.py:Draws") as env:
        env.reset(seed=0)
        assert [env.step(0)[1] for _ in range(5)] == alone(0, seeds="when made")


def test_the_global_generators_can_still_be_copied():
    make_world(Draws)
    copied, draw = pickle.loads(pickle.dumps((np.random.mtrand._rand, random.random)))
    assert copied.rand() == np.random.rand()
    assert draw is random.random
