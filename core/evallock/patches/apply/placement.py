"""Finds the one place in a file where each hunk belongs."""

from collections.abc import Callable, Iterator

from evallock.patches.apply.line_index import Fit, LineIndex
from evallock.patches.edits import Ambiguous, BadPatch, ReplyHunk, without_spaces

_NEAR = 3
_SHOWN_LINES = 14


def place(hunks: list[ReplyHunk], path: str, file: LineIndex) -> list[tuple[ReplyHunk, Fit]]:
    """Each hunk that changes something, with its place."""
    options = _in_order([_candidates(hunk, path, file) for hunk in hunks])
    placed = []
    for hunk, fits in zip(hunks, options, strict=True):
        if not hunk.changes:
            continue
        fits = _clearly_nearest(hunk, fits)
        if len(fits) > 1:
            lines = ", ".join(str(fit.start + 1) for fit in fits[:8])
            shown = _show(hunk, path, file, fits[0].start)
            raise Ambiguous(
                f"The hunk fits {len(fits)} places in {path} (lines {lines}), and nothing "
                f"chooses between them. It needs more context.\n{shown}",
                hunk.line,
            )
        placed.append((hunk, fits[0]))
    return placed


def _candidates(hunk: ReplyHunk, path: str, file: LineIndex) -> list[Fit]:
    if not hunk.old:
        return [Fit(_insertion_row(hunk, path, file), (), True)]
    if not (fits := file.fits(hunk.old, hunk.start)):
        shown = _show(hunk, path, file, file.nearest(hunk.old[:_SHOWN_LINES]))
        raise BadPatch(f"The hunk does not fit {path}.\n{shown}", hunk.line)
    tie_breakers = _tie_breakers(hunk, file)
    while len(fits) > 1 and (tie_breaker := next(tie_breakers, None)):
        fits = list(filter(tie_breaker, fits)) or fits
    return fits


def _tie_breakers(hunk: ReplyHunk, file: LineIndex) -> Iterator[Callable[[Fit], bool]]:
    """What tells two places apart, strongest first."""
    yield lambda fit: fit.start == hunk.start
    yield lambda fit: hunk.at_end and not any(file.keys[fit.end :])
    sections = file.sections(hunk.headings)
    yield lambda fit: any(fit.start in section[:-1] for section in sections)
    yield lambda fit: any(fit.start in section for section in sections)
    yield lambda fit: fit.start >= sections[0].start
    yield lambda fit: fit.exact


def _insertion_row(hunk: ReplyHunk, path: str, file: LineIndex) -> int:
    if hunk.at_end or not any(file.keys):
        return len(file.lines)
    if hunk.counts_hold and hunk.start is not None and 0 <= hunk.start <= len(file.lines):
        return hunk.start
    heading = without_spaces(hunk.headings[-1]) if hunk.headings and hunk.start is None else None
    if heading and file.keys.count(heading) == 1:
        return file.keys.index(heading) + 1
    message = f"The hunk has no context, and nothing says where in {path} it goes."
    raise BadPatch(f"{message}\n{_show(hunk, path, file, None)}", hunk.line)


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


def _clearly_nearest(hunk: ReplyHunk, fits: list[Fit]) -> list[Fit]:
    """A line number that is a slip away from one place, and far from the rest, still chooses."""
    stated = hunk.start
    if not stated or stated < 0 or len(fits) == 1:  # Line 1 is what models write for "unknown".
        return fits
    best, second = sorted(fits, key=lambda fit: abs(fit.start - stated))[:2]
    miss = abs(best.start - stated)
    return [best] if miss <= _NEAR and abs(second.start - stated) > miss + 2 * _NEAR else fits


def _show(hunk: ReplyHunk, path: str, file: LineIndex, row: int | None) -> str:
    shown = [f"  {step.mark}{step.text[:200]}" for step in hunk.steps[:_SHOWN_LINES]]
    if row is not None:
        nearest = file.lines[row : row + min(len(hunk.old), _SHOWN_LINES)]
        shown.append(f"The nearest text is at {path}:{row + 1}:")
        shown += [f"   {line[:200]}" for line in nearest]
    return "\n".join(shown)
