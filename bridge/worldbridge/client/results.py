"""The latest results of each row of a batch, whether they came in messages or in place."""

import itertools
from collections.abc import Sequence
from functools import cache, partial
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from worldbridge.client.episodes import read_infos, read_scores
from worldbridge.client.session import Reply
from worldbridge.protocol.arrays import StepArrays
from worldbridge.protocol.buffer import Buffer
from worldbridge.protocol.errors import SimulatorError
from worldbridge.protocol.generated import simulator_pb2 as pb
from worldbridge.protocol.layouts import COPY, Layout, Take, stack
from worldbridge.protocol.rows import Form, unpack_rows, view_records
from worldbridge.worlds.infos import merge_infos
from worldbridge.worlds.saved_values import to_saved


class Observations:
    """Kept packed where they came so, so that a batch is built in one pass."""

    def __init__(self, layout: Layout, arrays: StepArrays, form: Form) -> None:
        self._layout, self._size, self._form = layout, arrays.rows, form
        self.records: Any = arrays.observations[0]
        self.samples: dict[int, Any] = {}
        """The rows that are not in the records: verbatim ones, and those of no fixed size."""

    def store(self, rows: Sequence[int], packed: Buffer, verbatim: bytes) -> None:
        layout = self._layout
        if verbatim or self.records is None:
            samples = unpack_rows([layout] * len(rows), packed, verbatim, self._form)
            self.samples.update(zip(rows, samples, strict=True))
        else:
            self.records[index_of(rows)] = view_records(layout, len(rows), packed)
            self.note_packed(rows)

    def note_packed(self, rows: Sequence[int]) -> None:
        """These rows are now in the records."""
        for row in rows if self.samples else ():
            self.samples.pop(row, None)

    def row(self, row: int) -> Any:
        """A copy of one row's observation, in the form that its world gave."""
        if row in self.samples or self.records is None:
            return to_saved(self.samples.get(row))
        return self._layout.reader(self.records, row, COPY)()

    def batch(self, take: Take, rows: list[int] | None = None) -> Any:
        """All rows, with `take` of each array that is in the records, or else a copy of `rows`."""
        samples, layout = self.samples, self._layout
        if not samples:
            return layout.batch(
                self.records, take if rows is None else lambda each: each.take(rows, 0)
            )
        # `stack` copies regular samples, and leaves irregular ones as they are.
        is_copied = self.records is not None or _stacks_by_copying(layout.space)
        each = [
            samples[row] if is_copied and row in samples else self.row(row)
            for row in rows or range(self._size)
        ]
        try:
            if isinstance(layout.space, spaces.Discrete):
                cast = np.array(each).astype(layout.space.dtype, casting="same_kind")
                return cast.reshape(len(each))
            return stack(layout.space, each)
        except (TypeError, ValueError, KeyError, IndexError) as error:
            raise SimulatorError(
                f"the worlds' observations make no batch of {layout.space}: {error}"
            ) from None


class Results:
    """Observations, rewards, flags and infos.

    Args:
        layout: That of one observation.
        arrays: Where those of a fixed size are kept.
        form: What the simulator may send.
        keeps_finals: An ended row's observation and info go into its `info`, as `final_obs` and
            `final_info`.
    """

    def __init__(self, layout: Layout, arrays: StepArrays, form: Form, keeps_finals: bool) -> None:
        self.observations, self.arrays = Observations(layout, arrays, form), arrays
        self._layout, self._form, self._keeps_finals = layout, form, keeps_finals
        self._final_reader = cache(partial(layout.reader, arrays.final_observations, take=COPY))
        self._flags = arrays.terminated.data, arrays.truncated.data
        self.infos: dict[int, dict[str, Any]] = {}
        self.finals: dict[int, dict[str, Any]] = {}

    def scores(self) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
        """Copies of the rewards, `terminated` and `truncated`."""
        arrays = self.arrays
        return arrays.rewards.copy(), arrays.terminated.copy(), arrays.truncated.copy()

    def clear_scores(self, rows: Sequence[int]) -> None:
        arrays, where = self.arrays, index_of(rows)
        arrays.rewards[where] = arrays.terminated[where] = arrays.truncated[where] = False

    def forget_infos(self) -> None:
        self.infos, self.finals = {}, {}

    def take(self, rows: Sequence[int], reply: Reply, observed: list[int] | None = None) -> None:
        """Keep the observations and infos of these rows. `observed` has those with the former."""
        outcome = reply[0].outcome
        if outcome.in_place:
            self.observations.note_packed(rows)
        else:
            seen = rows if observed is None else observed
            self.observations.store(seen, reply[1], outcome.verbatim_observations)
        if outcome.infos:
            self.infos.update(zip(rows, read_infos(outcome, len(rows)), strict=True))

    def take_step(
        self, rows: Sequence[int], reply: Reply, observed: list[int] | None = None
    ) -> list[int]:
        """Keep the results of a step's message, and give the rows whose episodes it ended."""
        self.take(rows, reply, observed)
        rewards, terminated, truncated = read_scores(reply[0].outcome, len(rows))
        arrays, where = self.arrays, index_of(rows)
        arrays.rewards[where] = rewards
        arrays.terminated[where] = arrays.truncated[where] = False
        ended: set[int] = set()
        for flags, column in zip((terminated, truncated), self._flags, strict=True):
            for row in itertools.compress(rows, flags) if True in flags else ():
                column[row] = True
                ended.add(row)
        for row in ended if self._keeps_finals else ():
            self._keep_final(row, self.observations.row(row))
        return sorted(ended)

    def take_finals_in_place(self, rows: Sequence[int], outcome: pb.Outcome) -> None:
        """After `take` of a step in place, keep what its ended rows gave before their resets."""
        terminated, truncated = self._flags
        if not (ended := [row for row in rows if terminated[row] or truncated[row]]):
            return
        if verbatim := outcome.verbatim_observations:
            last = unpack_rows([self._layout] * len(ended), b"", verbatim, self._form)
        else:
            last = [self._final_reader(row)() for row in ended]
        for row, observation in zip(ended, last, strict=True):
            self._keep_final(row, observation)
        if outcome.HasField("next_episodes"):
            self.take(ended, (outcome.next_episodes, outcome.next_episodes.observations))

    def merged_infos(self, as_given: bool, rows: list[int] | None = None) -> dict[str, Any]:
        """Take out the infos of all rows, or of these, as one vector `info`."""
        infos = self.infos
        if not (infos or self.finals):
            return {}
        if rows is None and not infos and not any(f["final_info"] for f in self.finals.values()):
            return self._bare_finals()
        for row, final in self.finals.items():
            infos[row] = final | infos.get(row, {})
        self.finals = {}
        if rows is None:
            places = sorted(infos)
            return merge_infos(places, list(map(infos.pop, places)), self.arrays.rows, as_given)
        places = [at for at, row in enumerate(rows) if row in infos]
        return merge_infos(places, [infos.pop(rows[at]) for at in places], len(rows), as_given)

    def _bare_finals(self) -> dict[str, Any]:
        """What `merge_infos` would give when no world has an info, in a third of the time."""
        last, mask = np.empty(self.arrays.rows, object), np.zeros(self.arrays.rows, np.bool_)
        while self.finals:
            row, final = self.finals.popitem()
            last[row], mask[row] = final["final_obs"], True
        return {"final_obs": last, "_final_obs": mask, "final_info": {}, "_final_info": mask.copy()}

    def _keep_final(self, row: int, observation: Any) -> None:
        self.finals[row] = {"final_obs": observation, "final_info": self.infos.pop(row, {})}


def index_of(rows: Sequence[int]) -> Any:
    """The quickest index of these rows in an array."""
    return slice(rows.start, rows.stop) if type(rows) is range else rows


def _stacks_by_copying(space: Any) -> bool:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        items = space.values() if isinstance(space, spaces.Dict) else space.spaces
        return all(map(_stacks_by_copying, items))
    return not isinstance(space, spaces.Sequence | spaces.Graph | spaces.OneOf)
