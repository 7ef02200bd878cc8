"""Showing a view: the editor does it if it can, and otherwise gets files to open."""

import re
import tempfile
from functools import cache
from pathlib import Path

import msgspec
from lsprotocol import types

from evallock.editing.views import View
from evallock.patches import unified_diff
from evallock.text import encode
from evallock_server.editor import Editor

SHOW = "evallock/show"


def show_view(editor: Editor, view: View) -> None:
    if editor.abilities.has_views:
        editor.connection.protocol.notify(SHOW, msgspec.to_builtins(view))
        return
    folder = Path(tempfile.mkdtemp(dir=_private_folder().name))
    stem, text = re.sub(r"[^\w.-]+", "-", view.title)[:100], view.text
    if view.page is not None:
        (page := folder / f"{stem}.html").write_bytes(encode(view.page))
        text += f"\nFor a browser, with each sample: <{page.as_uri()}>\n"
    files = {folder / f"{stem}.md": text}
    if view.changes:
        before = {change.path: change.before for change in view.changes}
        after = {change.path: change.after for change in view.changes}
        files[folder / f"{stem}.diff"] = unified_diff(before, after)
    for file, content in files.items():
        file.write_bytes(encode(content))
        show_file(editor, file, f"{view.title} is in {file}.")


def show_file(editor: Editor, file: Path, otherwise: str) -> None:
    if editor.abilities.shows_documents:
        params = types.ShowDocumentParams(uri=file.as_uri(), take_focus=True)
        editor.connection.window_show_document(params)
    else:
        editor.tell(otherwise)


async def show_line(editor: Editor, file: Path, line: int, beside: View | None = None) -> None:
    """An editor that shows one file at a time ends on this one, and not on the view."""
    if beside and not editor.abilities.has_views:
        show_view(editor, beside)
    if editor.abilities.shows_documents:
        start = types.Position(line=line - 1, character=0)
        here = types.Range(start=start, end=start)
        await editor.connection.window_show_document_async(
            types.ShowDocumentParams(uri=file.as_uri(), take_focus=True, selection=here)
        )
    else:
        editor.tell(f"See {file}:{line}.")
    if beside and editor.abilities.has_views:
        show_view(editor, beside)


def remove_views() -> None:
    _private_folder().cleanup()


@cache
def _private_folder() -> "tempfile.TemporaryDirectory[str]":
    """A view may quote an oracle, so it stays out of the project and goes with the server."""
    return tempfile.TemporaryDirectory(prefix="evallock-views-")
