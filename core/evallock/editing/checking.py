"""The findings of a project that stays open: those of `evallock check`, and stored evidence."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from evallock.checks import check_file, check_project
from evallock.checks.machine import check_machine
from evallock.editing.discovery import is_guarded
from evallock.editing.live import Buffer, LiveProject, Loaded
from evallock.editing.measurements import Measurements
from evallock.leaks import LeakIndex
from evallock.lock.changes import locked_hashes, prompt_keys
from evallock.lock.history import History
from evallock.project import Project
from evallock.project.findings import Finding
from evallock.project.root import SETTINGS_FILE


class Checked(NamedTuple):
    loaded: Loaded
    guarded: bool
    findings: list[Finding]
    leak_index: LeakIndex | None = None


class Checker:
    """One thread at a time may call `check_all`, while another calls `check_edit`."""

    def __init__(self, root: Path) -> None:
        self.history = History(root)
        self._live = LiveProject(root)
        self._last: Checked | None = None
        self._measurements = Measurements()
        self._machine: list[Finding] = []

    def check_all(self, buffers: Mapping[str, Buffer]) -> Checked:
        """The very object that was returned last, if nothing has changed."""
        last, loaded = self._last, self._live.load(buffers)
        if last and loaded is last.loaded:
            return last
        if last and loaded.saved is not last.loaded.saved:
            self.history.forget_misses()
        project = loaded.project
        if not is_guarded(project):
            self._last = Checked(loaded, False, [])
            return self._last
        if last is None or _lock_digest(last.loaded.project) != _lock_digest(project):
            self._machine = list(check_machine(project))
        self._remember_locked_texts(project)
        leak_index = LeakIndex(project, last and last.leak_index)
        findings = [*check_project(project, self.history, leaks=leak_index), *self._machine]
        self._measurements.update(project)
        findings += list(self._measurements.beside(project, findings))
        # Checking one file builds the indexes that the next keystroke would have to wait for.
        check_file(project, project.settings.paths.template, self.history, leaks=leak_index)
        check_file(project, project.settings.paths.system, self.history, leaks=leak_index)
        self._last = Checked(loaded, True, findings, leak_index)
        return self._last

    def check_edit(self, project: Project, path: str) -> list[Finding] | None:
        """The findings in one file, or None if only `check_all` can tell."""
        if project.settings_problems or path == SETTINGS_FILE or path not in project.inputs:
            return None
        leak_index = self._last and self._last.leak_index
        findings = check_file(project, path, self.history, leaks=leak_index or False)
        return [*findings, *self._measurements.beside(project, findings)]

    def _remember_locked_texts(self, project: Project) -> None:
        """Git may never get them, and the next save overwrites them."""
        for path, digest in locked_hashes(project, self.history).items():
            if path in project.inputs and project.snapshot.digest(path) == digest:
                self.history.remember(project.snapshot, path)
        lock, settings = project.lock, project.settings
        if lock is not None and lock.files is None:
            # A hand-written lock has one hash for the golden set, and may hash raw bytes.
            hashes = {path: getattr(lock, key) for path, key in prompt_keys(settings).items()}
            self.history.prefetch({path: digest for path, digest in hashes.items() if digest})
            if lock.golden_manifest_sha256:
                self.history.golden_set(settings, lock.golden_manifest_sha256)


def _lock_digest(project: Project) -> str | None:
    return project.snapshot.digest(project.settings.paths.lock)
