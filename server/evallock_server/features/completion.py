"""Keys, values and paths in cases and settings."""

from lsprotocol import types

from evallock.editing.completion import Suggestion, suggestions
from evallock.project.findings import Span
from evallock_server.server import Server

OPTIONS = types.CompletionOptions(trigger_characters=['"', "/", "["])
_KINDS = {
    "key": types.CompletionItemKind.Property,
    "value": types.CompletionItemKind.EnumMember,
    "file": types.CompletionItemKind.File,
    "folder": types.CompletionItemKind.Folder,
}


async def complete(server: Server, params: types.CompletionParams) -> list[types.CompletionItem]:
    places = await server.projects.places(params.text_document.uri)
    document = server.editor.documents.get(params.text_document.uri)
    if not places or document is None:
        return []
    ruler = server.editor.ruler(document.text)
    before = ruler.text_before(params.position)
    line, column = before.count("\n") + 1, len(before.rpartition("\n")[2]) + 1
    after = ruler.text_before(ruler.position(line, None))[len(before) :]
    return [
        _item(x, ruler.span(Span(line, column - x.replaces, line, column + x.replaces_after)))
        for x in suggestions(places[0].project, places[0].path, before, after)
    ]


def _item(suggestion: Suggestion, replaced: types.Range) -> types.CompletionItem:
    return types.CompletionItem(
        label=suggestion.label,
        kind=_KINDS[suggestion.kind],
        documentation=suggestion.description or None,
        text_edit=types.TextEdit(range=replaced, new_text=suggestion.text),
    )
