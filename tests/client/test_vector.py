import contextlib
from functools import partial

import gymnasium as gym
import numpy as np
import psutil
import pytest
from gymnasium import spaces
from gymnasium.utils.env_checker import data_equivalence
from gymnasium.vector import AutoresetMode, SyncVectorEnv

import worldbridge
from tests.plain_server import plain_server
from tests.processes import eventually
from tests.worlds import TROUBLE, Echo, Troubled, Windy, every_space
from worldbridge import InvalidInput, SimulatorDied, SimulatorError

REGULAR = ["box", "scalar", "image", "offset", "grid", "bits", "unsorted", "numbered"]
TAXI = "Taxi-v4" if "Taxi-v4" in gym.registry else "Taxi-v3"
WORLDS = {
    "cartpole": partial(gym.make, "CartPole-v1", max_episode_steps=15),
    "blackjack": partial(gym.make, "Blackjack-v1"),
    "taxi": partial(gym.make, TAXI, max_episode_steps=7),
    "regular": lambda: Echo(spaces.Dict({name: every_space()[name] for name in REGULAR})),
    "ragged": lambda: Echo(spaces.Tuple([every_space()[name] for name in ("text", "sequence")])),
}


def run(envs, steps=40):
    envs.action_space.seed(0)
    moments = [envs.reset(seed=5, options={"tag": 1})]
    for step in range(steps):
        moments.append(envs.step(envs.action_space.sample()))
        mask = moments[-1][2] | moments[-1][3]
        if envs.metadata["autoreset_mode"] is AutoresetMode.DISABLED and mask.any():
            moments.append(envs.reset(options={"reset_mask": mask}))
        if step % 9 == 0:
            seeds = [None, *range(1, envs.num_envs)]
            mask = np.arange(envs.num_envs) % 3 != 1
            moments.append(envs.reset(seed=seeds, options={"reset_mask": mask}))
    return moments


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("world", WORLDS)
def test_results_equal_sync_vector_envs_bit_for_bit(world, mode):
    lane = "grpc" if world in ("cartpole", "ragged") else "local"
    expected = run(SyncVectorEnv([WORLDS[world]] * 3, autoreset_mode=mode))
    envs = worldbridge.launch_vector(WORLDS[world], 3, autoreset_mode=mode, workers=2, lane=lane)
    with contextlib.closing(envs):
        assert data_equivalence(run(envs), expected, exact=True)


@pytest.mark.parametrize("mode", AutoresetMode)
def test_a_server_that_holds_one_world_a_session_makes_a_batch_too(mode):
    with plain_server() as address:
        singles = SyncVectorEnv([lambda: worldbridge.connect(address)] * 3, autoreset_mode=mode)
        envs = worldbridge.connect_vector(address, 3, autoreset_mode=mode, workers=1)
        with contextlib.closing(singles), contextlib.closing(envs):
            assert data_equivalence(run(envs), run(singles), exact=True)


def test_make_vec_spreads_worlds_over_several_servers(worldbridge_server):
    addresses = [worldbridge_server(Troubled).address for _ in range(2)]
    envs = gym.make_vec("worldbridge:worldbridge/Remote-v0", 4, address=addresses, workers=1)
    with contextlib.closing(envs):
        servers = [psutil.Process(int(pid)).ppid() for pid in envs.reset()[1]["pid"]]
        assert servers[0] == servers[1] != servers[2] == servers[3]
        assert envs.step([0] * 4)[0].tolist() == [[1]] * 4


@pytest.mark.parametrize(("other", "what"), [(Echo, "spaces"), (partial(Windy, 9.0), "starting")])
def test_unlike_servers_are_refused(other, what, worldbridge_server):
    addresses = [worldbridge_server(world).address for world in (Windy, other)]
    with pytest.raises(InvalidInput, match=f"differ in their {what}"):
        worldbridge.connect_vector(addresses, 2)


def test_every_world_is_configured_read_and_restored(lane):
    with contextlib.closing(worldbridge.launch_vector(Windy, 3, lane=lane)) as envs:
        envs.reset(seed=0)
        envs.configure({"wind": 100.0})
        state, ahead = envs.get_state(), envs.step([0, 0, 0])[0]
        assert envs.get_data(["position"]) == [{"position": each} for each in ahead[:, 0]]
        assert ahead.min() > 50
        envs.set_state(state)
        assert np.array_equal(envs.step([0, 0, 0])[0], ahead)
        envs.set_state(state)
        assert not envs.reset(options={"reset_mask": np.array([True, False, False])})[0].any()


def test_a_restored_world_is_reset_only_if_it_had_ended_when_it_was_saved():
    with contextlib.closing(worldbridge.launch_vector(Echo, 2, workers=1)) as envs:
        envs.reset(seed=0)
        moments = [(envs.get_state(), envs.step([0, 0])[1].tolist()) for _ in range(4)]
        for state, rewards in moments[::-1] + moments[::2]:
            envs.set_state(state)
            assert envs.step([0, 0])[1].tolist() == rewards


def test_every_world_closes_though_a_step_is_under_way_and_a_close_fails(lane, tmp_path, capfd):
    marker = tmp_path / "marker"
    envs = worldbridge.launch_vector(Troubled, 4, workers=2, closed_marker=str(marker), lane=lane)
    envs.reset()
    envs.step_async([TROUBLE["slow"]] * 4)
    envs.close()
    assert marker.read_text() == "closed " * 4
    assert eventually(lambda: "the disk is full" in capfd.readouterr().err)


def test_send_and_receive_can_be_called_apart_but_only_in_order(lane):
    with contextlib.closing(worldbridge.launch_vector(Troubled, 2, lane=lane)) as envs:
        envs.reset()
        with pytest.raises(InvalidInput, match="step_async before"):
            envs.step_wait()
        for wrong in ([0], np.array([0, 0, 0]), 0):
            with pytest.raises(InvalidInput, match="the action"):
                envs.step_async(wrong)
        envs.step_async([TROUBLE["slow"]] * 2)
        for too_soon in (envs.reset, partial(envs.step, [0, 0]), partial(envs.get_data, ["pid"])):
            with pytest.raises(InvalidInput, match="step_wait"):
                too_soon()
        assert envs.step_wait()[0].tolist() == [[1], [1]]


def test_one_worlds_failure_leaves_no_stale_reply_in_another(lane):
    with contextlib.closing(worldbridge.launch_vector(Troubled, 2, workers=2, lane=lane)) as envs:
        envs.reset()
        with pytest.raises(SimulatorError, match="the pole fell"):
            envs.step([TROUBLE["raise"], TROUBLE["slow"]])
        with pytest.raises(InvalidInput, match="every world needs a reset"):
            envs.reset(options={"reset_mask": np.array([True, False])})
        assert envs.reset()[0].tolist() == [[0], [0]]
        with pytest.raises(SimulatorDied, match="code 7"):
            envs.step([TROUBLE["die"], TROUBLE["sleep"]])
        with pytest.raises(SimulatorDied, match="code 7"):
            envs.reset()
