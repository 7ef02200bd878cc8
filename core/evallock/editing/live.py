"""A project that is loaded again and again, from the disk and an editor's buffers."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from evallock.editing.buffers import Buffer
from evallock.editing.watching import WatchedTree
from evallock.project import Overlay, Project, Snapshot, load_project
from evallock.project.cases import CaseFile, read_case_file
from evallock.project.globs import glob_pattern
from evallock.project.recording import Reads, Recording
from evallock.project.root import MANIFEST_FILE, SETTINGS_FILE


@dataclass(frozen=True)
class Loaded:
    project: Project
    saved: WatchedTree
    # The buffers that count, because they differ from the disk.
    unsaved: dict[str, bytes]

    def with_buffers(self, buffers: Mapping[str, Buffer]) -> Project:
        """The same cases under newer buffers, for `check_file`. Costs the same at any size."""
        unsaved = _unsaved(self.saved, buffers, self.project.settings.paths.lock)
        return self.project.with_snapshot(Overlay(self.saved, unsaved))


class LiveProject:
    """Re-reads only the files, and the cases, that have changed."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._last: Loaded | None = None
        self._cases: dict[str, tuple[CaseFile, Reads]] = {}

    def load(self, buffers: Mapping[str, Buffer]) -> Loaded:
        """The very object that was returned last, if nothing has changed."""
        last = self._last
        saved = last.saved.refreshed() if last else WatchedTree(self._root)
        lock_path = last.project.settings.paths.lock if last else None
        unsaved = _unsaved(saved, buffers, lock_path)
        if last and saved is last.saved and not _changes_project(last, unsaved):
            return last
        project = load_project(Overlay(saved, unsaved), self._read_case)
        self._cases = {path: self._cases[path] for path in project.case_files}
        self._last = Loaded(project, saved, unsaved)
        return self.load(buffers) if project.settings.paths.lock in unsaved else self._last

    def as_saved(self, loaded: Loaded) -> Project:
        """The same project without the buffers."""

        def read_case(snapshot: Snapshot, path: str) -> CaseFile:
            known = self._cases.get(path)
            holds = known is not None and known[1].hold_in(snapshot)
            return known[0] if known and holds else read_case_file(snapshot, path)

        return load_project(loaded.saved, read_case)

    def _read_case(self, snapshot: Snapshot, path: str) -> CaseFile:
        known = self._cases.get(path)
        if known is None or not known[1].hold_in(snapshot):
            recording = Recording(snapshot)
            known = self._cases[path] = read_case_file(recording, path), recording.reads
        return known[0]


def _unsaved(saved: Snapshot, buffers: Mapping[str, Buffer], lock: str | None) -> dict[str, bytes]:
    # A re-lock writes to the disk, and not every editor then reloads an open lock.
    return {
        path: buffer.content
        for path, buffer in buffers.items()
        if path != lock and buffer.has_edits(saved.peek(path))
    }


def _changes_project(last: Loaded, unsaved: dict[str, bytes]) -> bool:
    """Typing in a file that the project does not name, such as a README, changes nothing."""
    project = last.project
    is_excluded = glob_pattern(project.settings.lock.exclude).match
    return any(
        project.inputs_in(path)
        or path in (SETTINGS_FILE, MANIFEST_FILE)
        or is_excluded(path)
        or last.saved.peek(path) is None
        for path, _ in unsaved.items() ^ last.unsaved.items()
    )
