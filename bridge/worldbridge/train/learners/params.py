"""What `algorithm.params` may hold for each learner.

A name that Stable-Baselines3 has means the same here.
"""

from typing import Annotated, Any, Literal, Self, get_args

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    field_validator,
)

from worldbridge.protocol.errors import InvalidInput, suggest
from worldbridge.train.learners.methods import (
    EWC,
    L2Init,
    Plain,
    Rehearsal,
    Reset,
    ShrinkAndPerturb,
)

Fraction = Annotated[float, Field(ge=0, le=1)]
AnyMethod = Plain | EWC | L2Init | ShrinkAndPerturb | Reset | Rehearsal
METHODS = {method().name: method for method in get_args(AnyMethod)}
# Pydantic would describe only the first of these params' forms.
_FORMS = {
    "features": "module:Class, or a mapping of that as name and its kwargs",
    "device": "auto, cpu, cuda or cuda:NUMBER",
    "normalize_observations": "true, false or running",
}


class Features(BaseModel):
    """A `torch.nn.Module` of the user's, as `module:Class`, and its keywords."""

    model_config = ConfigDict(extra="forbid")

    name: str
    kwargs: dict[str, Any] = Field(default_factory=dict)


class Params(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    method: Annotated[AnyMethod, Field(discriminator="name")] = Plain()
    features: Features | None = None
    net_arch: list[PositiveInt] | None = None
    activation: Literal["tanh", "relu"] = "relu"
    normalize_observations: bool | Literal["running"] = False
    normalize_rewards: bool = False
    use_masks: bool = True
    device: Annotated[str, Field(pattern=r"^(auto|cpu|cuda(:\d{1,2})?)$")] = "auto"
    threads: PositiveInt = 1
    learning_rate: PositiveFloat = 3e-4
    final_learning_rate: NonNegativeFloat | None = None
    decay_steps: PositiveInt | None = None
    gamma: Fraction = 0.99

    @field_validator("method", "features", mode="before")
    @classmethod
    def _name_alone(cls, value: Any) -> Any:
        return {"name": value} if isinstance(value, str) else value

    @field_validator("device", mode="before")
    @classmethod
    def _any_case(cls, value: Any) -> Any:
        return value.lower() if isinstance(value, str) else value

    @property
    def normalizer(self) -> str:
        """The kind of normaliser. A user's features get raw numbers, unless it was asked for."""
        chosen = self.normalize_observations
        if not chosen or (self.features and "normalize_observations" not in self.model_fields_set):
            return "none"
        return "fixed" if chosen is True else "running"

    @classmethod
    def parse(cls, learner: str, params: dict[str, Any]) -> Self:
        try:
            parsed = cls.model_validate(cls._without_stray_booleans(learner, params))
        except ValidationError as error:
            problem = error.errors()[0]
        else:
            if parsed.decay_steps and parsed.final_learning_rate is None:
                raise InvalidInput(f"{learner}'s 'decay_steps' needs a 'final_learning_rate'.")
            if "memory_size" in params and "memory" not in params:
                raise InvalidInput(f"{learner}'s 'memory_size' needs 'memory: lstm'.")
            return parsed
        key, *inner = problem["loc"]
        if problem["type"] == "extra_forbidden" and not inner:
            hint = suggest(key, [*cls.model_fields, "seed"])
            raise InvalidInput(f"{learner} has no parameter {key!r}. {hint}")
        if key == "method" and not inner:
            name = problem.get("ctx", {}).get("tag", problem["input"])
            raise InvalidInput(f"there is no method {name!r}. {suggest(name, METHODS)}")
        if key in _FORMS:
            raise InvalidInput(f"{learner}'s {key!r} is {_FORMS[key]}, not {params[key]!r}.")
        if problem["type"] == "extra_forbidden":
            hint = suggest(inner[1], METHODS[str(inner[0])].model_fields)
            raise InvalidInput(f"the method {inner[0]} has no parameter {inner[1]!r}. {hint}")
        place = f"method.{inner[-1]}" if key == "method" and inner else key
        reason = problem["msg"].removeprefix("Input ")
        raise InvalidInput(f"{learner}'s {place!r} {reason}, not {problem['input']!r}.")

    @classmethod
    def _without_stray_booleans(cls, learner: str, params: dict[str, Any]) -> dict[str, Any]:
        """Pydantic would take true as the number 1."""
        for key, value in params.items():
            if key in cls.model_fields and not isinstance(cls.model_fields[key].default, bool):
                listed = value if isinstance(value, list) else [value]
                if bool in map(type, value.values() if isinstance(value, dict) else listed):
                    raise InvalidInput(f"{learner}'s {key!r} takes no true or false: {value!r}.")
        return params


class PPOParams(Params):
    activation: Literal["tanh", "relu"] = "tanh"
    normalize_observations: bool | Literal["running"] = True
    normalize_rewards: bool = True
    n_steps: Annotated[int, Field(ge=2)] | None = None
    batch_size: Annotated[int, Field(ge=2)] = 64
    n_epochs: PositiveInt = 10
    gae_lambda: Fraction = 0.95
    clip_range: PositiveFloat = 0.2
    ent_coef: NonNegativeFloat = 0.0
    vf_coef: NonNegativeFloat = 0.5
    max_grad_norm: PositiveFloat = 0.5
    target_kl: PositiveFloat | None = None
    log_std_init: float = 0.0
    memory: Literal["none", "lstm"] | None = None
    memory_size: PositiveInt = 64


class ReplayParams(Params):
    buffer_size: PositiveInt = 100_000
    learning_starts: NonNegativeInt = 100
    gradient_steps: PositiveInt = 1
    train_freq: PositiveInt = 1
    batch_size: PositiveInt = 256
    tau: Fraction = 0.005


class DQNParams(ReplayParams):
    learning_rate: PositiveFloat = 1e-4
    train_freq: PositiveInt = 4
    batch_size: PositiveInt = 32
    tau: Fraction = 1.0
    target_update_interval: PositiveInt = 1_000
    exploration_steps: PositiveInt = 10_000
    exploration_initial_eps: Fraction = 1.0
    exploration_final_eps: Fraction = 0.05
    max_grad_norm: PositiveFloat = 10.0


class SACParams(ReplayParams):
    ent_coef: NonNegativeFloat | Literal["auto"] = "auto"
    target_entropy: float | Literal["auto"] = "auto"
