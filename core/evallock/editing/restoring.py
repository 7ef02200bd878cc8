"""The edit that undoes one finding of drift."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import TYPE_CHECKING, NamedTuple

from evallock.lock.changes import locked_hashes
from evallock.lock.history import History
from evallock.project import Project
from evallock.project.findings import Finding, Span
from evallock.project.snapshot import Content
from evallock.text import encode, line_at, split_lines
from evallock.text.hunks import (
    Hunk,
    apply_hunks,
    by_key,
    changes_between,
    hunks_between,
    shared_length,
)

if TYPE_CHECKING:
    from evallock.project.parts import FilePart

_MOST_TRIES = 30


class Replacement(NamedTuple):
    span: Span
    text: str


class QuickFix(NamedTuple):
    title: str
    # By path.
    replacements: dict[str, Replacement]


def restoration(project: Project, history: History, found: Finding) -> Replacement | None:
    hunk, name = found.hunk, found.input or found.path
    if found.code != "drift" or hunk is None:
        return None
    part = project.snapshot.part(name)
    if part is None:
        return Replacement(Span(hunk.line, 1, hunk.line + len(hunk.new), 1), "".join(hunk.old))
    lines = split_lines(part.text)
    lines[hunk.line - 1 : hunk.line - 1 + len(hunk.new)] = hunk.old
    near = found.span or Span(found.line, 1, found.line, 1)
    return rewriting(project, history, name, "".join(lines), near)


def rewriting(
    project: Project,
    history: History,
    name: str,
    wanted: str,
    near: Span,
    guesses: Iterable[str] = (),
) -> Replacement | None:
    """The edit of its file that gives a `FILE#KEY` this value."""
    part, locked = project.snapshot.part(name), locked_part(project, history, name)
    assert part is not None
    # Quotes, escapes and indentation are the format's business, so its parser judges each try.
    for spelling in chain(guesses, _spellings(part, locked, near, wanted)):
        text = respelt(part, spelling)
        value = Content(encode(text)).value_if_any(part.path, part.key)
        if value and value.normal == encode(wanted):
            return smallest_replacement(part.file_text, text)
    return None


def locked_part(project: Project, history: History, name: str) -> "FilePart | None":
    digest = locked_hashes(project, history).get(name)
    return history.part(name, digest) if digest else None


def respelt(part: "FilePart", spelling: str) -> str:
    """The file with the value written in this way."""
    return part.file_text[: part.node.start] + spelling + part.file_text[part.node.end :]


def _spellings(
    part: "FilePart", locked: "FilePart | None", near: Span, wanted: str
) -> Iterator[str]:
    """Those that change least come first."""
    if locked is not None:
        now = f"{part.spelling}\n"
        undoing = hunks_between(now, f"{locked.spelling}\n")
        rows = [row for hunk in undoing for row in by_key(hunk)]
        above = line_at(part.file_text, part.node.start) - 1
        here = ([x for x in hunks if _touches(x, above, near)] for hunks in (rows, undoing))
        for hunks in islice([*here, *([each] for each in rows + undoing)], _MOST_TRIES):
            yield apply_hunks(now, hunks).removesuffix("\n")
        yield from islice(_each_piece_undone(part.spelling, locked.spelling), _MOST_TRIES)
        # Other tables may lie between the pieces of a TOML table.
        if part.is_string or not part.path.endswith(".toml"):
            yield locked.spelling
    if part.is_string:
        yield json.dumps(wanted, ensure_ascii=False)  # A string in all four formats.


def _each_piece_undone(now: str, locked: str) -> Iterator[str]:
    """One line of a file may hold many lines of a string, or many keys."""
    ours, theirs = (re.split(r"(?<=\\n)|(?<=[,\n])", text) for text in (now, locked))
    for start, end, their_start, their_end in changes_between(ours, theirs):
        yield "".join(ours[:start] + theirs[their_start:their_end] + ours[end:])


def _touches(hunk: Hunk, above: int, near: Span) -> bool:
    first = above + hunk.old_line
    return first <= near.end_line and near.line < first + max(len(hunk.old), 1)


def smallest_replacement(old: str, new: str) -> Replacement:
    head = shared_length(old, new)
    tail = shared_length(old[head:][::-1], new[head:][::-1])
    return Replacement(span_between(old, head, len(old) - tail), new[head : len(new) - tail])


def span_between(text: str, start: int, end: int) -> Span:
    first, last = ((line_at(text, x), x - text.rfind("\n", 0, x)) for x in (start, end))
    return Span(*first, *last)
