"""Links from cases and settings to the files that they name."""

from lsprotocol import types

from evallock.editing.references import references
from evallock_server.server import Server


async def document_links(
    server: Server, params: types.DocumentLinkParams
) -> list[types.DocumentLink]:
    places = await server.projects.places(params.text_document.uri)
    if not places:
        return []
    session, project, path = places[0]
    named = list(references(project, path))
    ruler = server.editor.ruler(project.snapshot.text(path) if named else "")
    return [
        types.DocumentLink(range=ruler.span(span), target=session.uri(to)) for span, to in named
    ]
