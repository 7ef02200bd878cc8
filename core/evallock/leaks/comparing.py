"""Comparing one text with one oracle of a project."""

from collections.abc import Iterable, Iterator

from msgspec import Struct

from evallock.leaks.liveness import Parts, split_test
from evallock.leaks.matching import find_pastes
from evallock.leaks.statements import Statement, code_statements, data_statements
from evallock.leaks.words import ShownText
from evallock.project import Case, Snapshot
from evallock.project.findings import Span
from evallock.text import line_at

_MAX_DATA_BYTES = 2**20


class Leak(Struct, frozen=True):
    """Where a text has code from line `oracle_line` of `oracle`, a secret file of `case`."""

    span: Span
    case: str
    oracle: str
    oracle_line: int


def compare(
    snapshot: Snapshot,
    shown: ShownText,
    case: Case,
    oracle: str,
    public: list[ShownText],
    *,
    related: bool,
) -> Iterator[Leak]:
    for paste in find_pastes(shown, statements_of(snapshot, case, oracle), public, related=related):
        span = Span(*_position(shown.text, paste.start), *_position(shown.text, paste.end))
        yield Leak(span, case.id, oracle, paste.oracle_line)


def statements_of(snapshot: Snapshot, case: Case, path: str) -> list[Statement]:
    if path not in case.hidden_data:
        return code_statements(snapshot.text(path))
    content = snapshot.peek(path) or b""
    is_text = b"\0" not in content and len(content) <= _MAX_DATA_BYTES
    return data_statements(snapshot.text(path)) if is_text else []


def parts_of(snapshot: Snapshot, case: Case, path: str) -> Parts:
    others = "\n".join(snapshot.text(other) for other in case.visible_files if other != path)
    return split_test(snapshot.text(path), others)


def run_by(snapshot: Snapshot, case: Case) -> list[ShownText]:
    return [ShownText(parts_of(snapshot, case, path).run) for path in case.visible_files]


def _position(text: str, offset: int) -> tuple[int, int]:
    return line_at(text, offset), offset - text.rfind("\n", 0, offset)


def one_for_each_place(leaks: Iterable[Leak]) -> list[Leak]:
    """Where similar oracles match the same lines, the one that matches most is named."""
    kept: list[Leak] = []
    for leak in sorted(leaks, key=lambda leak: (leak.span.line, -leak.span.end_line)):
        if not kept or leak.span.end_line > kept[-1].span.end_line:
            kept.append(leak)
    return kept
