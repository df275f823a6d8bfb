"""Steps whose actions and results are in the arrays that a batch shares with its client.

A request is turned into a function once, with all its views made, and that is called at each step.
Whatever the arrays cannot hold goes back to the ordinary answer, and so do its errors.
"""

import operator
import struct
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any

from worldbridge.protocol import wire
from worldbridge.protocol.arrays import (
    IN_PLACE_DTYPES,
    StepArrays,
    batch_writer,
    sample_bytes,
)
from worldbridge.protocol.data_types import dtype_of
from worldbridge.protocol.errors import InvalidInput, SimulatorError
from worldbridge.protocol.generated import simulator_pb2 as pb
from worldbridge.protocol.layouts import DiscreteLayout, Layout
from worldbridge.protocol.rows import pack_rows
from worldbridge.server.single_agent import SingleAgentWorlds, advance
from worldbridge.server.worlds import Parts
from worldbridge.transport.shared_memory import map_file

_MOST_BUFFERS = 64
_UNFIT = (struct.error, TypeError, ValueError, OverflowError)


class InPlaceWorlds(SingleAgentWorlds):
    """A batch of Gymnasium envs that also takes `UseArrays` and `Step.in_place`."""

    _arrays: StepArrays | None = None

    def use_arrays(self, request: pb.UseArrays, file: int) -> Parts:
        layout, rows = self._observation_layouts[0], request.first_row + len(self._worlds)
        if not (sample_bytes(layout) and rows <= request.rows and request.buffers <= _MOST_BUFFERS):
            raise InvalidInput(
                "arrays need observations of one size, a row for each world, and at most "
                f"{_MOST_BUFFERS} buffers."
            )
        self._layout, self._action_layout = layout, self._action_layouts[0]
        self._arrays = arrays = StepArrays(
            layout, self._action_layout, request.rows, request.buffers, partial(map_file, file)
        )
        self._first_row, self._may_cast = request.first_row, request.may_cast
        # Each row in each buffer, and some of the many runs of rows that a pool may step.
        most_blocks = (request.buffers + 1) * (len(self._worlds) + 1)
        self._block = lru_cache(most_blocks)(partial(_Block, layout, arrays))
        self._latest: Sequence[Any] = ()
        return [pb.Response(values=b"").SerializeToString()]

    def prepare_step(self, request: pb.Step) -> Callable[[], Parts]:
        """A function that answers this request, as often as it comes."""
        arrays, buffer = self._arrays, request.in_place.buffer
        if arrays is None or buffer >= len(arrays.observations):
            raise InvalidInput("a step in place needs use_arrays first, with enough buffers.")
        indices = self._stepping(request)
        rows = [self._first_row + index for index in indices]
        if request.in_place.repeat:
            return partial(self._repeat, self._block(buffer, rows[0], len(rows)))
        if self._may_cast:
            return self._batch_step(request, arrays, rows)
        if len(self._worlds) > 1 or request.reset_on_end or request.in_place.reset_ended:
            raise InvalidInput("several worlds, or autoreset, need arrays with may_cast.")
        return self._single_step(request, arrays, rows[0])

    def prepare_reset(self, request: pb.Reset) -> Callable[[], Parts]:
        """As `prepare_step`, for a reset in place."""
        if self._arrays is None or self._may_cast or not self._arrays.observations:
            raise InvalidInput("a reset in place needs use_arrays first, without may_cast.")
        write = self._layout.writer(self._arrays.observations[0], self._first_row)
        world, seed, options = self._starts(request)[0]
        if options is not None:
            raise InvalidInput("a reset in place takes no options.")

        def reset() -> Parts:
            start = world.reset(seed=seed, options=None)
            spaces = self._new_spaces()
            observation, info = start
            if spaces or not write(observation):
                return [*self._started([start]), spaces]
            return wire.in_place_response(self._pack_infos([info])) if info else []

        return reset

    def _single_step(self, request: pb.Step, arrays: StepArrays, row: int) -> Callable[[], Parts]:
        world, read_action = self._worlds[0], self._action_reader(request, arrays, row)
        write = self._layout.writer(arrays.observations[request.in_place.buffer], row)
        rewards, terminated, truncated = (
            each.data for each in (arrays.rewards, arrays.terminated, arrays.truncated)
        )
        is_replaced = self._watch.is_replaced if self._watch else bool

        def step() -> Parts:
            report = world.step(read_action())
            try:
                observation, rewards[row], terminated[row], truncated[row], info = report
                fits = write(observation) and not is_replaced()
            except _UNFIT:
                fits = False
            if not fits:
                return self._answer_step([world], [report], reset_on_end=False)
            return wire.in_place_response(self._pack_infos([info])) if info else []

        return step

    def _batch_step(
        self, request: pb.Step, arrays: StepArrays, rows: list[int]
    ) -> Callable[[], Parts]:
        worlds = [self._worlds[row - self._first_row] for row in rows]
        buffer, reset_on_end = request.in_place.buffer, request.reset_on_end
        write: Callable[..., bool]
        if rows[-1] - rows[0] == len(rows) - 1:
            where: Any = slice(rows[0], rows[-1] + 1)
            write = self._block(buffer, rows[0], len(rows)).write
        else:
            where, blocks = rows, [self._block(buffer, row, 1) for row in rows]
            write = partial(_write_each, blocks)
        read_actions = self._action_reader(request, arrays, where)
        ended, none_ended = arrays.ended, bytes(len(rows))
        resets_ended = request.in_place.reset_ended

        def step() -> Parts:
            had_ended = ended[where].tobytes()
            reports = advance(worlds, read_actions(), had_ended if resets_ended else ())
            try:
                observations, rewards, terminated, truncated, infos = zip(*reports)  # noqa: B905
                fits = write(observations, rewards, terminated, truncated)
            except _UNFIT:
                fits = False
            if not fits:
                return self._answer_step(worlds, reports, reset_on_end)
            self._latest = observations
            if any(terminated) or any(truncated):
                if reset_on_end:
                    return self._reset_ended(worlds, rows, buffer, reports)
                ended[where] = arrays.terminated[where] | arrays.truncated[where]
            elif had_ended != none_ended:
                ended[where] = False
            return wire.in_place_response(self._pack_infos(infos)) if any(infos) else []

        return step

    def _reset_ended(
        self, worlds: list[Any], rows: list[int], buffer: int, reports: list[Any]
    ) -> Parts:
        """The answer to a step in place that ended episodes, with `reset_on_end`."""
        blocks = {
            at: self._block(buffer, rows[at], 1)
            for at, report in enumerate(reports)
            if report[2] or report[3]
        }
        finals = b""
        if not all(block.write_final(reports[at][0]) for at, block in blocks.items()):
            with suppress(InvalidInput):
                last = [reports[at][0] for at in blocks]
                finals = pack_rows([self._layout] * len(last), last, "", self._form)[1]
            if not finals:
                return self._answer_step(worlds, reports, reset_on_end=True)
        infos = self._pack_infos([report[4] for report in reports])
        starts, fits = [worlds[at].reset() for at in blocks], True
        self._latest = latest = list(self._latest)
        for (at, block), (observation, _) in zip(blocks.items(), starts, strict=True):
            latest[at] = observation
            fits &= block.write_observations([observation])
        if not fits:
            following = self._started(starts)
        elif first_infos := self._pack_infos([info for _, info in starts]):
            following = wire.in_place_response(first_infos)
        else:
            return wire.in_place_response(infos, finals) if infos or finals else []
        return wire.in_place_response(infos, finals) + wire.next_episodes(following)

    def _repeat(self, block: "_Block") -> Parts:
        if len(self._latest) != len(self._worlds) or not block.write_observations(self._latest):
            raise SimulatorError("the last step's observations no longer fit their space.")
        return []

    def _action_reader(self, request: pb.Step, arrays: StepArrays, where: Any) -> Callable[[], Any]:
        """A function that gives a copy of one row's action, or of some rows' actions."""
        is_one, form = isinstance(where, int), request.in_place
        if not form.action_type:
            sent = partial(self._sent_actions, request)
            return (lambda: sent()[0]) if is_one else sent
        dtype = dtype_of(form.action_type)
        if arrays.action_shape is None or dtype not in IN_PLACE_DTYPES:
            raise InvalidInput(f"these arrays hold no actions of {dtype}.")
        actions = arrays.actions(dtype)
        if not is_one:
            is_view = isinstance(where, slice)
            return actions[where].copy if is_view else partial(operator.getitem, actions, where)
        if form.plain_integers:
            return actions[where, ...].item
        if isinstance(self._action_layout, DiscreteLayout):
            return partial(operator.getitem, actions, where)
        return actions[where, ...].copy


class _Block:
    """Writes the results of `count` neighbouring rows. Each writer says whether they fitted."""

    def __init__(self, layout: Layout, arrays: StepArrays, buffer: int, first: int, count: int):
        rows = slice(first, first + count)
        self.write_observations = batch_writer(layout, arrays.observations[buffer][rows])
        self.write_final = layout.writer(arrays.final_observations, first)
        numbers, flags = struct.Struct(f"{count}d"), struct.Struct(f"{count}?")
        self._write_rewards = partial(numbers.pack_into, arrays.rewards[rows].data, 0)
        self._write_terminated = partial(flags.pack_into, arrays.terminated[rows].data, 0)
        self._write_truncated = partial(flags.pack_into, arrays.truncated[rows].data, 0)

    def write(self, observations: Any, rewards: Any, terminated: Any, truncated: Any) -> bool:
        self._write_rewards(*rewards)
        self._write_terminated(*terminated)
        self._write_truncated(*truncated)
        return self.write_observations(observations)


def _write_each(blocks: list[_Block], *columns: Sequence[Any]) -> bool:
    return all(
        block.write(*(column[at : at + 1] for column in columns)) for at, block in enumerate(blocks)
    )
