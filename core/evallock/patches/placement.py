"""Finds the one place in a file where each hunk belongs."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from difflib import get_close_matches
from typing import NamedTuple

from evallock.patches.edits import Ambiguous, BadPatch, Hunk, without_spaces

_STARTS_STATEMENT = re.compile(r"\s*(?!\w+:\s*$)[A-Za-z_]")
_NEAR = 3
_SHOWN_LINES = 14


class Fit(NamedTuple):
    """Where a hunk's old lines are: an index for each, or None for a blank that the file lacks."""

    start: int
    rows: tuple[int | None, ...]
    exact: bool

    @property
    def end(self) -> int:
        return max((row + 1 for row in self.rows if row is not None), default=self.start)


class LineIndex:
    """A file, searched without regard to whitespace and blank lines."""

    def __init__(self, path: str, lines: list[str]) -> None:
        self.path = path
        self.lines = lines
        self.keys = [without_spaces(line) for line in lines]
        self._rows = [row for row, key in enumerate(self.keys) if key]
        self._filled = [self.keys[row] for row in self._rows]
        self._places: defaultdict[str, list[int]] = defaultdict(list)
        for place, key in enumerate(self._filled):
            self._places[key].append(place)

    def fits(self, old: list[str]) -> list[Fit]:
        keys = [without_spaces(line) for line in old]
        wanted = [key for key in keys if key]
        if not wanted:
            rows = range(len(self.keys))
            starts = [row for row in rows if self.keys[row : row + len(old)] == keys]
            return [self._align(old, keys, start) for start in starts]
        leading = keys.index(wanted[0])
        return [
            self._align(old, keys, self._back_over_blanks(self._rows[place], leading))
            for place in self._places.get(wanted[0], [])
            if self._filled[place : place + len(wanted)] == wanted
        ]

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
        for offset, line in enumerate(old[:_SHOWN_LINES]):
            key = without_spaces(line)
            keys = [key] if key in self._places else get_close_matches(key[:200], self._places, 1)
            for place in (place for key in keys for place in self._places[key]):
                votes[max(0, self._rows[place] - offset)] += len(key)
        return votes.most_common(1)[0][0] if votes else None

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


def place(hunks: list[Hunk], file: LineIndex) -> list[tuple[Hunk, Fit]]:
    """Each hunk that changes something, with its place."""
    options = _in_order([_candidates(hunk, file) for hunk in hunks])
    placed = []
    for hunk, fits in zip(hunks, options, strict=True):
        if not hunk.changes:
            continue
        fits = _clearly_nearest(hunk, fits)
        if len(fits) > 1:
            lines = ", ".join(str(fit.start + 1) for fit in fits[:8])
            raise Ambiguous(
                f"The hunk fits {len(fits)} places in {file.path} (lines {lines}), and nothing "
                f"chooses between them. It needs more context.\n{_show(hunk, file, fits[0].start)}",
                hunk.line,
            )
        placed.append((hunk, fits[0]))
    return placed


def _candidates(hunk: Hunk, file: LineIndex) -> list[Fit]:
    if not hunk.old:
        return [Fit(_insertion_row(hunk, file), (), True)]
    if not (fits := file.fits(hunk.old)):
        shown = _show(hunk, file, file.nearest(hunk.old))
        raise BadPatch(f"The hunk does not fit {file.path}.\n{shown}", hunk.line)
    for tie_breaker in _tie_breakers(hunk, file):
        if len(fits) == 1:
            break
        fits = list(filter(tie_breaker, fits)) or fits
    return fits


def _tie_breakers(hunk: Hunk, file: LineIndex) -> Iterator[Callable[[Fit], bool]]:
    """What tells two places apart, strongest first."""
    yield lambda fit: fit.start == hunk.start
    yield lambda fit: hunk.at_end and not any(file.keys[fit.end :])
    sections = file.sections(hunk.headings)
    yield lambda fit: any(fit.start in section[:-1] for section in sections)
    yield lambda fit: any(fit.start in section for section in sections)
    yield lambda fit: fit.start >= sections[0].start
    yield lambda fit: fit.exact


def _insertion_row(hunk: Hunk, file: LineIndex) -> int:
    if hunk.at_end or not any(file.keys):
        return len(file.lines)
    if hunk.counts_hold and hunk.start is not None and 0 <= hunk.start <= len(file.lines):
        return hunk.start
    heading = without_spaces(hunk.headings[-1]) if hunk.headings and hunk.start is None else None
    if heading and file.keys.count(heading) == 1:
        return file.keys.index(heading) + 1
    message = f"The hunk has no context, and nothing says where in {file.path} it goes."
    raise BadPatch(f"{message}\n{_show(hunk, file, None)}", hunk.line)


def _in_order(options: list[list[Fit]]) -> list[list[Fit]]:
    """Keep the places that let the hunks run down the file, if any do."""
    kept = list(options)
    for index in range(1, len(kept)):
        kept[index] = [fit for fit in kept[index] if fit.start > kept[index - 1][0].start]
        if not kept[index]:
            return options
    for index in reversed(range(len(kept) - 1)):
        kept[index] = [fit for fit in kept[index] if fit.start < kept[index + 1][-1].start]
    return kept


def _clearly_nearest(hunk: Hunk, fits: list[Fit]) -> list[Fit]:
    """A line number that is a slip away from one place, and far from the rest, still chooses."""
    stated = hunk.start
    if not stated or stated < 0 or len(fits) == 1:  # Line 1 is what models write for "unknown".
        return fits
    best, second = sorted(fits, key=lambda fit: abs(fit.start - stated))[:2]
    miss = abs(best.start - stated)
    return [best] if miss <= _NEAR and abs(second.start - stated) > miss + 2 * _NEAR else fits


def _show(hunk: Hunk, file: LineIndex, row: int | None) -> str:
    shown = [f"  {step.mark}{step.text[:200]}" for step in hunk.steps[:_SHOWN_LINES]]
    if row is not None:
        nearest = file.lines[row : row + min(len(hunk.old), _SHOWN_LINES)]
        shown.append(f"The nearest text is at {file.path}:{row + 1}:")
        shown += [f"   {line[:200]}" for line in nearest]
    return "\n".join(shown)


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())
