"""Keeps each session of a pool busy with whichever of its worlds have an action."""

import copy
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from time import monotonic
from typing import Any, NamedTuple

import numpy as np

from worldbridge.client.episodes import Actions
from worldbridge.client.session import SECONDS_BETWEEN_CHECKS, Session
from worldbridge.client.stepping import BatchSteps
from worldbridge.protocol.errors import BridgeError, InvalidInput, SimulatorError
from worldbridge.transport.shared_memory import can_spin_for, spin_for_any
from worldbridge.transport.waiting import wait_for_any

# If this process was suspended, a response may still be on its way through gRPC's threads.
_GRACE_SECONDS = 0.5


class _Call(NamedTuple):
    name: str
    rows: Sequence[int]
    due: float


class Dispatcher:
    """A session has one call under way at a time. Actions that come meanwhile make up its next.

    Args:
        steps: The batch's requests and results.
        timeout: The seconds that each call may take.
    """

    def __init__(self, steps: BatchSteps, timeout: float) -> None:
        self._steps, self._timeout = steps, timeout
        self._session_of = [session for session, rows in steps.rows.items() for _ in rows]
        self._by_transport = {session.transport: session for session in steps.rows}
        self._spins, self._next_check = all(map(can_spin_for, self._by_transport)), 0.0
        self._calls: dict[Session, _Call] = {}
        self._queued: dict[Session, dict[int, Any]] = {}
        self._are_arrays = True
        """Every queued action is a row of an array."""
        self.ready: deque[int] = deque()
        """The rows whose results have come, oldest first."""
        self.has_started = False

    def reset(self, seeds: Sequence[Any], options: Sequence[Any]) -> None:
        """Start to reset every world, after the calls under way, whose results are dropped."""
        steps = self._steps
        requests = [steps.reset_request(*each, seeds, options) for each in steps.rows.items()]
        self.has_started, self._queued = False, {}
        self.settle()
        self.ready.clear()
        steps.results.forget_infos()
        for (session, rows), request in zip(steps.rows.items(), requests, strict=True):
            steps.results.clear_scores(rows)
            steps.arrays.ended[rows.start : rows.stop] = False
            self._send(session, "reset", rows, request)
        self.has_started = True

    def step(self, rows: list[int], actions: Actions) -> None:
        """Start to step these rows, or queue their actions."""
        session = self._session_of[rows[0]]
        own = self._steps.rows[session]
        try:
            if session not in self._calls and rows == list(own):
                self._send(session, "step", own, self._steps.step_request(session, own, actions))
                return
            self._queue(rows, actions)
            for session in [each for each in self._queued if each not in self._calls]:
                self._send_queued(session)
        except BaseException as error:
            self._give_up(error)
            raise

    def collect(self, wait: bool) -> None:
        """Take the responses that have come. With `wait`, there is at least one."""
        try:
            while self._calls:
                transports = [session.transport for session in self._calls]
                answered = spin_for_any(transports, wait) if self._spins else []
                if not (answered or (self._spins and not wait)):
                    answered = wait_for_any(transports, SECONDS_BETWEEN_CHECKS * wait)
                for transport in answered:
                    self._receive(self._by_transport[transport])
                if (now := monotonic()) > self._next_check:
                    self._next_check = now + SECONDS_BETWEEN_CHECKS
                    for session in self._steps.rows:
                        session.require_alive()
                oldest, call = next(iter(self._calls.items()), (None, None))
                if oldest and call and now > call.due:
                    self._receive(oldest, _GRACE_SECONDS)
                    break
                if answered or not wait:
                    break
        except BaseException as error:
            self._give_up(error)
            raise

    def settle(self) -> None:
        """Wait until every action that was given has been taken. The results stay `ready`."""
        while self._calls and not any(session.has_ended for session in self._calls):
            # After a failure, what the other calls give is dropped, and so are their errors.
            with suppress(*(() if self.has_started else (SimulatorError, InvalidInput))):
                self.collect(wait=True)

    def _send(self, session: Session, name: str, rows: Sequence[int], request: bytes) -> None:
        session.send(request, name)
        self._calls[session] = _Call(name, rows, monotonic() + self._timeout)

    def _queue(self, rows: list[int], actions: Actions) -> None:
        is_array = isinstance(actions, np.ndarray)
        self._are_arrays = is_array and (self._are_arrays or not self._queued)
        # Copied, since the caller goes on to reuse its arrays.
        kept = actions.copy() if is_array else copy.deepcopy(actions)
        for row, action in zip(rows, kept, strict=True):
            self._queued.setdefault(self._session_of[row], {})[row] = action

    def _send_queued(self, session: Session) -> None:
        queued, own = self._queued.pop(session), self._steps.rows[session]
        rows = own if len(queued) == len(own) else sorted(queued)
        actions: Actions = [queued[row] for row in rows]
        if self._are_arrays and len({action.dtype for action in actions}) == 1:
            actions = np.array(actions)
        self._send(session, "step", rows, self._steps.step_request(session, rows, actions))

    def _receive(self, session: Session, timeout: float | None = None) -> None:
        steps, (name, rows, _) = self._steps, self._calls.pop(session)
        reply = session.receive("outcome", timeout)
        if name == "step":
            steps.read_step(session, reply, rows)
        else:
            steps.read_reset(steps.ended(rows) or rows, reply)
        if steps.resets_on_end and (ended := steps.ended(rows)):
            # The simulator leaves autoreset to its client.
            none = [None] * len(self._session_of)
            self._send(session, "reset", rows, steps.reset_request(session, ended, none, none))
            return
        self.ready.extend(rows)
        if session in self._queued:
            self._send_queued(session)

    def _give_up(self, error: BaseException) -> None:
        """Some worlds' results are lost. Unless a world only raised, so are the sessions."""
        self.has_started, self._queued = False, {}
        if not isinstance(error, SimulatorError | InvalidInput):
            self._calls = {}
            for session in self._steps.rows:
                session.abandon_call(error if isinstance(error, BridgeError) else None)
