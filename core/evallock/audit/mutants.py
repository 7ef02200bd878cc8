"""Small wrong variants of a right solution. A strong oracle fails every one that matters."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from tree_sitter import Node

from evallock.cpp.syntax import parse
from evallock.grading.applying import Edit
from evallock.repositories.roles import is_code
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
    # In `source`, which is the reference's version of the file. The offsets are in bytes.
    line: int
    change: str
    source: str
    start: int
    end: int
    replacement: str

    @property
    def text(self) -> str:
        content = encode(self.source)
        return decode(content[: self.start]) + self.replacement + decode(content[self.end :])


class _Change(NamedTuple):
    node: Node
    replacement: str


def fixed_code(fix: Edit) -> dict[str, str]:
    return {path: text for path, text in (fix.before | fix.after).items() if text and is_code(path)}


def lines_of_fix(fix: Edit) -> dict[str, frozenset[int]]:
    return {
        path: changed_lines(fix.before.get(path), text) for path, text in fixed_code(fix).items()
    }


def changed_lines(before: str | None, after: str) -> frozenset[int]:
    """Counted in `after`, from 1. A deletion counts as the line that follows it."""
    hunks = hunks_between(before or "", after)
    return frozenset(x.line + offset for x in hunks for offset in range(max(len(x.new), 1)))


def mutants_of(original: Mapping[str, str | None], fixed: Mapping[str, str]) -> list[Mutant]:
    """Variants of the `fixed` sources, those nearest to the lines of the fix first."""
    ranked = []
    for path, text in fixed.items():
        touched = changed_lines(original.get(path), text)
        ranked += [(_distance(x.line, touched), x) for x in _mutants_in(path, text)]
    ranked.sort(key=lambda pair: pair[0])
    return [x for distance, x in ranked if distance or x.text != original.get(x.path)]


def spread(mutants: Sequence[Mutant], most: int) -> list[Mutant]:
    """If there are too many, they are taken evenly from all."""
    count = min(most, len(mutants))
    return [mutants[n * len(mutants) // count] for n in range(count)]


def _distance(line: int, touched: Collection[int]) -> float:
    return min((abs(line - other) for other in touched), default=float("inf"))


def _mutants_in(path: str, text: str) -> Iterator[Mutant]:
    pending = [parse(encode(text))]
    while pending:
        node = pending.pop()
        if node.type in _SKIPPED or _is_assertion(node):
            continue
        pending += reversed(node.children)
        for target, new in _changes(node):
            old = " ".join(_text(target).split())
            change = f"`{old}` becomes `{new}`" if new.strip(";") else f"without `{old}`"
            line = target.start_point[0] + 1
            yield Mutant(path, line, change, text, target.start_byte, target.end_byte, new)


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
