"""Results kept on disk between checks, by content. They hold hashes and positions, never code."""

import os
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import msgspec

from evallock.host.storage import cache_folder, write_atomically
from evallock.text import sha256

# Raise this with any change to what counts as a leak.
_VERSION = 1
_KEPT_FILES = 64

T = TypeVar("T")


def recall(root: Path, name: str, kind: type[T]) -> T | None:
    try:
        return msgspec.msgpack.decode(_path(root, name).read_bytes(), type=kind)
    except (OSError, msgspec.DecodeError):
        return None


def remember(root: Path, name: str, value: object) -> None:
    path = _path(root, name)
    # A check must work with a read-only home, or a path that is not Unicode, only more slowly.
    with suppress(OSError, UnicodeEncodeError):
        write_atomically(path, msgspec.msgpack.encode(value))
        for stale in sorted(path.parent.iterdir(), key=os.path.getmtime)[:-_KEPT_FILES]:
            stale.unlink()


def _path(root: Path, name: str) -> Path:
    return cache_folder() / "leaks" / f"{sha256(os.fsencode(root))[:24]}.{name}.v{_VERSION}"
