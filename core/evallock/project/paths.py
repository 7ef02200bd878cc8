"""Paths as users write them in cases and settings."""

import posixpath
import re

JSONL = (".jsonl", ".ndjson")
# On Windows a backslash parts folders too.
_NEVER_VALID = re.compile(
    r"^(?:[/\\]|[A-Za-z]:[/\\])|(?:^|[/\\])\.\.(?:[/\\]|$)|[\x00-\x1f\ud800-\udfff]"
)


def inside_project(path: str) -> str | None:
    """The normal form of a path, or None if it cannot name anything below the root."""
    normal = posixpath.normpath(path)
    return None if _NEVER_VALID.search(normal) else normal


def folder_of(path: str) -> str:
    return path.rpartition("/")[0] or "."
