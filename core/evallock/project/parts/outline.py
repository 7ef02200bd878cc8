"""The text that stands for a value which is no string. Layout, comments and order leave it alone.

It has a line for each scalar and for each line of a string, so that drift has a line too.
"""

import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from evallock.project.parts.nodes import BadPart, Node
from evallock.text import split_lines

MAX_ROWS = 100_000
MAX_CHARACTERS = 16 * 2**20


class OutlineRow(NamedTuple):
    text: str
    node: Node
    # For a line of a string: the whole string, and where in it the line starts and ends.
    string: tuple[str, int, int] | None = None


def outline(node: Node) -> list[OutlineRow]:
    rows, size = [], 0
    # YAML's aliases let a small file hold a value of any size.
    for row in islice(_rows(node), MAX_ROWS + 1):
        rows.append(row)
        size += len(row.text)
        if len(rows) > MAX_ROWS or size > MAX_CHARACTERS:
            limit = f"{MAX_ROWS:,} items or {MAX_CHARACTERS >> 20} MB"
            raise BadPart(f"the value is past the limit of {limit}", node.start)
    return rows


def _rows(node: Node, label: str = "", indent: str = "") -> Iterator[OutlineRow]:
    value = node.read()
    if isinstance(value, dict | list) and value:
        if label:
            yield OutlineRow(indent + label.rstrip(), node._replace(end=node.start))
            indent += "  "
        if isinstance(value, dict):
            for key in sorted(value):
                name = key if re.fullmatch(r"\w[\w.-]*", key) else _scalar(key)
                yield from _rows(value[key], f"{name}: ", indent)
        else:
            for item in value:
                yield from _rows(item, "- ", indent)
    elif isinstance(value, str) and value:
        start = 0
        for line in split_lines(value):
            head = " " * len(label) if start else label
            yield OutlineRow(indent + head + _scalar(line), node, (value, start, start + len(line)))
            start += len(line)
    else:
        yield OutlineRow(indent + label + _scalar(value), node)


def _scalar(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)  # As under [decode], 1.0 is 1.
    is_json = value is None or isinstance(value, str | int | float | dict | list)
    return json.dumps(value, ensure_ascii=False) if is_json else str(value)
