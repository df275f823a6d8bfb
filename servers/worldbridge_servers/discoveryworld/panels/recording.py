"""A world reached through the bridge, with everything that happens in it written to a folder."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import worldbridge
from worldbridge.protocol.errors import BridgeError, InvalidInput
from worldbridge_servers.discoveryworld.panels.index import Panel
from worldbridge_servers.discoveryworld.panels.policy import Observation
from worldbridge_servers.discoveryworld.panels.results import Unscored
from worldbridge_servers.discoveryworld.settings import Case

TURNS, HISTORY, VERDICTS = "turns.jsonl", "history.jsonl", "verdicts.jsonl"
_MAP_SIZE = 32


class Recording:
    """One simulator, which plays panels one after another."""

    def __init__(self, frames: bool) -> None:
        self._frames = frames
        self._env: Any = None
        self.scorecard: list[dict[str, Any]] = []

    def begin(self, panel: Panel, folder: Path) -> Observation:
        self._env = self._env or worldbridge.launch(
            "discoveryworld", actions="panel", observations="panel", render_mode="rgb_array"
        )
        self._folder, self._turn = folder, 0
        self._tiles = [""] * _MAP_SIZE**2
        self._env.unwrapped.configure(vars(panel.case))
        text, _ = self._env.reset()
        return self._observe(text)

    def step(self, action: Any) -> Observation:
        try:
            text, *_, info = self._env.step(json.dumps(for_engine(action)))
        except BridgeError as error:
            self.close()
            raise Unscored("engine_error", str(error)) from error
        if "engine_error" in info["result"]:
            raise Unscored("engine_error", info["result"]["engine_error"])
        self._turn += 1
        return self._observe(text)

    def close(self) -> None:
        if self._env is not None:
            self._env.close()
            self._env = None

    def _observe(self, text: str) -> Observation:
        self.scorecard = self._env.unwrapped.get_data(["scorecard"])["scorecard"]
        if self._frames:
            self._capture()
        return read_observation(text)[1]

    def _capture(self) -> None:
        save_frame(self._env.render(), self._folder, self._turn)
        tiles = self._env.unwrapped.get_data(["snapshot"])["snapshot"]
        changed = ",".join(
            f'"{index // _MAP_SIZE},{index % _MAP_SIZE}":{tile}'
            for index, (tile, before) in enumerate(zip(tiles, self._tiles, strict=True))
            if tile != before
        )
        self._tiles = tiles
        with (self._folder / HISTORY).open("a", encoding="utf-8") as file:
            file.write(f'{{"turn":{self._turn},"tiles":{{{changed}}}}}\n')


def read_observation(text: str) -> tuple[Case, Observation]:
    """The world's `panel` observation, as its case and what a policy is given."""
    seen = json.loads(text)
    case, ui = Case(**seen.pop("case")), as_prompted(seen["ui"])
    task = "\n".join(task["description"] for task in ui["taskProgress"]).strip()
    return case, {"task": task, **seen}


def for_engine(action: Any) -> Any:
    """The engine ignores a thought, which may be longer than an action is allowed to be."""
    return (
        {k: v for k, v in action.items() if k != "thought"} if isinstance(action, dict) else action
    )


def as_prompted(ui: dict[str, Any]) -> dict[str, Any]:
    """The engine's `ui` as the authors' model sees it."""
    # Their log observes between the action and the tick, which consumes this message.
    ui["extended_action_message"] = ""
    # The options are sorted as numbers, which JSON has turned into text.
    if options := ui["dialog_box"].get("dialogOptions"):
        ui["dialog_box"]["dialogOptions"] = {int(key): text for key, text in options.items()}
    return ui


def frame_name(turn: int) -> str:
    return f"frames/{turn:05}.png"


def save_frame(pixels: Any, folder: Path, turn: int) -> None:
    from PIL import Image

    path = folder / frame_name(turn)
    path.parent.mkdir(exist_ok=True)
    Image.fromarray(pixels).save(path, compress_level=3)


def append_lines(path: Path, records: Iterable[Any]) -> None:
    with path.open("a", encoding="ascii") as file:
        file.writelines(json.dumps(record) + "\n" for record in records)


def read_lines(path: Path) -> Iterator[Any]:
    with path.open("rb") as file:
        for number, line in enumerate(file, 1):
            try:
                yield json.loads(line)
            except (ValueError, RecursionError):
                raise InvalidInput(f"{path.name}, line {number}, is not JSON.") from None
