"""What C++ text declares, by tree-sitter, which makes the best of excerpts and unknown macros."""

from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING, Literal, NamedTuple

from evallock.text import decode, encode

if TYPE_CHECKING:
    from tree_sitter import Language, Node

Kind = Literal["function", "prototype", "variable", "constant", "type"]
Scope = Literal["file", "namespace", "type"]

_TYPES = ("class_specifier", "struct_specifier", "union_specifier", "enum_specifier")
_STATEMENTS = ("function_definition", "declaration", "field_declaration")
_GROUPS = (
    *("ERROR", "template_declaration", "friend_declaration", "type_definition"),
    *("linkage_specification", "declaration_list", "field_declaration_list", "labeled_statement"),
    *("preproc_if", "preproc_ifdef", "preproc_elif", "preproc_elifdef", "preproc_else"),
)
_CONSTANT = (b"const", b"constexpr")


class Declaration(NamedTuple):
    kind: Kind
    # As written, so that it may be `Stack::pop` or `operator==`.
    name: str
    # What it is written inside. `extern "C"` and `#if` are no scopes.
    scope: Scope
    # Offsets in the text: of all of it, with any template head, and of its name.
    start: int
    end: int
    name_start: int

    @property
    def short_name(self) -> str:
        return self.name.rpartition("::")[2]


def parse(content: bytes) -> "Node":
    from tree_sitter import Parser

    return Parser(_language()).parse(content).root_node


def declarations(text: str) -> list[Declaration]:
    """Everything that is declared outside the bodies of functions, in order."""
    content = encode(text)
    found = sorted(_declarations(parse(content)), key=lambda each: each.name_start)
    characters, last = {0: 0}, 0
    for offset in sorted({x for each in found for x in (each.start, each.end, each.name_start)}):
        characters[offset] = characters[last] + len(decode(content[last:offset]))
        last = offset
    return [
        x._replace(
            start=characters[x.start], end=characters[x.end], name_start=characters[x.name_start]
        )
        for x in found
    ]


def _declarations(root: "Node") -> Iterator[Declaration]:
    """With offsets in bytes."""
    pending: list[tuple[Node, Scope]] = [(node, "file") for node in root.children]
    while pending:
        node, scope = pending.pop()
        body = node.child_by_field_name("body")
        if node.type in _GROUPS:
            pending += [(child, scope) for child in node.children]
        elif node.type == "namespace_definition" and body:
            pending.append((body, "namespace"))
        elif node.type in _TYPES and body:
            pending.append((body, "type"))
            if name := node.child_by_field_name("name"):
                yield _declaration("type", name, scope, node)
        elif node.type in _STATEMENTS:
            specifier = node.child_by_field_name("type")
            pending += [(specifier, scope)] if specifier else []
            for name, is_function in map(_name_in, node.children_by_field_name("declarator")):
                if is_function or not body:
                    yield _declaration(_kind(node, is_function), name, scope, node)
                    continue
                # A macro, as in `class API Stack {`, makes a scope look like a function.
                is_type = specifier is not None and specifier.type in _TYPES
                pending += [(child, "type" if is_type else "namespace") for child in body.children]
                if is_type:
                    yield _declaration("type", name, scope, node)


def _name_in(declarator: "Node") -> tuple["Node", bool]:
    """The name at the heart of a declarator, and whether it is a function's."""
    is_function = False
    while declarator.type.endswith("declarator") and declarator.named_children:
        if declarator.type in ("function_declarator", "pointer_declarator"):
            is_function = declarator.type == "function_declarator"
        declarator = declarator.child_by_field_name("declarator") or declarator.named_children[0]
    # The name of a conversion, such as `operator bool()`, holds its brackets.
    return declarator, is_function or b"(" in (declarator.text or b"")


def _kind(statement: "Node", is_function: bool) -> Kind:
    if is_function:
        return "function" if statement.type == "function_definition" else "prototype"
    qualifiers = (child.text for child in statement.children if child.type == "type_qualifier")
    return "constant" if any(word in _CONSTANT for word in qualifiers) else "variable"


def _declaration(kind: Kind, name: "Node", scope: Scope, whole: "Node") -> Declaration:
    while whole.parent and whole.parent.type == "template_declaration":
        whole = whole.parent
    words = " ".join(decode(name.text or b"").split())
    words = words.rpartition("(")[0] if "operator " in words and "(" in words else words
    return Declaration(kind, words, scope, whole.start_byte, whole.end_byte, name.start_byte)


@cache
def _language() -> "Language":
    import tree_sitter_cpp
    from tree_sitter import Language

    return Language(tree_sitter_cpp.language())
