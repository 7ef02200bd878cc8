"""The prompt's diff, with the words that changed picked out."""

import re
from collections.abc import Container, Sequence
from difflib import SequenceMatcher
from itertools import groupby
from typing import NamedTuple

from evallock.experiments.results import Culprit
from evallock.runs.wording import Edit

MOST_EDITS = 100
_MOST_WORDS_MATCHED = 2000

# Pieces of text, each with whether it changed.
Pieces = list[tuple[str, bool]]


class ShownEdit(NamedTuple):
    place: str
    old: Pieces
    new: Pieces
    culprit: Culprit | None


def shown_edits(edits: Sequence[Edit], culprits: Sequence[Culprit]) -> list[ShownEdit]:
    """Culprits first."""
    guilty = {culprit.edit: culprit for culprit in culprits}
    positions = sorted(range(len(edits)), key=lambda position: position not in guilty)
    return [_shown(edits[position], guilty.get(position)) for position in positions[:MOST_EDITS]]


def _shown(edit: Edit, culprit: Culprit | None) -> ShownEdit:
    place = f"decode.{edit.parameter}" if edit.parameter else f"{edit.path}:{edit.hunk.line}"
    old, new = (_words(lines) for lines in (edit.hunk.old, edit.hunk.new))
    if not (old and new) or len(old) + len(new) > _MOST_WORDS_MATCHED:
        everything = range(len(old) + len(new))
        return ShownEdit(place, _pieces(old, everything), _pieces(new, everything), culprit)
    same_old, same_new = set[int](), set[int]()
    for i, j, size in SequenceMatcher(None, old, new, autojunk=False).get_matching_blocks():
        # A lone space between two changed words reads better as part of the change.
        if size > 1 or "".join(old[i : i + size]) != " ":
            same_old.update(range(i, i + size))
            same_new.update(range(j, j + size))
    return ShownEdit(place, _pieces(old, same_old), _pieces(new, same_new), culprit)


def _pieces(words: Sequence[str], unchanged: Container[int]) -> Pieces:
    runs = groupby(enumerate(words), key=lambda word: word[0] not in unchanged)
    return [("".join(word for _, word in run), changed) for changed, run in runs]


def _words(lines: Sequence[str]) -> list[str]:
    return re.findall(r"\w+|\W", "".join(lines))
