"""What PPO, DQN and SAC share.

Networks, buffers and updates are Stable-Baselines3's. Its `learn` is not used, because that can
stop only after a whole rollout, while a window may end, or a run be saved, after any step.
"""

import copy
import math
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import torch
from gymnasium import Space
from numpy.typing import NDArray
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.utils import obs_as_tensor
from torch import Tensor, nn

from worldbridge.protocol.errors import InvalidInput
from worldbridge.train.algorithms.interface import each_step
from worldbridge.train.learners.adapter import ActionAdapter, ObservationAdapter
from worldbridge.train.learners.methods import Penalty
from worldbridge.train.learners.normalizer import Normalizer
from worldbridge.train.learners.params import Params
from worldbridge.train.learners.randomness import Randomness
from worldbridge.train.learners.state_file import read_state, to_tensors, write_state
from worldbridge.train.learners.stream import Stream, Transitions, each_part, parts

# Effective rank and Fisher information are measured on this many of the latest observations.
RECENT_OBSERVATIONS = 512


class Learner(ABC):
    params_type: ClassVar[type[Params]]
    ignores_windows = True
    params: Params
    model: Any
    # Where each world is now. None until the first window, which makes the buffer.
    _current: Any

    def __init__(
        self, observation_space: Space[Any], action_space: Space[Any], seed: int, **params: Any
    ) -> None:
        self.params = self.params_type.parse(type(self).__name__.lower(), params)
        self.wants_shifts = self.params.method.wants_shifts
        self.observations = ObservationAdapter(observation_space)
        self.actions = self._adapt_actions(action_space)
        self._random = Randomness(seed)
        with self._own_threads(), self._random.in_torch_and_numpy():
            self.start_over()
            self.params.method.start(self)

    def learn(self, env: Any, steps: int) -> dict[str, float]:
        stream = Stream(env, self.observations, self.actions)
        with self._own_threads():
            self._begin_window(stream)
            for _ in each_step(env, steps):
                with torch.no_grad(), self._random.in_torch():
                    actions = self._explore(self.normalizer.normalize_obs(self._current))
                step = stream.step(actions)
                self._see(step)
                if self._remember(step, actions):
                    with self._random.in_torch_and_numpy():
                        self._update()
                self._current = step.next_obs
            return self._figures()

    def act(self, observation: Any, info: Any = None, *, sample: bool = False) -> Any:
        """The most likely action, or with `sample` one drawn as in training."""
        batch = self.observations.to_network(observation)
        if not sample:
            return self.actions.one_to_world(self._predict(batch)[0])
        with self._random.in_torch():
            return self.actions.one_to_world(self._predict(batch, sample=True)[0])

    def on_episode_start(self) -> None:  # noqa: B027
        """Forget what `act` remembers of the episode."""

    def make_actor(self, rows: int, *, sample: bool, seed: int) -> "Actor":
        """The policy for a batch of worlds, with random numbers of its own."""
        return Actor(self, sample, seed)

    def act_on_batch(self, observations: Any) -> Any:
        """As `act`, for all the worlds of a vector env at once."""
        return self.actions.to_world(self._predict(self.observations.to_network(observations)))

    def copy_policy(self) -> Self:
        """A learner with these weights and this normalisation, and none of the experience."""
        twin = copy.copy(self)
        twin._random = Randomness(0)
        with twin._own_threads(), twin._random.in_torch_and_numpy():
            twin.start_over()
        twin.model.policy.load_state_dict(self.model.policy.state_dict())
        twin.normalizer.set_state(copy.deepcopy(self.normalizer.get_state()))
        return twin

    def on_shift(self, regime: str) -> None:
        with self._own_threads(), self._random.in_torch_and_numpy():
            self.params.method.on_shift(self)
        if self.wants_shifts:
            self._recent.clear()  # The next shift must not be measured on an earlier regime.

    def save(self, folder: Path) -> None:
        write_state(
            folder,
            {
                "policy": self.model.policy.state_dict(),
                "optimizers": [optimizer.state_dict() for optimizer in self._optimizers()],
                "penalty": self.penalty.terms,
                "normalizer": self.normalizer.get_state(),
                "random": self._random.get_state(),
                "transitions": self._transitions,
                "recent": list(self._recent),
                "current": self._current,
                "figures": {k: float(v) for k, v in self.model.logger.name_to_value.items()},
                "experience": self._get_experience(),
            },
        )

    def load(self, folder: Path) -> None:
        state = read_state(folder)
        try:
            self._restore(state)
        except (KeyError, RuntimeError, TypeError, ValueError) as error:
            raise InvalidInput(
                f"the saved learner does not fit this {type(self).__name__.lower()}. Load it with "
                f"the spaces and params that it was trained with. {error}"
            ) from None

    # The rest of the public surface is what continual methods work with.

    def start_over(self) -> None:
        """Become a new learner, but for the random numbers, which go on."""
        self.model = self.make_model()
        self.normalizer = Normalizer(self.observations.space, self.params)
        self.penalty = Penalty(self.weights)
        self._transitions = 0
        self._recent: deque[Any] = deque()
        self._current = None

    def make_model(self) -> Any:
        """A newly initialised Stable-Baselines3 model, whose buffer waits for the first step."""
        policy_kwargs = {
            "activation_fn": {"tanh": nn.Tanh, "relu": nn.ReLU}[self.params.activation],
            "net_arch": self.params.net_arch,
            "optimizer_kwargs": {"fused": True},
        }
        model = self._construct(
            policy=self.observations.policy,
            env=None,
            device="cpu",
            policy_kwargs=policy_kwargs,
            _init_setup_model=False,
        )
        model.observation_space, model.action_space = self.observations.space, self.actions.space
        model.n_envs = 1
        model._setup_model()
        model.set_logger(Logger(folder=None, output_formats=[]))
        return model

    @property
    def weights(self) -> dict[str, Tensor]:
        """The weights that are trained, by name: not those of target networks."""
        named = self.model.policy.named_parameters()
        return {name: weight for name, weight in named if "_target." not in name}

    def weights_replaced(self) -> None:
        """Drop what held only for the old weights."""
        for optimizer in self._optimizers():
            optimizer.state.clear()

    def recent_observations(self) -> list[Any]:
        """The latest observations, each a batch of one, as the network gets them."""
        if not self._recent:
            return []
        batch = self._tensor(self.normalizer.normalize_obs(self._recent_batch()))
        rows = torch.arange(len(parts(batch)[0]))[:, None]
        return [each_part(lambda part, row=row: part[row], batch) for row in rows]

    @abstractmethod
    def sampled_log_likelihood(self, observation: Any) -> Tensor:
        """The log-likelihood of one draw from the network's own output distribution."""

    @abstractmethod
    def _construct(self, **keywords: Any) -> Any: ...

    @abstractmethod
    def _output_layer(self) -> nn.Module: ...

    @abstractmethod
    def _make_buffer(self, worlds: int) -> None: ...

    @abstractmethod
    def _explore(self, normalized: Any) -> NDArray[Any]: ...

    @abstractmethod
    def _remember(self, step: Transitions, actions: NDArray[Any]) -> bool:
        """Store a step that was taken from `_current`, and say whether an update is due."""

    @abstractmethod
    def _update(self) -> None: ...

    @abstractmethod
    def _get_experience(self) -> dict[str, Any]: ...

    @abstractmethod
    def _set_experience(self, state: dict[str, Any]) -> None: ...

    def _interrupted(self, worlds: NDArray[np.bool_]) -> None:  # noqa: B027
        """These worlds are no longer where the last step left them."""

    def _adapt_actions(self, space: Space[Any]) -> ActionAdapter:
        return ActionAdapter(space)

    def _optimizers(self) -> list[torch.optim.Optimizer]:
        return [self.model.policy.optimizer]

    def _begin_window(self, stream: Stream) -> None:
        current = stream.current()
        if self._current is None:
            self._make_buffer(stream.worlds)
            self.normalizer.see_observations(current)
        elif (trained_on := len(parts(self._current)[0])) != stream.worlds:
            raise InvalidInput(
                f"this learner's experience is of {trained_on} world(s) at a time, not "
                f"{stream.worlds}. Go on with the same num_envs."
            )
        else:
            differs = parts(each_part(np.not_equal, current, self._current))
            moved = [part.reshape(stream.worlds, -1).any(axis=1) for part in differs]
            self._interrupted(np.logical_or.reduce(moved))
        self._current = current

    def _see(self, step: Transitions) -> None:
        if not np.isfinite(step.rewards).all():
            raise InvalidInput(f"the world paid {step.rewards}, and rewards must be finite.")
        worlds = len(step.rewards)
        self._transitions += worlds
        self.normalizer.see_observations(step.next_obs)
        self.normalizer.see_rewards(step.rewards, step.ended)
        self._recent.append(self._current)
        if (len(self._recent) - 1) * worlds >= RECENT_OBSERVATIONS:
            self._recent.popleft()

    def _restore(self, state: dict[str, Any]) -> None:
        self.model.policy.load_state_dict(to_tensors(state["policy"]))
        for optimizer, saved in zip(self._optimizers(), state["optimizers"], strict=True):
            optimizer.load_state_dict(to_tensors(saved))
        self.penalty.restore(to_tensors(state["penalty"]))
        self.normalizer.set_state(state["normalizer"])
        self._random.set_state(state["random"])
        self.model.logger.name_to_value.update(state["figures"])
        self._transitions, self._current = state["transitions"], state["current"]
        self._recent = deque(state["recent"])
        if self._current is not None:
            self._make_buffer(len(parts(self._current)[0]))
        self._set_experience(state["experience"])

    def _figures(self) -> dict[str, float]:
        """The latest update's figures, and the effective rank now."""
        logged = self.model.logger.name_to_value.items()
        figures = {name.removeprefix("train/"): float(value) for name, value in logged}
        figures.pop("n_updates", None)
        figures["effective_rank"] = self._effective_rank()
        return {name: value for name, value in figures.items() if math.isfinite(value)}

    def _effective_rank(self) -> float:
        if not self._recent:
            return math.nan
        seen: list[Tensor] = []
        with self._output_layer().register_forward_pre_hook(lambda _, inputs: seen.extend(inputs)):
            self._predict(self._recent_batch())
        features = seen[0]
        # With fewer observations than features, their number would set the rank.
        if len(features) < min(features.shape[1], RECENT_OBSERVATIONS):
            return math.nan
        singular_values = torch.linalg.svdvals(features)
        return float(torch.special.entr(singular_values / singular_values.sum()).sum().exp())

    def _recent_batch(self) -> Any:
        return each_part(lambda *rows: np.concatenate(rows)[-RECENT_OBSERVATIONS:], *self._recent)

    def _predict(self, batch: Any, sample: bool = False) -> NDArray[Any]:
        tensor = self._tensor(self.normalizer.normalize_obs(batch))
        with torch.no_grad(), self._own_threads():
            actions: NDArray[Any] = self.model.policy._predict(tensor, not sample).numpy()
        return actions

    def _tensor(self, batch: Any) -> Any:
        return obs_as_tensor(batch, self.model.device)

    @contextmanager
    def _own_threads(self) -> Iterator[None]:
        # Sums are split by thread, so a seed gives one result only with one number of threads.
        outer = torch.get_num_threads()
        torch.set_num_threads(self.params.threads)
        try:
            yield
        finally:
            torch.set_num_threads(outer)


class Actor:
    """A learner's policy at work on a batch of worlds."""

    def __init__(self, learner: Learner, sample: bool, seed: int) -> None:
        self._learner, self._sample, self._random = learner, sample, Randomness(seed)

    def __call__(self, observations: Any, infos: Any, starting: Any) -> Any:
        learner = self._learner
        with self._random.in_torch():
            actions = learner._predict(learner.observations.to_network(observations), self._sample)
        return learner.actions.to_world(actions)

    def get_state(self) -> dict[str, Any]:
        return {"torch": self._random.get_state()["torch"].numpy()}

    def set_state(self, state: dict[str, Any]) -> None:
        self._random.set_state(self._random.get_state() | state)
