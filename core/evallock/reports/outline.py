"""A short report as a list of blocks, and its two plain forms: terminal text and Markdown."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, TextIO

from evallock.console.output import Style, say
from evallock.text import printable

# Only our own advice may be markup. Case names, model names and prompt lines stay text.
_COMMAND_OR_MARKUP = re.compile(r"(`evallock [a-zA-Z -]+`)|([\\`*_\[\]<>|&~#$@])")


class Paragraph(NamedTuple):
    text: str
    style: Style | None = None


class Bullets(NamedTuple):
    items: Sequence[str]


class Warnings(NamedTuple):
    items: Sequence[str]


class Table(NamedTuple):
    header: Sequence[str]
    rows: Sequence[Sequence[str]]


class DiffBlock(NamedTuple):
    lines: Sequence[str]


Block = Paragraph | Bullets | Warnings | Table | DiffBlock


def print_blocks(blocks: Iterable[Block], stream: TextIO | None = None) -> None:
    printed = False
    for block in blocks:
        lines = list(_terminal_lines(block))
        if printed and lines and not isinstance(block, DiffBlock):
            say(stream=stream)
        for text, style in lines:
            say((text, style) if style else text, stream=stream)
            printed = True


def markdown(blocks: Iterable[Block]) -> str:
    return "\n\n".join(filter(None, ("\n".join(_markdown_lines(block)) for block in blocks)))


def _terminal_lines(block: Block) -> Iterator[Paragraph]:
    match block:
        case Paragraph():
            yield block
        case Bullets(items):
            yield from (Paragraph(f"  {item}") for item in items)
        case Warnings(items):
            yield from (Paragraph(f"warning: {item}", "yellow") for item in items)
        case DiffBlock(lines):
            yield from (Paragraph(f"  {x}", "red" if x[0] == "-" else "green") for x in lines)
        case Table(header, rows) if rows:
            widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
            for row in (header, *rows):
                text = "  ".join(map(str.ljust, row, widths)).rstrip()
                yield Paragraph(text, "dim" if row is header else None)


def _markdown_lines(block: Block) -> Iterator[str]:
    match block:
        case Paragraph(text, style):
            yield f"**{_escaped(text)}**" if style else _escaped(text)
        case Bullets(items):
            yield from (f"- {_escaped(item)}" for item in items)
        case Warnings(items):
            yield from (f"- **Warning:** {_escaped(item)}" for item in items)
        case DiffBlock(lines):
            # Each line starts with a sign, so none can close the fence.
            yield from ("```diff", *map(printable, lines), "```")
        case Table(header, rows) if rows:
            for row in (header, ["---"] * len(header), *rows):
                yield f"| {' | '.join(map(_escaped, row))} |"


def _escaped(text: str) -> str:
    one_line = printable(text).replace("\n", " ")
    return _COMMAND_OR_MARKUP.sub(lambda match: match[1] or f"\\{match[2]}", one_line)
