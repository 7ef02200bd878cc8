"""evallock.check, evallock.relock, evallock.restore and evallock.lockedText."""

import asyncio

from lsprotocol import types
from msgspec import Struct

from evallock.editing import restoring
from evallock.editing.drift import locked_text
from evallock.editing.relocking import left_to_save, relock_as_saved, relock_as_shown, unsaved_among
from evallock.errors import EvallockError, UsageError
from evallock.project.findings import Finding
from evallock.reports.findings import finding_json
from evallock.text import encode, normalize, plural, some_of
from evallock_server.commands.arguments import OnFile, OnProject, Relock, Restore
from evallock_server.commands.invocation import Invocation
from evallock_server.documents import path_of
from evallock_server.editor import Editor
from evallock_server.server import Server
from evallock_server.session import ProjectSession
from evallock_server.workspace import Place


class Relocking(Struct):
    lock: str
    written: bool
    # The URIs of the files whose locked text is so far only in the editor.
    unsaved: list[str]


async def check(request: Invocation, arguments: OnProject) -> object:
    session = await request.session(arguments.uri)
    return {"findings": [finding_json(found) for found in (await session.check()).findings]}


async def relock(request: Invocation, arguments: Relock) -> Relocking:
    session, only = await request.session(arguments.uri), arguments.inputs
    editor = request.server.editor
    async with session.locking:
        checked = await session.refresh()
        if editor.abilities.saves:
            await _save(editor, session, unsaved_among(checked, only))
            relocked = await asyncio.to_thread(relock_as_saved, checked, only)
        else:
            relocked = await asyncio.to_thread(relock_as_shown, checked, only, session.buffers())
        unsaved = left_to_save(await session.refresh())
    if unsaved:
        done = f"Save {some_of(unsaved)} to finish. Until then, the lock does not match the disk."
    elif relocked.written:
        done = f"Locked {', '.join(only) if only else plural(relocked.file_count, 'file')}."
    else:
        done = "The lock is up to date."
    request.tell(" ".join([done, *relocked.notes]), warning=bool(unsaved))
    uris = [editor.documents.spelling(session.uri(path)) for path in unsaved]
    return Relocking(session.uri(relocked.path), relocked.written, uris)


async def _save(editor: Editor, session: ProjectSession, paths: list[str]) -> None:
    failed = await editor.save([session.uri(path) for path in paths]) if paths else []
    if names := [path for path in paths if session.uri(path) in failed]:
        raise EvallockError(f"Nothing was locked, because {some_of(names)} could not be saved.")


async def restore(request: Invocation, arguments: Restore) -> None:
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


async def read_locked_text(request: Invocation, arguments: OnFile) -> str:
    session, project = await request.fresh_project(arguments.uri)
    file = path_of(arguments.uri) or session.root
    path = file.relative_to(session.root).as_posix()
    return await asyncio.to_thread(locked_text, project, session.history, path)


def restoration(server: Server, place: Place, found: Finding) -> types.WorkspaceEdit | None:
    """The edit that undoes a finding's hunk, if one can."""
    uri, text = place.session.uri(place.path), place.project.snapshot.text(place.path)
    document = server.editor.documents.get(uri)
    replacement = restoring.restoration(place.project, place.session.history, found)
    if replacement is None:
        return None
    locked = replacement.text
    # The protocol cannot carry bytes that are not UTF-8.
    if locked.encode(errors="replace") != encode(locked):
        return None
    if document is not None and normalize(document.buffer.content) != encode(text):
        return None
    if document is not None and "\r\n" in document.text:
        locked = locked.replace("\n", "\r\n")
    changed = server.editor.ruler(text).span(replacement.span)
    edit = types.TextEdit(range=changed, new_text=locked)
    return types.WorkspaceEdit(changes={server.editor.documents.spelling(uri): [edit]})
