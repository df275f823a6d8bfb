"""A session's Gymnasium envs, and their answers to steps and resets."""

from collections.abc import Sequence
from typing import Any

from worldbridge.protocol import wire
from worldbridge.protocol.errors import InvalidInput, SimulatorError
from worldbridge.protocol.generated import simulator_pb2 as pb
from worldbridge.protocol.limits import MAX_WORLDS_PER_SESSION
from worldbridge.protocol.rows import unpack_rows
from worldbridge.server.worlds import Parts, Worlds, pack_scores
from worldbridge.worlds.batch import require_like_spaces
from worldbridge.worlds.shared import Report


class SingleAgentWorlds(Worlds):
    """A batch of Gymnasium envs."""

    def __init__(self, name: str, worlds: list[Any], request: pb.Open) -> None:
        require_like_spaces(worlds, request.spaces_may_differ)
        super().__init__(name, worlds, ["agent_0"], request)
        self.description.max_worlds = MAX_WORLDS_PER_SESSION
        self.description.steps_some_worlds = True

    def step(self, request: pb.Step) -> Parts:
        indices = self._stepping(request)
        worlds = [self._worlds[index] for index in indices] if request.worlds else self._worlds
        restarting = set(request.reset_instead[:])
        flags = [index in restarting for index in indices] if restarting else ()
        reports = advance(worlds, self._sent_actions(request), flags)
        return self._answer_step(worlds, reports, request.reset_on_end)

    def reset(self, request: pb.Reset) -> Parts:
        starts = self._starts(request)
        firsts = [world.reset(seed=seed, options=options) for world, seed, options in starts]
        spaces = self._new_spaces()
        return [*self._started(firsts), spaces]

    def _stepping(self, request: pb.Step) -> Sequence[int]:
        if not (indices := request.worlds[:]):
            return range(len(self._worlds))
        if indices != sorted(set(indices)) or indices[-1] >= len(self._worlds):
            raise InvalidInput(f"a step's worlds must ascend and be under {len(self._worlds)}.")
        return indices

    def _sent_actions(self, request: pb.Step) -> list[Any]:
        layouts = self._action_layouts[: len(request.worlds) or None]
        return unpack_rows(layouts, request.actions, request.verbatim_actions, self._form)

    def _answer_step(self, worlds: list[Any], reports: list[Report], reset_on_end: bool) -> Parts:
        spaces = self._new_spaces() if self._watch and self._watch.is_replaced() else b""
        try:
            observations, rewards, terminated, truncated, infos = zip(*reports)  # noqa: B905
        except (TypeError, ValueError):
            raise SimulatorError(
                "step must return observation, reward, terminated, truncated and info, as in "
                "Gymnasium. An env for the old Gym returns four values."
            ) from None
        scores = pack_scores(rewards, terminated, truncated)
        parts = self._outcome(self._observation_layouts, observations, infos, scores)
        if spaces:
            parts.append(spaces)
        if reset_on_end and (any(terminated) or any(truncated)):
            # Joined first: a world may reuse its observation's array for the next episode.
            parts = [b"".join(parts)]
            ended_worlds = [w for i, w in enumerate(worlds) if terminated[i] or truncated[i]]
            parts += wire.next_episodes(self._started([world.reset() for world in ended_worlds]))
        return parts

    def _started(self, starts: list[tuple[Any, Any]]) -> Parts:
        observations, infos = zip(*starts, strict=True)
        return self._outcome(self._observation_layouts, observations, infos, b"")


def advance(worlds: list[Any], actions: Sequence[Any], restarting: Sequence[int]) -> list[Report]:
    """Step each world, or reset it where its flag in `restarting` is set."""
    if True not in restarting:
        return [world.step(action) for world, action in zip(worlds, actions)]  # noqa: B905
    return [
        _as_report(*world.reset()) if restarts else world.step(action)
        for world, action, restarts in zip(worlds, actions, restarting, strict=True)
    ]


def _as_report(observation: Any, info: dict[str, Any]) -> Report:
    return observation, 0.0, False, False, info
