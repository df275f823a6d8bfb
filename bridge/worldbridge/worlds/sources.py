"""Digests of the files that define a world, by which an edited world is told from the original."""

import hashlib
from pathlib import Path


def digest_file(path: Path) -> str:
    """A digest of a text file that does not depend on its line endings or byte order mark."""
    text = path.read_bytes().removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n")
    return hashlib.sha256(text).hexdigest()[:16]
