"""Reads a reply that is a well-formed git diff and nothing else, by its counts, as git does.

Such a diff may hold any text at all, so none of the guesses that chat replies need are made.
"""

import hashlib
import re

from evallock.patches.edits import Block, HunkLine, Line, ParsedReply, ReplyHunk
from evallock.patches.read.cursor import BlockCursor
from evallock.patches.read.cut_off import stops_in_added_lines
from evallock.patches.read.diffs import read_git_header
from evallock.text import encode
from evallock.text.patterns import lazy_pattern

# An agent's diff may hold large files that are then dropped.
MAX_DIFF_BYTES = 32 << 20

_HUNK_HEADER = lazy_pattern(r"@@ -(\d{1,9})(?:,(\d{1,9}))? \+\d{1,9}(?:,(\d{1,9}))? @@")
_BINARY_DATA = lazy_pattern(r"(?:(?:literal|delta) \d+|[A-Za-z][!-~]{5,})?$")
_START = lazy_pattern(r"\n*diff --git [^\r\n]*\n")
_CONTEXT_LINES = 3
_SHORTEST_HASH = 7


def read_git_diff(reply: str, *, raw: bool) -> ParsedReply | None:
    """With `raw`, the CR that ends a line of a hunk, or the BOM that starts one, is its text."""
    if len(reply) > MAX_DIFF_BYTES or not _START.match(reply):
        return None
    parsed = ParsedReply(is_exact=True)
    lines = [Line(*line) for line in enumerate(reply.removesuffix("\n").split("\n"), 1)]
    cursor = BlockCursor(Block(lines), parsed, frozenset())
    while cursor:
        if not cursor.peek():
            cursor.take()
            continue
        if not cursor.peek().startswith("diff --git "):
            return None
        edit = read_git_header(cursor)
        is_binary = cursor.peek(-1) == "GIT binary patch"
        while is_binary and cursor and _BINARY_DATA.match(cursor.peek()):
            cursor.take()
        while header := _HUNK_HEADER.match(cursor.peek()):
            if (hunk := _read_hunk(cursor, header, raw)) is None:
                return None
            edit.hunks.append(hunk)
        if edit.action == "change" and not edit.hunks:
            return None
        cursor.add(edit)
    return parsed if reply.endswith("\n") else _unless_cut_off(parsed)


def is_made_by_git(new_hash: str, text: str) -> bool:
    """Whether the diff's own hash proves that it was taken from a real file with this text."""
    content = encode(text)
    blob = b"blob %d\0%b" % (len(content), content)
    hashes = (hashlib.new(x, blob, usedforsecurity=False).hexdigest() for x in ("sha1", "sha256"))
    return len(new_hash) >= _SHORTEST_HASH and any(x.startswith(new_hash) for x in hashes)


def _unless_cut_off(parsed: ParsedReply) -> ParsedReply | None:
    """For a diff that lacks its last newline."""
    parsed.repairs.append("supplied the newline after the last line")
    last = parsed.edits[-1].hunks[-1:]
    is_cut = any(stops_in_added_lines(x, is_short=False, lacks_newline=True) for x in last)
    return None if is_cut else parsed


def _read_hunk(cursor: BlockCursor, header: re.Match[str], raw: bool) -> ReplyHunk | None:
    old, new = int(header[2] or 1), int(header[3] or 1)
    hunk = ReplyHunk(cursor.take().number, [], start=int(header[1]) - (old > 0), counts_hold=True)
    while old or new or cursor.peek().startswith("\\ "):
        # A program that trims a diff takes the blank context at its end too.
        if not cursor and not old == new <= _CONTEXT_LINES:
            return None
        number, line = cursor.take() if cursor else Line(cursor.number, "")
        mark, text = line[:1] or " ", line[1:]
        if mark == "\\" and hunk.steps:
            hunk.final_newline = hunk.steps[-1].mark == "-"
            continue
        old, new = old - (mark != "+"), new - (mark != "-")
        if mark not in " +-" or old < 0 or new < 0:
            return None
        if not line:
            cursor.repair("read empty lines as blank context")
        text = text if raw else text.rstrip("\r").removeprefix("\ufeff")
        hunk.steps.append(HunkLine(mark, text, number))
    return hunk
