"""Where a key or a value sits in a JSON or TOML text."""

import json
import re
from functools import lru_cache
from typing import TYPE_CHECKING

from evallock.findings import Span
from evallock.text import decode, encode

if TYPE_CHECKING:
    from tree_sitter import Node

KeyPath = tuple[str | int, ...]

_TOML_KEY = r"""(?:[\w-]+|"[^"\n]*"|'[^'\n]*')"""
_TOML_DOTTED = rf"{_TOML_KEY}(?:[ \t]*\.[ \t]*{_TOML_KEY})*"
_TOML_LINE = re.compile(
    rf"[ \t]*(?:\[+[ \t]*(?P<table>{_TOML_DOTTED})[ \t]*\]|({_TOML_DOTTED})\s*=)"
)


def json_span(text: str, where: KeyPath, *, key: bool = False) -> Span:
    """The span of the value at `where` or of its key, or else of the nearest key above it."""
    spans = _json_spans(text)
    found = next((where[:n] for n in range(len(where), 0, -1) if where[:n] in spans), None)
    if found is None:
        return Span(1, 1, 1, 2)
    key_span, value_span = spans[found]
    return key_span if key or found != where else value_span


def toml_span(text: str, where: KeyPath) -> Span:
    """The span of the key that sets `where`, or else of the nearest key or table above it."""
    table: KeyPath = ()
    best, best_depth = Span(1, 1, 1, 2), 0
    for number, line in enumerate(text.split("\n"), 1):
        match = _TOML_LINE.match(line)
        if match is None:
            continue
        group = 1 if match["table"] else 2
        keys: KeyPath = tuple(part.strip("\"'") for part in re.findall(_TOML_KEY, match[group]))
        if match["table"]:
            table = keys
        else:
            keys = table + keys
        depth = min(len(keys), len(where))
        if keys[:depth] == where[:depth] and depth > best_depth:
            best = Span(number, match.start(group) + 1, number, match.end(group) + 1)
            best_depth = depth
    return best


@lru_cache(maxsize=4)
def _json_spans(text: str) -> dict[KeyPath, tuple[Span, Span]]:
    import tree_sitter_json
    from tree_sitter import Language, Parser

    content = encode(text)
    lines = content.split(b"\n")

    def span(node: "Node") -> Span:
        (row, start), (end_row, end) = node.start_point, node.end_point
        return Span(
            row + 1,
            len(decode(lines[row][:start])) + 1,
            end_row + 1,
            len(decode(lines[end_row][:end])) + 1,
        )

    tree = Parser(Language(tree_sitter_json.language())).parse(content)
    spans: dict[KeyPath, tuple[Span, Span]] = {}
    pending: list[tuple[KeyPath, Node]] = [((), node) for node in tree.root_node.named_children]
    while pending:
        where, parent = pending.pop()
        for step, key, value in _members(parent):
            spans[(*where, step)] = span(key), span(value)
            pending.append(((*where, step), value))
    return spans


def _members(node: "Node") -> list[tuple[str | int, "Node", "Node"]]:
    if node.type == "array":
        return [(index, item, item) for index, item in enumerate(node.named_children)]
    pairs = [child.named_children for child in node.named_children if child.type == "pair"]
    return [
        (json.loads(decode(pair[0].text or b"")), pair[0], pair[-1])
        for pair in pairs
        if not pair[0].has_error
    ]
