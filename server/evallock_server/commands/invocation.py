"""One running command, and the choices that several commands put to the user."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TypeVar

from lsprotocol import types

from evallock.editing.views import View
from evallock.errors import UsageError
from evallock.project import Project
from evallock_server.documents import path_of
from evallock_server.jobs import BackgroundJob, run_job
from evallock_server.server import Server
from evallock_server.session import ProjectSession
from evallock_server.showing import show_line, show_view

T = TypeVar("T")
_LISTED = 10
_INIT = "Open a project, or run `evallock init`."


@dataclass(frozen=True)
class Invocation:
    server: Server
    progress_token: types.ProgressToken | None

    def tell(self, message: str, *, warning: bool = False) -> None:
        kind = types.MessageType.Warning if warning else types.MessageType.Info
        self.server.editor.tell(message, kind)

    async def run(
        self, title: str, work: Callable[[BackgroundJob], T], if_cancelled: str = ""
    ) -> T:
        return await run_job(self.server.editor, self.progress_token, title, work, if_cancelled)

    def show(self, view: View) -> View:
        show_view(self.server.editor, view)
        return view

    async def go_to(
        self, session: ProjectSession, place: tuple[str, int] | None, beside: View | None = None
    ) -> None:
        if place:
            await show_line(self.server.editor, session.root / place[0], place[1], beside)
        elif beside:
            self.show(beside)

    async def pick(self, noun: str, choices: Mapping[str, T], if_none: str = _INIT) -> T:
        """The only choice, or the one that the user makes."""
        labels = list(choices)
        if not labels:
            raise UsageError(f"There is no {noun} here. {if_none}")
        if len(labels) == 1:
            return choices[labels[0]]
        if not self.server.editor.abilities.asks:
            listed = ", ".join(labels[:_LISTED]) + ", …" * (len(labels) > _LISTED)
            raise UsageError(f"Which {noun}? Name one in the command's arguments: {listed}.")
        return choices[await self.server.editor.choose(f"Which {noun}?", labels)]

    async def session(self, uri: str | None) -> ProjectSession:
        projects = self.server.projects
        if uri is None:
            return await self.pick("project", {str(x.root): x for x in await projects.sessions()})
        path = path_of(uri)
        if session := path and projects.session_for(path):
            return session
        raise UsageError(f"{path or uri} is in no project. Run `evallock init` in its folder.")

    async def fresh_project(self, uri: str | None) -> tuple[ProjectSession, Project]:
        """As it is on the screen, and on the disk for files that are not open."""
        session = await self.session(uri)
        return session, (await session.refresh()).loaded.project

    async def case_id(self, project: Project, named: str | None) -> str:
        return named or await self.pick("case", {case: case for case in sorted(project.cases)})
