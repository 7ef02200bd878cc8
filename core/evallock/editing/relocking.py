"""A re-lock from an editor, where some inputs may be only in buffers."""

from collections.abc import Collection, Mapping

from evallock.editing.buffers import Buffer
from evallock.editing.checking import Checked
from evallock.editing.drift import drifted_inputs
from evallock.errors import EvallockError, UsageError
from evallock.lock.writing import Relocked, relock
from evallock.project import WorkingTree
from evallock.project.findings import Finding
from evallock.project.paths import folder_of
from evallock.project.root import SETTINGS_FILE
from evallock.runs.folder import stored_evidence
from evallock.text import some_of


def unsaved_among(checked: Checked, only: Collection[str] | None) -> list[str]:
    """The files with unsaved edits that this re-lock would accept."""
    project = checked.loaded.project
    if only is None:
        return sorted(
            x for x in checked.loaded.unsaved if x in project.inputs or x == SETTINGS_FILE
        )
    if unknown := set(only) - drifted_inputs(checked.findings) - project.inputs:
        raise UsageError(f"{min(unknown)} is no input that has drifted.")
    named = {found.path for found in checked.findings if found.input in only}.union(only)
    return sorted(x for x in checked.loaded.unsaved if not named.isdisjoint([x, folder_of(x)]))


def relock_as_saved(checked: Checked, only: Collection[str] | None) -> Relocked:
    return relock(WorkingTree(checked.loaded.project.root), only, stored_evidence)


def relock_as_shown(
    checked: Checked, only: Collection[str] | None, buffers: Mapping[str, Buffer]
) -> Relocked:
    """For an editor that cannot be asked to save."""
    saved, accepted = checked.loaded.saved, unsaved_among(checked, only)
    if clashing := [x for x in accepted if x in buffers and buffers[x].is_outdated(saved.peek(x))]:
        raise EvallockError(
            f"Nothing was locked: {some_of(clashing)} changed on the disk while it was edited "
            "here. Reload it or save it, then re-lock."
        )
    return relock(checked.loaded.project.snapshot, only, stored_evidence)


def left_to_save(checked: Checked) -> list[str]:
    """The files that agree with the lock on the screen, and not on the disk."""
    names = {name for found in checked.only_on_disk() for name in (found.path, found.input)}
    return sorted(path for path in checked.loaded.unsaved if path in names)


def unsaved_warnings(checked: Checked) -> list[Finding]:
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
