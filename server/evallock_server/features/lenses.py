"""Code lenses, on a file's first line."""

from lsprotocol import types

from evallock_server.commands.arguments import OnPatch, command
from evallock_server.features.offers import offers_for
from evallock_server.replies import is_gradable
from evallock_server.server import Server

_START = types.Position(line=0, character=0)


async def code_lenses(server: Server, params: types.CodeLensParams) -> list[types.CodeLens]:
    uri = params.text_document.uri
    offers = [offer for place in await server.projects.places(uri) for offer in offers_for(place)]
    if await is_gradable(server, uri):
        offers.append(command("Grade against the hidden oracle", "grade", OnPatch(uri)))
    top = types.Range(start=_START, end=_START)
    return [types.CodeLens(range=top, command=offer) for offer in offers]
