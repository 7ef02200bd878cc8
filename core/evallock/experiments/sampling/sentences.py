"""Edits cut into their sentences, so that a search can make some of them and not the others."""

import re
from collections.abc import Collection, Iterator, Sequence
from difflib import SequenceMatcher
from itertools import product, zip_longest
from typing import NamedTuple

from msgspec import structs

from evallock.runs.wording import PromptEdit
from evallock.text import split_lines
from evallock.text.hunks import Hunk, changes_between

# A full stop ends no sentence after a list's number or a usual abbreviation.
_END = re.compile(
    r"(?P<skipped>^[ \t]*\d+\.(?=[ \t])|\b(?:e\.g|i\.e|vs|cf)\.)"
    r"|[.!?][\"')\]*_]{0,3}(?:\s*\n|[ \t]+)|[\u3002\uff01\uff1f](?:\s*\n)?|\n(?:\s*\n)?",
    re.MULTILINE | re.IGNORECASE,
)
_SHORTEST_WRAPPED_LINE = 60
_MOST_COMPARISONS = 2500
_ALIKE = 0.5

# A stretch of the old text, and what has become of it.
Rewrite = tuple[str, str]


class Splice(NamedTuple):
    """A rewrite, with its offsets in the joined old and new lines of a hunk."""

    old_start: int
    new_start: int
    was: str
    now: str

    @property
    def is_spacing(self) -> bool:
        return _words(self.was) == _words(self.now)


class Sentence(NamedTuple):
    """One changed sentence of the edit at this position."""

    edit: int
    words: Splice
    # The same, with the changes of spacing that come with it.
    splices: tuple[Splice, ...]


def changed_sentences(edits: Sequence[PromptEdit]) -> list[Sentence]:
    """Each edit has at least one. A decode parameter is never cut."""
    sentences = []
    for position, edit in enumerate(edits):
        old, new = "".join(edit.hunk.old), "".join(edit.hunk.new)
        rewrites = [(old, new)] if edit.parameter is not None else list(_rewrites(old, new))
        sentences += _located(position, rewrites)
    return sentences


def partly_made(edit: PromptEdit, sentences: Collection[Sentence]) -> PromptEdit:
    """The edit with only these of its sentences changed."""
    text = "".join(edit.hunk.old)
    splices = [splice for sentence in sentences for splice in sentence.splices]
    for start, _, was, now in sorted(splices, reverse=True):
        text = text[:start] + now + text[start + len(was) :]
    ends_a_line = all(side[-1].endswith("\n") for side in (edit.hunk.old, edit.hunk.new) if side)
    if text and ends_a_line and not text.endswith("\n"):
        text = text.rstrip(" \t") + "\n"
    return structs.replace(edit, hunk=structs.replace(edit.hunk, new=tuple(split_lines(text))))


def lines_of(hunk: Hunk, sentences: Sequence[Sentence]) -> Hunk:
    """The lines of the hunk that these sentences, which are in order, touch."""

    def touched(lines: tuple[str, ...], start: int, end: int) -> tuple[int, tuple[str, ...]]:
        text = "".join(lines)
        first = text.count("\n", 0, start)
        return first, lines[first : first + len(split_lines(text[start:end].rstrip()))]

    first, last = sentences[0].words, sentences[-1].words
    old_start, old = touched(hunk.old, first.old_start, last.old_start + len(last.was))
    start, new = touched(hunk.new, first.new_start, last.new_start + len(last.now))
    return Hunk(hunk.line + start, hunk.old_line + old_start, old, new)


def words_of(hunk: Hunk, sentences: Sequence[Sentence]) -> Rewrite:
    """The text from the first of these sentences to the last, as it was and as it is."""
    first, last = sentences[0].words, sentences[-1].words
    was = "".join(hunk.old)[first.old_start : last.old_start + len(last.was)]
    now = "".join(hunk.new)[first.new_start : last.new_start + len(last.now)]
    return was.strip(), now.strip()


def split_sentences(text: str) -> list[str]:
    """Each with the space that follows it. A line's end ends one, unless the prose is wrapped."""
    ends = [0]
    for end in _END.finditer(text):
        line_length = end.start() - text.rfind("\n", 0, end.start()) - 1
        goes_on = end[0] == "\n" and text[end.end() : end.end() + 20].lstrip()[:1].islower()
        if not end["skipped"] and not (goes_on and line_length >= _SHORTEST_WRAPPED_LINE):
            ends.append(end.end())
    return [text[a:b] for a, b in zip(ends, [*ends[1:], len(text)], strict=True) if a < b]


def _rewrites(old_text: str, new_text: str) -> Iterator[Rewrite]:
    """All of both texts, a sentence at a time."""
    old, new = split_sentences(old_text), split_sentences(new_text)
    changes = changes_between([*map(_words, old)], [*map(_words, new)])
    i = j = 0
    for old_start, old_end, new_start, new_end in changes:
        yield from zip(old[i:old_start], new[j:new_start], strict=True)
        yield from _paired(old[old_start:old_end], new[new_start:new_end])
        i, j = old_end, new_end
    yield from zip(old[i:], new[j:], strict=True)


def _paired(old: Sequence[str], new: Sequence[str]) -> Iterator[Rewrite]:
    """A sentence goes with the one that it most looks like, or else with the one in its place."""
    places = product(range(len(old)), range(len(new)))
    likeness = {
        (i, j): SequenceMatcher(None, old[i].split(), new[j].split()).ratio()
        for i, j in (places if len(old) * len(new) <= _MOST_COMPARISONS else ())
    }

    def within(rows: range, columns: range) -> Iterator[Rewrite]:
        best = (
            max(product(rows, columns), key=likeness.__getitem__, default=None)
            if likeness
            else None
        )
        if best is None or likeness[best] < _ALIKE:
            yield from zip_longest((old[i] for i in rows), (new[j] for j in columns), fillvalue="")
            return
        i, j = best
        yield from within(range(rows.start, i), range(columns.start, j))
        yield old[i], new[j]
        yield from within(range(i + 1, rows.stop), range(j + 1, columns.stop))

    return within(range(len(old)), range(len(new)))


def _located(position: int, rewrites: Sequence[Rewrite]) -> list[Sentence]:
    sentences: list[Sentence] = []
    old_start = new_start = 0
    last = None
    for was, now in rewrites:
        splice = Splice(old_start, new_start, was, now)
        old_start, new_start = old_start + len(was), new_start + len(now)
        if was == now:
            last = None
        elif last and (last.words.is_spacing or splice.is_spacing):
            # A sentence added to a line moves the line's end, which is no change of its own.
            words = splice if last.words.is_spacing else last.words
            sentences[-1] = last = Sentence(position, words, (*last.splices, splice))
        else:
            sentences.append(last := Sentence(position, splice, (splice,)))
    return sentences


def _words(text: str) -> str:
    return " ".join(text.split())
