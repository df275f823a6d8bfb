"""A PettingZoo env as a world that several agents share."""

from collections.abc import Sequence
from typing import Any

from worldbridge.worlds.local import LocalWorld
from worldbridge.worlds.randomness import using
from worldbridge.worlds.stack import Stack, WorldFactory

Report = tuple[Any, float, bool, bool, dict[str, Any]]
"""What one agent gets from a step: observation, reward, terminated, truncated, info."""
UNOBSERVED = object()
"""In place of the observation of an agent that was given none, as one that leaves may be."""


class SharedWorld(LocalWorld):
    """A `ParallelEnv`, or an `AECEnv` whose agents take turns."""

    def __init__(self, factory: WorldFactory, stack: Stack, definitions: Sequence[Any]) -> None:
        super().__init__(factory, stack, definitions)
        self.agents = list(self.env.possible_agents)
        self.takes_turns = hasattr(self.env, "agent_iter")
        self.metadata = getattr(self.env, "metadata", {})
        # Reported as ended, though an AEC env may keep them until their turn comes round.
        self._departed: set[Any] = set()

    def get_state(self) -> dict[str, Any]:
        departed = [slot for slot, name in enumerate(self.agents) if name in self._departed]
        return super().get_state() | {"departed": departed}

    def set_state(self, state: Any) -> list[str]:
        missing = super().set_state(state)
        self._departed = {self.agents[slot] for slot in state.get("departed", ())}
        return missing

    def start(self, seed: int | None, options: dict[str, Any] | None) -> dict[Any, Report]:
        started = self.reset(seed=seed, options=options)
        if self.takes_turns:
            self._departed.clear()
            with using(self._generators):
                return self._turn_reports()
        observations, infos = started
        return {
            name: (observations.get(name, UNOBSERVED), 0.0, False, False, infos.get(name, {}))
            for name in self.env.agents
        }

    def step(self, actions: dict[Any, Any]) -> dict[Any, Report]:
        with using(self._generators):
            return self._step(actions)

    def _step(self, actions: dict[Any, Any]) -> dict[Any, Report]:
        if self.takes_turns:
            self.env.step(actions[self.env.agent_selection])
            reports = self._turn_reports()
            self._dismiss_ended()
            return reports
        observations, rewards, terminated, truncated, infos = self.env.step(actions)
        present = set(self.env.agents)
        return {
            name: (
                observations.get(name, UNOBSERVED),
                rewards.get(name, 0.0),
                ended := terminated.get(name, False),
                truncated.get(name, False) or not (ended or name in present),
                infos.get(name, {}),
            )
            for name in self.agents
            if name in present or name in actions or (name in terminated and name in observations)
        }

    def waiting(self) -> list[Any]:
        """The agents that are present but do not act next."""
        if not self.takes_turns:
            return []
        return [name for name in self.env.agents if name != self.env.agent_selection]

    def _turn_reports(self) -> dict[Any, Report]:
        env = self.env
        scores = env.rewards, env.terminations, env.truncations, env.infos
        present = [name for name in env.agents if name not in self._departed]
        self._departed = {n for n in env.agents if env.terminations[n] or env.truncations[n]}
        return {name: (env.observe(name), *(each[name] for each in scores)) for name in present}

    def _dismiss_ended(self) -> None:
        env = self.env
        while env.agents and (
            env.terminations[env.agent_selection] or env.truncations[env.agent_selection]
        ):
            env.step(None)
