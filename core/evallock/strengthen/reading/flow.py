"""How a literal reaches an assertion: through a variable or a parameter."""

from collections.abc import Iterator, Sequence

from tree_sitter import Node

from evallock.strengthen.reading.nodes import (
    Splice,
    arguments,
    descendants,
    field,
    operator_of,
    parts,
    text_of,
)

_NOT_VARIABLES = ("qualified_identifier", "template_function")


def names_in_use(node: Node) -> frozenset[str]:
    """The variables that it mentions, and the local functions and types that it may."""
    return frozenset(
        name
        for x in descendants(node)
        if x.type == "identifier" or _is_misread_argument(x)
        if x.parent and x.parent.type not in _NOT_VARIABLES
        if not (name := text_of(x)).isupper() or len(name) == 1
        if x.parent.child_by_field_name("function") != x
    )


def _is_misread_argument(node: Node) -> bool:
    """With no compiler, `Parser parser(argc, argv);` reads as a function with two types."""
    parent = node.parent
    is_parameter = parent is not None and parent.type == "parameter_declaration"
    return is_parameter and node.type == "type_identifier"


def assigned(statement: Node) -> dict[str, Node | None]:
    """The variables that it declares or sets, each with its new value."""
    if statement.type == "declaration":
        return {
            declared_name(declarator): declarator.child_by_field_name("value")
            for declarator in statement.children_by_field_name("declarator")
        }
    for change in parts(statement) if statement.type == "expression_statement" else ():
        if operator_of(change) == "=" and field(change, "left").type == "identifier":
            return {text_of(field(change, "left")): field(change, "right")}
    return {}


def declared_only(statements: Sequence[Node]) -> Iterator[Splice]:
    """The first values of variables that are set again before any use."""
    for index, statement in enumerate(statements):
        for name, value in assigned(statement).items():
            user = next((x for x in statements[index + 1 :] if name in names_in_use(x)), None)
            again = assigned(user).get(name) if user else None
            if value and (user is None or (again and name not in names_in_use(again))):
                yield value.start_byte, value.end_byte, ""


def literal_parameters(helper: Node, call: Node, known: dict[str, Node]) -> dict[str, Node]:
    """What a call gives for each parameter."""
    declared = parts(field(field(helper, "declarator"), "parameters"))
    return {
        declared_name(field(parameter, "declarator")): known.get(text_of(given), given)
        for parameter, given in zip(declared, arguments(call), strict=False)
    }


def declared_name(declarator: Node) -> str:
    return next((text_of(x) for x in descendants(declarator) if x.type == "identifier"), "")
