"""A copy of the reference that counts which way each condition near the fix goes."""

from collections.abc import Iterator, Mapping

from tree_sitter import Node

from evallock.audit.mutants import changed_lines
from evallock.cpp.syntax import parse
from evallock.strengthen.reading.literals import Char, value_of
from evallock.strengthen.reading.nodes import (
    Splice,
    bare,
    callee,
    calls_in,
    descendants,
    field,
    operator_of,
    parts,
    spliced,
    text_of,
)
from evallock.text import encode

MOST_BRANCHES, _COUNTERS = 800, 4
_HITS = "branch_hits_of_the_reference"
_DEFINITION = f"""#ifndef COUNTS_BRANCH_HITS
#define COUNTS_BRANCH_HITS
__attribute__((weak, visibility("default"))) unsigned {_HITS}[{MOST_BRANCHES}];
#endif
"""
_DECIDING = ("if_statement", "while_statement", "for_statement", "conditional_expression")
_CONSTANT = ("template_argument_list", "static_assert_declaration", "array_declarator")


def with_counted_branches(
    before: Mapping[str, str | None], fixed: Mapping[str, str]
) -> dict[str, str]:
    """A condition counts false and true. An order also counts the last value on each side."""
    counted, number = {}, 0
    for path, text in fixed.items():
        content, lines = encode(text), changed_lines(before.get(path), text)
        splices: list[Splice] = []
        for condition in _conditions_near(parse(content), lines):
            if number + _COUNTERS <= MOST_BRANCHES:
                splices += _counting(condition, number)
                number += _COUNTERS
        if splices:
            counted[path] = _DEFINITION + spliced(content, 0, len(content), splices).lstrip(
                "\ufeff"
            )
    return counted


def _conditions_near(root: Node, lines: frozenset[int]) -> Iterator[Node]:
    for function in (node for node in descendants(root) if node.type == "function_definition"):
        head = text_of(function).partition("{")[0].lower()
        rows = range(function.start_point[0] + 1, function.end_point[0] + 2)
        if "constexpr" not in head and not function.has_error and not lines.isdisjoint(rows):
            yield from _conditions(field(function, "body"))


def _conditions(node: Node, is_decisive: bool = False) -> Iterator[Node]:
    """The smallest expressions that decide something. None lies inside another."""
    head = text_of(node)[:24]
    if node.type in _CONSTANT or "constexpr" in head or head.startswith(("static ", "case ")):
        return
    operator = operator_of(node := bare(node))
    is_logic = operator in ("&&", "||", "and", "or", "!", "not")
    is_comparison = operator in ("<", "<=", ">", ">=", "==", "!=")
    is_expression = node.type.endswith(("expression", "identifier"))
    if not is_logic and is_expression and (is_decisive or is_comparison):
        yield node
        return
    condition = node.child_by_field_name("condition") if node.type in _DECIDING else None
    for part in parts(node):
        yield from _conditions(part, is_logic or part == condition)


def _counting(condition: Node, number: int) -> list[Splice]:
    tie = ""
    is_pure = all(callee(x) in ("size", "length", "abs") for x in calls_in(condition)) and not any(
        x.type in ("update_expression", "assignment_expression") for x in descendants(condition)
    )
    if operator_of(condition) in ("<", "<=", ">", ">=") and is_pure:
        left, right = (text_of(field(condition, side)) for side in ("left", "right"))
        tie = f"{_HITS}[{number + 2}] += !(({left}) < ({right})) && !(({right}) < ({left})), "
        bound = value_of(field(condition, "right"))
        if isinstance(bound, Char) or (type(bound) is int and 0 < bound < 2**31 - 1):
            step = "+ 1" if operator_of(condition) in ("<=", ">") else "- 1"
            tie += f"{_HITS}[{number + 3}] += ({left}) == ({right}) {step}, "
    outcomes = f"(++{_HITS}[{number + 1}], 1 == 1) : (++{_HITS}[{number}], 1 == 0)"
    return [
        (condition.start_byte, condition.end_byte, f"({tie}({text_of(condition)}) ? {outcomes})")
    ]
