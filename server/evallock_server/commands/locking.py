"""evallock.check, evallock.relock, evallock.restore and evallock.lockedText."""

import asyncio

from lsprotocol import types
from msgspec import Struct

from evallock.editing.drift import locked_text
from evallock.errors import EvallockError, UsageError
from evallock.project.findings import Finding, Span
from evallock.reports.findings import finding_json
from evallock.text import encode, normalize, plural
from evallock_server.commands.arguments import OnFile, OnProject, Relock, Restore
from evallock_server.commands.request import Request
from evallock_server.documents import path_of
from evallock_server.server import Server
from evallock_server.workspace import Place


class Relocking(Struct):
    lock: str
    written: bool
    # The URIs of the files whose locked text is so far only in the editor.
    unsaved: list[str]


async def check(request: Request, arguments: OnProject) -> object:
    session = await request.session(arguments.uri)
    return {"findings": [finding_json(found) for found in (await session.refresh()).findings]}


async def relock(request: Request, arguments: Relock) -> Relocking:
    """Locks what the user sees, which for an unsaved file is its buffer."""
    session, only = await request.session(arguments.uri), arguments.inputs
    relocked, unsaved = await session.relock(only)
    accepted = ", ".join(only) if only else plural(relocked.file_count, "file")
    words = [f"Locked {accepted}." if relocked.written else "The lock is up to date."]
    if unsaved:
        words.append(f"Save {', '.join(unsaved)}: the lock has the text as it is in the editor.")
    request.tell(" ".join(words + relocked.notes), warning=bool(unsaved))
    uris = [request.server.editor.documents.spelling(session.uri(path)) for path in unsaved]
    return Relocking(session.uri(relocked.path), relocked.written, uris)


async def restore(request: Request, arguments: Restore) -> None:
    server = request.server
    if not server.editor.abilities.applies_edits:
        raise UsageError("This editor takes no edits from a command. Use the code action.")
    edits = (
        restoration(server, place, found)
        for place in await server.projects.places(arguments.uri)
        for found in place.session.findings_in(place.path)
        if found.line == arguments.line
    )
    edit = next(filter(None, list(edits)), None)
    if edit is None:
        raise UsageError(f"No change that can be restored starts at line {arguments.line}.")
    params = types.ApplyWorkspaceEditParams(edit=edit, label="Restore the locked text")
    answer = await server.workspace_apply_edit_async(params)
    if not answer.applied:
        raise EvallockError(f"The editor refused the edit. {answer.failure_reason or ''}".rstrip())


async def read_locked_text(request: Request, arguments: OnFile) -> str:
    session, project = await request.fresh_project(arguments.uri)
    file = path_of(arguments.uri) or session.root
    path = file.relative_to(session.root).as_posix()
    return await asyncio.to_thread(locked_text, project, session.history, path)


def restoration(server: Server, place: Place, found: Finding) -> types.WorkspaceEdit | None:
    """The edit that undoes a finding's hunk, if one can."""
    uri, text = place.session.uri(place.path), place.project.snapshot.text(place.path)
    document, hunk = server.editor.documents.get(uri), found.hunk
    if found.code != "drift" or hunk is None:
        return None
    locked = "".join(hunk.old)
    # The protocol cannot carry bytes that are not UTF-8.
    if locked.encode(errors="replace") != encode(locked):
        return None
    if document is not None and normalize(document.buffer.content) != encode(text):
        return None
    if document is not None and "\r\n" in document.text:
        locked = locked.replace("\n", "\r\n")
    changed = server.editor.ruler(text).span(Span(hunk.line, 1, hunk.line + len(hunk.new), 1))
    edit = types.TextEdit(range=changed, new_text=locked)
    return types.WorkspaceEdit(changes={server.editor.documents.spelling(uri): [edit]})
