"""PufferLib's multiprocessing batch, the fastest other way to run Python envs in other processes.

`make benchmark` unpacks its vectorisation core into a folder of its own, without the old NumPy and
Gymnasium that it asks for.
"""

import contextlib
import itertools
import sys
from pathlib import Path

from gymnasium.vector.utils import batch_space

from benchmarks.timing import Stepper, actions_of, rate
from worldbridge.transport.processes import usable_cores

FOLDER = Path(__file__).parents[1] / ".tools/pufferlib"
# Its workers spin for half a second after each step, which would slow whatever is timed next.
SETTLE_SECONDS = 0.65
TRIAL_SECONDS = 0.5


def require_installed():
    if not (FOLDER / "pufferlib").is_dir():
        sys.exit("PufferLib is missing. Run `make .tools/pufferlib`.")


def fastest_pufferlib(make, count, copy=True, as_pool=False):
    """A stepper with the workers, and for a pool the batch size, that a trial finds best."""
    cores = usable_cores()
    workers = sorted(
        {n for n in (1, cores // 2, cores - 1, cores, 2 * cores) if n and count % n == 0}
    )
    settings = [(n, count) for n in workers if n <= cores]
    if as_pool:
        settings += [(n, count // parts) for n in workers for parts in (2, 4) if n % parts == 0]

    def trial(setting):
        with pufferlib_stepper(make, count, *setting, copy) as (step, _):
            rate(step, 0.05)
            return rate(step, TRIAL_SECONDS)

    best = max(settings, key=trial) if len(settings) > 1 else settings[0]
    return pufferlib_stepper(make, count, *best, copy)


@contextlib.contextmanager
def pufferlib_stepper(make, count, workers, batch_size=None, copy=True):
    """Its results are views of shared memory. With `copy` they become the caller's, as ours are.

    It forks its workers, so open it before any gRPC session.
    """
    require_installed()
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
        yield Stepper(step_batch if count > 1 else step_one, SETTLE_SECONDS)
