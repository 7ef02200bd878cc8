"""Finds the files in a block that is not just one: several in a fence, or one without a fence."""

from itertools import pairwise

from msgspec import structs

from evallock.patches.edits import Block, Line
from evallock.patches.read.captions import path_alone
from evallock.text.patterns import lazy_pattern

_NOT_SOURCE = lazy_pattern(r"(?:ba|z)?sh|shell.*|console|output|log|diff|patch|udiff")
_HERE_DOCUMENT = lazy_pattern(
    r"""(?:.*?(?:&&|;))?\s*(?=.*<<-?\s*['"]?(?P<end>\w+))(?:cat\s[^>]*(?:>|\|\s*tee\s)|tee\s)"""
    r"""\s*(?P<path>"[^"]+"|'[^']+'|[^\s><-][^\s><]*)"""
)
_START_NOTE = lazy_pattern(r"\[start of (?P<path>[^\]]+)\]\s*$")
_OPENS_FILE = lazy_pattern(r"#\s*(?:include\s*[<\"]|pragma once|ifndef \w+\s*$)")
_ENDS_FILE = lazy_pattern(r"(?:\};?|#endif|\S.*[;}])\s*(?://.*|/\*.*)?$")


def code_blocks(block: Block) -> list[Block]:
    """The parts of a block that may each be a file."""
    if _NOT_SOURCE.fullmatch(block.language):
        return []
    if block.path:
        return [block]
    return _headed_parts(block if block.fenced else _without_prose(block))


def opens_a_file(lines: list[Line]) -> bool:
    return any(_OPENS_FILE.match(line.text) for line in lines)


def delimited_files(lines: list[Line]) -> tuple[list[Block], list[Line]]:
    """The files in here-documents and between notes, and the lines that are outside them."""
    files, outside, rest = [], [], iter(lines)
    for first in rest:
        if "<<" in first.text and (opening := _HERE_DOCUMENT.match(first.text[:500])):
            end = opening["end"]
        elif opening := _START_NOTE.match(first.text):
            end = f"[end of {opening['path']}]"
        else:
            outside.append(first)
            continue
        file = Block([], fenced=True, closed=False, caption=opening["path"].strip("'"))
        for line in rest:
            if line.text.strip() == end:
                file.closed = True
                break
            file.lines.append(line)
        if file.closed and any(line.text.strip() for line in file.lines):
            files.append(file)
        else:
            outside.append(first)
    return files, outside


def _without_prose(block: Block) -> Block:
    texts = [line.text for line in block.lines]
    start = next((index for index, text in enumerate(texts) if _OPENS_FILE.match(text)), 0)
    above = next((text for text in reversed(texts[:start]) if text.strip()), "")
    ends = [index for index in range(start, len(texts)) if _ENDS_FILE.match(texts[index][:500])]
    is_introduced = not above or above.endswith((":", ">")) or path_alone(above)
    if not ends or not _OPENS_FILE.match(texts[start]) or not is_introduced:
        return block
    # Indented text after the last closing brace is code that was cut off, and not prose.
    if any(text.startswith((" ", "\t")) or text.endswith("{") for text in texts[ends[-1] + 1 :]):
        return block
    return structs.replace(block, lines=block.lines[start : ends[-1] + 1], caption=above)


def _headed_parts(block: Block) -> list[Block]:
    """Split at comments that are only a path, if the block opens with one and has others."""
    filled = [index for index, line in enumerate(block.lines) if line.text.strip(" \t/=-*")]
    heads = {}
    for index in reversed(filled):
        text = block.lines[index].text
        is_closing = index == filled[-1]
        if text.startswith(("//", "/*")) and not is_closing and (path := path_alone(text)):
            heads[path] = index
    starts = sorted(heads.values())
    if len(starts) < 2 or starts[0] != filled[0]:
        return [block]
    last = len(block.lines)
    return [
        Block(block.lines[start:end], block.fenced, closed=block.closed or end < last)
        for start, end in pairwise([*starts, last])
    ]
