"""The names that a C++ file brings into being, and where they can be seen from."""

import re
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Literal

from msgspec import Struct

from evallock.cpp.lexer import tokens
from evallock.cpp.syntax import parse
from evallock.text import decode, encode
from evallock.text.patterns import lazy_pattern

if TYPE_CHECKING:
    from tree_sitter import Node

KEYWORDS = frozenset(
    re.findall(
        r"\w+",
        """alignas alignof and auto bool break case catch char class const const_cast constexpr
        continue decltype default delete do double dynamic_cast else enum explicit extern false
        float for friend goto if inline int long mutable namespace new noexcept not nullptr operator
        or private protected public reinterpret_cast return short signed sizeof static static_assert
        static_cast struct switch template this throw true try typedef typename union unsigned using
        virtual void volatile while""",
    )
)

_Scope = Literal["namespace", "members", "locals"]

_TYPES = ("class_specifier", "struct_specifier", "union_specifier", "enum_specifier")
_NAMED = ("alias_declaration", "concept_definition", "namespace_alias_definition", "enumerator")
_DECLARING = (
    *("declaration", "field_declaration", "function_definition", "type_definition"),
    *("parameter_declaration", "optional_parameter_declaration", "for_range_loop"),
)
_OPENS_LOCALS = ("compound_statement", "parameter_list", "template_parameter_list")
_PLAIN_NAMES = ("identifier", "field_identifier", "type_identifier", "namespace_identifier")
_DEFINITION = lazy_pattern(r"^[ \t]*#[ \t]*define[ \t]+([\w$]+)", re.MULTILINE)


class Names(Struct, frozen=True):
    # Defined outside classes and functions, in any namespace.
    functions: set[str] = set()
    others: set[str] = set()
    # Declared there, and left for some other file to define.
    promised: set[str] = set()
    members: set[str] = set()
    locals: set[str] = set()
    macros: set[str] = set()
    # What may stand before `::`.
    scopes: set[str] = set()

    @property
    def outermost(self) -> set[str]:
        return self.functions | self.others | self.macros

    @property
    def defined(self) -> set[str]:
        return self.outermost | self.members | self.locals


def names_in(texts: Iterable[str]) -> Names:
    names = Names()
    for text in texts:
        names.macros.update(macros_in(text))
        pending: list[tuple[Node, _Scope]] = [(parse(encode(text)), "namespace")]
        while pending:
            node, scope = pending.pop()
            _note(names, node, scope)
            inner = _scope_inside(node, scope)
            pending += [(child, inner) for child in reversed(node.named_children)]
    return names


def macros_in(text: str) -> set[str]:
    """Every name that it defines, whether or not a condition or a comment turns that off."""
    return set(_DEFINITION.findall(text))


def words_in(text: str) -> set[str]:
    return {token[0] for token in tokens(text) if token.lastgroup == "name"}


def _scope_inside(node: "Node", scope: _Scope) -> _Scope:
    if scope == "locals" or node.type in _OPENS_LOCALS:
        return "members" if node.type == "field_declaration_list" else "locals"
    is_scoped_enum = node.type == "enum_specifier" and node.children[1].type in ("class", "struct")
    return "members" if is_scoped_enum or node.type == "field_declaration_list" else scope


def _note(names: Names, node: "Node", scope: _Scope) -> None:
    others = {"namespace": names.others, "members": names.members, "locals": names.locals}[scope]
    if node.type == "namespace_definition" or (node.type in _TYPES and _has(node, "body")):
        found = set(_plain(node.child_by_field_name("name")))
        others |= found
        names.scopes.update(found)
    elif node.type in _NAMED:
        others.update(_plain(node.child_by_field_name("name")))
    # With no type it is a macro, such as TEST(Suite, Name), or a constructor.
    elif node.type in _DECLARING and _has(node, "type"):
        for declarator in node.children_by_field_name("declarator"):
            group = others if scope != "namespace" else _group(names, node, declarator)
            group.update(_plain(_heart(declarator)[0]))


def _group(names: Names, statement: "Node", declarator: "Node") -> set[str]:
    if statement.type == "function_definition":
        return names.functions
    if statement.type == "type_definition" or declarator.type == "init_declarator":
        return names.others
    if parameters := _heart(declarator)[1]:
        # `vector<int> seen(size);` looks like a prototype, unless one knows what `size` is.
        values = (names.others | names.macros) - names.scopes
        is_variable = any(_text(each) in values for each in parameters.named_children)
        return names.others if is_variable else names.promised
    is_extern = any(child.text == b"extern" for child in statement.children)
    return names.promised if is_extern else names.others


def _heart(declarator: "Node") -> tuple["Node", "Node | None"]:
    """The name inside a declarator, and its parameters if it is a function's."""
    parameters = None
    while declarator.type.endswith("declarator") and declarator.named_children:
        if declarator.type == "structured_binding_declarator":
            break
        if declarator.type in ("function_declarator", "pointer_declarator"):
            parameters = declarator.child_by_field_name("parameters")
        declarator = declarator.child_by_field_name("declarator") or declarator.named_children[0]
    return declarator, parameters


def _plain(name: "Node | None") -> Iterator[str]:
    """Nothing for an operator, a specialization or `Type::member`, which bring no new name."""
    if name is not None and name.type in _PLAIN_NAMES:
        yield _text(name)
    elif name and name.type in ("nested_namespace_specifier", "structured_binding_declarator"):
        for part in name.named_children:
            yield from _plain(part)


def _has(node: "Node", field: str) -> bool:
    return node.child_by_field_name(field) is not None


def _text(node: "Node") -> str:
    return decode(node.text or b"")
