"""The numbers, characters and words that the fix's own lines mention."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from tree_sitter import Node

from evallock.audit.mutants import changed_lines
from evallock.cpp.syntax import parse
from evallock.strengthen.reading.literals import Char, Value, value_of
from evallock.strengthen.reading.nodes import descendants
from evallock.text import encode

_LITERALS = ("number_literal", "char_literal", "string_literal", "identifier")
_NOT_ABOUT_INPUT = ("preproc_include", "array_declarator", "new_declarator", "return_statement")
# The lines around a change have the conditions under which it runs.
_CONTEXT = 3
_LONGEST = 16


class Constants(NamedTuple):
    numbers: tuple[int | float, ...] = ()
    characters: tuple[str, ...] = ()
    strings: tuple[str, ...] = ()

    @property
    def words(self) -> set[str]:
        return {word for text in self.strings for word in re.findall("[A-Za-z]+", text)}


def constants_of(before: Mapping[str, str | None], fixed: Mapping[str, str]) -> Constants:
    found: list[Value] = []
    for path, text in fixed.items():
        lines = changed_lines(before.get(path), text)
        near = {line + step for line in lines for step in range(-_CONTEXT, _CONTEXT + 1)}
        found += [
            value
            for literal in _literals(parse(encode(text)))
            if literal.start_point[0] + 1 in near and (value := value_of(literal)) is not None
        ]
    return Constants(
        tuple(sorted({x for x in found if isinstance(x, int | float)})),
        tuple(sorted({x.text for x in found if isinstance(x, Char)} - {"\0"})),
        tuple(sorted({x for x in found if isinstance(x, str) and 0 < len(x) <= _LONGEST})),
    )


def _literals(root: Node) -> Iterator[Node]:
    for node in descendants(root):
        if node.type in _LITERALS and node.parent and node.parent.type not in _NOT_ABOUT_INPUT:
            yield node
