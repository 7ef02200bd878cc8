"""The stretches of a file that the preprocessor is sure to leave out."""

import operator
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from evallock.cpp import lexer
from evallock.cpp.syntax import parse
from evallock.text import decode, encode
from evallock.text.patterns import lazy_pattern

if TYPE_CHECKING:
    from tree_sitter import Node

Range = tuple[int, int]

_DIRECTIVE = lazy_pattern(
    r"^[ \t]*#[ \t]*(if\w*|elif\w*|else|endif|define|undef)\b((?:\\\n|.)*)", re.MULTILINE
)
# What a compiler, a system header or a test framework may define.
_FOREIGN = lazy_pattern(r"_[A-Z_]|(?:GTEST|CATCH|DOCTEST|BOOST)_|\w+_(?:MAX|MIN|BIT)$|assert$")
_OTHER_SYSTEMS = ("_WIN32", "_WIN64", "_MSC_VER", "__APPLE__", "__MINGW32__", "__CYGWIN__")
_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "+": operator.add,
    "-": operator.sub,
    "&": operator.and_,
    "|": operator.or_,
}


class Macros(NamedTuple):
    """What is known before a file starts."""

    # Names and values, from the compiler's flags.
    defined: tuple[tuple[str, str], ...] = ()
    # Names that a header or a build file may or may not define.
    unknown: frozenset[str] = frozenset()
    # Where a condition with one of these cannot be decided, every branch counts as left out.
    secret: frozenset[str] = frozenset()


@dataclass
class _Group:
    """One `#if` up to its `#endif`. None stands for "cannot tell"."""

    is_on: bool | None = False
    was_on: bool | None = False


def names_defined(text: str) -> list[str]:
    return re.findall(r"#[ \t]*define[ \t]+(\w+)", text)


def switched_off(text: str, macros: Macros | None) -> Iterator[Range]:
    """Without `macros`, any name may be defined."""
    if not _DIRECTIVE.search(text):
        return
    values = _Values(macros)
    groups: list[_Group] = []
    off_since = None
    for directive in _DIRECTIVE.finditer(lexer.TOKEN.sub(_without_prose, text)):
        kind, rest = directive[1], directive[2].replace("\\\n", " ").strip()
        if kind in ("define", "undef"):
            if off_since is None:
                values.change(kind, rest, is_sure=all(group.is_on for group in groups))
            continue
        _follow(groups, kind, rest, values)
        is_off = any(group.is_on is False for group in groups)
        if is_off and off_since is None:
            off_since = directive.end()
        elif not is_off and off_since is not None:
            yield off_since, directive.start()
            off_since = None
    if off_since is not None:
        yield off_since, len(text)


def _follow(groups: list[_Group], kind: str, condition: str, values: "_Values") -> None:
    if kind.startswith("if"):
        groups.append(_Group())
    if kind == "endif" or not groups:
        del groups[-1:]
        return
    if kind.endswith("def"):
        condition = f"{'!' * kind.endswith('ndef')}defined({condition})"
    holds, group = kind == "else" or values.holds(condition), groups[-1]
    if group.was_on or holds is False:
        group.is_on = False
    elif holds is None and not values.secret.isdisjoint(re.findall(r"\w+", condition)):
        group.is_on, group.was_on = False, True
    else:
        group.is_on, group.was_on = (holds if group.was_on is False else None), holds


def _without_prose(token: re.Match[str]) -> str:
    is_prose = token.lastgroup in ("comment", "string")
    return re.sub(".", " ", token[0]) if is_prose else token[0]


class _Values:
    def __init__(self, macros: Macros | None) -> None:
        self._knows_all, macros = macros is not None, macros or Macros()
        self._defined, self.secret = dict(macros.defined), macros.secret
        self._unknown = set(macros.unknown) - self._defined.keys()

    def change(self, kind: str, rest: str, *, is_sure: bool) -> None:
        name, value = re.split(r"(?!\w)", rest, maxsplit=1)
        self._defined.pop(name, None)
        if not is_sure:
            self._unknown.add(name)
            return
        self._unknown.discard(name)
        if kind == "define":
            self._defined[name] = value.strip()

    def holds(self, condition: str) -> bool | None:
        condition = re.sub(r"(__has_include)\s*\([^)]*\)", r"\1", condition)
        root = parse(encode(f"#if {condition}\n#endif\n"))
        node = None if root.has_error else root.children[0].child_by_field_name("condition")
        try:
            value = self._of(node) if node else None
        except RecursionError:
            return None
        return None if value is None else bool(value)

    def _is_defined(self, name: str) -> bool | None:
        if name in self._defined or name == "__linux__":
            return True
        is_open = name in self._unknown or (_FOREIGN.match(name) and name not in _OTHER_SYSTEMS)
        return None if is_open or not self._knows_all else False

    def _of(self, node: "Node") -> int | None:
        words = [decode(child.text or b"") for child in node.children or [node]]
        if node.type == "preproc_defined":
            return self._is_defined(words[2 if words[1] == "(" else 1])
        if not node.children:
            return self._of_word(words[0])
        operands = [self._of(child) for child in node.named_children]
        if node.type == "binary_expression":
            return _combined(words[1], *operands)
        if node.type == "unary_expression" and words[0] == "!":
            return None if operands[0] is None else not operands[0]
        return operands[0] if node.type == "parenthesized_expression" else None

    def _of_word(self, word: str) -> int | None:
        word = self._defined.get(word, word)
        if number := re.fullmatch(r"\(?(0|[1-9]\d{0,18})[uUlL]*\)?", word):
            return int(number[1])
        if word in ("true", "false"):
            return word == "true"
        return 0 if word.isidentifier() and self._is_defined(word) is False else None


def _combined(symbol: str, left: int | None, right: int | None) -> int | None:
    if symbol in ("&&", "||"):
        decides = symbol == "||"
        if any(side is not None and bool(side) == decides for side in (left, right)):
            return decides
        return None if None in (left, right) else not decides
    if left is None or right is None or symbol not in _OPERATORS:
        return None
    return int(_OPERATORS[symbol](left, right))
