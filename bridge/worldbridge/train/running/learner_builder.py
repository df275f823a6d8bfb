"""Makes the learner that a document describes, and copies of it."""

import copy
from typing import Any

from worldbridge.continual.scratch import scratch_folder
from worldbridge.continual.sections import ConfigError, whole_as_int, within
from worldbridge.protocol.errors import InvalidInput
from worldbridge.train.algorithms.interface import Algorithm, can_save, load_in_place
from worldbridge.train.algorithms.registry import AlgorithmFactory, check_params, find_algorithm
from worldbridge.train.document.config import ExperimentConfig
from worldbridge.train.document.secrets import Secrets
from worldbridge.train.running.seeds import Purpose, derive_seed
from worldbridge.train.storage.spaces import Spaces
from worldbridge.worlds.loading import load_object
from worldbridge.worlds.randomness import own_random_numbers
from worldbridge.worlds.spec import seeding_worlds


class LearnerBuilder:
    """The `algorithm` section of one run's document, checked and with its secrets filled in."""

    def __init__(self, config: ExperimentConfig, secrets: Secrets) -> None:
        name = config.algorithm.name
        # Seeded as a world's import is, since its module may hold the world too.
        with within("algorithm", "name"), seeding_worlds([0]):
            self._factory: AlgorithmFactory = (load_object if ":" in name else find_algorithm)(name)
        with within("algorithm", "params"):
            params = secrets.reveal(config.algorithm.params)
            own_seed = whole_as_int(params.pop("seed", None) or 0)
            if type(own_seed) is not int or own_seed < 0:
                raise ConfigError(f"should be a whole number from 0, not {own_seed!r}.", ("seed",))
            self._params = check_params(self._factory, name, params)
        self.seed = derive_seed(config.seed, Purpose.LEARNER, own_seed)

    def make(self, spaces: Spaces) -> tuple[Algorithm, Spaces]:
        """A new learner, and the copies of the spaces that it was given."""
        observation_space, action_space = given = copy.deepcopy(spaces)
        action_space.seed(self.seed)
        with within("algorithm", "params"):
            try:
                return self._factory(
                    observation_space, action_space, self.seed, **self._params
                ), given
            except InvalidInput:
                raise
            except ValueError as error:  # How a constructor refuses the document's settings.
                raise InvalidInput(str(error)) from error

    def copy_policy(self, learner: Any, spaces: Spaces) -> Any:
        """An object whose `act` is the learner's, and cannot use up its random numbers."""
        if hasattr(learner, "copy_policy"):
            return learner.copy_policy()
        return self._reloaded(learner, spaces) if can_save(learner) else copy.deepcopy(learner)

    def check_loading(self, learner: Algorithm, spaces: Spaces) -> None:
        """Check before training that the algorithm's `load` restores what `save` wrote."""
        if can_save(learner):
            with own_random_numbers(0):
                self._reloaded(learner, spaces)

    def _reloaded(self, learner: Any, spaces: Spaces) -> Any:
        twin, _ = self.make(spaces)
        with scratch_folder() as folder:
            learner.save(folder)
            load_in_place(twin, folder)
        return twin
