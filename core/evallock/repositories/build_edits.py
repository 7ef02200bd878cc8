"""The small edits that make up a change to a build file, so that each can be tried by itself."""

import re
from collections.abc import Iterable, Iterator
from difflib import SequenceMatcher
from typing import NamedTuple

from evallock.text import split_lines


class BuildEdit(NamedTuple):
    # A span of the old text, and the place of the edit among those at that span.
    start: int
    end: int
    order: int
    text: str


def edits_between(old: str, new: str, *, in_lines: bool = True) -> list[BuildEdit]:
    """Lines that are only changed give an edit for each word. `in_lines` cuts up new lines too."""
    edits: list[BuildEdit] = []
    for start, end, text in _changes(split_lines(old), split_lines(new), 0):
        if start < end and text:
            pieces = _changes(words_of_text(old[start:end]), words_of_text(text), start)
        else:
            pieces = iter([(start, end, text)])
        for first, last, piece in pieces:
            parts = list(_statements(piece)) if in_lines and first == last else [piece]
            edits += (BuildEdit(first, last, number, part) for number, part in enumerate(parts))
    return edits


def with_edits(old: str, edits: Iterable[BuildEdit]) -> str:
    pieces, position = [], 0
    for edit in sorted(edits):
        pieces += [old[position : edit.start], edit.text]
        position = edit.end
    return "".join([*pieces, old[position:]])


def words_of_text(text: str) -> list[str]:
    """Each with the white space before it. Together they are the text."""
    return re.findall(r"[ \t]*(?:[^\s()\[\],]+|\r?\n|.)|.", text, re.DOTALL)


def _changes(old: list[str], new: list[str], offset: int) -> Iterator[tuple[int, int, str]]:
    for tag, a, b, c, d in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        end = offset + sum(map(len, old[a:b]))
        if tag != "equal":
            yield offset, end, "".join(new[c:d])
        offset = end


def _statements(text: str) -> Iterator[str]:
    """Lines, kept together while a bracket is open or a recipe goes on."""
    lines, piece = split_lines(text), ""
    for line, following in zip(lines, [*lines[1:], ""], strict=True):
        piece += line
        is_open = sum(map(piece.count, "([")) > sum(map(piece.count, ")]"))
        if not following or not (is_open or following[0] == "\t" or not piece.strip()):
            yield piece
            piece = ""
