"""The prompt's diff, with the words that changed picked out."""

import re
from collections.abc import Container, Mapping, Sequence
from difflib import SequenceMatcher
from itertools import groupby
from typing import Literal, NamedTuple

from evallock.experiments.results import Culprit
from evallock.project.paths import file_and_key
from evallock.reports.blame import words_alone
from evallock.runs.wording import PromptEdit
from evallock.text import plural
from evallock.text.hunks import Hunk

MOST_EDITS = 100
_MOST_WORDS_MATCHED = 2000

# Pieces of text, each with whether it changed.
Pieces = list[tuple[str, bool]]


class ShownEdit(NamedTuple):
    place: str
    old: Pieces
    new: Pieces
    # The class of its box, and what a blame found of it.
    kind: Literal["", "culprit", "helpful"] = ""
    finding: str = ""


def shown_findings(
    edits: Sequence[PromptEdit], culprits: Sequence[Culprit], helpful: Sequence[Culprit]
) -> list[ShownEdit]:
    """The sentences that a blame names, without the harmless ones beside them."""
    shown = []
    for found in (*culprits, *helpful):
        parameter = edits[found.edit].parameter
        cases = plural(len(found.cases), "case") if found.cases else "the set as a whole"
        words = _shown(_place(found.path, found.line, parameter), words_alone(found))
        if found in culprits:
            shown.append(words._replace(kind="culprit", finding=f"to blame for {cases}"))
        else:
            shown.append(words._replace(kind="helpful", finding=f"helped {cases}"))
    return shown


def other_edits(edits: Sequence[PromptEdit], named: Sequence[Culprit]) -> list[PromptEdit]:
    """All but those that a blame's finding shows in full."""
    in_full = {x.edit for x in named if _same_words(words_alone(x), edits[x.edit].hunk)}
    return [edit for position, edit in enumerate(edits) if position not in in_full]


def shown_edits(
    edits: Sequence[PromptEdit], places: Mapping[PromptEdit, tuple[str, int]]
) -> list[ShownEdit]:
    return [
        _shown(_place(*places.get(x, (x.path, x.hunk.line)), x.parameter), x.hunk)
        for x in edits[:MOST_EDITS]
    ]


def _same_words(a: Hunk, b: Hunk) -> bool:
    return all(
        "".join(x).split() == "".join(y).split() for x, y in ((a.old, b.old), (a.new, b.new))
    )


def _place(path: str, line: int, parameter: str | None) -> str:
    if parameter:
        return f"decode.{parameter}"
    return f"{path}, line {line} of the value" if file_and_key(path) else f"{path}:{line}"


def _shown(place: str, hunk: Hunk) -> ShownEdit:
    old, new = (_words(lines) for lines in (hunk.old, hunk.new))
    if not (old and new) or len(old) + len(new) > _MOST_WORDS_MATCHED:
        everything = range(len(old) + len(new))
        return ShownEdit(place, _pieces(old, everything), _pieces(new, everything))
    same_old, same_new = set[int](), set[int]()
    for i, j, size in SequenceMatcher(None, old, new, autojunk=False).get_matching_blocks():
        # A lone space between two changed words reads better as part of the change.
        if size > 1 or "".join(old[i : i + size]) != " ":
            same_old.update(range(i, i + size))
            same_new.update(range(j, j + size))
    return ShownEdit(place, _pieces(old, same_old), _pieces(new, same_new))


def _pieces(words: Sequence[str], unchanged: Container[int]) -> Pieces:
    runs = groupby(enumerate(words), key=lambda word: word[0] not in unchanged)
    return [("".join(word for _, word in run), changed) for changed, run in runs]


def _words(lines: Sequence[str]) -> list[str]:
    return re.findall(r"\w+|\W", "".join(lines))
