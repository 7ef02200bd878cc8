"""On drift, the locked text and its commit. On a weak oracle, the code that its marks leave out."""

import asyncio

from lsprotocol import types

from evallock.editing.drift import locking_commit
from evallock.editing.views import quoted
from evallock.reports.findings import hunk_lines
from evallock.reports.outline import DiffBlock, Paragraph, markdown
from evallock.text import printable
from evallock_server.diagnostics import touches
from evallock_server.server import Server


async def hover(server: Server, params: types.HoverParams) -> types.Hover | None:
    here = types.Range(start=params.position, end=params.position)
    for session, project, path in await server.projects.places(params.text_document.uri):
        marks = (x for x in session.weaknesses_in(path) if touches(x.finding, here))
        if quotes := [mark.quote for mark in marks if mark.quote]:
            return types.Hover(_code(server, "\n".join(quotes)))
        for found in session.findings_in(path):
            if found.code != "drift" or not touches(found, here):
                continue
            name = found.input if found.input in project.parts.get(path, ()) else None
            commit = await asyncio.to_thread(locking_commit, project, session.history, name or path)
            if commit is not None:
                origin = f"Locked in {commit.id[:8]} by {commit.author} on {commit.date}: "
                origin += commit.subject
            elif found.hunk:
                origin = "No commit holds this lock yet."
            else:
                continue
            lines = hunk_lines(found.hunk) if found.hunk else []
            return types.Hover(_content(server, lines, origin))
    return None


def _code(server: Server, text: str) -> types.MarkupContent:
    if server.editor.abilities.shows_markdown:
        return types.MarkupContent(kind=types.MarkupKind.Markdown, value=quoted(text, "cpp"))
    return types.MarkupContent(kind=types.MarkupKind.PlainText, value=printable(text))


def _content(server: Server, lines: list[str], origin: str) -> types.MarkupContent:
    if server.editor.abilities.shows_markdown:
        text = markdown([*([DiffBlock(lines)] if lines else []), Paragraph(origin)])
        return types.MarkupContent(kind=types.MarkupKind.Markdown, value=text)
    text = printable("\n".join([*lines, origin]))
    return types.MarkupContent(kind=types.MarkupKind.PlainText, value=text)
