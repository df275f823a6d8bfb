"""A Gymnasium vector env as a Stable-Baselines3 VecEnv."""

from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from gymnasium.vector.utils import concatenate, create_empty_array
from numpy.typing import NDArray
from stable_baselines3.common.preprocessing import is_image_space
from stable_baselines3.common.vec_env.base_vec_env import (
    VecEnv,
    VecEnvIndices,
    VecEnvObs,
    VecEnvStepReturn,
)

from worldbridge.protocol.errors import InvalidInput, MissingAttribute
from worldbridge.protocol.generic_bases import AnyVectorEnv
from worldbridge.protocol.values import same
from worldbridge.train.learners.adapter import ActionAdapter, ObservationAdapter, is_image
from worldbridge.worlds.attributes import Action, BatchAttributes, Layer, class_name, use_attribute
from worldbridge.worlds.interface import layers


class SB3VecEnv(VecEnv):
    """Lets Stable-Baselines3 train on a batch of worlds, in place of its `SubprocVecEnv`.

    `policy` names the policy that fits. `observations` and `actions` map to and from its spaces.

    Args:
        envs: A vector env with same-step autoreset.
        joint_actions: Combine several choices into one, as DQN needs.
        flatten: Map the spaces as worldbridge's learners do. By default they are mapped only if
            Stable-Baselines3 cannot take them as they are.
    """

    def __init__(
        self, envs: AnyVectorEnv, *, joint_actions: bool = False, flatten: bool | None = None
    ) -> None:
        mode = AutoresetMode(envs.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP))
        if mode is not AutoresetMode.SAME_STEP:
            raise InvalidInput(
                "Stable-Baselines3 needs a world to be reset within the step that ends its "
                f"episode, and this env's autoreset mode is {mode.value}. "
                'Make it with autoreset_mode="SameStep".'
            )
        self.envs = envs
        self._batch: Any = envs.unwrapped
        if isinstance(self._batch, BatchAttributes):
            self._batch.infos_as_given = True
        seen, taken = envs.single_observation_space, envs.single_action_space
        if flatten is None:
            joins = joint_actions and not isinstance(taken, spaces.Discrete)
            flatten = joins or not (_takes_observations(seen) and _is_plain(taken))
        self.flattens = flatten
        self.observations: Any = ObservationAdapter(seen) if flatten else _Unchanged(seen)
        self.actions: Any = (
            ActionAdapter(taken, joint=joint_actions) if flatten else _Unchanged(taken)
        )
        self.policy = self.observations.policy
        self._pending: Any = None
        super().__init__(envs.num_envs, self.observations.space, self.actions.space)

    def reset(self) -> VecEnvObs:
        options: Any = [each or None for each in self._options]
        if all(each is options[0] for each in options):
            options = options[0]
        elif not isinstance(self._batch, BatchAttributes):
            if not all(same(each, options[0]) for each in options):
                raise InvalidInput(
                    "Gymnasium's vector envs reset all worlds with the same options."
                )
            options = options[0]
        # seed() gives world i the seed `first + i`, as a Gymnasium vector env does.
        batch, info = self.envs.reset(seed=self._seeds[0], options=options)
        self.reset_infos = _as_list(info, self.num_envs)
        self._reset_seeds()
        self._reset_options()
        observations: VecEnvObs = self.observations.to_network(batch)
        return observations

    def step_async(self, actions: NDArray[Any]) -> None:
        self._pending = self.actions.to_world(actions)
        if isinstance(taken := self.action_space, spaces.Dict | spaces.Tuple):
            # Stable-Baselines3 gives an action for each world, and Gymnasium a column for each key.
            empty: Any = create_empty_array(taken, self.num_envs)
            self._pending = concatenate(taken, actions, empty)

    def step_wait(self) -> VecEnvStepReturn:
        batch, rewards, terminated, truncated, info = self.envs.step(self._pending)
        infos, ended = _as_list(info, self.num_envs), terminated | truncated
        for world in np.flatnonzero(ended):
            first = self.reset_infos[world] = infos[world]
            final_obs = self.observations.one_to_network(first.pop("final_obs"))
            infos[world] = {**first.pop("final_info", {}), "terminal_observation": final_obs}
            # A vector RecordEpisodeStatistics puts it beside the next episode's first info.
            if "episode" in first and self.envs is not self._batch:
                infos[world]["episode"] = first.pop("episode")
        for own, is_cut in zip(infos, (truncated & ~terminated).tolist(), strict=True):
            own["TimeLimit.truncated"] = is_cut
        return self.observations.to_network(batch), rewards.astype(np.float32), ended, infos

    def close(self) -> None:
        self.envs.close()

    def get_images(self) -> Sequence[NDArray[Any] | None]:
        frames: Any = self.envs.render()
        return list(frames or [None] * self.num_envs)

    def has_attr(self, attr_name: str) -> bool:
        return all(self._use(Action.HAS, attr_name, None)) or hasattr(self.envs, attr_name)

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        """Each world's attribute. One that only the batch has is given once for each."""
        try:
            return self._use(Action.GET, attr_name, indices)
        except AttributeError:
            holder = next((each for each in layers(self.envs) if hasattr(each, attr_name)), None)
            if holder is None:
                raise
        return [getattr(holder, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        """Set it on each world's outermost wrapper, as Stable-Baselines3's own batches do."""
        self._use(Action.SET, attr_name, indices, (value, True), Layer.ONLY_OUTERMOST)

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        return self._use(Action.CALL, method_name, indices, (args, kwargs))

    def env_is_wrapped(
        self,
        wrapper_class: type[gymnasium.Wrapper[Any, Any, Any, Any]],
        indices: VecEnvIndices = None,
    ) -> list[bool]:
        return [
            class_name(wrapper_class) in each
            for each in self._use(Action.LIST_CLASSES, "", indices)
        ]

    def _use(
        self,
        action: Action,
        name: str,
        indices: VecEnvIndices,
        arguments: Any = (),
        layer: Layer = Layer.OUTERMOST,
    ) -> list[Any]:
        batch, rows = self._batch, [range(self.num_envs)[row] for row in self._get_indices(indices)]
        if isinstance(batch, BatchAttributes):
            # The rows of a world's agents all ask that world, once.
            asked = [row * batch.num_worlds // self.num_envs for row in rows]
            worlds = list(dict.fromkeys(asked))
            answers = batch.use_attributes(worlds, action, name, layer, [arguments] * len(worlds))
            return list(map(dict(zip(worlds, answers, strict=True)).__getitem__, asked))
        if isinstance(batch, SyncVectorEnv):
            stacks = (list(layers(batch.envs[row])) for row in rows)
            return [use_attribute(stack, action, name, layer, arguments) for stack in stacks]
        if action in (Action.HAS, Action.LIST_CLASSES):
            return [False if action is Action.HAS else [] for _ in rows]
        raise MissingAttribute(
            f"{type(batch).__name__} cannot reach {name!r} in single worlds. Use launch_vector."
        )


class _Unchanged:
    """In place of an adapter, for a space that Stable-Baselines3 takes as it is."""

    def __init__(self, space: gymnasium.Space[Any]) -> None:
        self.space = self.world_space = space
        self.policy = "CnnPolicy" if is_image(space) else "MlpPolicy"
        if isinstance(space, spaces.Dict):
            self.policy = "MultiInputPolicy"

    def to_network(self, value: Any) -> Any:
        return value

    one_to_network = to_world = one_to_world = to_network


def _is_plain(space: gymnasium.Space[Any]) -> bool:
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete) and np.any(space.start):
        return False
    is_flat = isinstance(space, spaces.MultiDiscrete | spaces.MultiBinary) and len(space.shape) == 1
    return is_flat or isinstance(space, spaces.Box | spaces.Discrete)


def _takes_observations(space: gymnasium.Space[Any]) -> bool:
    if isinstance(space, spaces.Dict):
        # Within a dict, it gives every picture to a convolutional network, even too small a one.
        return all(
            isinstance(key, str) and _is_plain(part) and is_image(part) == is_image_space(part)
            for key, part in space.items()
        )
    return _is_plain(space) and (is_image_space(space) or not is_image(space))


def _as_list(info: dict[str, Any], worlds: int) -> list[dict[str, Any]]:
    """Each world's `info`. A key is a mask only if it masks another, so `_x` can be data too."""
    rows: list[dict[str, Any]] = [{} for _ in range(worlds)]
    masks: set[str] = set()
    for key in sorted(info, key=lambda key: len(str(key))):
        masks |= set() if key in masks else {f"_{key}"}
    for key, column in info.items():
        if key not in masks:
            values = _as_list(column, worlds) if isinstance(column, dict) else column
            for world in np.flatnonzero(info.get(f"_{key}", np.ones(worlds, bool))):
                rows[world][key] = values[world]
    return rows
