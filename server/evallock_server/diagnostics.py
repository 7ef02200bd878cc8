"""Findings as diagnostics, kept by source and published from one place."""

from collections.abc import Hashable, Iterable, Sequence
from pathlib import Path

from lsprotocol import types

from evallock.editing.results import RelatedLine, Remark
from evallock.editing.wording import advice_for_editor
from evallock.project.findings import Finding
from evallock.text import printable
from evallock_server.editor import Editor
from evallock_server.positions import Ruler

_SEVERITIES = {
    "error": types.DiagnosticSeverity.Error,
    "warning": types.DiagnosticSeverity.Warning,
    # Editors all but hide their own "hint".
    "hint": types.DiagnosticSeverity.Information,
}


def to_diagnostics(remarks: Iterable[Remark], ruler: Ruler, root: Path) -> list[types.Diagnostic]:
    """They quote no hunk, which could be pasted from an oracle. The hover shows that."""
    return [
        types.Diagnostic(
            range=ruler.span(found.span) if found.span else ruler.line(found.line),
            severity=_SEVERITIES[found.severity],
            source="evallock",
            code=str(found.code),
            message=printable(f"{found.message}\n{advice_for_editor(found.advice)}".rstrip()),
            # The editor fades the line, as it does dead code.
            tags=[types.DiagnosticTag.Unnecessary] if found.code == "unreached" else None,
            related_information=[_related(root, link) for link in links] or None,
        )
        for found, links in remarks
    ]


def touches(found: Finding, selection: types.Range) -> bool:
    last = found.span.end_line if found.span else found.line
    return found.line - 1 <= selection.end.line and selection.start.line <= last - 1


def _related(root: Path, link: RelatedLine) -> types.DiagnosticRelatedInformation:
    start = types.Position(line=max(link.line - 1, 0), character=0)
    place = types.Location(
        uri=(root / link.path).as_uri(), range=types.Range(start=start, end=start)
    )
    return types.DiagnosticRelatedInformation(location=place, message=link.what)


class Board:
    """Nested projects, a verdict and an audit can all have a say about one file."""

    def __init__(self, editor: Editor) -> None:
        self._editor = editor
        self._shown: dict[str, dict[Hashable, Sequence[types.Diagnostic]]] = {}

    def show(self, uri: str, source: Hashable, diagnostics: Sequence[types.Diagnostic]) -> None:
        """`uri` is canonical."""
        by_source = self._shown.pop(uri, {}) | {source: diagnostics}
        if any(by_source.values()):
            self._shown[uri] = {key: shown for key, shown in by_source.items() if shown}
        document = self._editor.documents.get(uri)
        self._editor.connection.text_document_publish_diagnostics(
            types.PublishDiagnosticsParams(
                uri=document.uri if document else uri,
                version=document.version if document else None,
                diagnostics=[diagnostic for shown in by_source.values() for diagnostic in shown],
            )
        )
