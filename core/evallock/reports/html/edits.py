"""The prompt's diff, with the words that changed picked out."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher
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
        return ShownEdit(place, _unmarked(old), _unmarked(new), culprit)
    steps = SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
    return ShownEdit(
        place,
        [
            ("".join(old[start:end]), tag != "equal")
            for tag, start, end, _, _ in steps
            if end > start
        ],
        [
            ("".join(new[start:end]), tag != "equal")
            for tag, _, _, start, end in steps
            if end > start
        ],
        culprit,
    )


def _words(lines: Sequence[str]) -> list[str]:
    return re.findall(r"\w+|\W", "".join(lines))


def _unmarked(words: list[str]) -> Pieces:
    return [("".join(words), False)] if words else []
