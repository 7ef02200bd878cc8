"""Code actions. Each carries a command that the server runs, so no editor needs a plug-in."""

from collections.abc import Iterator

from lsprotocol import types

from evallock.editing.drift import CLEARED_BY_LOCKING, drifted_inputs, shapes_prompt
from evallock.editing.replies import named_cases
from evallock.errors import EvallockError
from evallock.project.findings import Finding
from evallock_server.commands.arguments import (
    Cancel,
    NamedFix,
    OnCase,
    OnFile,
    OnModel,
    OnPatch,
    OnRun,
    Relock,
    Restore,
    command,
)
from evallock_server.commands.fixing import fixes_for, restoration
from evallock_server.commands.strengthening import deciding_on
from evallock_server.diagnostics import touches
from evallock_server.documents import path_of
from evallock_server.features.offers import explaining, offers_for
from evallock_server.jobs import running_titles
from evallock_server.replies import is_gradable, labelled, reply_text, sessions_for, targets
from evallock_server.server import Server
from evallock_server.workspace import Place

_FIX, _SOURCE = types.CodeActionKind.QuickFix, types.CodeActionKind.Source
OPTIONS = types.CodeActionOptions(code_action_kinds=[_FIX, _SOURCE])
_MOST_CHOICES = 10
# What a file lacks has no line, so its fix is offered all over the file.
_LACKS = ("bad-file", "unfair", "raw-task")
_GRADE = "Grade this patch against the hidden oracle"


async def code_actions(
    server: Server, params: types.CodeActionParams
) -> list[types.CodeAction] | list[types.Command]:
    uri = params.text_document.uri
    actions = [_action(offer) for offer in (*_cancelling(), *await _grading(server, uri))]
    actions += map(_action, explaining(server, uri))
    for place in await server.projects.places(uri):
        findings = place.session.findings_in(place.path)
        here = [found for found in findings if touches(found, params.range)]
        actions += _fixing(server, place, [x for x in findings if x.code in _LACKS or x in here])
        actions += map(_action, _deciding(place, here))
        actions += map(_action, _relocking(place, findings, here))
        actions += _restoring(server, place, here)
        actions += map(_action, _reporting(place, here))
        actions += map(_action, _measuring(place, here))
        actions += (_action(offer, _SOURCE) for offer in offers_for(place))
    wanted = params.context.only
    actions = [action for action in actions if not wanted or action.kind in wanted]
    if server.editor.abilities.takes_action_literals:
        return actions
    return [action.command for action in actions if action.command and not action.edit]


def _action(offer: types.Command, kind: types.CodeActionKind = _FIX) -> types.CodeAction:
    return types.CodeAction(title=offer.title, kind=kind, command=offer)


def _cancelling() -> Iterator[types.Command]:
    """Most editors show a job's progress, and offer no way to stop it."""
    for title in running_titles():
        yield command(f"Cancel: {title}", "cancel", Cancel(title))


async def _grading(server: Server, uri: str) -> list[types.Command]:
    """Where the case is unclear, an action for each spares the question."""
    if not await is_gradable(server, uri):
        return []
    sessions = await sessions_for(server, uri)
    has_repository = any(case.repository for x in sessions for case in x.view().cases.values())
    if has_repository and server.editor.abilities.asks:
        # The command can try the patch on each commit, which is too slow to do here.
        return [command(_GRADE, "grade", OnPatch(uri))]
    try:
        found = await targets(sessions, reply_text(server, uri), path_of(uri), named_cases)
    except (EvallockError, OSError):
        found = []  # The command will say what is wrong.
    if not 1 < len(found) <= _MOST_CHOICES:
        return [command(_GRADE, "grade", OnPatch(uri))]
    return [
        command(f"{_GRADE} of {label}", "grade", OnPatch(uri, case, session.root.as_uri()))
        for label, (session, case) in labelled(found).items()
    ]


def _relocking(
    place: Place, findings: list[Finding], here: list[Finding]
) -> Iterator[types.Command]:
    root, in_file = place.session.root.as_uri(), drifted_inputs(findings)
    for name in sorted(in_file if len(in_file) == 1 else drifted_inputs(here))[:_MOST_CHOICES]:
        yield command(f"Re-lock {name}", "relock", Relock(root, [name]))
    if any(found.code in CLEARED_BY_LOCKING for found in findings):
        yield command("Re-lock everything", "relock", Relock(root))


def _restoring(server: Server, place: Place, here: list[Finding]) -> Iterator[types.CodeAction]:
    uri, edits = place.session.uri(place.path), {}
    for found in here[:_MOST_CHOICES]:
        if edit := restoration(server, place, found):
            edits[found.line] = edit, found.span
    for line, (edit, span) in edits.items():
        title = "Restore the locked text" + (f" at line {line}" if len(edits) > 1 else "")
        # Beside a guilty sentence, it must be plain that this takes its neighbours too.
        if span and span.end_line > line and any(x.severity == "warning" for x in _measured(here)):
            title = f"Restore the locked text of lines {line} to {span.end_line}"
        yield _editing(server, command(title, "restore", Restore(uri, line)), uri, edit)


def _fixing(server: Server, place: Place, here: list[Finding]) -> Iterator[types.CodeAction]:
    uri = place.session.uri(place.path)
    fixes = (fix for found in here[:_MOST_CHOICES] for fix in fixes_for(server, place, found))
    for title, line, edit in {fix.title: fix for fix in fixes}.values():
        action = _editing(server, command(title, "fix", NamedFix(uri, line, title)), uri, edit)
        action.is_preferred = True
        yield action


def _editing(
    server: Server, offer: types.Command, uri: str, edit: types.WorkspaceEdit
) -> types.CodeAction:
    if server.editor.abilities.applies_edits:
        return _action(offer)
    recheck = command(offer.title, "check", OnFile(uri))
    return types.CodeAction(title=offer.title, kind=_FIX, edit=edit, command=recheck)


def _measured(findings: list[Finding]) -> list[Finding]:
    return [found for found in findings if found.code == "evidence"]


def _deciding(place: Place, here: list[Finding]) -> Iterator[types.Command]:
    marks = [mark for mark in place.session.weaknesses_in(place.path) if mark.finding in here]
    for mark in marks:
        for decision in mark.decisions:
            yield from deciding_on(place.session, mark, decision)
    for case in dict.fromkeys(mark.case for mark in marks if not mark.decisions):
        yield command(f"Strengthen {case}", "strengthen", OnCase(place.session.root.as_uri(), case))


def _reporting(place: Place, here: list[Finding]) -> Iterator[types.Command]:
    marks = place.session.guilt_in(place.path) if _measured(here) else []
    for blame in dict.fromkeys(mark.blame for mark in marks if mark.finding in here):
        yield command(
            "Open the blame's report", "report", OnRun(place.session.root.as_uri(), blame)
        )


def _measuring(place: Place, here: list[Finding]) -> Iterator[types.Command]:
    project, names = place.project, drifted_inputs(here)
    if project.settings.model is None or not names:
        return
    arguments = OnModel(place.session.root.as_uri())
    if any(shapes_prompt(project, name) for name in names):
        yield command("Replay to measure this change…", "replay", arguments)
    if project.lock is not None:
        yield command("Blame: find what moved the score…", "blame", arguments)
