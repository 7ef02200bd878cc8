"""evallock.check, evallock.relock and evallock.lockedText."""

import asyncio

from msgspec import Struct

from evallock.editing.drift import locked_text
from evallock.editing.relocking import (
    accepted_among,
    harm_in_relock,
    left_to_save,
    relock_as_saved,
    relock_as_shown,
    unsaved_among,
)
from evallock.errors import EvallockError
from evallock.reports.findings import finding_json
from evallock.text import plural, some_of
from evallock_server.commands.arguments import OnFile, OnProject, Relock
from evallock_server.commands.invocation import Invocation
from evallock_server.documents import path_of
from evallock_server.editor import Editor
from evallock_server.session import ProjectSession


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
    harm = await _ask_about_harm(request, session, only)
    async with session.locking:
        checked = await session.refresh()
        if broken := accepted_among(checked, only, session.half_typed()):
            raise EvallockError(f"Nothing was locked: {some_of(broken)} has a half-typed line.")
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
    request.tell(" ".join([done, *harm, *relocked.notes]), warning=bool(unsaved or harm))
    uris = [editor.documents.spelling(session.uri(path)) for path in unsaved]
    return Relocking(session.uri(relocked.path), relocked.written, uris)


async def _ask_about_harm(
    request: Invocation, session: ProjectSession, only: list[str] | None
) -> list[str]:
    """Gives what is left to say to an editor that cannot ask."""
    snapshot, editor = (await session.refresh()).loaded.project.snapshot, request.server.editor
    harm = await asyncio.to_thread(harm_in_relock, snapshot, only, session.root)
    warning = ["This change was measured as harmful.", *harm] if harm else []
    if warning and editor.abilities.asks:
        await editor.choose("\n".join(warning), ["Re-lock anyway"])
        return []
    return warning


async def _save(editor: Editor, session: ProjectSession, paths: list[str]) -> None:
    failed = await editor.save([session.uri(path) for path in paths]) if paths else []
    if names := [path for path in paths if session.uri(path) in failed]:
        raise EvallockError(f"Nothing was locked, because {some_of(names)} could not be saved.")


async def read_locked_text(request: Invocation, arguments: OnFile) -> str:
    session, project = await request.fresh_project(arguments.uri)
    file = path_of(arguments.uri) or session.root
    path = file.relative_to(session.root).as_posix()
    return await asyncio.to_thread(locked_text, project, session.history, path)
