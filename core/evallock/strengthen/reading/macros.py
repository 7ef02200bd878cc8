"""What a call stands for, where the test or one of its own headers defines what it calls."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from tree_sitter import Node

from evallock.cpp.lexer import TOKEN
from evallock.cpp.syntax import parse
from evallock.strengthen.reading.flow import declared_name
from evallock.strengthen.reading.nodes import descendants, field, parts, text_of
from evallock.text import decode, encode

# It stands for an argument, by its position.
ARGUMENT = re.compile(r"\bevallock_argument_(\d+)\b")
_DEFINE = re.compile(r"(?m)^[ \t]*#[ \t]*define[ \t]+(\w+)(?:\(([^)]*)\))?(.*)")
# A name made text, and one beside a string, are parts of a message that only an expansion parses.
_MESSAGE = re.compile(r'("(?:\\.|[^"\\])*")(?:\s*[A-Z_]+\b(?:\(\w+\))?)?|[A-Z_]+\(\w+\)\s*(?=")')
_WRAPPED = re.compile(r"\s*\w+\s*\((.*[;}])\s*\)\s*")
_WORD = re.compile(r'"(?:\\.|[^"\\])*"|#\s*\w+|(?:\.|->)?\w+')
_TAKES_A_CONDITION = re.compile(
    r"(?i)\w*(?:assert|check|require|expect|verify|ok)\w*\s*"
    r"\(\s*(?:const )?(?:int|_?bool) (?:cond|expr|ok|test|pass)\w*\s*[,)]"
)
_DEEPEST = 4


class _Definition(NamedTuple):
    # None for a macro that has no brackets.
    parameters: tuple[str, ...] | None
    body: str


def filled(code: str, argument: Callable[[int], str]) -> str:
    return ARGUMENT.sub(lambda found: argument(int(found[1])), code)


class Definitions:
    """Where `#if` chooses among several, the first counts."""

    def __init__(self, test: bytes, headers: Sequence[bytes]) -> None:
        found = [x for content in (test, *headers) for x in _macros_in(decode(content))]
        found += [x for header in headers for x in _functions_in(parse(header))]
        self._by_name = dict(reversed(found))

    def steps(self, name: str, count: int) -> list[Node]:
        """The statements of a call with so many arguments, with no block around them."""
        parameters, body = self._resolved(name)
        if parameters is None or "##" in body.replace("##__VA", "").replace("## __VA", ""):
            return []
        given = [f"evallock_argument_{index}" for index in range(count)]
        places = dict(zip(parameters, given, strict=False))
        if parameters[-1:] == ("...",):
            places["__VA_ARGS__"] = ", ".join(given[len(parameters) - 1 :]) or "0"
        elif len(parameters) != count:
            return []
        body = wrapped[1] if (wrapped := _WRAPPED.fullmatch(body)) else body
        body = _MESSAGE.sub(r"\1", body.replace("##", ""))
        body = _WORD.sub(lambda x: '""' if x[0][0] == "#" else places.get(x[0], x[0]), body)
        function = parts(parse(encode(f"void f() {{ {body}\n; }}")))[0]
        return [*_flattened(field(function, "body"))]

    def with_macros(self, code: str) -> str:
        """Text to search: the code, and then the macros that it leads to."""
        words = dict.fromkeys(re.findall(r"\w+", code))
        for _ in range(_DEEPEST):
            bodies = [self._by_name[word].body for word in words if word in self._by_name]
            words |= dict.fromkeys(re.findall(r"\w+", " ".join(bodies)))
        return " ".join([code, *bodies])

    def returns(self, name: str, depth: int = _DEEPEST) -> bool:
        """Whether it is a macro that always leaves the test, as `PASS()` does."""
        parameters, body = self._resolved(name)
        if name not in self._by_name or not depth or "evallock_given" in body:
            return False
        steps = [body] if parameters is None else map(text_of, self.steps(name, len(parameters)))
        words = (word for step in steps for word in re.findall(r"^\s*(\w+)", step))
        return any(word == "return" or self.returns(word, depth - 1) for word in words)

    def _resolved(self, name: str) -> _Definition:
        found = _Definition(None, name)
        for _ in range(_DEEPEST):
            if found.parameters is None:
                found = self._by_name.get(found.body, found)
        return found


def _macros_in(text: str) -> Iterator[tuple[str, _Definition]]:
    text = re.sub(r"\\\r?\n", " ", text)
    text = TOKEN.sub(lambda x: " " if x.lastgroup == "comment" else x[0], text)
    for found in _DEFINE.finditer(text):
        names = None if found[2] is None else tuple(re.findall(r"\w+|\.\.\.", found[2]))
        yield found[1], _Definition(names, found[3].strip())


def _functions_in(root: Node) -> Iterator[tuple[str, _Definition]]:
    """Each as a macro that would do the same."""
    for head in (x for x in descendants(root) if x.type == "function_declarator"):
        name, whole = text_of(field(head, "declarator")), head.parent or head
        if _TAKES_A_CONDITION.match(text_of(head)):
            yield name, _Definition(("condition", "..."), "assert(condition)")
        elif whole.type == "function_definition" and text_of(field(whole, "type")) == "void":
            declared = parts(field(head, "parameters"))
            own = [declared_name(field(x, "declarator")) for x in declared]
            given = tuple(f"evallock_given_{index}" for index in range(len(own)))
            start = "".join(f"{text_of(x)} = {y}; " for x, y in zip(declared, given, strict=True))
            # A parameter must not hide the test's variable that it is given.
            body = _WORD.sub(
                lambda x: f"evallock_{x[0]}" if x[0] in own else x[0],  # noqa: B023
                start + text_of(field(whole, "body")),
            )
            yield name, _Definition(given, body)


def _flattened(statement: Node) -> Iterator[Node]:
    if statement.type == "compound_statement":
        yield from (step for part in parts(statement) for step in _flattened(part))
    elif re.fullmatch(r"(?s)do\b.*while\s*\(\s*(?:0|false)\s*\)\s*;", text_of(statement)):
        yield from _flattened(field(statement, "body"))
    elif text_of(statement) != ";":
        yield statement
