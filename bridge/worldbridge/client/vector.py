"""Many remote worlds as one Gymnasium vector env."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium.error import CustomSpaceError
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space, iterate
from numpy.typing import NDArray

from worldbridge.client.batches import Observations
from worldbridge.client.env import require_one_agent
from worldbridge.client.episodes import RESTART, Agents, read_infos, read_scores
from worldbridge.client.remote import Remote
from worldbridge.client.session import Reply, Session
from worldbridge.client.worlds import RemoteWorlds
from worldbridge.protocol import wire
from worldbridge.protocol.errors import InvalidInput
from worldbridge.protocol.generated import simulator_pb2 as pb
from worldbridge.protocol.generic_bases import AnyVectorEnv
from worldbridge.protocol.layouts import ArrayLayout
from worldbridge.worlds.attributes import BatchAttributes
from worldbridge.worlds.batch import Options, Seeds, rows_to_reset, spread_seeds
from worldbridge.worlds.infos import merge_infos

Batch = tuple[Any, NDArray[np.float64], NDArray[np.bool_], NDArray[np.bool_], dict[str, Any]]

_RESET_ON_END = pb.Step(reset_on_end=True).SerializeToString()


class RemoteVector(Remote, BatchAttributes, AnyVectorEnv):
    """What is the same whether a vector env's rows are worlds or agents."""

    def __init__(self, worlds: RemoteWorlds, mode: AutoresetMode, rows_per_world: int) -> None:
        super().__init__(worlds)
        self._agents = Agents(worlds.description)
        self._observation_layout = self._agents.observation_layouts[0]
        self._action_layout = self._agents.action_layouts[0]
        sizes = [session.worlds * rows_per_world for session in worlds.sessions]
        bounds = itertools.pairwise(itertools.accumulate(sizes, initial=0))
        self._rows = dict(zip(worlds.sessions, itertools.starmap(range, bounds), strict=True))
        self.num_envs = sum(sizes)
        self.autoreset_mode = self.metadata["autoreset_mode"] = mode
        self.single_observation_space, self.single_action_space = self._agents.spaces()[0]
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self._observations = Observations(
            self._observation_layout, self.num_envs, self._agents.form
        )
        self._has_started = False
        # A Python world says itself whether it can step before a reset.
        self._can_step = worlds.description.python and not worlds.description.multi_agent
        self._forget_outcomes()

    def step(self, actions: Any) -> Batch:
        self.step_async(actions)
        return self.step_wait()

    def step_async(self, actions: Any) -> None:
        """Start a step and return at once, so that a learner can compute while the worlds step."""
        if not self._can_step:
            raise InvalidInput("call reset before step, and again after a step that failed.")
        self._worlds.scatter(self._step_requests(self._split(actions)), "step")

    def step_wait(self, timeout: float | None = None) -> Batch:
        """The results of the step that `step_async` started. A timeout ends the sessions."""
        if self._worlds.awaited != "step":
            raise InvalidInput("call step_async before step_wait.")
        self._forget_outcomes()
        # If one world fails, the others' results are lost, and with them their episodes' ends.
        self._has_started = self._can_step = False
        self._read_steps(timeout)
        self._has_started = self._can_step = True
        scores = self._rewards, self._terminated, self._truncated
        return self._observations.batch(), *scores, self._merged_infos()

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
        self._forget_outcomes()
        self._read_resets(timeout)
        self._has_started = self._can_step = True
        return self._observations.batch(), self._merged_infos()

    def close(self, terminate: bool = False, **kwargs: Any) -> None:
        """Close the worlds. With `terminate`, one that is in a call is not waited for."""
        self.closed = True
        self._worlds.close(at_once=terminate)

    def _read_resets(self, timeout: float | None) -> None:
        raise NotImplementedError

    def _step_requests(self, actions: Any) -> dict[Session, bytes]:
        raise NotImplementedError

    def _read_steps(self, timeout: float | None) -> None:
        raise NotImplementedError

    def _shape(self, per_world: list[Any]) -> Any:
        return per_world

    def render(self) -> tuple[Any, ...]:
        return tuple(self._worlds.render())

    def _split(self, actions: Any) -> NDArray[Any] | list[Any]:
        """An array that is already packed actions, or else a list of them, still unchecked."""
        layout = self._action_layout
        if (
            type(actions) is np.ndarray
            and isinstance(layout, ArrayLayout)
            and (actions.dtype, actions.shape) == (layout.dtype, (self.num_envs, *layout.shape))
            and layout.in_range(actions)
        ):
            return actions
        try:
            rows = list(iterate(self.action_space, actions))
        except (TypeError, KeyError, IndexError, ValueError, CustomSpaceError):
            rows = []
        if len(rows) != self.num_envs:
            raise InvalidInput(
                f"the actions must be a batch of {self.num_envs}: {self.action_space}"
            )
        return rows

    def _request(self, actions: NDArray[Any] | list[Any], rest: bytes) -> bytes:
        if isinstance(actions, np.ndarray):
            return wire.step_request(actions.tobytes(), b"", rest)
        return self._agents.step_request([self._action_layout] * len(actions), actions, rest)

    def _forget_outcomes(self) -> None:
        self._rewards = np.zeros(self.num_envs)
        self._terminated = np.zeros(self.num_envs, np.bool_)
        self._truncated = np.zeros(self.num_envs, np.bool_)
        self._infos: dict[int, dict[str, Any]] = {}
        self._finals: dict[int, dict[str, Any]] = {}

    def _take(self, rows: Sequence[int], reply: Reply, observed: list[int] | None = None) -> None:
        """Keep the observations and infos of these rows."""
        outcome = reply[0].outcome
        seen = rows if observed is None else observed
        self._observations.store(seen, reply[1], outcome.verbatim_observations)
        if outcome.infos:
            self._infos.update(zip(rows, read_infos(outcome, len(rows)), strict=True))

    def _take_step(
        self, rows: Sequence[int], reply: Reply, observed: list[int] | None = None
    ) -> list[int]:
        """Keep a step's results, and give the rows whose episodes it ended."""
        self._take(rows, reply, observed)
        rewards, terminated, truncated = read_scores(reply[0].outcome, len(rows))
        where = slice(rows.start, rows.stop) if isinstance(rows, range) else rows
        self._rewards[where] = rewards
        ended: set[int] = set()
        for flags, column in (terminated, self._terminated), (truncated, self._truncated):
            for row in itertools.compress(rows, flags) if True in flags else ():
                column[row] = True
                ended.add(row)
        if ended and self.autoreset_mode is AutoresetMode.SAME_STEP:
            for row in ended:
                final = self._observations.row(row)
                self._finals[row] = {"final_obs": final, "final_info": self._infos.pop(row, {})}
        return sorted(ended)

    def _merged_infos(self) -> dict[str, Any]:
        infos = self._infos
        for row, final in self._finals.items():
            infos[row] = final | infos.get(row, {})
        if not infos:
            return {}
        rows = sorted(infos)
        return merge_infos(rows, [infos[row] for row in rows], self.num_envs, self.infos_as_given)


class RemoteVectorEnv(RemoteVector):
    """A vector env whose worlds run in other processes. Its results are `SyncVectorEnv`'s."""

    def __init__(self, worlds: RemoteWorlds, mode: AutoresetMode) -> None:
        require_one_agent(worlds)
        super().__init__(worlds, mode, rows_per_world=1)
        self._ended: dict[Session, list[int]] = {session: [] for session in self._rows}

    def reset_async(self, seed: Seeds = None, options: Options = None) -> None:
        seeds = spread_seeds(seed, self.num_envs)
        chosen, each = rows_to_reset(options, self.num_envs, self._has_started)
        rows = {s: [row for row in chosen if row in own] for s, own in self._rows.items()}
        self._start_resets({session: own for session, own in rows.items() if own}, seeds, each)

    def _get_turns(self) -> list[Any]:
        # With each observation, which a partial reset returns for the worlds that it leaves alone.
        return [
            (row in self._ended[session], [self._observations.row(row)] * self._has_started)
            for session, own in self._rows.items()
            for row in own
        ]

    def _set_turns(self, turns: list[Any]) -> None:
        # In format 1, a batch with wrappers was saved as single envs, which have no turns.
        turns = [turn or (False, None) for turn in turns]
        self._ended = {s: [row for row in own if turns[row][0]] for s, own in self._rows.items()}
        for row, (_, observation) in enumerate(turns):
            if isinstance(observation, bytes):  # As in format 1.
                self._observations.store([row], observation, b"")
            elif observation:
                self._observations.put(row, observation[0])

    def _start_resets(
        self, rows: Mapping[Session, list[int]], seeds: Sequence[Any], options: Sequence[Any]
    ) -> None:
        requests = {
            session: self._agents.reset_request(
                {row - self._rows[session].start: (seeds[row], options[row]) for row in own}
            )
            for session, own in rows.items()
        }
        self._worlds.scatter(requests, "reset")
        self._resetting = rows

    def _read_resets(self, timeout: float | None) -> None:
        def read(session: Session, reply: Reply) -> None:
            rows = self._resetting[session]
            self._ended[session] = sorted({*self._ended[session]} - {*rows})
            self._take(rows, reply)

        self._worlds.gather(self._resetting, "outcome", read, timeout)

    def _step_requests(self, actions: Any) -> dict[Session, bytes]:
        requests = {}
        for session, rows in self._rows.items():
            rest = _RESET_ON_END if self.autoreset_mode is AutoresetMode.SAME_STEP else b""
            if ended := self._ended[session]:
                if self.autoreset_mode is not AutoresetMode.NEXT_STEP:
                    raise InvalidInput(f"world {ended[0]} has ended: reset it, with reset_mask.")
                if len(rows) == 1:
                    requests[session] = RESTART
                    continue
                rest = pb.Step(reset_instead=[r - rows.start for r in ended]).SerializeToString()
            requests[session] = self._request(actions[rows.start : rows.stop], rest)
        return requests

    def _read_steps(self, timeout: float | None) -> None:
        self._worlds.gather(self._rows, "outcome", self._read_step, timeout)
        if self._finals and (left := {s: rows for s, rows in self._ended.items() if rows}):
            self._start_resets(left, [None] * self.num_envs, [None] * self.num_envs)
            self._read_resets(timeout)

    def _read_step(self, session: Session, reply: Reply) -> None:
        rows, outcome = self._rows[session], reply[0].outcome
        if len(rows) == 1 and self._ended[session]:
            self._take(rows, reply)
            self._ended[session] = []
            return
        ended = self._ended[session] = self._take_step(rows, reply)
        if ended and outcome.HasField("next_episodes"):
            self._take(ended, (outcome.next_episodes, outcome.next_episodes.observations))
            self._ended[session] = []
