"""The globs of `[lock] include` and `exclude`, and of a case's `sources` and `show`."""

import posixpath
import re
from collections.abc import Iterable

from evallock.project.paths import file_and_key, folder_of
from evallock.project.snapshot import Snapshot

_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
_PART = re.compile(r"\*\*/?|\[!?\w[\w-]*\]|.", re.DOTALL)
# What tools leave beside real files. Git never gets these, so locking one would block commits.
_LITTER = re.compile(r"(?:^|/)(?:\.|#|__pycache__/)|(?:~|\.pyc|\.orig|\.rej)$")


def glob_pattern(globs: Iterable[str]) -> re.Pattern[str]:
    """Matches the paths that any glob names. A glob that names a folder covers all of it."""
    either = "|".join(_PART.sub(_translate, _normal(glob)) for glob in globs)
    return re.compile(f"(?:{either or '(?!)'})(?:/|$)")


def expand_glob(snapshot: Snapshot, glob: str) -> list[str]:
    """Dot files and other litter count only when they are named in full."""
    glob = _normal(glob)
    if posixpath.basename(glob) in snapshot.listing(folder_of(glob)).files:
        return [glob]
    fixed, *wild = re.split(r"[*?\[]", glob)
    folder = folder_of(fixed) if wild else glob
    skipped = 0 if folder == "." else len(folder)
    matches = filter(glob_pattern([glob]).match, snapshot.walk(folder))
    return [path for path in matches if not _LITTER.search(path, skipped)]


def expand_include(snapshot: Snapshot, name: str) -> list[str]:
    """Like `expand_glob`, and for `GLOB#KEY` that value of each file."""
    halves = file_and_key(name)
    matches = expand_glob(snapshot, name)
    if matches or halves is None:
        return matches
    glob, key = halves
    paths = expand_glob(snapshot, glob) if is_glob(glob) else [_normal(glob)]
    return [f"{path}#{key}" for path in paths]


def is_glob(text: str) -> bool:
    return any(mark in text for mark in "*?[")


def _normal(glob: str) -> str:
    normal = posixpath.normpath(glob)
    return "**" if normal == "." else normal


def _translate(match: re.Match[str]) -> str:
    part = match[0]
    if part.startswith("[") and len(part) > 1:
        from fnmatch import translate

        return "(?!/)" + translate(part).removesuffix(r"\Z").removesuffix(r"\z")
    return _WILDCARDS.get(part) or re.escape(part)
