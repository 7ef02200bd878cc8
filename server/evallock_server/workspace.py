"""The projects that the editor's folders and open files belong to."""

import asyncio
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from lsprotocol import types

from evallock.editing.discovery import root_around, roots_in
from evallock.editing.drift import drifted_inputs
from evallock.editing.views import View
from evallock.project import Project, find_root
from evallock.project.findings import Finding
from evallock_server.diagnostics import Board
from evallock_server.documents import path_of
from evallock_server.editor import Editor
from evallock_server.session import ProjectSession

STATUS = "evallock/status"
_LEAST_SECONDS_BETWEEN_SEARCHES = 2.0
_SEARCHING_SHARE_OF_TIME = 0.01


class Place(NamedTuple):
    """A file of a project."""

    session: ProjectSession
    project: Project
    path: str


class Explanation(NamedTuple):
    """The details of a result, and the title of the action that opens them."""

    title: str
    view: Callable[[], View]


class _Pin(NamedTuple):
    holds: Callable[[], bool]
    explanation: Explanation | None


class OpenProjects:
    def __init__(self, editor: Editor) -> None:
        self.folders: set[Path] = set()
        self._editor = editor
        self._board = Board(editor)
        self._sessions: dict[Path, ProjectSession] = {}
        # Results of commands, by URI and kind.
        self._pinned: dict[tuple[str, str], _Pin] = {}
        self._search_wanted = asyncio.Event()
        self._searched = asyncio.Event()
        self._status: object = None

    async def sessions(self) -> list[ProjectSession]:
        await self._searched.wait()
        return [self._sessions[root] for root in sorted(self._sessions)]

    def sessions_around(self, path: Path) -> list[ProjectSession]:
        """Innermost first."""
        return [self._sessions[x] for x in (path, *path.parents) if x in self._sessions]

    def session_for(self, path: Path) -> ProjectSession | None:
        """The project of a file or folder, wherever it lies."""
        root = root_around(path)
        return None if root is None else self._open(root)

    async def places(self, uri: str) -> list[Place]:
        """The file as each project around it knows it, innermost first."""
        file = path_of(uri)
        if file is None or self.session_for(file.parent) is None:
            return []
        return [
            Place(session, await session.current(), file.relative_to(session.root).as_posix())
            for session in self.sessions_around(file)
        ]

    def buffer_changed(self, path: Path | None, *, typing: bool = False) -> None:
        if path is not None:
            for depth, session in enumerate(self.sessions_around(path)):
                relative = path.relative_to(session.root).as_posix()
                session.buffer_changed(relative, typing=typing, owed=depth == 0)
        self._catch_up()

    def files_changed(self, paths: Iterable[Path]) -> None:
        for path in paths:
            for session in self.sessions_around(path):
                session.disk_changed(path)

    def pin(
        self,
        uri: str,
        kind: str,
        diagnostics: Sequence[types.Diagnostic],
        holds: Callable[[], bool],
        explanation: Explanation | None = None,
    ) -> None:
        """Show diagnostics for as long as what they were made from stays the same."""
        if holds():
            self._pinned[uri, kind] = _Pin(holds, explanation)
            self._board.show(uri, kind, diagnostics)
            self._editor.refresh_lenses()

    def explanation(self, uri: str) -> Explanation | None:
        pins = (pin for (pinned, _), pin in self._pinned.items() if pinned == uri)
        return next((pin.explanation for pin in pins if pin.explanation), None)

    def search_again(self) -> None:
        self._search_wanted.set()

    async def keep_searching(self) -> None:
        for folder in self.folders:  # A large tree takes a while to search.
            self.session_for(folder)
        while True:
            self._search_wanted.clear()
            started, known = time.monotonic(), set(self._sessions)
            files = self._editor.documents.paths()
            roots = await asyncio.to_thread(_roots, list(self.folders), files)
            for root in roots:
                self._open(root)
            for root in known - roots:
                self._sessions.pop(root).close()
            self._searched.set()
            self._catch_up()
            rest = (time.monotonic() - started) / _SEARCHING_SHARE_OF_TIME
            with suppress(TimeoutError):
                async with asyncio.timeout(max(rest, _LEAST_SECONDS_BETWEEN_SEARCHES)):
                    await self._search_wanted.wait()

    def _open(self, root: Path) -> ProjectSession:
        if root not in self._sessions:
            self._sessions[root] = ProjectSession(root, self._editor, self._board, self._catch_up)
            self._editor.log(f"Found a project in {root}.")
        # A folder that only has cases is left unread until something asks about it.
        if find_root(root) == root:
            self._sessions[root].start()
        return self._sessions[root]

    def _catch_up(self) -> None:
        for uri, kind in [key for key, pin in self._pinned.items() if not pin.holds()]:
            del self._pinned[uri, kind]
            self._board.show(uri, kind, [])
            self._editor.refresh_lenses()
        if self._editor.abilities.shows_status:
            status = [_status(session) for session in self._sessions.values()]
            if status != self._status:
                self._status = status
                self._editor.connection.protocol.notify(STATUS, {"projects": status})


def _roots(folders: Iterable[Path], files: Iterable[Path]) -> set[Path]:
    around_files = filter(None, map(root_around, {file.parent for file in files}))
    return set(around_files).union(*map(roots_in, folders))


def _status(session: ProjectSession) -> dict[str, object]:
    """Unsaved edits cannot make a project count as locked, so the disk's findings count too."""
    shown = session.findings()
    drifted, errors = _counts([*shown, *session.findings_only_on_disk()])
    return {
        "uri": session.root.as_uri(),
        "checked": session.is_checked,
        "drifted": drifted,
        "errors": errors,
        "unsaved": drifted + errors - sum(_counts(shown)),
    }


def _counts(findings: list[Finding]) -> tuple[int, int]:
    errors = sum(found.severity == "error" and found.code != "drift" for found in findings)
    return len(drifted_inputs(findings)), errors
