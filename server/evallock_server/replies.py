"""Patches and saved replies: their text, and the cases that they may be for."""

import asyncio
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from evallock.editing.replies import (
    Candidates,
    candidate_cases,
    holds_tests,
    is_patch,
    is_reply_for,
    may_be_reply,
)
from evallock.errors import UsageError
from evallock.patches import MAX_REPLY_BYTES
from evallock.project import Project
from evallock.text import decode
from evallock_server.documents import path_of
from evallock_server.server import Server
from evallock_server.session import ProjectSession


class GradingTarget(NamedTuple):
    session: ProjectSession
    case: str


def reply_text(server: Server, uri: str) -> str:
    """From the buffer, saved or not, or else from the disk."""
    if document := server.editor.documents.get(uri):
        return decode(document.buffer.content)
    path = path_of(uri)
    if path is None or not path.is_file():
        raise UsageError(f"{path or uri} is neither a file nor open in the editor.")
    with path.open("rb") as file:
        return decode(file.read(MAX_REPLY_BYTES + 1))  # One more lets the reader refuse it.


async def sessions_for(server: Server, uri: str) -> list[ProjectSession]:
    """The project that a reply lies in. For one that lies in none, all that are open."""
    path = path_of(uri)
    own = server.projects.session_for(path.parent) if path else None
    if own is not None and (await own.current()).case_files:
        return [own]
    return [x for x in await server.projects.sessions() if (await x.current()).case_files]


async def is_gradable(server: Server, uri: str) -> bool:
    document, path = server.editor.documents.get(uri), path_of(uri)
    name = path.name if path else ""
    if path is None and not uri.startswith("untitled:"):
        return False  # An old revision, an output pane and the like.
    if is_patch(name, document.language if document else ""):
        sessions = await sessions_for(server, uri)
        return bool(sessions) and not (path and any(holds_tests(x.view(), path) for x in sessions))
    if document is None or not may_be_reply(name, document.text):
        return False
    projects = [session.view() for session in await sessions_for(server, uri)]
    return await asyncio.to_thread(_is_reply, projects, path, document.text)


async def targets(
    sessions: list[ProjectSession],
    text: str,
    path: Path | None,
    choose: Callable[[Project, str, Path | None], Candidates] = candidate_cases,
) -> list[GradingTarget]:
    """The cases that the reply fits, or all of them if it fits none."""
    found = {x: await asyncio.to_thread(choose, x.view(), text, path) for x in sessions}
    fitting = {session: cases for session, cases in found.items() if cases.fit} or found
    return [
        GradingTarget(session, case) for session, cases in fitting.items() for case in cases.ids
    ]


def labelled(choices: list[GradingTarget]) -> dict[str, GradingTarget]:
    if len({choice.session for choice in choices}) == 1:
        return {choice.case: choice for choice in choices}
    return {f"{choice.case} in {choice.session.root}": choice for choice in choices}


def _is_reply(projects: list[Project], path: Path | None, text: str) -> bool:
    return any(is_reply_for(project, text, path) for project in projects)
