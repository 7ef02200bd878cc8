"""Finding the projects in a folder that an editor has opened."""

import os
from collections import deque
from pathlib import Path

from evallock.project import Project, WorkingTree, find_root
from evallock.project.root import MANIFEST_FILE, ROOT_MARKERS
from evallock.project.schema import Paths

# Someone may open their home folder. A project past this is found when a file of it is opened.
MOST_FOLDERS_SEARCHED = 20_000
_TELLING_NAMES = {MANIFEST_FILE, Paths().golden, *(path.split("/")[0] for path in ROOT_MARKERS)}
_NEVER_SEARCHED = {"node_modules", "__pycache__"}
_MADE_BY_TOOLS = {"CMakeCache.txt", "pyvenv.cfg"}


def root_around(folder: Path) -> Path | None:
    """The nearest root upward, or else the nearest folder that may have a case to grade."""
    return find_root(folder) or next(filter(_may_have_cases, (folder, *folder.parents)), None)


def roots_in(top: Path) -> set[Path]:
    """The root around a folder, and those below it."""
    found = {root_around(top)}
    pending = deque([str(top)])
    for _ in range(MOST_FOLDERS_SEARCHED):
        if not pending:
            break
        folder = pending.popleft()
        names, subfolders = _entries(folder)
        if not names.isdisjoint(_TELLING_NAMES):
            found.add(root_around(Path(folder)))
        if folder == str(top) or names.isdisjoint(_MADE_BY_TOOLS):
            pending += subfolders
    return {root for root in found if root is not None}


def is_guarded(project: Project) -> bool:
    """Whether checks apply. A folder that only has cases serves for grading alone."""
    # Peeking lets a watched tree notice a marker that comes or goes.
    present = [project.snapshot.peek(marker) is not None for marker in ROOT_MARKERS]
    return any(present) or bool(project.settings_problems)


def _may_have_cases(folder: Path) -> bool:
    has_manifest = b'"sources"' in (WorkingTree(folder).peek(MANIFEST_FILE) or b"")
    return has_manifest or os.path.isdir(folder / Paths().golden)


def _entries(folder: str) -> tuple[set[str], list[str]]:
    try:
        entries = list(os.scandir(folder))
    except OSError:
        return set(), []
    subfolders = [
        entry.path
        for entry in entries
        if entry.is_dir(follow_symlinks=False)
        and not entry.name.startswith(".")
        and entry.name not in _NEVER_SEARCHED
    ]
    return {entry.name for entry in entries}, subfolders
