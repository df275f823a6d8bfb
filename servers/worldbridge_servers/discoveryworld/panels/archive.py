"""A panel's replay: a gzip tar with a SHA-256 for every file, or that in base64."""

import base64
import binascii
import gzip
import hashlib
import io
import re
import shutil
import tarfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from worldbridge.continual.scratch import scratch_folder
from worldbridge.continual.writing import replacing
from worldbridge.protocol.errors import InvalidInput
from worldbridge_servers.discoveryworld.panels.protocol import Record, first_problem
from worldbridge_servers.discoveryworld.panels.recording import TURNS
from worldbridge_servers.discoveryworld.panels.results import Result, read_result

SUFFIX, BASE64_SUFFIX = ".tar.gz", ".tar.gz.b64"
MANIFEST, RESULT = "manifest.json", "result.json"
MAX_BYTES, MAX_FILES = 4 << 30, 100_000
_MEMBER = re.compile(r"frames/\d+\.png|(manifest|result)\.json|[a-z]+\.(jsonl|jinja)", re.ASCII)


class _Manifest(Record):
    format_version: Literal[1]
    sha256: dict[str, str]


def save(folder: Path, result: Result, destination: Path, as_text: bool = False) -> None:
    """Pack `folder` and put the result beside it, last: a result vouches for a whole archive."""
    (folder / RESULT).write_text(result.model_dump_json(indent=2) + "\n", encoding="utf-8")
    hashes = {name: digest for name, digest in _hashes(folder).items() if name != MANIFEST}
    manifest = _Manifest(format_version=1, sha256=hashes)
    (folder / MANIFEST).write_text(manifest.model_dump_json(indent=2), encoding="utf-8")
    destination.mkdir(parents=True, exist_ok=True)
    archive = destination / (result.panel + SUFFIX)
    with replacing(archive) as draft, tarfile.open(archive, "w:gz", draft, compresslevel=4) as tar:
        for name in (MANIFEST, *hashes):
            member = tarfile.TarInfo(name)  # With no owner, and so no user's name.
            member.size = (folder / name).stat().st_size
            with (folder / name).open("rb") as file:
                tar.addfile(member, file)
    text_form = destination / (result.panel + BASE64_SUFFIX)
    if as_text or text_form.exists():
        save_as_text(archive)
    with replacing(destination / f"{result.panel}.json") as draft:
        draft.write((folder / RESULT).read_bytes())


def save_as_text(archive: Path) -> None:
    path = archive.with_name(archive.name.removesuffix(SUFFIX) + BASE64_SUFFIX)
    with replacing(path) as text, archive.open("rb") as packed:
        base64.encode(packed, text)


@contextmanager
def opened(archive: Path) -> Iterator[tuple[Path, Result]]:
    """A folder with the archive's files, all of them checked, and its result."""
    with scratch_folder() as folder:
        try:
            _unpack(archive, folder)
            _check_hashes(folder)
            yield folder, read_result(folder / RESULT, RESULT)
        except _Damage as error:
            raise InvalidInput(f"{archive} is refused: {error}") from None


class _Damage(Exception):
    pass


def _unpack(archive: Path, folder: Path) -> None:
    try:
        with gzip.open(_packed(archive)) as stream:
            with tarfile.open(fileobj=stream, mode="r|") as tar:
                _extract(tar, folder)
            # Only its end shows whether a gzip stream is whole.
            if len(stream.read(1 << 20)) == 1 << 20:
                raise _Damage("it goes on after its last file.")
    except FileNotFoundError:
        raise _Damage("there is no such file.") from None
    except (OSError, EOFError, tarfile.TarError, zlib.error, binascii.Error, UnicodeError) as error:
        raise _Damage(f"it is cut short, damaged or not an archive ({error}).") from None


def _packed(archive: Path) -> Path | io.BytesIO:
    if archive.stat().st_size > MAX_BYTES:
        raise _Damage("it is larger than 4 GB.")
    if archive.suffix.lower() in (".gz", ".tgz"):
        return archive
    return io.BytesIO(base64.b64decode(archive.read_text(encoding="utf-8-sig").encode()))


def _extract(tar: tarfile.TarFile, folder: Path) -> None:
    size = 0
    for count, member in enumerate(tar, 1):
        if not (member.isfile() and _MEMBER.fullmatch(member.name)):
            raise _Damage(f"{member.name!r} is not a file of a panel's archive.")
        size += member.size
        if size > MAX_BYTES or count > MAX_FILES:
            raise _Damage(f"at {member.name!r} it passes 4 GB or {MAX_FILES:,} files.")
        path = folder / member.name
        if path.exists():
            raise _Damage(f"it holds {member.name!r} twice.")
        path.parent.mkdir(exist_ok=True)
        with path.open("wb") as file:
            shutil.copyfileobj(tar.extractfile(member) or io.BytesIO(), file)
        if member.name == MANIFEST:
            _listed_hashes(folder)  # It comes first, and a newer format may hold other files.


def _check_hashes(folder: Path) -> None:
    found = _hashes(folder)
    if found.pop(MANIFEST, None) is None:
        raise _Damage(f"{MANIFEST!r} is missing.")
    listed = _listed_hashes(folder)
    for name in (RESULT, TURNS, *listed, *found):
        if name not in found:
            raise _Damage(f"{name!r} is missing.")
        if found[name] != listed.get(name):
            raise _Damage(f"{name!r} has been changed or added: it does not match the manifest.")


def _listed_hashes(folder: Path) -> dict[str, str]:
    try:
        return _Manifest.model_validate_json((folder / MANIFEST).read_bytes()).sha256
    except ValidationError as error:
        raise _Damage(f"its {MANIFEST} cannot be read: {first_problem(error)}") from None


def _hashes(folder: Path) -> dict[str, str]:
    hashes = {}
    for path in sorted(folder.rglob("*.*")):
        with path.open("rb") as file:
            name = path.relative_to(folder).as_posix()
            hashes[name] = hashlib.file_digest(file, "sha256").hexdigest()
    return hashes
