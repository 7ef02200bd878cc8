"""Paths and globs as users write them in cases and settings."""

import posixpath
import re
from collections.abc import Iterable

from evallock.project.snapshot import Snapshot

_GLOB_PARTS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
_GLOB_PART = re.compile(r"\*\*/?|\[!?\w[\w-]*\]|.", re.DOTALL)
_NEVER_VALID = re.compile(r"^(?:/|\.\.(?:/|$)|[A-Za-z]:[/\\])|[\x00-\x1f\ud800-\udfff]")


def inside_project(path: str) -> str | None:
    """The normal form of a path, or None if it cannot name anything below the root."""
    normal = posixpath.normpath(path)
    return None if _NEVER_VALID.search(normal) else normal


def folder_of(path: str) -> str:
    return path.rpartition("/")[0] or "."


def glob_pattern(globs: Iterable[str]) -> re.Pattern[str]:
    """Matches the paths that any glob names. A glob that names a folder covers all of it."""
    either = "|".join(_GLOB_PART.sub(_translate, posixpath.normpath(glob)) for glob in globs)
    return re.compile(f"(?:{either or '(?!)'})(?:/|$)")


def expand_glob(snapshot: Snapshot, glob: str) -> list[str]:
    fixed_start = re.split(r"[*?\[]", posixpath.normpath(glob))[0]
    if fixed_start == posixpath.normpath(glob):
        is_file = posixpath.basename(fixed_start) in snapshot.listing(folder_of(fixed_start)).files
        return [fixed_start] if is_file else list(snapshot.walk(fixed_start))
    return list(filter(glob_pattern([glob]).match, snapshot.walk(folder_of(fixed_start))))


def _translate(match: re.Match[str]) -> str:
    part = match[0]
    if part.startswith("[") and len(part) > 1:
        from fnmatch import translate

        return translate(part).removesuffix(r"\Z").removesuffix(r"\z")
    return _GLOB_PARTS.get(part) or re.escape(part)
