"""The top-level names of a Python file as nodes. The file is parsed, and never run."""

import ast
import re
import sys
import warnings
from collections import defaultdict
from collections.abc import Iterator
from functools import partial

from evallock.project.parts.nodes import BadPart, Node, character_offsets

_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Lambda, ast.comprehension)
_MUTATORS = ("append", "extend", "insert", "update", "setdefault", "pop", "remove", "clear")
_WHOLE_FILE = "Python is never run here. Bind the name once, to a literal, or lock the whole file."


def parse(text: str) -> Node:
    reader = _PythonReader(text)
    try:
        with warnings.catch_warnings(action="ignore"):  # Such as for "\d".
            module = ast.parse(text)
    except SyntaxError as error:
        ours = f"Python {sys.version_info.major}.{sys.version_info.minor}"
        advice = f"If the file needs a later version than {ours}, install evallock under that one."
        offset = reader.offset(error.lineno or 1)
        raise BadPart(f"invalid Python: {error.msg}", offset, advice) from error
    return Node(0, len(text), lambda: reader.names(module))


class _PythonReader:
    def __init__(self, text: str) -> None:
        content = text.encode()
        self._characters = character_offsets(content)
        self._line_starts = [0, *(end.end() for end in re.finditer(rb"\r\n?|\n", content))]

    def offset(self, line: int, column: int = 0) -> int:
        return self._characters(self._line_starts[min(line, len(self._line_starts)) - 1] + column)

    def names(self, module: ast.Module) -> dict[str, Node]:
        values = {
            target: statement.value
            for statement in module.body
            if isinstance(statement, ast.Assign | ast.AnnAssign) and statement.value
            for target in (
                statement.targets if isinstance(statement, ast.Assign) else [statement.target]
            )
        }
        writes = defaultdict(list)
        for name, place in _writes(module):
            writes[name].append(place)
        names = {}
        for name, places in writes.items():
            if len(places) == 1 and places[0] in values:
                names[name] = self._node(values[places[0]])
                continue
            # Locking one of its values would say nothing of the one that the harness uses.
            what = "is set more than once" if places[1:] else "is not set by a plain assignment"
            start = self.offset(max(place.lineno for place in places))
            names[name] = Node(start, start, partial(_refuse, f"`{name}` {what}", start))
        return names

    def _node(self, value: ast.expr) -> Node:
        start = self.offset(value.lineno, value.col_offset)
        end = self.offset(value.end_lineno or value.lineno, value.end_col_offset or 0)
        return Node(start, end, lambda: self._read(value, start))

    def _read(self, value: ast.expr, start: int) -> object:
        if isinstance(value, ast.List | ast.Tuple | ast.Set):
            return [self._node(item) for item in value.elts]
        try:
            if isinstance(value, ast.Dict):
                pairs = zip(value.keys, value.values, strict=True)
                return {str(ast.literal_eval(k or ast.Name(""))): self._node(v) for k, v in pairs}
            return ast.literal_eval(value)
        except (ValueError, TypeError):
            return _refuse("this is not a literal", start)


def _refuse(what: str, offset: int) -> object:
    raise BadPart(what, offset, _WHOLE_FILE)


def _writes(module: ast.Module) -> Iterator[tuple[str, ast.expr]]:
    """Each place that sets or changes a name of the module."""
    pending: list[tuple[ast.AST, set[str] | None]] = [(module, None)]
    while pending:
        node, shared = pending.pop()
        if isinstance(node, _SCOPES):
            declared = (x.names for x in ast.walk(node) if isinstance(x, ast.Global))
            shared = set().union(*declared)
        if isinstance(node, ast.AnnAssign) and node.value is None:
            continue
        if isinstance(node, ast.expr) and (name := _written(node)):
            yield from [(name, node)] if shared is None or name in shared else ()
        pending += [(child, shared) for child in ast.iter_child_nodes(node)]


def _written(node: ast.expr) -> str | None:
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
        if node.func.attr not in _MUTATORS:
            return None
        node = node.func.value
    elif isinstance(getattr(node, "ctx", ast.Load()), ast.Load):
        return None
    while isinstance(node, ast.Subscript):
        node = node.value
    return node.id if isinstance(node, ast.Name) else None
