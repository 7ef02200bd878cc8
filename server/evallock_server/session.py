"""One project, kept checked: the edited file at each keystroke, and all of it after a pause."""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from lsprotocol.types import MessageType

from evallock.editing.buffers import Buffer
from evallock.editing.checking import Checked, Checker
from evallock.editing.half_typed import LastGoodTexts, moved_to
from evallock.editing.relocking import unsaved_warnings
from evallock.editing.results import Remark
from evallock.editing.weaknesses import WEAKNESSES, Weakness
from evallock.lock.history import History
from evallock.project import Project
from evallock.project.findings import Finding
from evallock.text import decode, normalize
from evallock_server.diagnostics import Board, to_diagnostics
from evallock_server.editor import Editor
from evallock_server.pace import Pace
from evallock_server.previews import Previews

if TYPE_CHECKING:
    from evallock.editing.guilt import Guilt
    from evallock.editing.stored_runs import RunCatalog

_PAUSE_PER_SECOND_OF_READING = 10

_log = logging.getLogger(__name__)


class _Shown(NamedTuple):
    findings: list[Finding]
    # The text that they were found in.
    content: bytes | None


class ProjectSession:
    def __init__(self, root: Path, editor: Editor, board: Board, on_check: Callable[[], None]):
        self.root = root
        self._editor, self._board, self._on_check = editor, board, on_check
        self.previews = Previews(root, editor)
        self._checker = Checker(root)
        self._checked: Checked | None = None
        self._last_good = LastGoodTexts()
        self._shown: dict[str, _Shown] = {}
        # Files whose editor is waiting for diagnostics, even if they stay the same.
        self._owed: set[str] = set()
        self._unsaved_warnings: list[Finding] = []
        self._busy = asyncio.Lock()
        # The second of two re-locks must start from the lock of the first.
        self.locking = asyncio.Lock()
        self._pace = Pace()
        self._watcher: asyncio.Task[None] | None = None
        self._reading_oracles: asyncio.Task[None] | None = None
        self._runs_notice: asyncio.TimerHandle | None = None
        self._has_reported = self._closed = False

    @property
    def history(self) -> History:
        return self._checker.history

    @cached_property
    def runs(self) -> "RunCatalog":
        from evallock.editing.stored_runs import RunCatalog

        return RunCatalog()

    @property
    def is_guarded(self) -> bool:
        return self._checked is not None and self._checked.guarded

    @property
    def is_checked(self) -> bool:
        return self._checked is not None and self._checked.guarded and self._checked.is_complete

    def uri(self, path: str) -> str:
        return (self.root / path).as_uri()

    def findings_in(self, path: str) -> list[Finding]:
        return self._shown[path].findings if path in self._shown else []

    def findings(self) -> list[Finding]:
        return [found for shown in self._shown.values() for found in shown.findings]

    def findings_only_on_disk(self) -> list[Finding]:
        return self._checked.only_on_disk(self.findings()) if self._checked else []

    def buffers(self) -> dict[str, Buffer]:
        """For a file that is half typed, its last good text."""
        typed = self._editor.documents.buffers_below(self.root)
        return {path: self._steadied(path, buffer) for path, buffer in typed.items()}

    def half_typed(self) -> list[str]:
        typed = self._editor.documents.buffers_below(self.root)
        return [path for path, buffer in typed.items() if self._steadied(path, buffer) != buffer]

    def guilt_in(self, path: str) -> "list[Guilt]":
        if path in self.half_typed():
            return []
        return self._checker.measurements.guilt(self.view(), path)

    def weaknesses_in(self, path: str) -> list[Weakness]:
        return self._checker.weaknesses.within(self.view(), path)

    def view(self) -> Project:
        """The cases as last loaded, under the buffers of this instant. Follows a `refresh`."""
        assert self._checked is not None
        return self._checked.loaded.with_buffers(self.buffers())

    async def current(self) -> Project:
        """Like `view`, but waits for the first findings."""
        if not self._has_reported:
            await self.refresh()
        return self.view()

    async def refresh(self) -> Checked:
        """Catch up with the disk and the buffers. The first time, leaks follow later."""
        # A cancelled request must not free the lock while its thread is still checking.
        checked = await asyncio.shield(self._refresh())
        self.start()
        return checked

    async def check(self) -> Checked:
        """Like `refresh`, but waits for the leaks too."""
        while not (checked := await self.refresh()).is_complete:
            if self._reading_oracles is not None:
                await asyncio.shield(self._reading_oracles)
        return checked

    def start(self) -> None:
        if self._watcher is None and not self._closed:
            self._watcher = self._editor.in_background(self._watch())

    def close(self) -> None:
        self._closed = True
        if self._watcher:
            self._watcher.cancel()
        paths, self._shown = self._shown.keys() | self._owed, {}
        for path in paths if self.is_guarded else ():
            self._publish(path)
        if self._checked is not None:
            self._warn_of_unsaved(self._checked)

    def buffer_changed(self, path: str, *, typing: bool, owed: bool) -> None:
        if not typing:
            self._last_good.forget(path)
        answered = self._check_edit(path)
        if answered and (typing or not owed):
            self._publish(path)
        elif owed:  # On opening, there is time to look at the disk before answering.
            self._owed.add(path)
        self._pace.buffer_changed(typing=typing, answered=answered)

    def disk_changed(self, path: Path) -> None:
        self._pace.hurry()
        runs = self._checked and self.root / self._checked.loaded.project.settings.paths.runs
        is_wanted = self._editor.abilities.has_views and not self._runs_notice
        if runs and is_wanted and path.is_relative_to(runs):
            # A job stores samples all the time, and each notice has the run read again.
            pause = self.runs.seconds_to_read * _PAUSE_PER_SECOND_OF_READING
            self._runs_notice = asyncio.get_running_loop().call_later(pause, self._announce_runs)

    def _announce_runs(self) -> None:
        self._runs_notice = None
        self._editor.changed("runs")

    async def _watch(self) -> None:
        reported = ""
        while True:
            await self._pace.next_turn()
            # Whatever went wrong, the next change may fix it, so watching goes on.
            [outcome] = await asyncio.gather(self.refresh(), return_exceptions=True)
            failure = outcome if isinstance(outcome, BaseException) else None
            if failure is not None and repr(failure) != reported:
                _log.error("Checking %s failed.", self.root, exc_info=failure)
                self._editor.tell(f"Cannot check {self.root}: {failure}", MessageType.Error)
            reported = repr(failure)

    async def _refresh(self) -> Checked:
        async with self._busy:
            buffers, started = self.buffers(), time.monotonic()
            checked = await asyncio.to_thread(self._checker.check_all, buffers, quickly=True)
            self._pace.record(time.monotonic() - started, changed=checked is not self._checked)
            earlier, self._checked = self._checked, checked
            await self._show_all(checked, buffers)
            if checked is not earlier:
                self._announce(earlier, checked)
            self._has_reported = True
            if not checked.is_complete and self._reading_oracles is None:
                self._reading_oracles = self._editor.in_background(self._read_oracles(checked))
            self.previews.update(checked.loaded.project)
            self._on_check()
            return checked

    def _announce(self, earlier: Checked | None, checked: Checked) -> None:
        if _marks(checked) != _marks(earlier):
            self._editor.refresh_lenses()
        if earlier is not None:
            old, new = earlier.loaded.project, checked.loaded.project
            if _listed(old) != _listed(new):
                self._editor.changed("cases")
            if _runs_state(old) != _runs_state(new):
                self._editor.changed("runs")

    async def _read_oracles(self, checked: Checked) -> None:
        try:
            await asyncio.to_thread(self._checker.read_oracles, checked.loaded.project)
        finally:
            self._reading_oracles = None
        self._pace.hurry()

    async def _show_all(self, checked: Checked, buffers: dict[str, Buffer]) -> None:
        by_path: defaultdict[str, list[Finding]] = defaultdict(list)
        for found in checked.findings:
            by_path[found.path].append(found)
        if not checked.guarded:
            self._owed.clear()  # A folder that is no project stays silent.
        project = checked.loaded.project
        for path in sorted(by_path.keys() | self._shown.keys() | self._owed):
            shown = self._as_typed(project, path, by_path[path])
            if shown == self._shown.get(path) and path not in self._owed:
                continue
            document = self._editor.documents.get(self.uri(path))
            now = document and self._steadied(path, document.buffer)
            if now != buffers.get(path):  # The user typed meanwhile.
                if self._check_edit(path):
                    self._publish(path)
            # Until the leaks are known, it is too early to call a file clean.
            elif checked.is_complete or shown.findings or path in self._shown:
                self._keep(path, shown)
                self._publish(path)
            await asyncio.sleep(0)  # A branch switch may change thousands of files.
        self._warn_of_unsaved(checked)

    def _warn_of_unsaved(self, checked: Checked) -> None:
        warnings = [] if self._closed else unsaved_warnings(checked)
        if warnings != self._unsaved_warnings:
            project = checked.loaded.project
            lock, self._unsaved_warnings = project.settings.paths.lock, warnings
            ruler = self._editor.ruler(project.snapshot.text(lock))
            diagnostics = to_diagnostics(map(Remark, warnings), ruler, self.root)
            self._board.show(self.uri(lock), (self, "unsaved"), diagnostics)

    def _check_edit(self, path: str) -> bool:
        if not self.is_guarded:
            return False
        project = self.view()
        findings = self._checker.check_edit(project, path)
        if findings is not None:
            self._keep(path, self._as_typed(project, path, findings))
        return findings is not None

    def _steadied(self, path: str, buffer: Buffer) -> Buffer:
        if self._checked is None:
            return buffer
        return self._last_good.steadied(self._checked.loaded.project, path, buffer)

    def _as_typed(self, project: Project, path: str, findings: list[Finding]) -> _Shown:
        content = project.snapshot.peek(path)
        document = self._editor.documents.get(self.uri(path)) if path in project.parts else None
        if document is None or content is None:
            return _Shown(findings, content)
        if self._steadied(path, document.buffer) == document.buffer:
            return _Shown(self._last_good.without_guesses(path, content, findings), content)
        typed = normalize(document.buffer.content)
        return _Shown(list(moved_to(findings, content, typed)), typed)

    def _keep(self, path: str, shown: _Shown) -> None:
        self._shown.pop(path, None)
        if shown.findings and not self._closed:
            self._shown[path] = shown

    def _publish(self, path: str) -> None:
        self._owed.discard(path)
        findings, content = self._shown.get(path, _Shown([], None))
        ruler = self._editor.ruler(decode(content or b""))
        diagnostics = to_diagnostics(map(Remark, findings), ruler, self.root)
        self._board.show(self.uri(path), self, diagnostics)


def _marks(checked: Checked | None) -> list[Finding]:
    """The findings that have lenses."""
    findings = checked.findings if checked else []
    return [found for found in findings if found.code == "evidence" or found.code in WEAKNESSES]


def _listed(project: Project) -> object:
    return project.case_paths, [case.canaries for case in project.cases.values()]


def _runs_state(project: Project) -> object:
    baseline = project.lock and project.lock.baseline_run_id
    return baseline, project.snapshot.listing(project.settings.paths.runs)
