"""Reads SEARCH/REPLACE blocks."""

import re

from evallock.cpp.lexer import masked
from evallock.patches.edits import Block, FileEdit, HunkLine, Line, ReplyHunk
from evallock.patches.read.captions import caption_of
from evallock.patches.read.cursor import BlockCursor
from evallock.text.patterns import lazy_pattern

_SEARCH = lazy_pattern(r"(\s*)(?:<{3,9}|-{5,9}) ?(?i:SEARCH|ORIGINAL)>?(?::? (\S+\.\w+))?\s*$")
_DIVIDER = lazy_pattern(r"\s*={3,9}\s*$")
_REPLACE = lazy_pattern(r"\s*(?:>{3,9}|\+{5,9}) ?(?i:REPLACE|UPDATED)\s*$")
_BARE_END = lazy_pattern(r"\s*>{7}\s*$")
_START_LINE = lazy_pattern(r":start_line: ?(\d{1,9})\s*$")


def read_search_replace(cursor: BlockCursor, last_path: str | None) -> bool:
    """Read one block, if one starts here. Without a name, it continues with `last_path`."""
    if _REPLACE.match(cursor.peek()):
        cursor.refuse("This REPLACE has no SEARCH before it.", cursor.take().number)
        return True
    if not (opening := _SEARCH.match(cursor.peek())):
        return False
    cursor.repair("read SEARCH/REPLACE blocks")
    path = opening[2] or _path_above(cursor) or last_path
    hunk = ReplyHunk(cursor.take().number, [])
    if (start := _START_LINE.match(cursor.peek())) and cursor.peek(1).startswith("-----"):
        hunk.start = int(start[1]) - 1
        cursor.position += 2
    lines: list[Line] = []
    while cursor and not _at_end(cursor) and not _SEARCH.match(cursor.peek()):
        lines.append(cursor.take())
    dividers = _dividers(lines, opening[1])
    if _at_end(cursor) and len(dividers) == 1:
        cursor.take()
        for mark, side in (("-", lines[: dividers[0]]), ("+", lines[dividers[0] + 1 :])):
            hunk.steps += [HunkLine(mark, x.text.removeprefix(opening[1]), x.number) for x in side]
    else:
        cursor.refuse("This SEARCH needs one ======= and then >>>>>>> REPLACE.", hunk.line)
    cursor.add(FileEdit(hunk.line, path, [hunk], action="search"))
    return True


def _dividers(lines: list[Line], indent: str) -> list[int]:
    """A row of `=` may also underline a heading in a comment, so the likeliest rows are taken."""
    rows = [index for index, line in enumerate(lines) if _DIVIDER.match(line.text)]
    rows = [row for row in rows if len(lines[row].text.strip()) == 7] or rows
    rows = [row for row in rows if lines[row].text.startswith(f"{indent}=")] or rows
    if len(rows) > 1:
        code = masked("\n".join(line.text for line in lines)).split("\n")
        rows = [row for row in rows if "=" in code[row]] or rows
    return rows


def _at_end(cursor: BlockCursor) -> bool:
    return bool(_REPLACE.match(cursor.peek()) or _BARE_END.match(cursor.peek()))


def _path_above(cursor: BlockCursor) -> str | None:
    above = cursor.peek(-1).strip() or cursor.peek(-2).strip()
    block = Block([], caption=above) if above else cursor.block
    caption = caption_of(block)
    return caption.path if caption.is_explicit or re.match(r"\W*In\b", block.caption) else None
