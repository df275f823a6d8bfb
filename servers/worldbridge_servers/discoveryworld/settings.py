"""The scenarios that there are, and the settings that a user may choose."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from numbers import Integral
from typing import Any

from worldbridge.protocol.errors import InvalidInput, suggest

DIFFICULTIES = ("Easy", "Normal", "Challenge")
THEMES = (
    "Combinatorial Chemistry",
    "Archaeology Dating",
    "Plant Nutrients",
    "Reactor Lab",
    "Lost in Translation",
    "Space Sick",
    "Proteomics",
    "It's (not) Rocket Science!",
)
SMALL_SKILLS = tuple(
    f"Small Skills: {skill} Test"
    for skill in (
        "Dialog",
        "Pick and Place",
        "Pick and Give",
        "Instrument Measurement",
        "Doors",
        "Doors with Keys",
        "Navigation in a House",
        "Search",
        "Discovery Feed",
        "Moving Agents",
    )
)
SCENARIOS: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(THEMES, DIFFICULTIES),
    **dict.fromkeys(("Tutorial", *SMALL_SKILLS), ("Normal",)),
}
MAX_AGENTS = 5
ACTIONS = ("menu", "notebook_menu", "json", "panel")
_LARGEST_DRAW = 2**63 - 1


@dataclass(frozen=True)
class Case:
    """The three parameters that decide a world."""

    scenario: str
    difficulty: str
    world_seed: int

    @property
    def step_limit(self) -> int:
        """The authors' budget for this case."""
        return 100 if self.difficulty == "Easy" or self.scenario in SMALL_SKILLS else 1000


@dataclass(frozen=True)
class Cases:
    """The worlds from which each episode's is drawn.

    Attributes:
        scenario: One scenario, or several.
        difficulty: None, with several scenarios, for each one's easiest.
        world_seed: None if only `world_seeds` was given.
        world_seeds: The first and the last of a range, which takes the place of `world_seed`.
    """

    scenario: str | list[str]
    difficulty: str | None
    world_seed: int | None
    world_seeds: list[int] | None

    @property
    def parameters(self) -> dict[str, Any]:
        """A world with only a range has no `world_seed`, so that setting one is an error."""
        return {k: v for k, v in vars(self).items() if k != "world_seed" or v is not None}

    def one_of_each(self, world_seed: int | None = None) -> list[Case]:
        """A world of each scenario, with `world_seed` or else the first that there is."""
        if world_seed is None:
            world_seed = self.world_seeds[0] if self.world_seeds else self.world_seed or 0
        scenarios = self.scenario if isinstance(self.scenario, list) else [self.scenario]
        return [Case(s, self.difficulty or SCENARIOS[s][0], world_seed) for s in scenarios]

    def __contains__(self, case: Case) -> bool:
        first, last = self.world_seeds or [self.world_seed or 0] * 2
        return first <= case.world_seed <= last and case in self.one_of_each(case.world_seed)


@dataclass(frozen=True)
class Settings:
    """Every keyword of `make_world`, checked and spelled as the engine spells it."""

    cases: Cases
    actions: str
    observations: str | tuple[str, ...]
    tier: int
    max_steps: int | None
    agents: int
    render_mode: str | None

    @property
    def takes_json(self) -> bool:
        return self.actions in ("json", "panel")

    @property
    def kinds(self) -> tuple[str, ...]:
        """The kinds of observation, whether one was named or a list."""
        return (self.observations,) if isinstance(self.observations, str) else self.observations


def read_cases(given: Mapping[str, Any]) -> Cases:
    given = {name: value for name, value in given.items() if value is not None}
    named = given.get("scenario", "Plant Nutrients")
    are_several = isinstance(named, list | tuple) and bool(named)
    scenarios = [
        _one_of("scenario", s, list(SCENARIOS)) for s in (named if are_several else [named])
    ]
    difficulty = None if are_several else SCENARIOS[scenarios[0]][0]
    if "difficulty" in given:
        difficulty = _one_of("difficulty", given["difficulty"], DIFFICULTIES)
    for scenario in scenarios:
        if difficulty and difficulty not in SCENARIOS[scenario]:
            raise InvalidInput(
                f"{scenario!r} has no {difficulty} version. Set difficulty to 'Normal'"
                + (", or leave it out for each scenario's easiest." if are_several else ".")
            )
    seeds = _seed_range(given["world_seeds"]) if "world_seeds" in given else None
    seed = None
    if "world_seed" in given or not seeds:
        seed = _whole("world_seed", given.get("world_seed", 1), 0)
    return Cases(scenarios if are_several else scenarios[0], difficulty, seed, seeds)


def read_settings(given: Mapping[str, Any]) -> Settings:
    known = [field.name for field in (*fields(Cases), *fields(Settings)[1:])]
    for name in given:
        if name not in known:
            raise InvalidInput(f"DiscoveryWorld has no setting {name!r}. {suggest(name, known)}")
    given = {name: value for name, value in given.items() if value is not None}
    render_mode = given.get("render_mode")
    settings = Settings(
        cases=read_cases(given),
        actions=_one_of("actions", given.get("actions", "menu"), ACTIONS),
        observations=_observations(given.get("observations", "features")),
        tier=_whole("tier", given.get("tier", 2), 1, 2),
        max_steps=_whole("max_steps", given["max_steps"], 1) if "max_steps" in given else None,
        agents=_whole("agents", given.get("agents", 1), 1, MAX_AGENTS),
        render_mode=render_mode and _one_of("render_mode", render_mode, ["rgb_array"]),
    )
    if "panel" in settings.kinds and settings.actions != "panel":
        raise InvalidInput("DiscoveryWorld's 'panel' observations need actions='panel'.")
    return settings


def _seed_range(given: object) -> list[int]:
    if not (isinstance(given, list | tuple) and len(given) == 2):
        raise InvalidInput(
            f"DiscoveryWorld's world_seeds is [FIRST, LAST], as in [1, 1000], not {given!r}."
        )
    first = _whole("first of world_seeds", given[0], 0, _LARGEST_DRAW)
    return [first, _whole("last of world_seeds", given[1], first, _LARGEST_DRAW)]


def _observations(given: object) -> str | tuple[str, ...]:
    kinds = ["features", "notebook", "text", "panel", "rgb"]
    if isinstance(given, list | tuple) and given:
        return tuple(dict.fromkeys(_one_of("observations", kind, kinds) for kind in given))
    return _one_of("observations", given, kinds)


def _one_of(setting: str, value: object, choices: Sequence[str]) -> str:
    for choice in choices:
        if isinstance(value, str) and value.strip().casefold() == choice.casefold():
            return choice
    raise InvalidInput(f"DiscoveryWorld has no {setting} {value!r}. {suggest(value, choices)}")


def _whole(setting: str, value: object, least: int, most: int | None = None) -> int:
    if isinstance(value, Integral) and not isinstance(value, bool):
        number = int(value)
        if least <= number and (most is None or number <= most):
            return number
    bounds = f"of {least} or more" if most is None else f"from {least} to {most}"
    raise InvalidInput(f"DiscoveryWorld's {setting} is an integer {bounds}, not {value!r}.")
