"""Validation of what users type, with mistakes that know their place."""

import reprlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Annotated, Any, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from worldbridge.protocol.errors import InvalidInput, suggest

Place = tuple[str | int, ...]


class ConfigError(InvalidInput):
    """A mistake at one place in nested settings, such as `regimes[1].alias_of`."""

    def __init__(self, problem: str, place: Place = ()) -> None:
        self.problem, self.place = problem, place
        path = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in place)
        super().__init__(f"{path.removeprefix('.')}: {problem}" if place else problem)


@contextmanager
def within(*place: str | int) -> Iterator[None]:
    """Put the mistakes made inside the block under `place`."""
    try:
        yield
    except ConfigError as error:
        raise ConfigError(error.problem, (*place, *error.place)) from None
    except InvalidInput as error:
        raise ConfigError(str(error), place) from None


def whole_as_int(value: Any) -> Any:
    """Lets `1e5` be a count."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


Natural = Annotated[int, BeforeValidator(whole_as_int), Field(ge=0, lt=2**63)]
Count = Annotated[int, BeforeValidator(whole_as_int), Field(ge=1, lt=2**63)]
AnyCase = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)
Text = Annotated[str, Field(min_length=1)]


class Section(BaseModel):
    """Settings that refuse unknown keys and never cast a value into another type."""

    model_config = ConfigDict(strict=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @classmethod
    def parse(cls, settings: Self | Mapping[str, Any]) -> Self:
        """Validate `settings`, and raise the first mistake as `InvalidInput`."""
        try:
            return cls.model_validate(settings)
        except ValidationError as error:
            raise first_error(error) from None

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, settings: Any) -> Any:
        if not isinstance(settings, Mapping):
            return settings
        known = cls.model_fields
        for key in settings:
            if key not in known and cls.model_config["extra"] == "forbid":
                raise ConfigError(f"unknown key. {suggest(key, known)}", (str(key),))
        # A key with nothing after it is one whose contents were commented out.
        return {k: v for k, v in settings.items() if v is not None or k not in known}


def first_error(refusal: ValidationError) -> ConfigError:
    error = refusal.errors()[0]
    place = tuple(key for key in error["loc"] if key != "[key]")
    cause = error.get("ctx", {}).get("error")
    if isinstance(cause, ConfigError):
        return ConfigError(cause.problem, (*place, *cause.place))
    if error["type"] == "missing":
        return ConfigError("this key is required.", place)
    wanted = error["msg"].removeprefix("Input ")
    if error["type"] in ("model_type", "dict_type"):
        wanted = "should be a mapping of keys to values"
    return ConfigError(f"{wanted}, not {reprlib.repr(error['input'])}.", place)
