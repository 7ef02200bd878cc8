"""Reads hunks. Their counts are too often wrong to say where one ends, so the lines decide."""

import re

from evallock.patches.edits import HunkLine, ReplyHunk
from evallock.patches.read.cursor import BlockCursor
from evallock.patches.read.cut_off import CUT_OFF, stops_in_added_lines
from evallock.text.patterns import lazy_pattern

_NUMBERS = lazy_pattern(r"@@+ *-(\d{1,9})(?:, ?(\d{1,9}))? +\+\d{1,9}(?:, ?(\d{1,9}))? *(?:@@+|$)")
_NEXT_PART = lazy_pattern(r"@@|diff -|Index: |\*\*\* [A-Z]|```|<{5,9} ?SEARCH")
_GAP = lazy_pattern(r"\s*(?:(?://|/\*)\s*)?[(\[]?(?:\.\.\.|…)[^;{}]*$")
_CODE = lazy_pattern(r"\s*(?://|#\s*(?:include|define|if|endif|pragma))|.*[;{}]\s*(?://.*)?$")
_BULLET = lazy_pattern(r"- [\w`*]|-{3,}\s*$")


def at_file_header(cursor: BlockCursor) -> bool:
    text = cursor.peek()
    if text.startswith("+++ ") and cursor.peek(1).startswith("@@"):
        return bool(re.match(r"\+\+\+ (?:b/\S+|[\w/-]+\.\w+)$", text))
    if not text.startswith("--- ") or cursor.in_sources(text[1:]):
        return False
    return cursor.peek(1).startswith(("+++ ", "@@"))


def read_hunks(cursor: BlockCursor, *, numbered: bool = True) -> list[ReplyHunk]:
    """Every hunk from here on. `numbered` says whether the form calls for line numbers."""
    hunks: list[ReplyHunk] = []
    while cursor and not cursor.peek():
        cursor.take()
    if cursor and not _ends_hunk(cursor):
        hunks += _read_hunk(cursor, numbered)
    while cursor.peek().startswith("@@"):
        hunks += _read_hunk(cursor, numbered)
    return hunks


def looks_like_a_change(cursor: BlockCursor) -> bool:
    """Whether a line outside any hunk would be a lost part of the edit."""
    mark, text = cursor.peek()[:1], cursor.peek()[1:]
    if mark not in ("+", "-") or not text.strip("-+ "):
        return False
    is_code = cursor.in_sources(text) or bool(_CODE.match(text))
    return is_code or cursor.block.fenced or mark == "+"


def _read_hunk(cursor: BlockCursor, numbered: bool) -> list[ReplyHunk]:
    hunk = ReplyHunk(cursor.number, [])
    counts = _read_header(cursor, hunk)
    if counts is None and numbered:
        cursor.repair(f"line {hunk.line}: placed a hunk without line numbers by its text")
    blanks = _read_steps(cursor, hunk, counts)
    short_old, short_new = _shortfall(hunk, counts) if counts else (0, 0)
    hunk.counts_hold = counts is not None and 0 <= short_old == short_new <= blanks
    if hunk.counts_hold and short_old:
        cursor.repair("read empty lines as blank context")
    if counts and not hunk.counts_hold:
        cursor.repair(f"line {hunk.line}: recounted the lines of the hunk")
    if not cursor and _is_cut_off(cursor, hunk, short_old, short_new):
        cursor.refuse(CUT_OFF, cursor.number)
    if cursor.peek().startswith("*** End of File"):
        cursor.take()
        hunk.at_end = True
    return _split_at_gaps(cursor, hunk)


def _read_header(cursor: BlockCursor, hunk: ReplyHunk) -> tuple[int, int] | None:
    counts = None
    while cursor.peek().startswith("@@"):
        text = cursor.take().text
        if numbers := _NUMBERS.match(text):
            counts = int(numbers[2] or 1), int(numbers[3] or 1)
            # A hunk without old lines is numbered by the line before it.
            hunk.start = int(numbers[1]) - (counts[0] > 0)
            heading = text[numbers.end() :]
        else:
            inside, _, after = text.lstrip("@").partition("@@")
            heading = after.strip() or inside
        if re.search(r"[A-Za-z]{2}|\w\(", heading):
            hunk.headings += (heading.strip(),)
    return counts


def _read_steps(cursor: BlockCursor, hunk: ReplyHunk, counts: tuple[int, int] | None) -> int:
    """Fill the hunk in, and count the empty lines after it, which may or may not be context."""
    blanks: list[HunkLine] = []
    while cursor and not _ends_hunk(cursor) and not _at_text_after_hunk(cursor, hunk, counts):
        number, text = cursor.take()
        if not text:
            blanks.append(HunkLine(" ", "", number))
        elif text.startswith("\\ "):
            hunk.final_newline = bool(hunk.steps) and hunk.steps[-1].mark == "-"
        else:
            if blanks:
                cursor.repair("read empty lines as blank context")
            if text[0] not in " +-":
                cursor.repair("read lines without a leading space as context")
                text = " " + text
            hunk.steps += [*blanks, HunkLine(text[0], text[1:].removeprefix("\ufeff"), number)]
            blanks = []
    return len(blanks)


def _ends_hunk(cursor: BlockCursor) -> bool:
    text = cursor.peek()
    if _NEXT_PART.match(text) or at_file_header(cursor):
        return True
    if text.rstrip() == "--" and cursor.peek(1)[:1].isdigit():
        return True  # The signature of a mail, then git's version.
    if not text or text.startswith((" ", "+", "-", "\\ ")):
        return False
    return not (cursor.in_sources(text) or _CODE.match(text) or _GAP.match(text))


def _at_text_after_hunk(
    cursor: BlockCursor, hunk: ReplyHunk, counts: tuple[int, int] | None
) -> bool:
    """Whether this is an example, a list, a rule or a signature that follows the hunk."""
    text = cursor.peek()
    if counts and not cursor.peek(-1) and text[:1] not in "+-\\" and not cursor.in_sources(text):
        return _shortfall(hunk, counts) == (0, 0)
    if not hunk.steps or not (text == "-- " or _BULLET.match(text)):
        return False
    if text != "-- " and (cursor.block.fenced or cursor.in_sources(text[1:]) or _CODE.match(text)):
        return False
    return not cursor.peek(-1) or (counts is not None and _shortfall(hunk, counts) == (0, 0))


def _shortfall(hunk: ReplyHunk, counts: tuple[int, int]) -> tuple[int, int]:
    marks = [step.mark for step in hunk.steps]
    return counts[0] - len(marks) + marks.count("+"), counts[1] - len(marks) + marks.count("-")


def _is_cut_off(cursor: BlockCursor, hunk: ReplyHunk, short_old: int, short_new: int) -> bool:
    if stops_in_added_lines(hunk, is_short=short_new > 0, lacks_newline=cursor.lacks_newline):
        return True
    if hunk.counts_hold:
        return False
    last = hunk.steps[-1].mark if hunk.steps else None
    if not cursor.block.closed:
        return last != " " or short_old > 0 or short_new > 0 or not hunk.changes
    if cursor.block.fenced:
        return False
    return last is None or (last == "-" and short_new > short_old >= 0)


def _split_at_gaps(cursor: BlockCursor, hunk: ReplyHunk) -> list[ReplyHunk]:
    """A context line such as `// ...` stands for lines left out, so it parts two hunks."""
    parts: list[list[HunkLine]] = [[]]
    for step in hunk.steps:
        if step.mark == " " and _GAP.match(step.text) and not cursor.in_sources(step.text):
            cursor.repair(f"line {step.number}: read an ellipsis as a gap in the context")
            parts.append([])
        else:
            parts[-1].append(step)
    if len(parts) == 1:
        return [hunk] if hunk.steps else []
    return [ReplyHunk(part[0].number, part, headings=hunk.headings) for part in parts if part]
