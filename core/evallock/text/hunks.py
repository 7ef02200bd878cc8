"""Runs of changed lines between two versions of a text."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from itertools import zip_longest
from typing import Any

from msgspec import Struct

from evallock.text import split_lines

# The start and end of a change in the old items, then in the new.
Change = tuple[int, int, int, int]

_EXACT_ITEMS = 1000
_MOST_STEPS = 2_000_000
# What tells a row from its neighbours: its first field, or the name before its `=`.
_ROW_NAME = re.compile(r".*?(?:,| \+?= )|")
_KEY = re.compile(r".*?[:=]|")
_WORD = re.compile(r"\w{1,30}|\W")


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
    return [
        Hunk(j + 1, i + 1, tuple(old[i:old_end]), tuple(new[j:new_end]))
        for i, old_end, j, new_end in changes_between(old, new)
    ]


def apply_hunks(old_text: str, hunks: Iterable[Hunk]) -> str:
    """The old text with any subset of its hunks made."""
    lines = split_lines(old_text)
    for hunk in sorted(hunks, key=lambda hunk: (hunk.old_line, hunk.line), reverse=True):
        lines[hunk.old_line - 1 : hunk.old_line - 1 + len(hunk.old)] = hunk.new
    return "".join(lines)


def by_key(hunk: Hunk) -> Iterator[Hunk]:
    """Like `by_row`, for lines such as `key: value`."""
    return by_row(hunk, _KEY)


def by_row(hunk: Hunk, name: re.Pattern[str] = _ROW_NAME) -> Iterator[Hunk]:
    """The same change as a hunk for each row. Rows that start alike are taken to be the same."""
    names = ([name.findall(row[:200])[0] for row in rows] for rows in (hunk.old, hunk.new))
    ends = [(i, j) for c in changes_between(*names) for i, j in (c[::2], c[1::2])]
    i = j = 0
    for old_end, new_end in [*ends, (len(hunk.old), len(hunk.new))]:
        for old, new in zip_longest(hunk.old[i:old_end], hunk.new[j:new_end]):
            if old != new:
                yield Hunk(hunk.line + j, hunk.old_line + i, (old,) * bool(old), (new,) * bool(new))
            i, j = i + bool(old), j + bool(new)


def around_changes(old: str, new: str, context: int) -> tuple[str, str]:
    """Both texts, less the middle of each long stretch of a line that they share."""
    sides = _WORD.findall(old), _WORD.findall(new)
    kept: tuple[list[str], list[str]] = [], []
    shared_from = 0
    for i, old_end, j, new_end in [*changes_between(*sides), (len(sides[0]), 0, 0, 0)]:
        shared = "\n".join(
            line if len(line) <= 3 * context else f"{line[:context]} … {line[-context:]}"
            for line in "".join(sides[0][shared_from:i]).split("\n")
        )
        kept[0].extend([shared, *sides[0][i:old_end]])
        kept[1].extend([shared, *sides[1][j:new_end]])
        shared_from = old_end
    return "".join(kept[0]), "".join(kept[1])


def shared_length(old: Sequence[str], new: Sequence[str]) -> int:
    differences = (i for i, (a, b) in enumerate(zip(old, new, strict=False)) if a != b)
    return next(differences, min(len(old), len(new)))


def changes_between(old: Sequence[str], new: Sequence[str]) -> Iterator[Change]:
    """Matching is quadratic at worst, so long texts are first cut at items that occur once."""
    head, old, new = _trimmed(old, new)
    anchors = _anchors(old, new) if max(len(old), len(new)) > _EXACT_ITEMS else []
    i = j = 0
    for old_end, new_end in [*anchors, (len(old), len(new))]:
        if i < old_end or j < new_end:
            for a, b, c, d in _changes_in_gap(old[i:old_end], new[j:new_end]):
                yield head + i + a, head + i + b, head + j + c, head + j + d
        i, j = old_end + 1, new_end + 1


def _trimmed(old: Sequence[str], new: Sequence[str]) -> tuple[int, Sequence[str], Sequence[str]]:
    """The length of the start that both share, and both without their shared start and end."""
    head = shared_length(old, new)
    tail = shared_length(old[head:][::-1], new[head:][::-1])
    return head, old[head : len(old) - tail], new[head : len(new) - tail]


def _changes_in_gap(old: Sequence[str], new: Sequence[str]) -> Iterator[Change]:
    head, old, new = _trimmed(old, new)
    if len(old) * len(new) > _EXACT_ITEMS**2:
        runs = _few_edits_apart(old, new)
    else:
        runs = list(SequenceMatcher(None, old, new, autojunk=False).get_matching_blocks())
    i = j = 0
    for old_start, new_start, size in [*(run for run in runs if run[2]), (len(old), len(new), 0)]:
        if i < old_start or j < new_start:
            yield head + i, head + old_start, head + j, head + new_start
        i, j = old_start + size, new_start + size


def _few_edits_apart(old: Sequence[str], new: Sequence[str]) -> list[tuple[int, int, int]]:
    """The shared runs by Myers' method, which suits texts that repeat. None, if it takes long."""
    # For each diagonal, how far the old text is matched, and a linked list of the runs so far.
    paths: dict[int, tuple[int, Any]] = {1: (0, None)}
    edits = steps = 0
    while steps < _MOST_STEPS:
        for k in range(-edits, edits + 1, 2):
            inserts = k == -edits or (k != edits and paths[k - 1][0] < paths[k + 1][0])
            start, runs = paths[k + 1] if inserts else (paths[k - 1][0] + 1, paths[k - 1][1])
            end = start
            while end < len(old) and end - k < len(new) and old[end] == new[end - k]:
                end += 1
            runs = ((start, start - k, end - start), runs) if end > start else runs
            paths[k], steps = (end, runs), steps + 5 + end - start
            if end >= len(old) and end - k >= len(new):
                found = []
                while runs:
                    run, runs = runs
                    found.append(run)
                return found[::-1]
        edits += 1
    return []


def _anchors(old: Sequence[str], new: Sequence[str]) -> list[tuple[int, int]]:
    """The longest chain, in order on both sides, of the items that each side has once."""
    in_old, in_new = Counter(old), Counter(new)
    places = {item: j for j, item in enumerate(new) if in_old[item] == in_new[item] == 1}
    pairs = [(i, places[item]) for i, item in enumerate(old) if item in places]
    ends: list[int] = []
    lengths = []
    for _, j in pairs:
        lengths.append(length := bisect_left(ends, j))
        ends[length : length + 1] = [j]
    chain: list[tuple[int, int]] = []
    for pair, length in zip(reversed(pairs), reversed(lengths), strict=True):
        if length == len(ends) - 1 - len(chain):
            chain.append(pair)
    return chain[::-1]
