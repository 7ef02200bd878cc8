"""The places in a file where a switch can choose between its own code and an altered copy."""

import re
from collections.abc import Collection, Iterator
from typing import Literal, NamedTuple

from tree_sitter import Node

from evallock.grading.alterations import Alteration
from evallock.text import encode

# What the copies have in common with the original. A `marker` only tells that a line is reached.
Form = Literal["statement", "truth", "effect", "value", "marker"]

_STATEMENTS = ("expression", "return", "break", "continue", "throw", "goto")
_SIMPLE = frozenset(f"{name}_statement" for name in _STATEMENTS)
_LISTS = ("argument_list", "initializer_list")
_HOLDERS = ("init_declarator", "field_initializer")
_FIXED_EARLY = re.compile(rb"\b(?:static|constexpr|constinit|thread_local)\b")
_CONSTANT = re.compile(rb"(?i)constexpr|consteval")


class Site(NamedTuple):
    path: str
    start: int
    end: int
    form: Form
    first_line: int
    last_line: int
    # The lines of its function.
    around: range
    # Whether the compiler may run it too, which no switch can reach.
    may_be_constant: bool


def site_for(root: Node, alteration: Alteration) -> tuple[Site, bytes] | None:
    """With the text that takes the site's place. None where the change is not one for run time."""
    path, start, end = alteration.path, alteration.start, alteration.end
    node = root.descendant_for_byte_range(start, end)
    if node and node.type == "if_statement":
        # Without an `else`, an `if` that is removed is one that never holds.
        clause = node.child_by_field_name("condition")
        value = clause and clause.child_by_field_name("value")
        site = value and clause and clause.named_child_count == 1 and _site_at(path, value)
        return (site, b"0") if site and alteration.replacement == ";" else None
    while node and node.type not in ("compound_statement", "declaration", "case_statement"):
        if site := _site_at(path, node):
            text = node.text or b""
            before, after = text[: start - site.start], text[end - site.start :]
            return site, before + encode(alteration.replacement) + after
        node = node.parent
    return None


def sites_on(root: Node, path: str, lines: Collection[int]) -> Iterator[Site]:
    pending = [root]
    while pending:
        node = pending.pop()
        if any(line in lines for line in _lines_of(node)):
            pending += node.named_children
            is_local = node.parent is not None and node.parent.type == "compound_statement"
            if node.type == "declaration" and is_local and re.search(rb"[=({]", node.text or b""):
                yield from filter(None, [_site(path, node, "marker")])
            elif (site := _site_at(path, node)) and site.form in ("statement", "truth"):
                yield site


def _site_at(path: str, node: Node) -> Site | None:
    form = _form_of(node)
    return _site(path, node, form) if form else None


def _form_of(node: Node) -> Form | None:
    parent = node.parent
    if node.type in _SIMPLE:
        return "statement"
    if parent is None or parent.parent is None or node.type in (*_LISTS, "declaration", "comment"):
        return None
    owner = parent.parent
    if parent.type == "condition_clause" and node == parent.child_by_field_name("value"):
        is_constant = any(child.type == "constexpr" for child in owner.children)
        return None if is_constant else "value" if owner.type == "switch_statement" else "truth"
    if owner.type == "do_statement" and parent == owner.child_by_field_name("condition"):
        return "truth" if node.is_named else None
    if parent.type == "for_statement":
        forms: dict[str, Form] = {"condition": "truth", "update": "effect", "initializer": "effect"}
        return next((forms[x] for x in forms if node == parent.child_by_field_name(x)), None)
    return "value" if _is_initial_value(node) else None


def _is_initial_value(node: Node) -> bool:
    holder = node.parent
    if holder and holder.type == "init_declarator" and node != holder.child_by_field_name("value"):
        return False
    while holder and holder.type in _LISTS:
        holder = holder.parent
    if not holder or not holder.parent or holder.type not in _HOLDERS or not node.is_named:
        return False
    head = (holder.parent.text or b"")[: holder.start_byte - holder.parent.start_byte]
    return node.type != "initializer_pair" and not _FIXED_EARLY.search(head)


def _site(path: str, node: Node, form: Form) -> Site | None:
    function = node.parent
    while function and function.type not in ("function_definition", "lambda_expression"):
        function = function.parent
    if not function or node.has_error or re.search(rb"\n\s*#", node.text or b""):
        return None
    body, lines = function.child_by_field_name("body") or function, _lines_of(node)
    head = (function.text or b"")[: body.start_byte - function.start_byte]
    # A macro such as API_CONSTEXPR may be parsed as a declaration of its own.
    before = function.prev_sibling
    head += (before.text or b"")[-80:] if before and before.has_error else b""
    is_constant = bool(_CONSTANT.search(head))
    span = node.start_byte, node.end_byte
    return Site(path, *span, form, lines[0], lines[-1], _lines_of(function), is_constant)


def _lines_of(node: Node) -> range:
    return range(node.start_point[0] + 1, node.end_point[0] + 2)
