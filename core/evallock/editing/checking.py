"""The findings of a project that stays open: those of `evallock check`, and stored results."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from evallock.checks import check_file, check_project
from evallock.checks.machine import check_machine
from evallock.editing.buffers import Buffer
from evallock.editing.discovery import is_guarded
from evallock.editing.live import LiveProject, Loaded
from evallock.editing.measurements import Measurements
from evallock.editing.weaknesses import Weaknesses
from evallock.leaks import LeakIndex
from evallock.lock.changes import locked_hashes, prompt_keys
from evallock.lock.history import History
from evallock.lock.outside import locked_outside
from evallock.project import Project
from evallock.project.findings import Finding
from evallock.project.root import SETTINGS_FILE


class Checked(NamedTuple):
    loaded: Loaded
    guarded: bool
    findings: list[Finding]
    # The errors of the files as they are saved, apart from leaks.
    on_disk: Sequence[Finding] = ()
    # None until the oracles have been read. The findings then lack the leaks.
    leak_index: LeakIndex | None = None

    @property
    def is_complete(self) -> bool:
        return self.leak_index is not None or not self.guarded

    def only_on_disk(self, shown: Iterable[Finding] | None = None) -> list[Finding]:
        """What `evallock check` would report, and unsaved edits hide."""
        seen = set(map(_subject, self.findings if shown is None else shown))
        return [found for found in self.on_disk if _subject(found) not in seen]


class Checker:
    """One thread at a time may call `check_all`, while others call the rest."""

    def __init__(self, root: Path) -> None:
        self.history = History(root)
        self._live = LiveProject(root)
        self._last: Checked | None = None
        self.measurements = Measurements(self.history)
        self.weaknesses = Weaknesses()
        self._machine: list[Finding] = []
        self._leak_index: LeakIndex | None = None

    def check_all(self, buffers: Mapping[str, Buffer], *, quickly: bool = False) -> Checked:
        """The very object that was returned last, if nothing has changed.

        With `quickly`, leaks are left out until `read_oracles` has been called.
        """
        last, loaded = self._last, self._live.load(buffers)
        finds_leaks = self._leak_index is not None or not quickly
        is_same = last and loaded is last.loaded and (last.is_complete or not finds_leaks)
        is_outdated = self.weaknesses.are_outdated
        if last and is_same and not (last.guarded and is_outdated(loaded.project, buffers)):
            return last
        if last and loaded.saved is not last.loaded.saved:
            self.history.forget_misses()
        project = loaded.project
        if not is_guarded(project):
            self._last = Checked(loaded, False, [])
            return self._last
        # A change in a folder outside the project sends no event, so look whenever files are saved.
        is_reloaded = last and loaded.saved is not last.loaded.saved and locked_outside(project)
        if not last or is_reloaded or _lock_digest(last.loaded.project) != _lock_digest(project):
            self._machine = list(check_machine(project))
        self._remember_locked_texts(project)
        index = LeakIndex(project, self._leak_index) if finds_leaks else None
        findings = [*self._check(project, index), *self._machine]
        self.measurements.update(project)
        findings += list(self.measurements.beside(project, findings))
        findings += self.weaknesses.update(project, buffers)
        self._last = Checked(loaded, True, findings, self._on_disk(loaded, findings), index)
        return self._last

    def read_oracles(self, project: Project) -> None:
        """Most of the time of a first check goes to this."""
        self._check(project, LeakIndex(project))

    def check_edit(self, project: Project, path: str) -> list[Finding] | None:
        """The findings in one file, or None if only `check_all` can tell."""
        if project.settings_problems or path == SETTINGS_FILE or not project.inputs_in(path):
            return None
        leak_index = self._last and self._last.leak_index
        findings = check_file(project, path, self.history, leaks=leak_index or False)
        weak = (mark.finding for mark in self.weaknesses.within(project, path))
        return [*findings, *self.measurements.beside(project, findings, path), *weak]

    def _check(self, project: Project, index: LeakIndex | None) -> list[Finding]:
        findings = check_project(project, self.history, leaks=index or False)
        if index is not None:
            # Checking one file builds what the next keystroke would have to wait for.
            check_file(project, project.settings.paths.template, self.history, leaks=index)
            check_file(project, project.settings.paths.system, self.history, leaks=index)
            self._leak_index = index
        return findings

    def _on_disk(self, loaded: Loaded, findings: list[Finding]) -> Sequence[Finding]:
        if self._last and self._last.guarded and self._last.loaded.saved is loaded.saved:
            return self._last.on_disk
        if loaded.unsaved:
            findings = check_project(self._live.as_saved(loaded), self.history, leaks=False)
        return [x for x in findings if x.severity == "error" and x.code != "oracle-leak"]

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


def _subject(found: Finding) -> tuple[str, str]:
    return found.code, found.input or found.path
