"""evallock.restore and evallock.fix, which edit buffers."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from lsprotocol import types

from evallock.editing import restoring
from evallock.editing.renaming import key_fixes
from evallock.editing.restoring import QuickFix, Replacement
from evallock.editing.task_fixes import task_fixes
from evallock.errors import EvallockError, UsageError
from evallock.project.findings import Finding
from evallock.text import encode, normalize
from evallock_server.commands.arguments import NamedFix, Restore
from evallock_server.commands.invocation import Invocation
from evallock_server.server import Server
from evallock_server.workspace import Place


class OfferedFix(NamedTuple):
    title: str
    line: int
    edit: types.WorkspaceEdit


async def restore(request: Invocation, arguments: Restore) -> None:
    edits = [
        restoration(request.server, place, found)
        for place, found in await _findings_at(request.server, arguments)
    ]
    edit = next(filter(None, edits), None)
    if edit is None:
        raise UsageError(f"No change that can be restored starts at line {arguments.line}.")
    await _apply(request.server, edit, "Restore the locked text")


async def fix(request: Invocation, arguments: NamedFix) -> None:
    """The edit is worked out again, since the text may have moved on since it was offered."""
    for place, found in await _findings_at(request.server, arguments):
        for offered in fixes_for(request.server, place, found):
            if offered.title == arguments.title:
                return await _apply(request.server, offered.edit, offered.title)
    raise UsageError(f"Line {arguments.line} no longer has this fix.")


def restoration(server: Server, place: Place, found: Finding) -> types.WorkspaceEdit | None:
    """The edit that undoes a finding's hunk, if one can."""
    replacement = restoring.restoration(place.project, place.session.history, found)
    return replacement and _as_edit(server, place, {place.path: replacement})


def fixes_for(server: Server, place: Place, found: Finding) -> Iterator[OfferedFix]:
    for title, replacements in _quick_fixes(place, found):
        if edit := _as_edit(server, place, replacements):
            yield OfferedFix(title, found.line, edit)


def _quick_fixes(place: Place, found: Finding) -> Iterator[QuickFix]:
    session, project, path = place
    yield from key_fixes(project, session.history, found)
    yield from task_fixes(project, session.history, found)
    for guilt in session.guilt_in(path) if found.code == "evidence" else ():
        if guilt.finding == found:
            yield from guilt.undoing(project, session.history)


async def _findings_at(server: Server, arguments: Restore) -> list[tuple[Place, Finding]]:
    if not server.editor.abilities.applies_edits:
        raise UsageError("This editor takes no edits from a command. Use the code action.")
    return [
        (place, found)
        for place in await server.projects.places(arguments.uri)
        for found in place.session.findings_in(place.path)
        if found.line == arguments.line
    ]


async def _apply(server: Server, edit: types.WorkspaceEdit, label: str) -> None:
    params = types.ApplyWorkspaceEditParams(edit=edit, label=label)
    answer = await server.workspace_apply_edit_async(params)
    if not answer.applied:
        raise EvallockError(f"The editor refused the edit. {answer.failure_reason or ''}".rstrip())


def _as_edit(
    server: Server, place: Place, replacements: Mapping[str, Replacement]
) -> types.WorkspaceEdit | None:
    changes = {}
    for path, (span, new) in replacements.items():
        uri, text = place.session.uri(path), place.project.snapshot.text(path)
        document = server.editor.documents.get(uri)
        # The protocol cannot carry bytes that are not UTF-8.
        if new.encode(errors="replace") != encode(new):
            return None
        if document is not None and normalize(document.buffer.content) != encode(text):
            return None
        if document is not None and "\r\n" in document.text:
            new = new.replace("\n", "\r\n")
        edit = types.TextEdit(range=server.editor.ruler(text).span(span), new_text=new)
        changes[server.editor.documents.spelling(uri)] = [edit]
    return types.WorkspaceEdit(changes=changes)
