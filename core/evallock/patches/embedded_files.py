"""Finds the files in a block that is not just one: several in a fence, or one without a fence."""

import re
from collections.abc import Iterator
from itertools import pairwise

from msgspec import structs

from evallock.patches.captions import path_alone
from evallock.patches.edits import Block, Line

_NOT_SOURCE = re.compile(r"(?:ba|z)?sh|shell.*|console|output|log|diff|patch|udiff")
_HERE_DOCUMENT = re.compile(
    r"""\s*cat\s(?=.*<<-?\s*['"]?(?P<end>\w+))[^>]*>\s*(?P<path>"[^"]+"|[^\s>]+)"""
)
_FILE_TAG = re.compile(r"""\s*<file (?:path|name)=["'](?P<path>[^"']+)["']\s*>\s*$""")
_START_NOTE = re.compile(r"\[start of (?P<path>[^\]]+)\]\s*$")
_OPENS_FILE = re.compile(r"#\s*(?:include\s*[<\"]|pragma once|ifndef \w+\s*$)")
_ENDS_FILE = re.compile(r"(?:\};?|#endif|\S.*[;}])\s*(?://.*|/\*.*)?$")


def code_blocks(block: Block) -> list[Block]:
    """The parts of a block that may each be a file."""
    if delimited := list(_delimited(block.lines)):
        return delimited
    if _NOT_SOURCE.fullmatch(block.language):
        return []
    return _headed_parts(block if block.fenced else _without_prose(block))


def _delimited(lines: list[Line]) -> Iterator[Block]:
    rest = iter(lines)
    for _, text in rest:
        if opening := _HERE_DOCUMENT.match(text[:500]):
            end = opening["end"]
        elif opening := _FILE_TAG.match(text):
            end = "</file>"
        elif opening := _START_NOTE.match(text):
            end = f"[end of {opening['path']}]"
        else:
            continue
        inside: list[Line] = []
        for line in rest:
            if line.text.strip() == end:
                if any(x.text.strip() for x in inside):
                    yield Block(inside, fenced=True, caption=opening["path"])
                break
            inside.append(line)


def _without_prose(block: Block) -> Block:
    texts = [line.text for line in block.lines]
    start = next((index for index, text in enumerate(texts) if _OPENS_FILE.match(text)), 0)
    above = next((text for text in reversed(texts[:start]) if text.strip()), "")
    ends = [index for index in range(start, len(texts)) if _ENDS_FILE.match(texts[index][:500])]
    if not ends or not _OPENS_FILE.match(texts[start]) or (above and not above.endswith(":")):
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
