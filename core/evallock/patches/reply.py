"""Finds every edit in a reply, whatever its form."""

import re
from collections.abc import Iterable

from evallock.patches.blocks import MAIL_START, split_blocks, without_reasoning
from evallock.patches.captions import caption_of, path_alone
from evallock.patches.cursor import BlockCursor
from evallock.patches.diffs import read_diff, read_envelope
from evallock.patches.edits import BadPatch, Block, Edit, Line, ParsedReply, without_spaces
from evallock.patches.embedded_files import code_blocks
from evallock.patches.git_diffs import read_git_diff
from evallock.patches.hunk_reader import looks_like_a_change, read_hunks
from evallock.patches.paths import without_side
from evallock.patches.search_replace import read_search_replace

MAX_REPLY_BYTES = 1 << 20
MAX_LINES = 50_000
MAX_HUNKS = 1000

_DIFF_START = re.compile(r"([ \t]*)(?:diff --git |--- \S|\*\*\* Begin Patch|@@ )")
_BETWEEN_FILES = re.compile(r"diff |Index: |={20}|Only in |\*\*\* (?:Begin|End) Patch|\s*$")


def read_reply(reply: str, sources: Iterable[str] = ()) -> ParsedReply:
    """`sources` are the texts that the reply is about."""
    parsed = ParsedReply()
    source_lines = frozenset(without_spaces(line) for text in sources for line in text.split("\n"))
    for block in split_blocks(_lines(reply, parsed)):
        if not any(line.text.strip() for line in block.lines):
            continue
        found = len(parsed.edits)
        _read_block(BlockCursor(_unindented(block, parsed), parsed, source_lines), parsed)
        if len(parsed.edits) == found:
            parsed.code_blocks += code_blocks(block)
        elif block.fenced:
            fence = "a code fence" if block.closed else "a code fence that is never closed"
            parsed.repairs.insert(0, f"took the edit out of {fence}")
    check_count(parsed)
    if parsed.edits and not reply.endswith("\n") and not parsed.repairs:
        parsed.repairs.append("supplied the newline after the last line")
    return parsed


def named_paths(reply: str) -> list[str]:
    """The paths that the reply's edits name, in order."""
    try:
        parsed = read_git_diff(reply, raw=False) or read_reply(reply)
    except BadPatch:
        return []
    return paths_in(parsed)


def paths_in(parsed: ParsedReply) -> list[str]:
    paths = [path for edit in parsed.edits for path in (edit.path, edit.old_path)]
    captions = [caption_of(block) for block in parsed.code_blocks if block.fenced]
    paths += [caption.path for caption in captions if caption.is_explicit]
    paths = paths if any(paths) else [caption.path for caption in captions]
    return list(dict.fromkeys(without_side(path) for path in paths if path))


def check_size(reply: str) -> None:
    if len(reply[: MAX_REPLY_BYTES + 1].encode(errors="replace")) > MAX_REPLY_BYTES:
        raise BadPatch(f"The reply is larger than {MAX_REPLY_BYTES >> 20} MiB.")
    if reply.count("\n") > MAX_LINES:
        raise BadPatch(f"The reply has more than {MAX_LINES:,} lines.")
    if "\0" in reply:
        raise BadPatch("The reply holds NUL bytes. If it is UTF-16, save it as UTF-8.")


def check_count(parsed: ParsedReply) -> None:
    if sum(len(edit.hunks) or 1 for edit in parsed.edits) + len(parsed.code_blocks) > MAX_HUNKS:
        raise BadPatch(f"The reply has more than {MAX_HUNKS} hunks and code blocks.")


def _lines(reply: str, parsed: ParsedReply) -> list[Line]:
    check_size(reply)
    if "\r" in reply.strip() and "\n" not in reply:
        raise BadPatch("The reply's lines end in CR alone. Save it with LF or CRLF line ends.")
    if re.search(r"(?m)^\x1b\[[\d;]*m(?:diff |--- |@@|[-+])", reply):
        raise BadPatch("The diff holds terminal colour codes. Make it with --no-color.")
    text = "\n".join(line.rstrip("\r") for line in reply.removeprefix("\ufeff").split("\n"))
    answer = without_reasoning(text)
    if answer != text:
        parsed.repairs.append("left out the model's reasoning")
    return [Line(*line) for line in enumerate(answer.removesuffix("\n").split("\n"), 1)]


def _unindented(block: Block, parsed: ParsedReply) -> Block:
    start = next(filter(None, (_DIFF_START.match(line.text) for line in block.lines)), None)
    if start and start[1] and not any(line.text.startswith("@@") for line in block.lines):
        parsed.repairs.append("removed the indentation of the diff")
        block.lines = [Line(number, text.removeprefix(start[1])) for number, text in block.lines]
    return block


def _read_block(cursor: BlockCursor, parsed: ParsedReply) -> None:
    found = len(parsed.edits)
    is_mail, skipped_text = False, False
    while cursor:
        previous = parsed.edits[-1] if parsed.edits else None
        in_edit = len(parsed.edits) > found
        if MAIL_START.match(cursor.peek()):
            is_mail = True
            _skip_message(cursor)
        elif not _read_edit(cursor, previous, in_edit):
            if in_edit and previous and previous.action != "binary" and looks_like_a_change(cursor):
                message = "This line looks like a change, but text above it ended the hunk."
                cursor.refuse(message, cursor.number)
            skipped_text |= not _BETWEEN_FILES.match(cursor.take().text)
    if skipped_text and not is_mail and len(parsed.edits) > found:
        cursor.repair("left out the text around the edit")


def _skip_message(cursor: BlockCursor) -> None:
    cursor.take()
    while cursor and not cursor.peek().startswith("diff -"):
        cursor.take()


def _read_edit(cursor: BlockCursor, previous: Edit | None, in_edit: bool) -> bool:
    # In a later block, an edit without a name goes to the one source that it fits.
    last_path = previous.path if previous and in_edit else None
    return (
        read_search_replace(cursor, last_path)
        or read_diff(cursor)
        or read_envelope(cursor)
        or _read_bare_hunks(cursor, last_path)
    )


def _read_bare_hunks(cursor: BlockCursor, last_path: str | None) -> bool:
    if not cursor.peek().startswith("@@") and not _starts_headless_diff(cursor):
        return False
    line, position = cursor.number, cursor.position
    caption = caption_of(cursor.block)
    if hunks := read_hunks(cursor):
        cursor.repair(f"line {line}: read a hunk that has no file header")
        cursor.add(Edit(line, last_path or (caption.path if caption.is_explicit else None), hunks))
    return cursor.position > position


def _starts_headless_diff(cursor: BlockCursor) -> bool:
    """Whether this is the first line of code in a diff fence that has only marked lines."""
    block = cursor.block
    if block.language not in ("diff", "patch", "udiff") or cursor.position > 1:
        return False
    if cursor.position != (1 if path_alone(block.lines[0].text) else 0):
        return False
    texts = [line.text for line in block.lines]
    has_header = any(_DIFF_START.match(text) or "SEARCH" in text for text in texts)
    return not has_header and any(text.startswith(("+", "-")) for text in texts)
