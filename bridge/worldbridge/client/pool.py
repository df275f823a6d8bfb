"""Many remote worlds, of which the first that are ready come back."""

from collections.abc import Mapping
from typing import Any, NoReturn, Self

import numpy as np
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space
from numpy.typing import ArrayLike

from worldbridge.client.dispatch import Dispatcher
from worldbridge.client.env import require_one_agent
from worldbridge.client.episodes import Agents
from worldbridge.client.group import TWO_THREADS
from worldbridge.client.remote import Remote
from worldbridge.client.stepping import BatchSteps
from worldbridge.client.vector import Batch
from worldbridge.client.worlds import RemoteWorlds
from worldbridge.protocol.errors import InvalidInput
from worldbridge.protocol.layouts import COPY
from worldbridge.worlds.attributes import BatchAttributes
from worldbridge.worlds.batch import Options, Seeds, rows_to_reset, spread_seeds

_NOT_STARTED = "call async_reset first, and again after a call that failed."


class RemotePool(Remote, BatchAttributes):
    """`num_envs` worlds that come back `batch_size` at a time, with EnvPool's interface.

    It is no Gymnasium `VectorEnv`, whose wrappers take each row for the same world at every step.
    `observation_space` and `action_space` are those of `batch_size` worlds.
    """

    def __init__(self, worlds: RemoteWorlds, mode: AutoresetMode, batch_size: int) -> None:
        require_one_agent(worlds)
        super().__init__(worlds)
        self.num_envs, self.batch_size = worlds.count, batch_size
        self.autoreset_mode = self.metadata["autoreset_mode"] = mode
        self._agents = Agents(worlds.description)
        self.single_observation_space, self.single_action_space = self._agents.spaces()[0]
        self.observation_space = batch_space(self.single_observation_space, batch_size)
        self.action_space = batch_space(self.single_action_space, batch_size)
        for session in worlds.sessions:
            session.watch_others()
        steps = BatchSteps(worlds, self._agents, mode)
        self._results, self._dispatcher = steps.results, Dispatcher(steps, worlds.options.timeout)
        worlds.settle = self._dispatcher.settle
        self._unanswered: set[int] = set()
        """The worlds that `recv` gave, and that have had no action since."""
        self._last_batch: list[int] = []
        self._every_row = np.ones(batch_size, np.bool_)
        self.closed = False

    def async_reset(self, *, seed: Seeds = None, options: Options = None) -> None:
        """Start to reset every world, and return at once.

        Args:
            seed: World i gets this plus i, or its own item of a list.
            options: For every world, or a list with an item for each.
        """
        if isinstance(options, Mapping) and "reset_mask" in options:
            raise InvalidInput(
                "a pool resets each world as its episode ends: leave out reset_mask."
            )
        seeds = spread_seeds(seed, self.num_envs)
        _, each = rows_to_reset(options, self.num_envs, has_started=False)
        self._claim()
        try:
            self._dispatcher.reset(seeds, each)
            self._unanswered, self._last_batch = set(), []
        finally:
            self._worlds.in_use.release()

    def recv(self) -> Batch:
        """Wait for the first `batch_size` worlds that are ready.

        Returns:
            What a vector env's `step` does. `info["env_id"]` has each row's world, in ascending
            order. A world that was just reset has a reward of 0.
        """
        dispatcher, results, size = self._dispatcher, self._results, self.batch_size
        self._claim()
        try:
            if not dispatcher.has_started:
                raise InvalidInput(_NOT_STARTED)
            if (coming := self.num_envs - len(self._unanswered)) < size:
                raise InvalidInput(
                    f"recv waits for {size} worlds, but only {coming} have an action. Send those "
                    f"of the worlds {sorted(self._unanswered)[:20]} first."
                )
            dispatcher.collect(wait=len(dispatcher.ready) < size)
            while len(dispatcher.ready) < size:
                dispatcher.collect(wait=True)
            self._last_batch = rows = sorted([dispatcher.ready.popleft() for _ in range(size)])
            self._unanswered.update(rows)
            where, arrays = np.array(rows), results.arrays
            info = results.merged_infos(self.infos_as_given, rows)
            info["env_id"], info["_env_id"] = where.astype(np.int32), self._every_row.copy()
            scores = arrays.rewards[where], arrays.terminated[where], arrays.truncated[where]
            return results.observations.batch(COPY, rows), *scores, info
        finally:
            self._worlds.in_use.release()

    def send(self, actions: Any, env_id: ArrayLike | None = None) -> None:
        """Start to step some of the worlds that `recv` gave, and return at once.

        Args:
            actions: A batch with an action for each of those worlds.
            env_id: The worlds, in any order. The default is those of the last `recv`.
        """
        self._claim()
        try:
            if not self._dispatcher.has_started:
                raise InvalidInput(_NOT_STARTED)
            rows = self._last_batch if env_id is None else _as_rows(env_id)
            if len(self._unanswered.intersection(rows)) < len(rows) or not rows:
                raise InvalidInput(
                    "send takes one action for each of some worlds that recv gave. Those that wait "
                    f"for one are {sorted(self._unanswered)[:20]}, and env_id is {rows[:20]}."
                )
            each = self._agents.split(actions, self.action_space, len(rows))
            self._unanswered.difference_update(rows)
            self._dispatcher.step(rows, each)
        finally:
            self._worlds.in_use.release()

    def reset(self, *, seed: Seeds = None, options: Options = None) -> tuple[Any, dict[str, Any]]:
        """`async_reset`, and then the observations and `info` of `recv`."""
        self.async_reset(seed=seed, options=options)
        observations, *_, info = self.recv()
        return observations, info

    def step(self, actions: Any, env_id: ArrayLike | None = None) -> Batch:
        """`send`, and then `recv`."""
        self.send(actions, env_id)
        return self.recv()

    @property
    def unwrapped(self) -> Self:
        return self

    @property
    def has_state(self) -> bool:
        return False

    def get_state(self) -> NoReturn:
        raise InvalidInput("a pool's worlds are at no one moment to save. Leave out batch_size.")

    def set_state(self, state: Any) -> NoReturn:
        self.get_state()

    def render(self) -> tuple[Any, ...]:
        return tuple(self._worlds.render())

    def close(self, terminate: bool = False) -> None:
        """Close the worlds. With `terminate`, one that is in a call is not waited for."""
        self.closed = True
        self._worlds.close(at_once=terminate)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _shape(self, per_world: list[Any]) -> Any:
        return per_world

    def _claim(self) -> None:
        for session in self._worlds.sessions:
            if session.has_ended:
                session.refuse()
        if not self._worlds.in_use.acquire(False):
            raise InvalidInput(TWO_THREADS)


def _as_rows(env_id: ArrayLike) -> list[int]:
    ids = np.asarray(env_id)
    if ids.ndim != 1 or ids.dtype.kind not in "iu":
        raise InvalidInput(f"env_id is a list of integers, as in recv's info, not {env_id!r}.")
    rows: list[int] = ids.tolist()
    return rows
