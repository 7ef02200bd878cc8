"""One value of a YAML, JSON, TOML or Python file, which `FILE#KEY` names."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from functools import cached_property, lru_cache
from importlib import import_module

from evallock.project.findings import Span
from evallock.project.parts.nodes import BadPart, Node, NoSuchKey
from evallock.project.parts.outline import OutlineRow, outline
from evallock.project.parts.strings import lines_before
from evallock.text import line_at, split_lines
from evallock.text.hunks import Hunk, shared_length

__all__ = ["BadPart", "FilePart", "NoSuchKey", "Node", "parse", "read_part"]

MAX_FILE_CHARACTERS = 8 * 2**20
_PARSERS = {"yaml": "yaml", "yml": "yaml", "json": "json", "toml": "toml", "py": "python"}


class FilePart:
    """`text` is what is hashed: a string as it is, or the outline of any other value."""

    def __init__(self, path: str, file_text: str, key: str) -> None:
        self.path, self.file_text, self.key = path, file_text, key
        with _refusing_extremes():
            self.node = _find(parse(path, file_text), re.sub(r"\[(\d+)\]", r".\1", key), "")
            value = self.node.read()
            self.is_string = isinstance(value, str)
            self._rows = [] if self.is_string else outline(self.node)
        self.text = value if isinstance(value, str) else "".join(f"{x.text}\n" for x in self._rows)
        if re.search("[\ud800-\udfff]", self.text):
            raise BadPart("a string holds half of a surrogate pair", self.node.start)

    @cached_property
    def spelling(self) -> str:
        """The value as the file has it, with its quotes and indentation."""
        return self.file_text[self.node.start : self.node.end]

    def whole_span(self) -> Span:
        return self._span(*(line_at(self.file_text, at) for at in (self.node.start, self.node.end)))

    def span_of(self, inner: Span) -> Span:
        """The lines of the file that hold this stretch of `text`."""
        start = self._offset(inner.line) + inner.column - 1
        return self._span_between(start, self._offset(inner.end_line) + inner.end_column - 1)

    def span_of_change(self, hunk: Hunk) -> Span:
        """One line of a string may take many of the file, so this leaves out what is the same."""
        old, new = "".join(hunk.old), "".join(hunk.new)
        head = shared_length(old, new)
        tail = shared_length(old[head:][::-1], new[head:][::-1])
        start = self._offset(hunk.line)
        return self._span_between(start + head, start + len(new) - tail)

    def _offset(self, line: int) -> int:
        return sum(map(len, split_lines(self.text)[: line - 1]))

    def _span_between(self, start: int, end: int) -> Span:
        start = min(start, max(len(self.text) - 1, 0))
        last = max(start, min(end, len(self.text)) - 1)
        if self.is_string:
            return self._span(*(self._line_in(self.node, self.text, at) for at in (start, last)))
        rows = self._rows[line_at(self.text, start) - 1 : line_at(self.text, last)]
        lines = [line for row in rows for line in self._lines_of(row)]
        return self._span(min(lines), max(lines))

    def _lines_of(self, row: OutlineRow) -> list[int]:
        if row.string is None:
            return [line_at(self.file_text, row.node.start)]
        value, start, end = row.string
        return [self._line_in(row.node, value, at) for at in (start, end - 1)]

    def _line_in(self, node: Node, value: str, offset: int) -> int:
        spelling = self.file_text[node.start : node.end]
        return line_at(self.file_text, node.start) + lines_before(value, spelling, offset)

    def _span(self, first: int, last: int) -> Span:
        return Span(first, 1, last, len(self.file_text.split("\n", last)[last - 1]) + 1)


def read_part(path: str, content: bytes, key: str) -> FilePart:
    try:
        return FilePart(path, content.decode(), key)
    except UnicodeDecodeError as error:
        offset = len(content[: error.start].decode())
        raise BadPart("the file is not UTF-8", offset, "Save it as UTF-8.") from error


@lru_cache(maxsize=8)
def parse(path: str, text: str) -> Node:
    """Raises `BadPart`. A parser is imported only when a file needs it."""
    if len(text) > MAX_FILE_CHARACTERS:
        limit = f"the limit of {MAX_FILE_CHARACTERS >> 20} MB"
        raise BadPart(f"the file is larger than {limit} for `FILE#KEY`", 0, "Lock all of it.")
    parser = import_module(f"{__name__}.from_{_PARSERS[path.rpartition('.')[2].lower()]}")
    with _refusing_extremes():
        root: Node = parser.parse(text)
    return root


@contextmanager
def _refusing_extremes() -> Iterator[None]:
    try:
        yield
    except (RecursionError, MemoryError) as error:  # Python's own parser raises the second.
        raise BadPart("the file is nested too deeply, or a value contains itself") from error
    except ValueError as error:  # Such as a NUL, or a number with thousands of digits.
        raise BadPart(str(error).partition(";")[0]) from error


def _find(node: Node, key: str, passed: str) -> Node:
    """A name may hold dots itself, as in `models.gpt-4.1.system`, so each split is tried."""
    value = node.read()
    if isinstance(value, list):
        value = {str(index): item for index, item in enumerate(value)}
    members: dict[str, Node] = value if isinstance(value, dict) else {}
    deeper = None
    for dot in re.finditer(r"\.", key):
        if member := members.get(key[: dot.start()]):
            try:
                return _find(member, key[dot.end() :], passed + key[: dot.end()])
            except NoSuchKey as error:
                deeper = error
    if key in members:
        return members[key]
    if deeper:
        raise deeper
    first, dot_, rest = key.partition(".")
    spellings = {name.lower(): name for name in members}
    meant = get_close_matches(first.lower(), spellings, n=1)
    advice = f"Did you mean `{passed}{spellings[meant[0]]}{dot_}{rest}`?" if meant else ""
    raise NoSuchKey(f"there is no `{passed}{key}` here", node.start, advice)
