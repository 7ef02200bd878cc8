"""What a word names in a partial re-lock. The command line and the editor share this rule."""

import os
from collections.abc import Collection
from pathlib import Path

from evallock.errors import UsageError
from evallock.lock.changes import (
    FileChange,
    SettingChange,
    accepted_as,
    is_golden,
    new_case_files,
    prompt_keys,
    stale_keys,
)
from evallock.project import Project
from evallock.text import one_line


def named_inputs(
    project: Project,
    files: list[FileChange],
    settings: list[SettingChange],
    words: Collection[str],
    start: Path,
) -> set[str]:
    """A word is a setting, a table of settings, or a file or folder as seen from `start`.

    A file stands for its `FILE#KEY` values too. A new case brings its new files with it.
    """
    golden = project.settings.paths.golden
    covers = {key: path for path, key in prompt_keys(project.settings).items()}
    drifted = {accepted_as(project, change.path) for change in files}
    drifted.update(covers.get(key, golden) for key in stale_keys(project))
    renamed = {change.renamed_from: change.path for change in files if change.renamed_from}
    names = set()
    for word in words:
        path = _from_root(project.root, start / word)
        meant = {name for name in drifted | project.inputs if _covers(path, name)}
        meant |= drifted & {os.path.normpath(start / word)}
        meant |= {accepted_as(project, new) for old, new in renamed.items() if _covers(path, old)}
        meant |= {
            change.name
            for change in settings
            if path == "." or f"{change.name}.".startswith(f"{word}.")
        }
        if golden in drifted and is_golden(project, path) and accepted_as(project, path) == golden:
            raise UsageError(f"this lock has one hash for all of {golden}/. Name that folder.")
        if not meant:
            raise UsageError(
                f"{one_line(word)} is no input that has drifted. See `evallock check`."
            )
        names |= meant
    return names.union(
        *(own for case, own in new_case_files(project, files).items() if case in names)
    )


def _from_root(root: Path, place: Path) -> str:
    try:
        return Path(os.path.relpath(place, root)).as_posix()
    except ValueError:  # On another drive.
        return ".."


def _covers(path: str, name: str) -> bool:
    return path in (".", name) or name.startswith((f"{path}/", f"{path}#"))
