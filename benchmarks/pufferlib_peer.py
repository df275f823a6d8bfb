"""PufferLib's multiprocessing batch, the fastest other way to run Python envs in other processes.

`make benchmark` unpacks its vectorisation core into a folder of its own, without the old NumPy and
Gymnasium that it asks for.
"""

import contextlib
import itertools
import sys
import time
from pathlib import Path

from gymnasium.vector.utils import batch_space

from benchmarks.timing import Stepper, actions_of

FOLDER = Path(__file__).parents[1] / ".tools/pufferlib"
# Its workers spin for half a second after each step, which would slow whatever is timed next.
SETTLE_SECONDS = 0.65


def is_installed():
    return (FOLDER / "pufferlib").is_dir()


@contextlib.contextmanager
def pufferlib_stepper(make, count, workers, batch_size=None, copy=True):
    """Its results are views of shared memory. With `copy` they become the caller's, as ours are.

    It forks its workers, so open it before any gRPC session.
    """
    if str(FOLDER) not in sys.path:
        sys.path.append(str(FOLDER))
    import pufferlib.emulation
    import pufferlib.vector

    def emulated(buf=None, seed=0):
        return pufferlib.emulation.GymnasiumPufferEnv(env_creator=make, buf=buf)

    size = batch_size or count
    envs = pufferlib.vector.make(
        emulated,
        backend=pufferlib.vector.Multiprocessing,
        num_envs=count,
        num_workers=workers,
        batch_size=size,
        overwork=True,
        sync_traj=size == count,
    )
    samples = actions_of(batch_space(make().action_space, size))
    # In the type that it stores, so that it has nothing to convert.
    actions = itertools.cycle([next(samples).astype(envs.actions.dtype) for _ in range(256)])

    def step():
        observations, rewards, terminated, truncated, _ = envs.step(next(actions))
        if copy:
            observations.copy(), rewards.copy(), terminated.copy(), truncated.copy()
        return terminated, truncated

    def step_batch():
        step()
        return size

    def step_one():
        terminated, truncated = step()
        if terminated[0] or truncated[0]:
            step()
        return 1

    with contextlib.closing(envs):
        envs.reset(0)
        time.sleep(SETTLE_SECONDS)
        yield Stepper(step_batch if count > 1 else step_one, SETTLE_SECONDS)
