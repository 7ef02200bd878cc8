"""A TOML file as nodes. tomllib gives the values, and tree-sitter their places."""

import re
import tomllib
from collections import Counter
from collections.abc import Iterator

import tree_sitter
import tree_sitter_toml

from evallock.project.parts.nodes import BadPart, Node, character_offsets
from evallock.project.positions import KeyPath

_LANGUAGE = tree_sitter.Language(tree_sitter_toml.language())


def parse(text: str) -> Node:
    try:
        document = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        what, _, place = str(error).partition(" (at ")
        line = re.search(r"\d+", place)
        before = text.split("\n")[: int(line[0]) - 1] if line else [text.rstrip()[:-1]]
        raise BadPart(f"invalid TOML: {what}", sum(len(x) + 1 for x in before)) from error
    content = text.encode()
    characters = character_offsets(content)
    places: dict[KeyPath, tuple[int, int]] = {(): (0, len(text))}
    for where, start, end in _places(tree_sitter.Parser(_LANGUAGE).parse(content).root_node):
        start, end = characters(start), characters(end)
        # A table reaches from its first key to its last.
        for depth in range(1, len(where) + 1):
            first, last = places.get(where[:depth], (start, end))
            places[where[:depth]] = min(first, start), max(last, end)

    def node(value: object, where: KeyPath, around: tuple[int, int]) -> Node:
        place = places.get(where, around)

        def read() -> object:
            if isinstance(value, dict):
                return {key: node(item, (*where, key), place) for key, item in value.items()}
            if isinstance(value, list):
                return [node(item, (*where, index), place) for index, item in enumerate(value)]
            return value

        return Node(*place, read)

    return node(document, (), places[()])


def _places(document: tree_sitter.Node) -> Iterator[tuple[KeyPath, int, int]]:
    """In bytes, for each table's heading and each value."""
    lengths: Counter[KeyPath] = Counter()
    yield from _pairs(document, ())
    for table in document.named_children:
        if table.type in ("table", "table_array_element"):
            where: KeyPath = ()
            heading = table.named_children[0]
            for depth, key in enumerate(keys := _keys(heading), 1):
                where = (*where, key)
                lengths[where] += table.type != "table" and depth == len(keys)
                where = (*where, lengths[where] - 1) if lengths[where] else where
            yield where, table.start_byte, (heading.next_sibling or heading).end_byte
            yield from _pairs(table, where)


def _pairs(table: tree_sitter.Node, where: KeyPath) -> Iterator[tuple[KeyPath, int, int]]:
    for pair in table.named_children:
        if pair.type == "pair":
            key, value = pair.named_children[:2]
            yield from _values(value, (*where, *_keys(key)))


def _values(value: tree_sitter.Node, where: KeyPath) -> Iterator[tuple[KeyPath, int, int]]:
    yield where, value.start_byte, value.end_byte
    yield from _pairs(value, where)
    if value.type == "array":
        for index, item in enumerate(x for x in value.named_children if x.type != "comment"):
            yield from _values(item, (*where, index))


def _keys(key: tree_sitter.Node) -> list[str]:
    if key.type == "dotted_key":
        return [name for part in key.named_children for name in _keys(part)]
    written = (key.text or b"").decode()
    return [written] if key.type == "bare_key" else list(tomllib.loads(f"{written} = 0"))
