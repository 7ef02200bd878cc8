"""Results of checks, kept on disk between commands. None holds text from an oracle."""

import hashlib
import os
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TypeVar

import msgspec

from evallock.host.storage import cache_folder, write_atomically
from evallock.text import sha256

_KEPT_FILES = 256

T = TypeVar("T")


def recall(root: Path, name: str, kind: type[T]) -> T | None:
    try:
        return msgspec.msgpack.decode(_path(root, name).read_bytes(), type=kind)
    except (OSError, ValueError, msgspec.DecodeError):
        return None


def remember(root: Path, name: str, value: object) -> None:
    path = _path(root, name)
    # A check must work with a read-only home, or a path that is not Unicode, only more slowly.
    with suppress(OSError, UnicodeEncodeError):
        write_atomically(path, msgspec.msgpack.encode(value))
        for stale in sorted(path.parent.iterdir(), key=os.path.getmtime)[:-_KEPT_FILES]:
            stale.unlink()


def _path(root: Path, name: str) -> Path:
    return cache_folder() / "checks" / f"{sha256(_code_hash() + os.fsencode(root))[:24]}.{name}"


@cache
def _code_hash() -> bytes:
    """Another release, or an edited checkout, may find other things in the same files."""
    hasher = hashlib.sha256()
    for source in sorted(Path(__file__).parent.parent.rglob("*.py")):
        hasher.update(source.read_bytes())
    return hasher.digest()
