"""Keeping a project's previews true: the latest one, and any that the editor has open."""

import asyncio
from contextlib import suppress
from pathlib import Path
from threading import Event

from evallock.editing.previews import SUFFIX, preview_folder, write_preview
from evallock.errors import EvallockError
from evallock.project import Project
from evallock_server.editor import Editor


class Previews:
    def __init__(self, root: Path, editor: Editor) -> None:
        self._root, self._editor = root, editor
        self._latest: str | None = None
        # By case, the project that its preview was made from.
        self._made_from: dict[str, Project] = {}
        self._in_turn = asyncio.Lock()

    def follow(self, case_id: str, project: Project) -> None:
        self._latest, self._made_from[case_id] = case_id, project

    def update(self, project: Project) -> None:
        opened = [path for path in self._editor.documents.paths() if path.suffix == SUFFIX]
        cases = {path.stem for path in opened if path.parent == preview_folder(self._root)}
        cases.update(filter(None, [self._latest]))
        outdated = [case for case in cases if self._made_from.get(case) is not project]
        self._made_from = dict.fromkeys(cases, project)
        for case in outdated:
            self._editor.in_background(self._rewrite(project, case))

    async def _rewrite(self, project: Project, case_id: str) -> None:
        async with self._in_turn:
            if self._made_from.get(case_id) is project:
                stop = Event()
                try:
                    with suppress(EvallockError):  # The file then says what is wrong.
                        await asyncio.to_thread(write_preview, project, case_id, stop)
                finally:
                    stop.set()
