"""Finds runs of an oracle's statements in a text, and weighs whether chance could explain them."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from evallock.leaks.statements import Statement
from evallock.leaks.words import ShownText, is_name

# Evidence, in points. Two short assertions reach the threshold; a pair of plain loops does not.
_THRESHOLD = 22
_UNRELATED_THRESHOLD = 30
# A fix is often one line, so its weightiest statement is enough, unless it is a common one.
_FIX_THRESHOLDS = 4, 14
_WHOLE_THRESHOLD = 10
_CHECK, _LONG_NUMBER, _SPECIFIC, _RENAMED, _PLAIN = 6, 6, 3, 1.5, 0.5
_COMMON = re.compile(
    r"[012]|\D\w?|size|begin|end|push_back|length|vector|string|cout|cerr|endl|printf|min|max"
    r"|u?int\d+_t|first|second|abs|swap|result|value"
)
# What may lie between two statements of one paste: a comment, or a line or two changed or left out.
_GAP_WORDS = 40
_GAP_STATEMENTS = 2


class Paste(NamedTuple):
    """Offsets in the text, and the line of the oracle where the same code starts."""

    start: int
    end: int
    oracle_line: int


class _Run(NamedTuple):
    first: int
    end: int
    oracle_line: int
    points: float = 0
    # The text's word for each of the oracle's. A leading quote marks one that cannot be renamed.
    names: dict[str, str] = {}  # noqa: RUF012 - Never changed in place.


def find_pastes(
    shown: ShownText, statements: Sequence[Statement], public: Sequence[ShownText], *, related: bool
) -> list[Paste]:
    """Statements that `public` has are no evidence. An unrelated text must match verbatim."""
    threshold = _THRESHOLD if related else _UNRELATED_THRESHOLD
    return _pastes(shown, statements, public, related, threshold)


def find_pasted_fix(
    shown: ShownText, statements: Sequence[Statement], public: Sequence[ShownText]
) -> list[Paste]:
    if pastes := find_pastes(shown, statements, public, related=True):
        return pastes
    least, most = _FIX_THRESHOLDS
    new = [x for x in statements if not occurs_in(x, public, renamed=False)]
    weightiest = max((_points(x, {word: word for word in x.words}) for x in new), default=0)
    return _pastes(shown, new, (), False, min(max(weightiest, least), most))


def find_whole_paste(
    shown: ShownText, lines: Sequence[Statement], public: Sequence[ShownText]
) -> list[Paste]:
    """A text with every new line of a diff has all of it, though it be one macro or condition."""
    found = []
    for line in (line for line in lines if not occurs_in(line, public, renamed=False)):
        if (start := next(_occurrences(shown, line, False), None)) is None:
            return []
        found.append((_points(line, {word: word for word in line.words}), start, line))
    if sum(points for points, _, _ in found) < _WHOLE_THRESHOLD:
        return []
    _, start, line = max(found)
    return [Paste(shown.spans[start][0], shown.spans[start + len(line.words) - 1][1], line.line)]


def occurs_in(statement: Statement, public: Sequence[ShownText], *, renamed: bool) -> bool:
    return any(True for text in public for _ in _occurrences(text, statement, renamed))


def _pastes(
    shown: ShownText,
    statements: Sequence[Statement],
    public: Sequence[ShownText],
    related: bool,
    threshold: float,
) -> list[Paste]:
    runs: defaultdict[int, list[_Run]] = defaultdict(list)
    # A public statement costs a paste no part of its gap.
    rank = passed = 0
    for statement in statements:
        starts = list(_occurrences(shown, statement, related))
        if starts and occurs_in(statement, public, renamed=True):
            passed += 1
            continue
        earlier = [run for back in range(_GAP_STATEMENTS + 1) for run in runs[rank - 1 - back]]
        for start in starts:
            near = [run for run in earlier if _adjoins(shown, run, start, passed)]
            options = (
                _extended(run, shown, statement, start)
                for run in [_Run(start, start, statement.line), *near]
            )
            runs[rank].append(max(filter(None, options), key=lambda run: run.points))
        rank, passed = rank + 1, 0 if starts else passed
    strong = [run for found in runs.values() for run in found if run.points >= threshold]
    return [
        Paste(shown.spans[run.first][0], shown.spans[run.end - 1][1], run.oracle_line)
        for run in _merged(strong)
    ]


def _occurrences(shown: ShownText, statement: Statement, allow_renames: bool) -> Iterator[int]:
    start = shown.shape.find(statement.shape)
    while start >= 0:
        found = shown.words[start : start + len(statement.words)]
        triples = zip(statement.words, found, statement.renameable, strict=True)
        agrees = all(ours == theirs or (allow_renames and free) for ours, theirs, free in triples)
        if agrees and _renaming({}, statement, found) is not None:
            yield start
        start = shown.shape.find(statement.shape, start + 1)


def _adjoins(shown: ShownText, run: _Run, start: int, passed: int) -> bool:
    if not 0 <= start - run.end <= _GAP_WORDS * (1 + passed):
        return False
    return shown.words[run.end : start].count(";") <= 1 + _GAP_STATEMENTS + 2 * passed


def _renaming(
    names: dict[str, str], statement: Statement, found: Sequence[str]
) -> dict[str, str] | None:
    """The names with this statement's added, unless one would then have two counterparts."""
    names = dict(names)
    for ours, theirs, free in zip(statement.words, found, statement.renameable, strict=True):
        if names.setdefault(ours if free else f"'{ours}", theirs) != theirs:
            return None
    variables = [theirs for ours, theirs in names.items() if not ours.startswith("'")]
    return names if len(set(variables)) == len(variables) else None


def _extended(run: _Run, shown: ShownText, statement: Statement, start: int) -> _Run | None:
    end = start + len(statement.words)
    # Once a run is proven, what it has seen no longer matters, and would only slow it down.
    known = run.names if run.points < _UNRELATED_THRESHOLD else {}
    names = _renaming(known, statement, shown.words[start:end])
    if names is None:
        return None
    points = _points(statement, {ours: names[ours] for ours in names.keys() - known.keys()})
    return run._replace(end=end, points=run.points + points, names=names)


def _points(statement: Statement, new_names: dict[str, str]) -> float:
    surprise = sum(_surprise(ours.lstrip("'"), theirs) for ours, theirs in new_names.items())
    return _CHECK * statement.is_check + _PLAIN * len(statement.words) + surprise


def _surprise(ours: str, theirs: str) -> float:
    """What a word adds the first time that it appears in a run."""
    if _COMMON.fullmatch(ours):
        return 0
    if ours[0].isdigit():
        return (_LONG_NUMBER if len(ours) > 4 else _SPECIFIC) - _PLAIN
    if not is_name(ours):
        return 0
    return (_SPECIFIC if ours == theirs else _RENAMED) - _PLAIN


def _merged(runs: list[_Run]) -> list[_Run]:
    merged: list[_Run] = []
    for run in sorted(runs, key=lambda run: (run.first, -run.end)):
        if merged and run.first <= merged[-1].end + 2:
            merged[-1] = merged[-1]._replace(end=max(run.end, merged[-1].end))
        else:
            merged.append(run)
    return merged
