"""Reads SEARCH/REPLACE blocks."""

import re

from evallock.patches.captions import caption_of
from evallock.patches.cursor import BlockCursor
from evallock.patches.edits import Block, Edit, Hunk, HunkLine

_SEARCH = re.compile(r"(\s*)(?:<{3,9}|-{5,9}) ?(?i:SEARCH|ORIGINAL)>?(?::? (\S+\.\w+))?\s*$")
_DIVIDER = re.compile(r"\s*={3,9}\s*$")
_REPLACE = re.compile(r"\s*(?:>{3,9}|\+{5,9}) ?(?i:REPLACE|UPDATED)\s*$")
_BARE_END = re.compile(r"\s*>{7}\s*$")
_START_LINE = re.compile(r":start_line: ?(\d{1,9})\s*$")


def read_search_replace(cursor: BlockCursor, last_path: str | None) -> bool:
    """Read one block, if one starts here. Without a name, it continues with `last_path`."""
    if _REPLACE.match(cursor.peek()):
        cursor.refuse("This REPLACE has no SEARCH before it.", cursor.take().number)
        return True
    if not (opening := _SEARCH.match(cursor.peek())):
        return False
    cursor.repair("read SEARCH/REPLACE blocks")
    path = opening[2] or _path_above(cursor) or last_path
    hunk = Hunk(cursor.take().number, [])
    if (start := _START_LINE.match(cursor.peek())) and cursor.peek(1).startswith("-----"):
        hunk.start = int(start[1]) - 1
        cursor.position += 2
    mark, dividers = "-", 0
    while cursor and not _at_end(cursor) and not _SEARCH.match(cursor.peek()):
        number, text = cursor.take()
        if _DIVIDER.match(text):
            mark, dividers = "+", dividers + 1
        else:
            hunk.steps.append(HunkLine(mark, text.removeprefix(opening[1]), number))
    if _at_end(cursor) and dividers == 1:
        cursor.take()
    else:
        cursor.refuse("This SEARCH needs one ======= and then >>>>>>> REPLACE.", hunk.line)
    cursor.add(Edit(hunk.line, path, [hunk], action="search"))
    return True


def _at_end(cursor: BlockCursor) -> bool:
    return bool(_REPLACE.match(cursor.peek()) or _BARE_END.match(cursor.peek()))


def _path_above(cursor: BlockCursor) -> str | None:
    above = cursor.peek(-1).strip() or cursor.peek(-2).strip()
    block = Block([], caption=above) if above else cursor.block
    caption = caption_of(block)
    return caption.path if caption.is_explicit or re.match(r"\W*In\b", block.caption) else None
