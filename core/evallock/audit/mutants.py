"""Small wrong variants of a right solution. A strong oracle fails every one that matters."""

from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

import tree_sitter_cpp
from tree_sitter import Language, Node, Parser

from evallock.text import decode, encode
from evallock.text.hunks import hunks_between

_OPERATORS = {
    "<": ("<=", ">"),
    "<=": ("<",),
    ">": (">=", "<"),
    ">=": (">",),
    "==": ("!=",),
    "!=": ("==",),
    "+": ("-",),
    "-": ("+",),
    "*": ("+",),
    "/": ("*",),
    "%": ("/",),
    "&&": ("||",),
    "||": ("&&",),
    "&": ("|",),
    "|": ("&",),
    "^": ("|",),
    ">>": ("<<",),
    "+=": ("-=", "="),
    "-=": ("+=",),
    "*=": ("+=",),
    "/=": ("*=",),
    "++": ("--",),
    "--": ("++",),
}
_WORDS = {
    "true": "false",
    "false": "true",
    "min": "max",
    "max": "min",
    "break": "continue",
    "continue": "break",
}
_NARROWER = {"long long": "int", "long": "int", "int64_t": "int32_t", "double": "float"}
_LOCKS = (b"lock_guard", b"scoped_lock", b"unique_lock")
_SKIPPED = ("static_assert_declaration", "template_argument_list", "preproc_include")


class Mutant(NamedTuple):
    path: str
    # In the reference's version of the file.
    line: int
    change: str
    text: str


class _Change(NamedTuple):
    node: Node
    replacement: str


def mutants_of(original: Mapping[str, str | None], fixed: Mapping[str, str]) -> list[Mutant]:
    """Variants of the `fixed` sources, those nearest to the lines of the fix first."""
    ranked = []
    for path, text in fixed.items():
        hunks = hunks_between(original.get(path) or "", text)
        touched = [x.line + offset for x in hunks for offset in range(max(len(x.new), 1))]
        ranked += [(_distance(x.line, touched), x) for x in _mutants_in(path, text)]
    ranked.sort(key=lambda pair: pair[0])
    return [mutant for _, mutant in ranked if mutant.text != original.get(mutant.path)]


def _distance(line: int, touched: Collection[int]) -> float:
    return min((abs(line - other) for other in touched), default=float("inf"))


def _mutants_in(path: str, text: str) -> Iterator[Mutant]:
    content = encode(text)
    pending = [Parser(Language(tree_sitter_cpp.language())).parse(content).root_node]
    while pending:
        node = pending.pop()
        if node.type in _SKIPPED or _is_assertion(node):
            continue
        pending += reversed(node.children)
        for target, replacement in _changes(node):
            old = " ".join(_text(target).split())
            yield Mutant(
                path,
                content.count(b"\n", 0, target.start_byte) + 1,
                f"`{old}` becomes `{replacement}`"
                if replacement.strip(";")
                else f"without `{old}`",
                decode(content[: target.start_byte])
                + replacement
                + decode(content[target.end_byte :]),
            )


def _changes(node: Node) -> Iterator[_Change]:
    text = _text(node) if node.child_count < 3 else ""
    if operator := node.child_by_field_name("operator"):
        if node.type == "unary_expression" and operator.type == "!":
            yield _Change(operator, "")
        elif node.type in ("binary_expression", "assignment_expression", "update_expression"):
            yield from (_Change(operator, other) for other in _OPERATORS.get(operator.type, ()))
    elif node.type == "number_literal" and text.isdecimal() and text == str(int(text[:20])):
        yield from (
            _Change(node, str(int(text) + step)) for step in (1, -1) if int(text) + step >= 0
        )
    elif node.child_count == 0 and text in _WORDS:
        yield _Change(node, _WORDS[text])
    elif text in _NARROWER and _is_local_type(node):
        yield _Change(node, _NARROWER[text])
    elif _is_removable(node):
        yield _Change(node, ";")


def _is_local_type(node: Node) -> bool:
    """A type in a signature would only break the build."""
    holders = ("declaration", "field_declaration")
    parent = node.parent
    if parent is None or parent.type not in holders or not node.is_named:
        return False
    return all(child.type != "function_declarator" for child in parent.children)


def _is_removable(node: Node) -> bool:
    if node.type == "declaration":
        return any(lock in (node.text or b"") for lock in _LOCKS)
    if node.type == "if_statement":
        return node.child_by_field_name("alternative") is None
    return node.type == "expression_statement" and node.named_child_count > 0


def _is_assertion(node: Node) -> bool:
    return node.type == "expression_statement" and _text(node).startswith("assert(")


def _text(node: Node) -> str:
    return decode(node.text or b"")
