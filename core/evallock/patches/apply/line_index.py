"""Finds runs of lines in a file, without regard to whitespace and blank lines."""

from bisect import bisect_left
from collections import Counter, defaultdict
from difflib import get_close_matches
from typing import NamedTuple

from evallock.patches.edits import without_spaces
from evallock.text.patterns import lazy_pattern

_STARTS_STATEMENT = lazy_pattern(r"\s*(?!\w+:\s*$)[A-Za-z_]")
_SMALLEST_STEP = 1e-6


class Fit(NamedTuple):
    """Where a hunk's old lines are: an index for each, or None for a blank that the file lacks."""

    start: int
    rows: tuple[int | None, ...]
    exact: bool

    @property
    def end(self) -> int:
        return max((row + 1 for row in self.rows if row is not None), default=self.start)


class LineIndex:
    """Lines are filed under ascending labels, not row numbers, so an edit disturbs no others."""

    def __init__(self, lines: list[str]) -> None:
        self.lines = lines
        self.keys = [without_spaces(line) for line in lines]
        self._relabel()

    def splice(self, start: int, end: int, lines: list[str]) -> None:
        for key, label in zip(self.keys[start:end], self._labels[start:end], strict=True):
            self._labels_of[key].remove(label)
        low = self._labels[start - 1] if start else -1.0
        high = self._labels[end] if end < len(self._labels) else low + len(lines) + 1
        step = (high - low) / (len(lines) + 1)
        keys = [without_spaces(line) for line in lines]
        labels = [low + step * place for place in range(1, len(lines) + 1)]
        self.lines[start:end], self.keys[start:end], self._labels[start:end] = lines, keys, labels
        for key, label in zip(keys, labels, strict=True):
            self._labels_of[key].add(label)
        if step < _SMALLEST_STEP:
            self._relabel()

    def fits(self, old: list[str], stated: int | None = None) -> list[Fit]:
        """In order. If the lines stand to the letter at the `stated` row, only that place."""
        keys = [without_spaces(line) for line in old]
        if stated is not None and stated >= 0 and self.lines[stated : stated + len(old)] == old:
            return [Fit(stated, tuple(range(stated, stated + len(old))), True)]
        wanted = [key for key in keys if key]
        if not wanted:
            starts = [x for x in self._rows_of("") if self.keys[x : x + len(old)] == keys]
            return [self._align(old, keys, start) for start in starts]
        rarest = min(range(len(wanted)), key=lambda at: len(self._labels_of.get(wanted[at], ())))
        firsts = [
            first
            for row in self._rows_of(wanted[rarest])
            if (first := self._follow(row, wanted[rarest::-1], -1)) is not None
            and self._follow(row, wanted[rarest:], 1) is not None
        ]
        leading = keys.index(wanted[0])
        return [self._align(old, keys, self._back_over_blanks(row, leading)) for row in firsts]

    def sections(self, headings: tuple[str, ...]) -> list[range]:
        """The rows that a hunk under these headings may start on."""
        sections = [range(len(self.lines) + 1)]
        for heading in map(without_spaces, headings):
            inner = [
                range(row, self._section_end(row) + 1)
                for row, key in enumerate(self.keys)
                if heading in key and any(row in section for section in sections)
            ]
            sections = inner or sections
        return sections

    def nearest(self, old: list[str]) -> int | None:
        """The row where the most old lines would match."""
        votes: Counter[int] = Counter()
        known = dict.fromkeys(filter(None, self.keys))
        for offset, key in enumerate(map(without_spaces, old)):
            keys = [key] if key in known else get_close_matches(key[:200], known, 1)
            for row in (row for key in keys for row in self._rows_of(key)):
                votes[max(0, row - offset)] += len(key)
        return votes.most_common(1)[0][0] if votes else None

    def _relabel(self) -> None:
        self._labels = [float(row) for row in range(len(self.keys))]
        self._labels_of: defaultdict[str, set[float]] = defaultdict(set)
        for key, label in zip(self.keys, self._labels, strict=True):
            self._labels_of[key].add(label)

    def _rows_of(self, key: str) -> list[int]:
        return sorted(bisect_left(self._labels, label) for label in self._labels_of.get(key, ()))

    def _follow(self, row: int, wanted: list[str], direction: int) -> int | None:
        """The row of the last of `wanted`, if they stand one after another from `row` on."""
        row -= direction
        for key in wanted:
            row += direction
            while 0 <= row < len(self.keys) and not self.keys[row]:
                row += direction
            if not 0 <= row < len(self.keys) or self.keys[row] != key:
                return None
        return row

    def _back_over_blanks(self, row: int, most: int) -> int:
        while most and row and not self.keys[row - 1]:
            row, most = row - 1, most - 1
        return row

    def _align(self, old: list[str], keys: list[str], start: int) -> Fit:
        rows: list[int | None] = []
        row = start
        for key in keys:
            while key and not self.keys[row]:
                row += 1
            if row < len(self.keys) and self.keys[row] == key:
                rows.append(row)
                row += 1
            else:
                rows.append(None)
        return Fit(start, tuple(rows), self.lines[start:row] == old)

    def _section_end(self, row: int) -> int:
        depth = _indent(self.lines[row])
        for later in range(row + 1, len(self.lines)):
            if _indent(self.lines[later]) <= depth and _STARTS_STATEMENT.match(self.lines[later]):
                return later
        return len(self.lines)


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())
