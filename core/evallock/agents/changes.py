"""The diff of a workspace. No program runs on what the agent left, and no link is followed."""

import hashlib
import os
import stat
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from pathspec import GitIgnoreSpec

from evallock.agents.products import (
    BUILD_PRODUCTS,
    is_cmakes_makefile,
    made_by_cmake,
)
from evallock.cpp.lexer import is_header, is_unit
from evallock.patches import unified_diff
from evallock.repositories.roles import is_within
from evallock.text import decode

_LARGEST_FILE = 32 << 20
_LONGEST_PATH = 1000
# Edits outside the sources are only there to be read. Past this size, they are only named.
_OUTSIDE_BYTES = 256 << 10
_OUTSIDE_FILES = 200
# A larger new file is a program's output. Among the sources, it would make the diff too long.
_LOG_BYTES = 128 << 10


class _Entry(NamedTuple):
    content: bytes
    is_link: bool = False

    @property
    def is_text(self) -> bool:
        return not self.is_link and b"\0" not in self.content and len(self.content) < _LARGEST_FILE

    @property
    def git_hash(self) -> str:
        blob = b"blob %d\0%b" % (len(self.content), self.content)
        return hashlib.sha1(blob, usedforsecurity=False).hexdigest()


class Changes(NamedTuple):
    diff: str
    reach_a_source: bool


def changes_between(
    original: Path,
    workspace: Path,
    is_editable: Callable[[str], bool],
    foreign: Collection[str] = (),
) -> Changes:
    """A git diff, less build products, with the sources first."""
    before, after = _both_sides(original, workspace, is_editable, foreign)
    inside: list[str] = []
    outside: list[str] = []
    room = _OUTSIDE_BYTES
    # Existing files come first, so that no heap of new ones can crowd them out.
    for path in sorted(before | after, key=lambda path: (path not in before, path)):
        if not is_editable(path) and len(outside) == _OUTSIDE_FILES:
            continue
        old = _read(original / path) if path in before else None
        new = _read(workspace / path) if path in after else None
        if old == new or (old is None and new and not new.is_text and not _is_code(path)):
            continue
        if new and is_cmakes_makefile(new.content):
            continue
        if is_editable(path):
            is_log = old is None and new and len(new.content) > _LOG_BYTES and not _is_code(path)
            inside += [] if is_log else [_file_diff(path, old, new)]
        elif new and len(new.content) > 4 * _OUTSIDE_BYTES:
            outside.append(_mention(path, old, new))
        else:
            diff = _file_diff(path, old, new)
            outside.append(diff if len(diff) <= room else _mention(path, old, new))
            room -= len(outside[-1])
    return Changes("".join([*inside, *outside]), any(inside))


def changed_files(
    original: Path,
    workspace: Path,
    is_editable: Callable[[str], bool],
    foreign: Collection[str] = (),
) -> dict[str, bytes | None]:
    """Less build products and links. None is a file that was deleted."""
    before, after = _both_sides(original, workspace, is_editable, foreign)
    changes: dict[str, bytes | None] = dict.fromkeys(before - after)
    for path in after:
        old, new = _read(original / path) if path in before else None, _read(workspace / path)
        is_program = old is None and new.content.startswith(b"\x7fELF")
        if old != new and not (new.is_link or is_program or is_cmakes_makefile(new.content)):
            changes[path] = new.content
    return changes


def _both_sides(
    original: Path, workspace: Path, is_editable: Callable[[str], bool], foreign: Collection[str]
) -> tuple[set[str], set[str]]:
    """Less the files of dependencies."""
    before = {x for x in _paths_in(original, lambda folder: False) if not is_within(x, foreign)}
    after = _work_in(workspace, original, before, is_editable)
    return before, {path for path in after if not is_within(path, foreign)}


def _work_in(
    workspace: Path,
    original: Path,
    before: set[str],
    is_editable: Callable[[str], bool],
) -> Iterator[str]:
    folders = {str(up) for path in before for up in PurePosixPath(path).parents}
    rules_in = cache(lambda folder: _ignore_rules(original, folder, before))
    builds = [workspace]

    def is_build_folder(folder: str) -> bool:
        marks = "CMakeCache.txt", "meson-private"
        has_cache = any(os.path.lexists(workspace / folder / mark) for mark in marks)
        builds.extend([workspace / folder] if has_cache else [])
        return (has_cache or folder.endswith("CMakeFiles")) and folder not in folders

    def is_ignored(path: PurePosixPath) -> bool:
        answers = (rules_in(up).check_file(path.relative_to(up)).include for up in path.parents)
        return next((answer for answer in answers if answer is not None), False)

    paths = list(_paths_in(workspace, is_build_folder))
    made = {path for folder in builds for path in made_by_cmake(folder, workspace)}
    for path in paths:
        is_source = is_editable(path) and _is_code(path)
        is_work = path not in made and (is_source or not is_ignored(PurePosixPath(path)))
        if path in before or is_work:
            yield path


def _ignore_rules(original: Path, folder: PurePosixPath, before: set[str]) -> GitIgnoreSpec:
    path = str(folder / ".gitignore")
    lines = decode(_read(original / path).content).splitlines() if path in before else []
    rules = GitIgnoreSpec.from_lines(() if folder.parts else BUILD_PRODUCTS)
    for line in lines:
        with suppress(ValueError):  # Git passes over a pattern that makes no sense.
            rules += GitIgnoreSpec.from_lines([line])
    return rules


def _paths_in(top: Path, is_skipped: Callable[[str], bool]) -> Iterator[str]:
    """Of files and links. The agent may have taken away its own, and so our, permissions."""
    _allow(top.parent, stat.S_IRWXU)
    pending = [""] if top.is_dir() and not top.is_symlink() else []
    while pending:
        folder = pending.pop()
        _allow(top / folder, stat.S_IRWXU)
        if folder and is_skipped(folder.removesuffix("/")):
            continue
        for entry in list(os.scandir(top / folder)):
            path = folder + entry.name
            if entry.name == ".git" or len(os.fsencode(path)) > _LONGEST_PATH:
                continue
            if entry.is_dir(follow_symlinks=False):
                pending.append(f"{path}/")
            elif entry.is_symlink() or entry.is_file():
                yield path


def _allow(path: Path, permissions: int) -> None:
    if (mode := path.lstat().st_mode) & permissions != permissions:
        path.chmod(mode | permissions)


def _read(path: Path) -> _Entry:
    if path.is_symlink():
        return _Entry(os.fsencode(os.readlink(path)), is_link=True)
    _allow(path, stat.S_IRUSR)
    with path.open("rb") as file:
        return _Entry(file.read(_LARGEST_FILE))


def _is_code(path: str) -> bool:
    return is_unit(path) or is_header(path)


def _file_diff(path: str, old: _Entry | None, new: _Entry | None) -> str:
    if any(side and not side.is_text for side in (old, new)):
        return _mention(path, old, new)
    texts = [{path: side and decode(side.content)} for side in (old, new)]
    # The hash tells the grader that this is a real file, with none of a chat reply's faults.
    index = "..".join(side.git_hash[:12] if side else "0" * 12 for side in (old, new))
    return unified_diff(*texts).replace("\n--- ", f"\nindex {index}\n--- ", 1)


def _mention(path: str, old: _Entry | None, new: _Entry | None) -> str:
    """Git's form for a change whose content is not given."""
    header = unified_diff({}, {path: ""}).partition("\n")[0]
    modes = ["120000" if side and side.is_link else "100644" for side in (old, new)]
    if new is None:
        fields = [f"deleted file mode {modes[0]}"]
    elif old is None:
        fields = [f"new file mode {modes[1]}"]
    elif modes[0] != modes[1]:
        fields = [f"old mode {modes[0]}", f"new mode {modes[1]}"]
    else:
        fields = [f"index 0000000..0000000 {modes[0]}"]
    return "\n".join([header, *fields, "Binary files differ\n"])
