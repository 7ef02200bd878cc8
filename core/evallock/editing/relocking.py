"""A re-lock from an editor, where some inputs may be only in buffers."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from evallock.errors import EvallockError
from evallock.lock.changes import changes_of
from evallock.lock.history import History
from evallock.lock.naming import named_inputs
from evallock.lock.outside import outside_changes
from evallock.lock.writing import Relocked, relock
from evallock.project import Settings, Snapshot, WorkingTree, load_project
from evallock.project.findings import Finding
from evallock.project.root import SETTINGS_FILE
from evallock.project.settings import read_settings
from evallock.runs.folder import RunsFolder, stored_evidence
from evallock.text import some_of

if TYPE_CHECKING:
    from evallock.editing.buffers import Buffer
    from evallock.editing.checking import Checked


def unsaved_among(checked: "Checked", only: Collection[str] | None) -> list[str]:
    """The files with unsaved edits that this re-lock would accept."""
    return accepted_among(checked, only, checked.loaded.unsaved)


def accepted_among(
    checked: "Checked", only: Collection[str] | None, paths: Collection[str]
) -> list[str]:
    project = checked.loaded.project
    if only is None or project.lock is None:
        return sorted(x for x in paths if project.inputs_in(x) or x == SETTINGS_FILE)
    changes, settings = changes_of(project, History(project.root))
    names = named_inputs(project, changes + outside_changes(project), settings, only, project.root)
    # A setting is in the file that has its finding, as is a golden file of a hand-written lock.
    files = {found.path for found in checked.findings if found.input in names}
    files.update(map(project.snapshot.file_of, names))
    return sorted(files.intersection(paths))


def harm_in_relock(snapshot: Snapshot, only: Collection[str] | None, start: Path) -> list[str]:
    """Most projects have no result, and then pay nothing for this."""
    if not RunsFolder.at(snapshot.root, read_settings(snapshot)[0] or Settings()).result_paths():
        return []
    from evallock.editing.harm import harm_accepted

    return harm_accepted(load_project(snapshot), only, start)


def relock_as_saved(checked: "Checked", only: Collection[str] | None) -> Relocked:
    return relock(WorkingTree(checked.loaded.project.root), only, stored_evidence)


def relock_as_shown(
    checked: "Checked", only: Collection[str] | None, buffers: Mapping[str, "Buffer"]
) -> Relocked:
    """For an editor that cannot be asked to save."""
    saved, accepted = checked.loaded.saved, unsaved_among(checked, only)
    if clashing := [x for x in accepted if x in buffers and buffers[x].is_outdated(saved.peek(x))]:
        raise EvallockError(
            f"Nothing was locked: {some_of(clashing)} changed on the disk while it was edited "
            "here. Reload it or save it, then re-lock."
        )
    return relock(checked.loaded.project.snapshot, only, stored_evidence)


def left_to_save(checked: "Checked") -> list[str]:
    """The files that agree with the lock on the screen, and not on the disk."""
    names = {name for found in checked.only_on_disk() for name in (found.path, found.input)}
    files = set(map(checked.loaded.saved.file_of, filter(None, names)))
    return sorted(files.intersection(checked.loaded.unsaved))


def unsaved_warnings(checked: "Checked") -> list[Finding]:
    return [
        Finding(
            code="unsaved",
            severity="warning",
            path=checked.loaded.project.settings.paths.lock,
            message=f"{path} matches the lock in the editor, and not on the disk",
            advice="Save it.",
        )
        for path in left_to_save(checked)
    ]
