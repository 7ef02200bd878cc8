"""Paths as users write them in cases and settings."""

import posixpath
import re

JSONL = (".jsonl", ".ndjson")
# On Windows a backslash parts folders too.
_NEVER_VALID = re.compile(
    r"^(?:[/\\]|[A-Za-z]:[/\\])|(?:^|[/\\])\.\.(?:[/\\]|$)|[\x00-\x1f\ud800-\udfff]"
)
_PART_NAME = re.compile(r"(.+?\.(?:ya?ml|json|toml|py))#(.+)", re.IGNORECASE)


def inside_project(path: str) -> str | None:
    """The normal form of a path, or None if it cannot name anything below the root."""
    normal = posixpath.normpath(path)
    return None if _NEVER_VALID.search(normal) else normal


def file_and_key(name: str) -> tuple[str, str] | None:
    """The two halves of a name that has the form `FILE#KEY`. It may yet be a real file's name."""
    match = _PART_NAME.fullmatch(name) if "#" in name else None
    return (match[1], match[2]) if match else None


def folder_of(path: str) -> str:
    return path.rpartition("/")[0] or "."
