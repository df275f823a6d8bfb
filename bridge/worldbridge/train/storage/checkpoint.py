"""A run's checkpoint: one zip file, replaced in one rename, with no pickle in it.

`run.json` and `state` hold the `RunState`, and `learner/` what the learner saved at that moment. A
run that went on from there into a window that it did not finish adds the learner as it ended, in
`policy/`, with its wrappers' statistics in `policy_wrappers`.
"""

import dataclasses
import shutil
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import msgspec

from worldbridge.continual.scratch import scratch_folder
from worldbridge.continual.trace import json_line
from worldbridge.continual.writing import replacing
from worldbridge.protocol.errors import InvalidInput, ProtocolError
from worldbridge.protocol.values import decode_value, encode_value
from worldbridge.train.algorithms.interface import can_save, load_in_place
from worldbridge.train.storage.run_state import RunState

CHECKPOINT_FORMAT = "worldbridge.checkpoint/2"
_FORMAT_1 = "worldbridge.checkpoint/1"


def write_checkpoint(path: Path, state: RunState, learner: Any) -> None:
    fields = _fields(state)
    live = _fields(fields.pop("live"))
    live["episode"] = live["episode"] and _fields(live["episode"])
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr("run.json", json_line({"format": CHECKPOINT_FORMAT, **fields}))
        archive.writestr("state", encode_value(live, "the world's state", python=True))
        _write_learner(archive, "learner", learner)


def add_policy(path: Path, learner: Any, wrappers: list[Any]) -> None:
    """Store the learner as it is now, and leave the point from which the run resumes as it is."""
    with replacing(path) as file, zipfile.ZipFile(file, "w") as new, zipfile.ZipFile(path) as old:
        for entry in old.infolist():
            if not entry.filename.startswith("policy"):
                with old.open(entry) as source, new.open(entry, "w") as target:
                    shutil.copyfileobj(source, target)
        new.writestr("policy_wrappers", encode_value(wrappers, "the wrappers' state", python=True))
        _write_learner(new, "policy", learner)


def _write_learner(archive: zipfile.ZipFile, name: str, learner: Any) -> None:
    if can_save(learner):
        with scratch_folder() as folder:
            learner.save(folder)
            for saved in sorted(folder.rglob("*")):
                archive.write(saved, f"{name}/{saved.relative_to(folder).as_posix()}")


def _fields(instance: Any) -> dict[str, Any]:
    return {field.name: getattr(instance, field.name) for field in dataclasses.fields(instance)}


@dataclass(frozen=True)
class Checkpoint:
    path: Path
    state: RunState
    policy_wrappers: list[Any] | None
    """The wrappers' state that goes with `policy/`, if the checkpoint has that."""

    @classmethod
    def read(cls, path: Path) -> Self:
        with _opened(path) as archive:
            fields = msgspec.json.decode(archive.read("run.json"))
            if (found := fields["format"]) not in (CHECKPOINT_FORMAT, _FORMAT_1):
                raise InvalidInput(
                    f"{path} has the format {found!r}, and this version of worldbridge reads up to "
                    f"{CHECKPOINT_FORMAT!r}. Use the version that wrote it."
                )
            try:
                if found == _FORMAT_1:
                    fields = _upgraded(fields, decode_value(archive.read("world")))
                else:
                    fields["live"] = decode_value(archive.read("state"))
                state = msgspec.convert(fields, RunState)
            except (KeyError, TypeError, msgspec.ValidationError) as error:
                raise InvalidInput(f"{path} is not a whole {found}: {error}.") from None
            has_policy = "policy_wrappers" in archive.namelist()
            wrappers = decode_value(archive.read("policy_wrappers")) if has_policy else None
            return cls(path, state, wrappers)

    @property
    def latest_wrappers(self) -> list[Any]:
        """Each world's wrappers as the latest learner saw through them."""
        return self.state.live.wrappers if self.policy_wrappers is None else self.policy_wrappers

    def load_into(self, learner: Any, latest: bool = False) -> None:
        """Load the learner from which the run resumes, or else the `latest`."""
        info = self.state.info
        if not (info.has_learner and can_save(learner)):
            raise InvalidInput(
                f"{self.path} holds nothing that was learned, because the algorithm "
                f"{info.config['algorithm']['name']!r} has no save and load. "
                "Add them, and start the run anew."
            )
        name = "policy" if latest and self.policy_wrappers is not None else "learner"
        with scratch_folder() as scratch:
            (scratch / name).mkdir()
            with _opened(self.path) as archive:
                wanted = [each for each in archive.namelist() if each.startswith(f"{name}/")]
                archive.extractall(scratch, wanted)
            load_in_place(learner, scratch / name)


def _upgraded(old: dict[str, Any], world: Any) -> dict[str, Any]:
    """The fields for a checkpoint of format 1."""
    progress, passed = old["recorder"], old["passed"]
    return {
        "info": old | {"identity": old.get("worlds", {}), "identity_format": 1},
        "progress": progress | {"window_start": progress["steps"]},
        "trace_bytes": old["trace_bytes"],
        "probes_done": passed["probes"],
        "shifts_told": passed["shifts"],
        "reward_terms": None,
        "live": {"episode": world and world | {"info": {}}, "wrappers": [], "generators": None},
    }


@contextmanager
def _opened(path: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(path) as archive:
            # Nothing is written compressed, so nothing can unpack to more than the file's size.
            if sum(entry.file_size for entry in archive.infolist()) > path.stat().st_size:
                raise zipfile.BadZipFile("it unpacks to more than its own size")
            yield archive
    except (OSError, KeyError, ProtocolError, zipfile.BadZipFile, msgspec.DecodeError) as error:
        raise InvalidInput(f"cannot read the checkpoint {path}: {error}.") from None
