"""A test that loops over a table is read as one scenario for each row."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tree_sitter import Node

from evallock.strengthen.reading.flow import assigned
from evallock.strengthen.reading.nodes import Splice, descendants, field, parts, text_of


class TableRow(NamedTuple):
    # By what the loop calls them, such as `row.input`.
    cells: dict[str, Node]
    # What leaves the table with this row alone.
    cuts: tuple[Splice, ...] = ()


def table_rows(statements: Sequence[Node]) -> list[TableRow]:
    """Statements with no such loop count as one row with no cells."""
    known = {name: to for statement in statements for name, to in assigned(statement).items() if to}
    for loop in statements:
        for table, names in _tables_of(loop, known):
            declaration = next(
                (x for x in statements if x.start_byte <= table.start_byte < x.end_byte), loop
            )
            head = [x for x in descendants(declaration) if x.end_byte <= table.start_byte]
            if any(text_of(x) == "array" for x in head) and len(parts(table)) == 1:
                table = parts(table)[0]  # std::array has a second pair of braces.
            if table.type == "initializer_list" and (rows := parts(table)):
                sizes = [
                    (x.start_byte, x.end_byte, "1") for x in head if text_of(x) == str(len(rows))
                ]
                return [
                    TableRow(
                        dict(_row_cells(names, row, head)),
                        (
                            *sizes[:1],
                            (table.start_byte + 1, row.start_byte, ""),
                            (row.end_byte, table.end_byte - 1, ""),
                        ),
                    )
                    for row in rows
                ]
    return [TableRow({})]


def _tables_of(loop: Node, known: dict[str, Node]) -> Iterator[tuple[Node, list[str]]]:
    """With the name of a row, or the names of its parts."""
    if loop.type == "for_range_loop":
        variables = descendants(field(loop, "declarator"))
        names = [text_of(x) for x in variables if x.type == "identifier"]
        yield known.get(text_of(field(loop, "right")), field(loop, "right")), names
    elif loop.type == "for_statement":
        uses = (x for x in descendants(field(loop, "body")) if x.type == "subscript_expression")
        rows = {text_of(x): known[name] for x in uses if (name := text_of(parts(x)[0])) in known}
        if len(rows) == 1:  # Two arrays that go together would need the same cut.
            yield from ((table, [name]) for name, table in rows.items())


def _row_cells(names: list[str], row: Node, head: list[Node]) -> Iterator[tuple[str, Node]]:
    pairs = (
        zip(names, parts(row), strict=False) if len(names) > 1 else zip(names, [row], strict=False)
    )
    for name, cell in pairs:
        members = _members(cell, head, is_row=cell == row)
        if not members:
            yield name, cell
        for member, value in zip(members, parts(cell), strict=False):
            yield f"{name}.{member}", value


def _members(cell: Node, head: list[Node], *, is_row: bool) -> list[str]:
    """`head` is the table's declaration, which names the type of the cell or defines it."""
    if cell.type != "initializer_list" or not head:
        return []
    words = {text_of(x) for x in head if x.type == "type_identifier"}
    if is_row and any(re.search("pair|map", word) for word in words):
        return ["first", "second"]
    root = cell
    while root.parent:
        root = root.parent
    structs = (x for x in descendants(root) if x.type == "struct_specifier")
    for struct in reversed([x for x in structs if x.start_byte < cell.start_byte]):
        alias = field(struct.parent or struct, "declarator")
        is_meant = struct in head or not words.isdisjoint(
            map(text_of, [field(struct, "name"), alias])
        )
        if is_meant and (body := struct.child_by_field_name("body")):
            return [text_of(x) for x in descendants(body) if x.type == "field_identifier"]
    return []
