"""Where a changed sentence stands in its file, and the edit that undoes it and nothing else."""

import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from evallock.editing.restoring import Replacement, rewriting, smallest_replacement, span_between
from evallock.experiments.sampling.sentences import Splice, changed_sentences
from evallock.lock.history import History
from evallock.project import Project, Snapshot
from evallock.project.findings import Span
from evallock.project.positions import toml_span
from evallock.runs.wording import PromptEdit, assignment
from evallock.text import split_lines
from evallock.text.hunks import Hunk, hunks_between


class PlacedSentence(NamedTuple):
    """`start` and `end` are offsets into today's text, and leave out the space around it."""

    start: int
    end: int
    splice: Splice
    hunk: Hunk
    # The other changed sentences of its hunk.
    neighbours: tuple[Splice, ...]


def words(text: str) -> str:
    return " ".join(text.split())


@lru_cache(maxsize=16)
def placed_sentences(old: str, new: str) -> list[PlacedSentence]:
    lines, placed = split_lines(new), []
    for hunk in hunks_between(old, new):
        above = sum(map(len, lines[: hunk.line - 1]))
        splices = [sentence.words for sentence in changed_sentences([PromptEdit("", hunk)])]
        for splice in splices:
            start = above + splice.new_start + len(splice.now) - len(splice.now.lstrip())
            others = tuple(x for x in splices if x is not splice)
            end = start + len(splice.now.strip())
            placed.append(PlacedSentence(start, end, splice, hunk, others))
    return placed


def span_in_file(snapshot: Snapshot, name: str, placed: PlacedSentence, *, is_gone: bool) -> Span:
    """A sentence that was removed is marked on the character that followed it."""
    text, part = snapshot.text(name), snapshot.part(name)
    start = min(placed.start, max(len(text.rstrip()) - 1, 0))
    span = span_between(text, start, min(start + 1, len(text)) if is_gone else placed.end)
    if part is None:
        return span
    lines = part.span_of(span)
    found = None if is_gone else _spelt(part.file_text, lines, placed)
    return span_between(part.file_text, *found) if found else lines


def sentence_undoing(
    project: Project, history: History, name: str, placed: PlacedSentence, measured: Splice
) -> Replacement | None:
    text, part = project.snapshot.text(name), project.snapshot.part(name)
    wanted = undone(text, placed, measured)
    if part is None:
        return smallest_replacement(text, wanted)
    lines = span_in_file(project.snapshot, name, placed, is_gone=not words(measured.now))
    tries: list[str] = []
    if found := _spelt(part.file_text, lines, placed):
        start, end = (offset - part.node.start for offset in found)
        tries += _respellings(part.spelling, start, end, _missing(placed, measured).strip())
    return rewriting(project, history, name, wanted, lines, tries)


def parameter_undoing(project: Project, edit: PromptEdit) -> Replacement | None:
    """None where the parameter is not on a line of its own."""
    name, text = edit.parameter or "", project.snapshot.text(edit.path)
    line, lines = toml_span(text, ("decode", name)).line, split_lines(text)
    # For a parameter that was removed, that is the line of its table.
    wanted = "".join([*lines[: line - len(edit.hunk.new)], *edit.hunk.old, *lines[line:]])
    with suppress(tomllib.TOMLDecodeError):
        decode = tomllib.loads(wanted).get("decode", {})
        others = (decode | {name: None}, project.settings.decode | {name: None})
        if assignment(decode, name) == edit.hunk.old and others[0] == others[1]:
            return smallest_replacement(text, wanted)
    return None


def undone(text: str, placed: PlacedSentence, measured: Splice) -> str:
    (start, end, splice, hunk, neighbours), was = placed, _missing(placed, measured)
    if not neighbours and (words(splice.was), words(splice.now)) == (
        words(was),
        words(measured.now),
    ):
        lines = split_lines(text)
        lines[hunk.line - 1 : hunk.line - 1 + len(hunk.new)] = hunk.old
        return "".join(lines)
    if splice.is_spacing:
        start -= len(splice.now) - len(splice.now.lstrip())
        return text[:start] + splice.was + text[start + len(splice.now) :]
    if not words(measured.now):
        gap = "" if not start or text[start - 1].isspace() else " "
        return text[:start] + gap + was + " " * (not was[-1:].isspace()) + text[start:]
    return text[:start] + was.strip() + text[end:] if was else _without(text, start, end)


def _missing(placed: PlacedSentence, measured: Splice) -> str:
    """What the sentence took the place of, unless the user has put that back already."""
    gone = {words(splice.was) for splice in (placed.splice, *placed.neighbours)}
    return measured.was if words(measured.was) in gone else ""


def _without(text: str, start: int, end: int) -> str:
    """Of the spaces on its two sides, the one that parts more stays."""
    before, after = text[:start].rstrip(), text[end:].lstrip()
    left, right = text[len(before) : start], text[end : len(text) - len(after)]
    keeps_left = not before or (after and left.count("\n") > right.count("\n"))
    return before + (left if keeps_left else right) + after


def _spelt(file_text: str, lines: Span, placed: PlacedSentence) -> tuple[int, int] | None:
    """The offsets of a value's sentence in these lines of its file, whatever is escaped there."""
    rows = split_lines(file_text)
    start, end = (sum(map(len, rows[:count])) for count in (lines.line - 1, lines.end_line))
    escaped = (r"\\?".join(map(re.escape, word)) for word in placed.splice.now.split())
    pattern = re.compile(r"""(?:[\s"']|\\[nt\n])+""".join(escaped))
    found = pattern.search(file_text, start, end)
    return found.span() if found and found[0] else None


def _respellings(spelling: str, start: int, end: int, was: str) -> Iterator[str]:
    """Guesses, which the file's parser judges."""
    before, after = spelling[:start], spelling[end:]
    if was:
        yield before + was + after
        return
    yield _without(spelling, start, end)
    yield before.rstrip() + after
    yield before + after.lstrip()
    yield before + after.removeprefix("\\n")
    yield before.removesuffix("\\n") + after
    if "\n" in after:
        yield before[: before.rfind("\n") + 1] + after.partition("\n")[2]
