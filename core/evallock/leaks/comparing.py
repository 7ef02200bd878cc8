"""Comparing one text with one oracle of a project."""

from collections.abc import Iterable, Iterator, Sequence

from msgspec import Struct

from evallock.leaks.case_code import CaseCode, is_fix
from evallock.leaks.matching import find_pasted_fix, find_pastes, find_whole_paste, occurs_in
from evallock.leaks.words import ShownText
from evallock.project.findings import Span
from evallock.text import line_at


class Leak(Struct, frozen=True):
    """Where a text has code from line `oracle_line` of `oracle`, a secret file of `case`."""

    span: Span
    case: str
    oracle: str
    oracle_line: int


def compare(
    shown: ShownText,
    code: CaseCode,
    oracle: str,
    also_public: Sequence[ShownText] = (),
    *,
    related: bool,
    is_test: bool = False,
) -> Iterator[Leak]:
    """`is_test` says that the text is what a visible test shows and does not run."""
    statements, case = code.statements(oracle), code.case
    lines = code.added_lines(oracle) if related else []
    # Nearly every text has none of them, and then it does not matter which are secret.
    if not any(statement.shape in shown.shape for statement in (*statements, *lines)):
        return
    public = [*code.public_beside(oracle), *also_public]
    if is_fix(case, oracle):
        pastes = find_pasted_fix(shown, statements, public)
    elif pastes := find_pastes(shown, statements, public, related=related):
        # Dead code that a visible test shares with the oracle tells nothing of what that checks.
        idle = [*code.shown_by_tests, *[shown] * is_test]
        running = set(code.running_statements(oracle))
        telling = [x for x in statements if x in running or not occurs_in(x, idle, renamed=True)]
        pastes = find_pastes(shown, telling, public, related=related)
    for paste in pastes or find_whole_paste(shown, lines, public):
        span = Span(*_position(shown.text, paste.start), *_position(shown.text, paste.end))
        yield Leak(span, case.id, oracle, paste.oracle_line)


def _position(text: str, offset: int) -> tuple[int, int]:
    return line_at(text, offset), offset - text.rfind("\n", 0, offset)


def one_for_each_place(leaks: Iterable[Leak]) -> list[Leak]:
    """Where similar oracles match the same lines, the one that matches most is named."""
    kept: list[Leak] = []
    for leak in sorted(leaks, key=lambda leak: (leak.span.line, -leak.span.end_line)):
        if not kept or leak.span.end_line > kept[-1].span.end_line:
            kept.append(leak)
    return kept
