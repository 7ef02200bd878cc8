"""Code lenses: on a file's first line, on guilty sentences, and on proposed checks."""

from collections.abc import Iterator

from lsprotocol import types

from evallock_server.commands.arguments import NamedFix, OnPatch, OnRun, command
from evallock_server.commands.fixing import fixes_for
from evallock_server.commands.strengthening import deciding_on
from evallock_server.features.offers import explaining, offers_for
from evallock_server.replies import is_gradable
from evallock_server.server import Server
from evallock_server.workspace import Place


async def code_lenses(server: Server, params: types.CodeLensParams) -> list[types.CodeLens]:
    uri = params.text_document.uri
    places = await server.projects.places(uri)
    offers = [offer for place in places for offer in offers_for(place)]
    if await is_gradable(server, uri):
        offers.append(command("Grade against the hidden oracle", "grade", OnPatch(uri)))
    lenses = [_lens(1, offer) for offer in (*offers, *explaining(server, uri))]
    for place in places:
        lenses += (*_on_guilt(server, place), *_on_proposals(place))
    return lenses


def _on_proposals(place: Place) -> Iterator[types.CodeLens]:
    """Only one decision fits above a line. Its checks come first, and then each dispute."""
    marks = place.session.weaknesses_in(place.path)
    for line, mark in {mark.finding.line: mark for mark in marks if mark.decisions}.items():
        accept, dismiss = deciding_on(place.session, mark, mark.decisions[0])
        dismiss.title = "Dismiss"
        yield from (_lens(line, accept), _lens(line, dismiss))


def _on_guilt(server: Server, place: Place) -> Iterator[types.CodeLens]:
    session, uri = place.session, place.session.uri(place.path)
    for guilt in session.guilt_in(place.path):
        report = OnRun(session.root.as_uri(), guilt.blame)
        yield _lens(guilt.finding.line, command(guilt.summary, "report", report))
        if server.editor.abilities.applies_edits:
            for title, line, _ in fixes_for(server, place, guilt.finding):
                yield _lens(line, command(title, "fix", NamedFix(uri, line, title)))


def _lens(line: int, offer: types.Command) -> types.CodeLens:
    start = types.Position(line=line - 1, character=0)
    return types.CodeLens(range=types.Range(start=start, end=start), command=offer)
