"""Whether changed code could read a value that was never set. It errs towards yes."""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from typing import TYPE_CHECKING

from evallock.cpp.lexer import TOKEN
from evallock.cpp.syntax import parse
from evallock.text import decode, encode
from evallock.text.patterns import lazy_pattern

if TYPE_CHECKING:
    from tree_sitter import Node

_RAW_MEMORY = lazy_pattern(
    r"\w*(?:[mM]alloc|[rR]ealloc|alloca|MALLOC|aligned_alloc|memalign)\w*\s*\(|_for_overwrite"
    r"|\bnew\b\s*(?:\([^()]*\))?\s*[\w:<> *]+\s*(?:\[[^;]*\])?\s*[;,)]"
)
_SETS_ITSELF = lazy_pattern(
    rb"(?:\w*::)*(?:w?string(?:_view)?|\w*stream|vector|(?:unordered_|multi)*(?:map|set)|deque|list"
    rb"|\w*queue|stack|pair|tuple|optional|variant|\w+_ptr|function|\w*mutex|j?thread|bitset"
    rb"|condition_variable|va_list)\b"
)
# The cheap sign of a declaration with no value, without which nothing is parsed.
_BARE_NAME = lazy_pattern(
    r"(?<!=)[\s,*][A-Za-z_]\w*\s*(?:\[[^;=]*\]\s*|:\s*\d+\s*)?[;,]|\(\s*\*\s*\w+\s*\)\s*\("
)
# The parser takes a pointer to an array for a call.
_ARRAY_POINTER = lazy_pattern(r"\w(?<!return)\s+\(\s*\*\s*\w+\s*\)\s*\[[^;=]*\]\s*;")
_OWN_VALUE = lazy_pattern(r"\w(?<!else)[\s*]+(\w+)\s*=(?!=)[^;,(]*(?<![\w.>&*])\1\b(?!\s*::)")


def may_read_unset(old: str, new: str, others: Sequence[str] = ()) -> bool:
    """`others` are further sources, which may declare the members that it uses."""
    before, after = (TOKEN.sub(_without_comment, text).split("\n") for text in (old, new))
    rows, added, removed = _changes(before, after)
    if any(sign.search(added) for sign in (_RAW_MEMORY, _OWN_VALUE, _ARRAY_POINTER)):
        return True
    words = set(re.findall(rb"\w+", encode(f"{added}\n{removed}")))
    code = "\n".join(after)
    is_possible = _RAW_MEMORY.search(code) or any(map(_BARE_NAME.search, (code, *others)))
    if not words or not is_possible:
        return False
    roots = [parse(encode(text)) for text in (code, *others)]
    touched = [node for node in _nodes(roots[0], "compound_statement") if _spans(node, rows)]
    # The line that filled a block may be gone, or may now be passed by.
    if any(_RAW_MEMORY.search(decode(block.text or b"")) for block in touched):
        return True
    if any(
        _may_be_read(x, name)
        for f in touched
        for x in _nodes(f, "declaration")
        for name in _unset(x)
    ):
        return True
    return any(
        _is_left_unset(member, name, root is roots[0] and _spans(member, rows), added, removed)
        for root in roots
        for member in _nodes(root, "field_declaration")
        for name in _unset(member)
        if name.text in words
    )


def _is_left_unset(member: "Node", name: "Node", is_new: bool, added: str, removed: str) -> bool:
    """Whoever makes a plain struct sets its members, so merely reading one says nothing."""
    setting = rf"\b{re.escape(decode(name.text or b''))}\s*(?:=(?!=)|[({{])"
    if len(re.findall(setting, removed)) > len(re.findall(setting, added)):
        return True
    has_methods = next(_nodes(member.parent or member, "function_declarator"), None) is not None
    return (is_new or has_methods) and _lacks_constructor(member, name)


def _without_comment(token: re.Match[str]) -> str:
    return "\n" * token[0].count("\n") + " " if token["comment"] else token[0]


def _changes(before: list[str], after: list[str]) -> tuple[set[int], str, str]:
    """The new rows that differ in more than white space, their text, and the text that is gone."""
    old, new = ([line.strip() for line in lines] for lines in (before, after))
    start = next((i for i, pair in enumerate(zip(old, new, strict=False)) if len({*pair}) > 1), 0)
    rows, added, removed = set[int](), [], []
    for tag, a, b, c, d in SequenceMatcher(None, old[start:], new[start:]).get_opcodes():
        gone, come = old[start + a : start + b], new[start + c : start + d]
        if tag != "equal" and "".join(gone) != "".join(come):
            rows.update(range(start + c, start + max(d, c + 1)))
            added += come
            removed += gone
    return rows, "\n".join(added), "\n".join(removed)


def _nodes(root: "Node", kind: str) -> Iterator["Node"]:
    pending = [root]
    while pending:
        node = pending.pop()
        if node.type == kind:
            yield node
        # No member is declared in a function, but for the rare local class.
        if node is root or node.type != "function_definition" or kind != "field_declaration":
            pending += reversed(node.named_children)


def _spans(node: "Node", rows: set[int]) -> bool:
    return any(node.start_point.row <= row <= node.end_point.row for row in rows)


def _unset(declaration: "Node") -> Iterator["Node"]:
    """The names that it declares with no value."""
    kind = declaration.child_by_field_name("type")
    is_static = any(child.text in (b"static", b"extern") for child in declaration.children)
    if kind is None or is_static or declaration.child_by_field_name("value"):
        return
    for declarator in declaration.children_by_field_name("declarator"):
        following = declarator.next_sibling
        has_value = following and following.type not in (",", ";", "bitfield_clause")
        is_pointer = False
        while inner := _inside(declarator):
            is_pointer |= declarator.type == "pointer_declarator"
            declarator = inner
        is_plain = is_pointer or not _SETS_ITSELF.match(kind.text or b"")
        if declarator.type.endswith("identifier") and is_plain and not has_value:
            yield declarator


def _inside(declarator: "Node") -> "Node | None":
    inner = declarator.child_by_field_name("declarator")
    if declarator.type == "function_declarator":  # Only a pointer to one is a variable.
        return inner if inner and inner.type == "parenthesized_declarator" else None
    if declarator.type == "parenthesized_declarator":
        return declarator.named_child(0)
    return inner if declarator.type in ("pointer_declarator", "array_declarator") else None


def _lacks_constructor(member: "Node", name: "Node") -> bool:
    """Whether its class has no initializer list that names it."""
    lists = _nodes(member.parent or member, "field_initializer")
    return not any(each.children[0].text == name.text for each in lists)


def _may_be_read(declaration: "Node", name: "Node") -> bool:
    """Unless each use comes after a plain assignment, in that assignment's block."""
    set_between: list[tuple[int, int]] = []
    scope = declaration.parent or declaration
    labels = [label.start_byte for label in _nodes(scope, "labeled_statement")]
    for use in _nodes(scope, "identifier"):
        if use.text != name.text or use.start_byte <= name.start_byte:
            continue
        if any(start <= use.start_byte < end for start, end in set_between):
            continue
        assignment = use.parent
        if assignment is None or [x.type for x in assignment.children[:2]] != ["identifier", "="]:
            return True
        if assignment.children[0] != use or (statement := assignment.parent) is None:
            return True
        is_start = statement.child_by_field_name("initializer") == assignment
        block = statement.parent
        if block and (is_start or statement.type == "expression_statement"):
            is_block = block.type in ("compound_statement", "case_statement")
            # A jump to a later label can pass the assignment by.
            ends = (x for x in labels if x > assignment.end_byte)
            end = min([(block if is_block else statement).end_byte, *ends])
            set_between.append((assignment.end_byte, end))
    return False
