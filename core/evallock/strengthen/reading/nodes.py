"""Small questions about a syntax tree."""

import re
from collections.abc import Iterable, Iterator

from tree_sitter import Node

from evallock.text import decode

# A stretch of a file's bytes, and the text that takes its place.
Splice = tuple[int, int, str]

_TYPE_NAME = re.compile(
    r"(?:\w*::)*(?:(?:static_cast|vector|list|deque|array|(?:unordered_)?(?:set|map)|optional)<.*"
    r"|w?string(?:_view)?|vector|Approx|STR|_T|TEXT|\w+_t|bool|char|short|int|long|unsigned"
    r"|float|double)",
    re.DOTALL,
)


def text_of(node: Node) -> str:
    return decode(node.text or b"")


def parts(node: Node | None) -> list[Node]:
    return [child for child in node.named_children if child.type != "comment"] if node else []


def field(node: Node, name: str) -> Node:
    """One that the grammar promises. Where the text is broken, the node stands in for it."""
    return node.child_by_field_name(name) or node


def operator_of(node: Node) -> str:
    operator = node.child_by_field_name("operator")
    return operator.type if operator else ""


def descendants(node: Node) -> Iterator[Node]:
    """In the order of the text, starting with the node itself."""
    pending = [node]
    while pending:
        yield (node := pending.pop())
        pending += reversed(node.children)


def bare(node: Node) -> Node:
    while node.type in ("parenthesized_expression", "condition_clause") and len(parts(node)) == 1:
        node = parts(node)[0]
    return node


def callee(node: Node) -> str:
    """The last name of what a call calls. It is empty for anything but a call."""
    if node.type != "call_expression":
        return ""
    function = field(node, "function")
    if function.type == "call_expression":
        return callee(function)
    function = function.child_by_field_name("field") or function
    return text_of(function).partition("<")[0].rpartition("::")[2].strip()


def arguments(call: Node) -> list[Node]:
    return parts(call.child_by_field_name("arguments"))


def is_conversion(node: Node) -> bool:
    """Such as `std::string("a")`, which calls none of the code under test."""
    return node.type == "call_expression" and bool(
        _TYPE_NAME.fullmatch(text_of(field(node, "function")))
    )


def calls_in(node: Node) -> list[Node]:
    return [x for x in descendants(node) if x.type == "call_expression" and not is_conversion(x)]


def is_within(inner: Node, outer: Node) -> bool:
    return outer.start_byte <= inner.start_byte and inner.end_byte <= outer.end_byte


def spliced(content: bytes, start: int, end: int, splices: Iterable[Splice]) -> str:
    """The text from `start` to `end`. A splice that lies inside an earlier one is left out."""
    pieces = []
    for begin, stop, text in sorted(splices, key=lambda splice: splice[0]):
        if start <= begin and stop <= end:
            pieces += [decode(content[start:begin]), text]
            start = stop
    return "".join([*pieces, decode(content[start:end])])
