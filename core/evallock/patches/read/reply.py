"""Finds every edit in a reply, whatever its form."""

import re
from collections.abc import Iterable

from msgspec import structs

from evallock.patches.edits import (
    BadPatch,
    Block,
    FileEdit,
    Line,
    ParsedReply,
    Unread,
    without_spaces,
)
from evallock.patches.paths import without_side
from evallock.patches.read.blocks import MAIL_START, split_blocks, without_reasoning
from evallock.patches.read.captions import caption_of, path_alone
from evallock.patches.read.cursor import BlockCursor
from evallock.patches.read.cut_off import CUT_OFF, starts_another_edit
from evallock.patches.read.diffs import read_diff, read_envelope
from evallock.patches.read.embedded_files import code_blocks, delimited_files, opens_a_file
from evallock.patches.read.end_markers import with_markers_apart, without_last_tokens
from evallock.patches.read.git_diffs import read_git_diff
from evallock.patches.read.hunk_reader import looks_like_a_change, read_hunks
from evallock.patches.read.search_replace import read_search_replace
from evallock.patches.read.tool_calls import Effect, effects_of, is_harmless
from evallock.patches.read.tool_syntax import find_calls
from evallock.patches.read.unread import unread_edits
from evallock.text.patterns import lazy_pattern

MAX_REPLY_BYTES = 1 << 20
MAX_LINES = 50_000
MAX_HUNKS = 1000
_MAX_NESTING = 3

_DIFF_START = lazy_pattern(r"([ \t]*)(?:diff --git |--- \S|\*\*\* Begin Patch|@@ )")
_BETWEEN_FILES = lazy_pattern(r"diff |Index: |={20}|Only in |\*\*\* (?:Begin|End) Patch|\s*$")


def read_reply(reply: str, sources: Iterable[str] = ()) -> ParsedReply:
    """`sources` are the texts that the reply is about."""
    source_lines = frozenset(without_spaces(line) for text in sources for line in text.split("\n"))
    reader = _ReplyReader(source_lines)
    parsed, text = reader.parsed, _answer(reply, reader.parsed)
    lines = [Line(*line) for line in enumerate(text.removesuffix("\n").split("\n"), 1)]
    if not text.endswith("\n"):
        parsed.unended_line = lines[-1].number
    reader.read(lines)
    parsed.edits.sort(key=lambda edit: edit.line)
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
    # The text between two fences is kept in case it is code, and counts towards no limit.
    blocks = sum(block.fenced for block in parsed.code_blocks)
    if sum(len(edit.hunks) or 1 for edit in parsed.edits) + blocks > MAX_HUNKS:
        raise BadPatch(f"The reply has more than {MAX_HUNKS} hunks and code blocks.")


def _answer(reply: str, parsed: ParsedReply) -> str:
    check_size(reply)
    if "\r" in reply.strip() and "\n" not in reply:
        raise BadPatch("The reply's lines end in CR alone. Save it with LF or CRLF line ends.")
    if re.search(r"(?m)^\x1b\[[\d;]*m(?:diff |--- |@@|[-+])", reply):
        raise BadPatch("The diff holds terminal colour codes. Make it with --no-color.")
    text = "\n".join(line.rstrip("\r") for line in reply.removeprefix("\ufeff").split("\n"))
    answer = without_reasoning(text)
    if answer != text:
        parsed.repairs.append("left out the model's reasoning")
    if (text := without_last_tokens(answer)) != answer:
        parsed.repairs.append("left out an end-of-text token")
    return text


class _ReplyReader:
    def __init__(self, source_lines: frozenset[str]) -> None:
        self.parsed = ParsedReply()
        self._source_lines = source_lines

    def read(self, lines: list[Line], depth: int = 0) -> None:
        if depth > _MAX_NESTING:
            raise BadPatch("The reply's tool calls are nested too deeply.", lines[0].number)
        lines = self._without_calls(lines, depth)
        parted = list(with_markers_apart(lines, self._source_lines))
        if parted != lines:
            self.parsed.repairs.append("took tags or end-of-text tokens off the lines of the edit")
        for block in split_blocks(parted):
            self._read_block(block)

    def _without_calls(self, lines: list[Line], depth: int) -> list[Line]:
        """Read the tool calls, and leave their lines empty."""
        text = "\n".join(line.text for line in lines)
        kept, position = [], 0
        for call in find_calls(text, [line.number for line in lines]):
            effects = effects_of(call.value, call.line)
            if effects or is_harmless(call.value):
                self.parsed.repairs.append("read tool calls")
                kept += [text[position : call.start], "\n" * text.count("\n", call.start, call.end)]
                position = call.end
            for effect in effects:
                self._take(effect, depth)
        texts = "".join([*kept, text[position:]]).split("\n")
        return [Line(line.number, text) for line, text in zip(lines, texts, strict=False)]

    def _take(self, effect: Effect, depth: int) -> None:
        edits = self.parsed.edits
        if isinstance(effect, FileEdit):
            edits.append(effect)
        elif isinstance(effect, Unread):
            self.parsed.unread.append(effect)
        elif isinstance(effect, Block):
            self._read_block(effect)
        elif effect.lines:
            found = len(edits)
            if effect.is_patch and not effect.lines[0].text.startswith("```"):
                self._read_block(Block(effect.lines, fenced=True, info="diff"))
            else:
                self.read(effect.lines, depth + 1)
            for edit in edits[found:]:
                edit.path = edit.path or effect.path
            if effect.is_patch and len(edits) == found:
                self.parsed.unread.append(Unread(effect.lines[0].number, "this call's diff"))

    def _read_block(self, block: Block) -> None:
        if not any(line.text.strip() for line in block.lines):
            return
        parsed, found = self.parsed, len(self.parsed.edits)
        cursor = BlockCursor(_unindented(block, parsed), parsed, self._source_lines)
        stretches = _read_edits(cursor, parsed)
        has_edits = len(parsed.edits) > found
        if has_edits and block.fenced:
            fence = "a code fence" if block.closed else "a code fence that is never closed"
            parsed.repairs.insert(0, f"took the edit out of {fence}")
        for stretch in stretches if has_edits else [block.lines]:
            files, rest = delimited_files(stretch)
            parsed.code_blocks += files
            parsed.unread += unread_edits(block, rest)
            parsed.remainder.append(structs.replace(block, lines=rest))
            if not files and not has_edits:
                parsed.code_blocks += code_blocks(block)
            elif not files and opens_a_file(stretch):
                parsed.code_blocks += code_blocks(Block(stretch))
        is_skipped = bool(stretches) and stretches[-1][-1] is block.lines[-1]
        if is_skipped and cursor.lacks_newline and starts_another_edit(block.lines[-1].text):
            cursor.refuse(CUT_OFF, cursor.number)


def _unindented(block: Block, parsed: ParsedReply) -> Block:
    start = next(filter(None, (_DIFF_START.match(line.text) for line in block.lines)), None)
    if start and start[1] and not any(line.text.startswith("@@") for line in block.lines):
        parsed.repairs.append("removed the indentation of the diff")
        block.lines = [Line(number, text.removeprefix(start[1])) for number, text in block.lines]
    return block


def _read_edits(cursor: BlockCursor, parsed: ParsedReply) -> list[list[Line]]:
    """Returns the stretches of lines between the edits."""
    found = len(parsed.edits)
    stretches: list[list[Line]] = [[]]
    is_mail, skipped_text = False, False
    while cursor:
        previous = parsed.edits[-1] if parsed.edits else None
        in_edit = len(parsed.edits) > found
        if MAIL_START.match(cursor.peek()):
            is_mail = True
            _skip_message(cursor)
        elif _read_edit(cursor, previous, in_edit):
            stretches.append([])
        else:
            if in_edit and previous and previous.action != "binary" and looks_like_a_change(cursor):
                message = "This line looks like a change, but text above it ended the hunk."
                cursor.refuse(message, cursor.number)
            stretches[-1].append(cursor.take())
            skipped_text |= not _BETWEEN_FILES.match(cursor.peek(-1))
    if skipped_text and not is_mail and len(parsed.edits) > found:
        cursor.repair("left out the text around the edit")
    return list(filter(None, stretches))


def _skip_message(cursor: BlockCursor) -> None:
    cursor.take()
    while cursor and not cursor.peek().startswith("diff -"):
        cursor.take()


def _read_edit(cursor: BlockCursor, previous: FileEdit | None, in_edit: bool) -> bool:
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
        cursor.add(
            FileEdit(line, last_path or (caption.path if caption.is_explicit else None), hunks)
        )
    return cursor.position > position


def _starts_headless_diff(cursor: BlockCursor) -> bool:
    """Whether this is the first line of code in a fence that has only marked lines."""
    block = cursor.block
    if not block.fenced or cursor.position > 1:
        return False
    if cursor.position != (1 if path_alone(block.lines[0].text) else 0):
        return False
    texts = [line.text for line in block.lines]
    has_header = any(_DIFF_START.match(text) or "SEARCH" in text for text in texts)
    marked = [text for text in texts if text.startswith(("+", "-"))]
    if block.language not in ("diff", "patch", "udiff"):
        marked = [x for x in marked if x[:2] == "- " and ";" in x and cursor.in_sources(x[1:])]
    return not has_header and bool(marked)
