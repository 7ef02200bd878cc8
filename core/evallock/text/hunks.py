"""Runs of changed lines between two versions of a text."""

from collections.abc import Iterable
from difflib import SequenceMatcher

from msgspec import Struct

from evallock.text import split_lines

_EXACT_LINES = 1000


class Hunk(Struct, frozen=True):
    """Lines keep their ends. A deletion's `line` is that of the text that follows it."""

    line: int
    old_line: int
    old: tuple[str, ...]
    new: tuple[str, ...]

    @property
    def whitespace_only(self) -> bool:
        return "".join("".join(self.old).split()) == "".join("".join(self.new).split())


def hunks_between(old_text: str, new_text: str) -> list[Hunk]:
    old, new = split_lines(old_text), split_lines(new_text)
    # Matching is quadratic at worst, and most edits leave both ends of a file alone.
    head = _shared_length(old, new)
    tail = _shared_length(old[head:][::-1], new[head:][::-1])
    old, new = old[head : len(old) - tail], new[head : len(new) - tail]
    # `autojunk` bounds the time, but then a common line such as `}` may sit inside a hunk.
    matcher = SequenceMatcher(None, old, new, autojunk=len(new) > _EXACT_LINES)
    return [
        Hunk(head + j + 1, head + i + 1, tuple(old[i:old_end]), tuple(new[j:new_end]))
        for tag, i, old_end, j, new_end in matcher.get_opcodes()
        if tag != "equal"
    ]


def apply_hunks(old_text: str, hunks: Iterable[Hunk]) -> str:
    """The old text with any subset of its hunks made."""
    lines = split_lines(old_text)
    for hunk in sorted(hunks, key=lambda hunk: hunk.old_line, reverse=True):
        lines[hunk.old_line - 1 : hunk.old_line - 1 + len(hunk.old)] = hunk.new
    return "".join(lines)


def _shared_length(old: list[str], new: list[str]) -> int:
    differences = (i for i, (a, b) in enumerate(zip(old, new, strict=False)) if a != b)
    return next(differences, min(len(old), len(new)))
