"""Many remote worlds as one Gymnasium vector env."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from worldbridge.client.env import require_one_agent
from worldbridge.client.episodes import Actions, Agents, in_place_fields
from worldbridge.client.lending import Lender, buffers_for
from worldbridge.client.remote import Remote
from worldbridge.client.results import Results
from worldbridge.client.session import Session
from worldbridge.client.stepping import BatchSteps
from worldbridge.client.worlds import RemoteWorlds
from worldbridge.protocol import wire
from worldbridge.protocol.errors import InvalidInput
from worldbridge.protocol.generic_bases import AnyVectorEnv
from worldbridge.protocol.layouts import COPY, view
from worldbridge.worlds.attributes import BatchAttributes
from worldbridge.worlds.batch import Options, Seeds, rows_to_reset, spread_seeds

Batch = tuple[Any, NDArray[np.float64], NDArray[np.bool_], NDArray[np.bool_], dict[str, Any]]


class RemoteVector(Remote, BatchAttributes, AnyVectorEnv):
    """What is the same whether a vector env's rows are worlds or agents."""

    _results: Results

    def __init__(self, worlds: RemoteWorlds, mode: AutoresetMode, rows_per_world: int) -> None:
        super().__init__(worlds)
        self._agents = Agents(worlds.description)
        self._rows = worlds.rows(rows_per_world)
        self.num_envs = worlds.count * rows_per_world
        self.autoreset_mode = self.metadata["autoreset_mode"] = mode
        self.single_observation_space, self.single_action_space = self._agents.spaces()[0]
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self._take = COPY if worlds.options.copy else view
        self._has_started = False
        # A Python world says itself whether it can step before a reset.
        self._can_step = worlds.description.python and not worlds.description.multi_agent

    def step(self, actions: Any) -> Batch:
        self.step_async(actions)
        return self.step_wait()

    def step_async(self, actions: Any) -> None:
        """Start a step and return at once, so that a learner can compute while the worlds step."""
        if not self._can_step:
            raise InvalidInput("call reset before step, and again after a step that failed.")
        each = self._agents.split(actions, self.action_space, self.num_envs)
        self._worlds.start_step(self._step_requests, each)

    def step_wait(self, timeout: float | None = None) -> Batch:
        """The results of the step that `step_async` started. A timeout ends the sessions."""
        if self._worlds.awaited != "step":
            raise InvalidInput("call step_async before step_wait.")
        results = self._results
        results.forget_infos()
        # If one world fails, the others' results are lost, and with them their episodes' ends.
        self._has_started = self._can_step = False
        self._read_steps(timeout)
        self._has_started = self._can_step = True
        return self._step_observations(), *results.scores(), self._merged_infos()

    def reset(self, *, seed: Seeds = None, options: Options = None) -> Any:
        """Reset the worlds. `options` may be a list, with an item for each."""
        self.reset_async(seed, options)
        return self.reset_wait()

    def reset_async(self, seed: Seeds = None, options: Options = None) -> None:
        """Start a reset and return at once."""
        raise NotImplementedError

    def reset_wait(self, timeout: float | None = None) -> tuple[Any, dict[str, Any]]:
        """The results of the reset that `reset_async` started. A timeout ends the sessions."""
        if self._worlds.awaited != "reset":
            raise InvalidInput("call reset_async before reset_wait.")
        self._results.forget_infos()
        self._read_resets(timeout)
        self._has_started = self._can_step = True
        return self._observations(), self._merged_infos()

    def close(self, terminate: bool = False, **kwargs: Any) -> None:
        """Close the worlds. With `terminate`, one that is in a call is not waited for."""
        self.closed = True
        self._worlds.close(at_once=terminate)

    def _read_resets(self, timeout: float | None) -> None:
        raise NotImplementedError

    def _step_requests(self, actions: Actions) -> Mapping[Session, bytes]:
        raise NotImplementedError

    def _read_steps(self, timeout: float | None) -> None:
        raise NotImplementedError

    def _shape(self, per_world: list[Any]) -> Any:
        return per_world

    def render(self) -> tuple[Any, ...]:
        return tuple(self._worlds.render())

    def _observations(self) -> Any:
        return self._results.observations.batch(self._take)

    def _step_observations(self) -> Any:
        return self._observations()

    def _merged_infos(self) -> dict[str, Any]:
        return self._results.merged_infos(self.infos_as_given)


class RemoteVectorEnv(RemoteVector):
    """A vector env whose worlds run in other processes. Its results are `SyncVectorEnv`'s."""

    def __init__(self, worlds: RemoteWorlds, mode: AutoresetMode) -> None:
        require_one_agent(worlds)
        super().__init__(worlds, mode, rows_per_world=1)
        layout: Any = self._agents.observation_layouts[0]
        # A partial reset after a loan costs a round trip, and with no autoreset they are many.
        lends = worlds.options.copy and mode is not AutoresetMode.DISABLED
        buffers = buffers_for(layout, self.num_envs) if lends else 1
        self._steps = steps = BatchSteps(worlds, self._agents, mode, buffers)
        self._results, self._ended = steps.results, steps.arrays.ended
        self._lender, self._buffer, self._is_lent = None, 0, False
        if buffers > 1 and steps.is_all_in_place:
            self._lender = Lender(steps.arrays, (self.num_envs, *layout.shape), layout.dtype)

    def reset_async(self, seed: Seeds = None, options: Options = None) -> None:
        seeds = spread_seeds(seed, self.num_envs)
        chosen, each = rows_to_reset(options, self.num_envs, self._has_started)
        if len(chosen) < self.num_envs:
            self._recover_observations()
        rows = {s: [row for row in chosen if row in own] for s, own in self._rows.items()}
        self._start_resets({session: own for session, own in rows.items() if own}, seeds, each)
        if self._is_lent:
            self._use_buffer(0)

    def _get_turns(self) -> list[Any]:
        # With each observation, which a partial reset returns for the worlds that it leaves alone.
        self._recover_observations()
        observations = self._results.observations
        return [
            (ended, [observations.row(row)] * self._has_started)
            for row, ended in enumerate(self._ended.tolist())
        ]

    def _set_turns(self, turns: list[Any]) -> None:
        # In format 1, a batch with wrappers was saved as single envs, which have no turns.
        turns = [turn or (False, None) for turn in turns]
        self._recover_observations()
        self._ended[:] = [ended for ended, _ in turns]
        for row, (_, observation) in enumerate(turns):
            if isinstance(observation, bytes):  # As in format 1.
                self._results.observations.store([row], observation, b"")
            elif observation:
                self._results.observations.samples[row] = observation[0]

    def _start_resets(
        self, rows: Mapping[Session, list[int]], seeds: Sequence[Any], options: Sequence[Any]
    ) -> None:
        requests = {s: self._steps.reset_request(s, own, seeds, options) for s, own in rows.items()}
        self._worlds.scatter(requests, "reset")
        self._resetting = rows

    def _read_resets(self, timeout: float | None) -> None:
        rows, read = self._resetting, self._steps.read_reset
        self._worlds.gather(rows, "outcome", lambda s, reply: read(rows[s], reply), timeout)

    def _step_requests(self, actions: Actions) -> Mapping[Session, bytes]:
        if self.autoreset_mode is AutoresetMode.DISABLED and True in self._ended.tobytes():
            raise InvalidInput(
                f"world {self._ended.argmax()} has ended: reset it, with reset_mask."
            )
        if not self._lender:
            return self._steps.step_requests(actions, 0)
        requests = self._steps.step_requests(actions, buffer := self._lender.free_buffer())
        self._use_buffer(buffer)
        return requests

    def _read_steps(self, timeout: float | None) -> None:
        self._worlds.gather(self._rows, "outcome", self._steps.read_step, timeout)
        if self._results.finals and True in self._ended.tobytes():
            left = {s: ended for s, own in self._rows.items() if (ended := self._steps.ended(own))}
            self._start_resets(left, [None] * self.num_envs, [None] * self.num_envs)
            self._read_resets(timeout)

    def _step_observations(self) -> Any:
        if self._lender and self._buffer and self._steps.was_all_in_place:
            self._is_lent = True
            return self._lender.lend(self._buffer)
        return self._observations()

    def _use_buffer(self, buffer: int) -> None:
        self._buffer, self._is_lent = buffer, False
        self._results.observations.records = self._steps.arrays.observations[buffer]

    def _recover_observations(self) -> None:
        """Have the workers repeat what was lent, since the caller may have written to that."""
        if self._is_lent:
            request = wire.step_fields(in_place_fields(None, 0, repeat=True))
            self._worlds.scatter(dict.fromkeys(self._rows, request), "step")
            self._worlds.gather(self._rows, "outcome", lambda *_: None)
            self._use_buffer(0)
