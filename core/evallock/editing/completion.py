"""The keys, values and paths that can be typed in a case or in the settings."""

import json
import re
from collections.abc import Iterator
from typing import Any, Literal

from msgspec import Struct, structs

from evallock.editing.cursor import Cursor, cursor_after
from evallock.editing.references import may_be_case
from evallock.project import Project, WorkingTree
from evallock.project.cases import named_paths
from evallock.project.json_schema import Schema, case_schema, settings_schema
from evallock.project.paths import inside_project
from evallock.project.root import SETTINGS_FILE

_SETTINGS_PATHS = (("paths",), ("lock", "include"), ("lock", "exclude"))
# A case that is being typed does not parse.
_REPOSITORY = re.compile(r'"repository"\s*:\s*\{')


class Suggestion(Struct, frozen=True):
    """`text` takes the place of the last `replaces` characters before the cursor.

    It also takes that of the first `replaces_after` characters after it.
    """

    label: str
    kind: Literal["key", "value", "file", "folder"]
    text: str
    replaces: int
    description: str = ""
    replaces_after: int = 0


def suggestions(project: Project, path: str, before: str, after: str = "") -> list[Suggestion]:
    """`before` is the text of the file up to the cursor, and `after` the rest of that line."""
    toml = path == SETTINGS_FILE
    cursor = cursor_after(before, toml=toml) if toml or may_be_case(project, path) else None
    if cursor is None:
        return []
    shapes = _shapes_at(settings_schema() if toml else case_schema(), cursor.where)
    if cursor.role != "value":
        found = _keys(shapes, cursor, toml)
    elif _takes_path(cursor.where, toml, f"{before}{after}\n{project.snapshot.text(path)}"):
        found = _paths(project, cursor)
    else:
        found = _values(shapes, cursor)
    quote = before[-len(cursor.typed) - 1] if cursor.quoted else ""
    return [_finished(suggestion, cursor, quote, after, toml) for suggestion in found]


def _finished(word: Suggestion, cursor: Cursor, quote: str, after: str, toml: bool) -> Suggestion:
    """Adds the punctuation that the line still lacks. Some editors close a quote, and some not."""
    if word.kind == "folder":
        return word
    closers = quote + "]" * (cursor.role == "table")
    rest = re.match(rf"[\w./+-]*{re.escape(closers)}" if closers else r"[\w-]*", after)
    taken = rest.end() if rest else 0
    text = word.text + closers
    has_value = after[taken:].lstrip().startswith((":", "="))
    if cursor.role == "key" and not text.startswith("[") and not has_value:
        text += " = " if toml else ": "
    return structs.replace(word, text=text, replaces_after=taken)


def _keys(shapes: list[Schema], cursor: Cursor, toml: bool) -> Iterator[Suggestion]:
    # Everything at the top of the settings is a table.
    opens_table = toml and cursor.role == "key" and not cursor.where
    for shape in shapes:
        for name, member in shape.get("properties", {}).items():
            if name in cursor.taken or (cursor.role == "table" and cursor.where):
                continue
            if cursor.quoted or cursor.role == "table":
                text = name
            else:
                text = f"[{name}]" if opens_table else name if toml else f'"{name}"'
            yield Suggestion(name, "key", text, len(cursor.typed), member.get("description", ""))


def _values(shapes: list[Schema], cursor: Cursor) -> Iterator[Suggestion]:
    for shape in shapes:
        for name in shape.get("enum", ()):
            text = name if cursor.quoted else json.dumps(name)
            yield Suggestion(name, "value", text, len(cursor.typed))
        if shape.get("type") == "boolean" and not cursor.quoted:
            yield from (Suggestion(x, "value", x, len(cursor.typed)) for x in ("true", "false"))


def _takes_path(where: tuple[str, ...], toml: bool, text: str) -> bool:
    """A path of the project, that is. Those in a case's repository are not looked up."""
    if toml:
        return any(where[: len(start)] == start for start in _SETTINGS_PATHS)
    probe: Any = ""
    for key in reversed(where):
        probe = {key: probe}
    return bool(where) and any(named_paths(probe | {"repository": _REPOSITORY.search(text)}))


def _paths(project: Project, cursor: Cursor) -> Iterator[Suggestion]:
    written_folder, _, start = cursor.typed.rpartition("/")
    folder = inside_project(written_folder or ".")
    if folder is None or not cursor.quoted or cursor.typed.startswith("/"):
        return
    files, folders = WorkingTree(project.root).listing(folder)
    for name in sorted(files | folders):
        if name.startswith(".") and not start.startswith("."):
            continue
        label = name if name in files else f"{name}/"
        text = json.dumps(label, ensure_ascii=False)[1:-1]
        yield Suggestion(label, "file" if name in files else "folder", text, len(start))


def _shapes_at(schema: Schema, where: tuple[str, ...]) -> list[Schema]:
    """Every form that the value at these keys may take, with arrays standing for their items."""

    def forms(shape: Schema) -> list[Schema]:
        if "$ref" in shape:
            return forms(schema["$defs"][shape["$ref"].rpartition("/")[2]])
        if "items" in shape:
            return forms(shape["items"])
        return [form for option in shape.get("anyOf", ()) for form in forms(option)] or [shape]

    shapes = forms(schema)
    for key in where:
        members = (shape.get("properties", {}).get(key) for shape in shapes)
        shapes = [form for member in members if member for form in forms(member)]
    return shapes
