"""What PPO, DQN and SAC share.

The networks are Stable-Baselines3's. Its `learn` is not used, because that can stop only after a
whole rollout, while a window may end, or a run be saved, after any step.
"""

import copy
import math
import warnings
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from gymnasium import Space
from numpy.typing import NDArray
from stable_baselines3.common.logger import Logger
from torch import Tensor, nn

from worldbridge.protocol.errors import InvalidInput
from worldbridge.train.algorithms.interface import each_step
from worldbridge.train.learners.actor import Actor
from worldbridge.train.learners.adapter import ActionAdapter, ObservationAdapter
from worldbridge.train.learners.compute import (
    choose_device,
    make_generator,
    repeatable_sums,
    seeded_torch,
)
from worldbridge.train.learners.dense import make_network
from worldbridge.train.learners.distributions import Distribution
from worldbridge.train.learners.features import UsersFeatures
from worldbridge.train.learners.format_1 import upgrade
from worldbridge.train.learners.inputs import MASK, MEMORY, Inputs, chunks, count_rows, join, take
from worldbridge.train.learners.masks import MaskReader
from worldbridge.train.learners.measures import effective_rank, fisher_information
from worldbridge.train.learners.methods import Penalty
from worldbridge.train.learners.network import Modules
from worldbridge.train.learners.normalizer import RewardScaler, make_normalizer
from worldbridge.train.learners.optimizer import Adam
from worldbridge.train.learners.params import Params
from worldbridge.train.learners.rehearsal import RehearsalMemory
from worldbridge.train.learners.state_file import read_state, to_tensors, write_state
from worldbridge.train.learners.stream import Stream, Transitions

# Effective rank and Fisher information are measured on this many of the latest observations.
RECENT_OBSERVATIONS = 512


class Learner(ABC):
    """A network that learns from a world's rewards.

    Args:
        observation_space: Of one world.
        action_space: Of one world.
        seed: Of its first weights and of all that it draws.
        params: Those of docs/learners.md.
    """

    params_type: ClassVar[type[Params]]
    default_widths: ClassVar[list[int]] = [64, 64]
    ignores_windows = True
    params: Params
    distribution: Distribution
    rehearsal: RehearsalMemory | None
    regime: str | None
    """The regime being learned, by its original's name, if there is rehearsal."""
    _transitions: int
    _current: Inputs
    """Where each world is now. It is empty until the first window."""

    def __init__(
        self, observation_space: Space[Any], action_space: Space[Any], seed: int, **params: Any
    ) -> None:
        self.params = self.params_type.parse(type(self).__name__.lower(), params)
        self.wants_shifts = self.params.method.wants_shifts
        small_pictures = self.params.features is not None
        self.observations = ObservationAdapter(observation_space, small_pictures=small_pictures)
        self.actions = self._adapt_actions(action_space)
        self.masks = MaskReader(self.observations, self.actions, self.params.use_masks)
        widths = self.params.net_arch or self.default_widths
        self.device = choose_device(self.params, self.observations, widths)
        self._seed, self._random = seed, make_generator(seed)
        self._run_steps: int | None = None
        with self.computing():
            self.start_over()
            self.params.method.start(self)

    # What the runner calls

    def learn(self, env: Any, steps: int) -> dict[str, float]:
        """Take `steps` steps in each of the env's worlds, and return the latest figures."""
        stream = Stream(env, self.observations, self.actions, self.masks)
        if hasattr(env, "total_steps"):
            self._run_steps = env.total_steps * stream.worlds
        with self.computing():
            self._begin_window(stream)
            for _ in each_step(env, steps):
                current = self._current
                actions = self._explore(current)
                step = stream.step(actions, current.get(MASK))
                self._transitions += stream.worlds
                self._recent.append(current)
                if self.rehearsal:
                    self.regime = self.regime or stream.regime
                    self.rehearsal.see(current)
                is_due = self._remember(current, actions, step)
                self._current = step.next_inputs
                if is_due:
                    self._set_learning_rate()
                    self._update()
            figures = self._figures | {"effective_rank": self._effective_rank()}
        return {name: float(value) for name, value in figures.items() if math.isfinite(value)}

    def act(
        self, observation: Any, info: Mapping[str, Any] | None = None, *, sample: bool = False
    ) -> Any:
        """The action for one world. It changes nothing that is learned.

        Args:
            observation: The world's. With `memory`, it is remembered until `on_episode_start`.
            info: The one that came with it, which may have an `action_mask`.
            sample: Draw the action as in training. Otherwise it is the most likely one.
        """
        self._actor.sample = sample
        actions, allowed = self._actor.decide(observation, [info or {}])
        return self.actions.one_to_world(actions[0], allowed)

    def on_episode_start(self) -> None:
        """Forget what `act` remembers of the episode."""
        self._actor.forget(slice(None))

    def act_on_batch(self, observations: Any, info: dict[str, Any] | None = None) -> Any:
        """The most likely actions for a vector env's observations and its `info`."""
        if self.network.memory_size:
            raise InvalidInput(
                "this policy has memory, and must be told of episodes: use make_actor."
            )
        inputs = self.observations.to_inputs(observations)
        allowed = self.masks.of_vector_env(observations, info or {}, count_rows(inputs))
        with self.computing():
            outputs = self.network.run(self.normalizer(inputs)).outputs
        return self.actions.to_world(self.distribution.act(outputs, allowed, None), allowed)

    def make_actor(self, rows: int, *, sample: bool, seed: int) -> Actor:
        """The policy for `rows` worlds at once, with memory and random numbers of its own."""
        return Actor(self, rows, sample, seed)

    def copy_policy(self) -> Self:
        """A learner with these weights and this normalisation, and none of the experience."""
        twin = copy.copy(self)
        twin._random = make_generator(self._seed)
        with twin.computing():
            twin.start_over()
        twin.model.policy.load_state_dict(self.model.policy.state_dict())
        twin.normalizer, twin._transitions = copy.deepcopy(self.normalizer), self._transitions
        return twin

    def on_shift(self, regime: str) -> None:
        """Let the continual method act, before a new regime's first step."""
        with self.computing():
            self.params.method.on_shift(self)
        self.regime = None
        if self.wants_shifts:
            self._recent.clear()  # The next shift must not be measured on an earlier regime.

    def save(self, folder: Path) -> None:
        """Write all that learning needs to go on, as plain arrays."""
        state = {
            "policy": self.model.policy.state_dict(),
            "optimizers": [optimizer.state_dict() for optimizer in self._optimizers],
            "penalty": self.penalty.terms,
            "rehearsal": self.rehearsal and self.rehearsal.get_state(),
            "regime": self.regime,
            "masked": self.masks.has_ruled_out,
            "normalizer": self.normalizer.get_state(),
            "reward_scaler": self._reward_scaler.get_state(),
            "random": self._random.bit_generator.state,
            "transitions": self._transitions,
            "recent": join(self._recent),
            "current": self._current,
            "figures": {name: float(value) for name, value in self._figures.items()},
            "experience": self._get_experience(),
        }
        write_state(folder, state)

    def load(self, folder: Path) -> None:
        """Become what `save` wrote, on whichever device this learner is."""
        state = read_state(folder)
        try:
            self.model.policy.load_state_dict(to_tensors(state["policy"]))
            self._restore(upgrade(state, self) if state["format"] == 1 else state)
        except (IndexError, KeyError, RuntimeError, TypeError, ValueError) as error:
            raise InvalidInput(
                f"the saved learner does not fit this {type(self).__name__.lower()}. Load it with "
                f"the spaces and params that it was trained with. {error}"
            ) from None

    # What actors and continual methods work with

    def computing(self) -> AbstractContextManager[None]:
        """A context in which the network's results depend on nothing but its inputs."""
        return repeatable_sums(self.params.threads, self.device)

    def start_over(self) -> None:
        """Become a new learner, but for the random numbers, which go on."""
        self.model = self.make_model()
        self._optimizers = self._find_optimizers()
        for optimizer in self._optimizers:
            optimizer.restart()
            optimizer.before_step = partial(
                self._add_gradients, self._names_of(optimizer), optimizer
            )
        self.network = make_network(self._find_modules())
        self.normalizer = make_normalizer(self.params.normalizer, self.observations.width)
        self._reward_scaler = RewardScaler(self.params.gamma, self.params.normalize_rewards)
        self.penalty = Penalty(self.weights)
        self.rehearsal, self.regime = None, None
        self._actor = Actor(self, 1, False, self._seed)
        self._transitions = 0
        self._figures: dict[str, Any] = {}
        self._recent: deque[Inputs] = deque()
        self._current = {}

    def make_model(self) -> Any:
        """A newly initialised Stable-Baselines3 model, of which only the networks have any size."""
        policy_kwargs: dict[str, Any] = {
            "activation_fn": {"tanh": nn.Tanh, "relu": nn.ReLU}[self.params.activation],
            "net_arch": self.params.net_arch,
            "optimizer_class": Adam,
        }
        if features := self.params.features:
            policy_kwargs["features_extractor_class"] = UsersFeatures
            keywords = {"adapter": self.observations, "features": features}
            policy_kwargs["features_extractor_kwargs"] = keywords
        model = self._construct(
            self.observations.policy,
            env=None,
            device=self.device,
            policy_kwargs=policy_kwargs,
            _init_setup_model=False,
        )
        model.observation_space, model.action_space = self.observations.space, self.actions.space
        model.n_envs = 1
        with seeded_torch(self._random, self.device), warnings.catch_warnings():
            # It says so of any network without pictures, however large.
            warnings.filterwarnings("ignore", "You are trying to run PPO on the GPU")
            model._setup_model()
        model.set_logger(Logger(folder=None, output_formats=[]))
        return model

    @property
    def weights(self) -> dict[str, Tensor]:
        """The weights that are trained, by name: not those of target networks."""
        trained = {id(weight) for optimizer in self._optimizers for weight in optimizer.weights}
        return {k: v for k, v in self.model.policy.named_parameters() if id(v) in trained}

    def weights_replaced(self) -> None:
        """Drop what held only for the old weights."""
        for optimizer in self._optimizers:
            optimizer.restart()

    def fisher_information(self) -> dict[str, Tensor]:
        """The diagonal of the policy's, on the latest observations, by the name of each weight."""
        if not self._recent:
            return {}
        optimizer, inputs = self._optimizers[0], self._recent_inputs()
        found = fisher_information(self.network, self.distribution, optimizer, inputs, self._random)
        return {name: found[index] for name, index in self._names_of(optimizer).items()}

    def start_rehearsing(self, size: int) -> None:
        """Keep up to `size` observations in `rehearsal`."""
        self.rehearsal = RehearsalMemory(
            size, self.network, self.distribution, lambda rows: self.normalizer(rows), self._random
        )

    # What each kind of learner adds

    @abstractmethod
    def _construct(self, policy: str, **keywords: Any) -> Any:
        """The Stable-Baselines3 algorithm, not yet set up."""

    @abstractmethod
    def _find_modules(self) -> Modules: ...

    @abstractmethod
    def _begin_experience(self, worlds: int) -> None: ...

    @abstractmethod
    def _explore(self, inputs: Inputs) -> NDArray[Any]: ...

    @abstractmethod
    def _remember(self, inputs: Inputs, actions: NDArray[Any], step: Transitions) -> bool:
        """Store a step, and say whether an update is due."""

    @abstractmethod
    def _update(self) -> None: ...

    @abstractmethod
    def _get_experience(self) -> dict[str, Any]: ...

    @abstractmethod
    def _set_experience(self, state: dict[str, Any]) -> None: ...

    def _interrupted(self, worlds: NDArray[np.bool_]) -> None:  # noqa: B027
        """These worlds are no longer where the last step left them, which `_current` has."""

    def _adapt_actions(self, space: Space[Any]) -> ActionAdapter:
        return ActionAdapter(space)

    def _find_optimizers(self) -> list[Adam]:
        """The policy's comes first."""
        return [self.model.policy.optimizer]

    # The rest

    def _begin_window(self, stream: Stream) -> None:
        current = stream.current()
        memory = np.zeros((stream.worlds, self.network.memory_size), np.float32)
        if not self._current:
            self._begin(stream.worlds)
        elif (trained_on := count_rows(self._current)) != stream.worlds:
            raise InvalidInput(
                f"this learner's experience is of {trained_on} world(s) at a time, not "
                f"{stream.worlds}. Go on with the same num_envs."
            )
        else:
            differs = [current[key] != self._current[key] for key in self.observations.keys]
            moved = np.any(
                [each.reshape(stream.worlds, -1).any(axis=1) for each in differs], axis=0
            )
            self._interrupted(moved)
            memory[~moved] = self._current.get(MEMORY, memory)[~moved]
        self._current = current | ({MEMORY: memory} if memory.size else {})

    def _begin(self, worlds: int) -> None:
        self._recent = deque(maxlen=math.ceil(RECENT_OBSERVATIONS / worlds))
        self._begin_experience(worlds)

    def _seeding_dropout(self) -> AbstractContextManager[None]:
        """Only a user's features can draw from torch's generators."""
        return seeded_torch(self._random, self.device) if self.params.features else nullcontext()

    def _set_learning_rate(self) -> None:
        params, rate = self.params, self.params.learning_rate
        if params.final_learning_rate is not None:
            if not (steps := params.decay_steps or self._run_steps):
                raise InvalidInput("outside a run, final_learning_rate needs decay_steps.")
            rate += (params.final_learning_rate - rate) * min(self._transitions / steps, 1)
        self._figures["learning_rate"] = rate
        for optimizer in self._optimizers:
            optimizer.param_groups[0]["lr"] = rate

    def _names_of(self, optimizer: Adam) -> dict[str, int]:
        """The place of each of the policy's weights among this optimiser's."""
        places = {id(weight): index for index, weight in enumerate(optimizer.weights)}
        return {name: places[id(each)] for name, each in self.weights.items() if id(each) in places}

    def _add_gradients(self, names: Mapping[str, int], optimizer: Adam) -> None:
        self.penalty.add_gradient(names)
        if optimizer is self._optimizers[0]:
            self.params.method.add_gradient(self)

    def _restore(self, state: dict[str, Any]) -> None:
        for optimizer, saved in zip(self._optimizers, state["optimizers"], strict=True):
            optimizer.load_state_dict(saved)
        self.penalty.restore(to_tensors(state["penalty"]))
        if self.rehearsal and state["rehearsal"]:
            self.rehearsal.set_state(state["rehearsal"])
        self.normalizer = make_normalizer(state["normalizer"]["kind"], self.observations.width)
        self.normalizer.set_state(state["normalizer"])
        self._reward_scaler.set_state(state["reward_scaler"])
        self._random.bit_generator.state = state["random"]
        self._figures, self.regime = state["figures"], state["regime"]
        self.masks.has_ruled_out = state.get("masked", False)
        self._transitions, self._current = state["transitions"], state["current"]
        if self._current:
            self._begin(worlds := count_rows(self._current))
            self._recent.extend(chunks(state["recent"], worlds))
        self._set_experience(state["experience"])

    def _effective_rank(self) -> float:
        if not self._recent:
            return math.nan
        features = self.network.last_hidden(self._recent_inputs())
        # With fewer observations than features, their number would set the rank.
        if len(features) < min(features.shape[1], RECENT_OBSERVATIONS):
            return math.nan
        return effective_rank(features)

    def _recent_inputs(self) -> Inputs:
        return self.normalizer(take(join(self._recent), slice(-RECENT_OBSERVATIONS, None)))
