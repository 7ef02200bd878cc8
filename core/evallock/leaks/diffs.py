"""What a diff adds, read from the diff alone: a check has no copy of the repository."""

import re
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

from evallock.cpp.lexer import is_header, is_unit


class Addition(NamedTuple):
    """Lines that follow each other, and the line of the diff where they start."""

    path: str | None
    line: int
    text: str

    @property
    def is_code(self) -> bool:
        return self.path is None or is_unit(self.path) or is_header(self.path)


class DiffContent(NamedTuple):
    additions: list[Addition]
    # The lines that it keeps or removes, which were public before it.
    before: str
    # Its text with a space for each `+`, and nothing of the lines that it does not add.
    added_in_place: str


@lru_cache(maxsize=64)
def read_diff(text: str) -> DiffContent:
    """Hunks need no true counts. A patch in another form, such as a whole file, is all added."""
    if not re.search(r"^@@", text, re.MULTILINE):
        return DiffContent([Addition(None, 1, text)], "", text)
    lines = text.split("\n")
    added: dict[int, str | None] = {}
    before, path, in_hunk = [], None, False
    for index, line in enumerate(lines):
        if line.startswith("+++ ") and (not in_hunk or lines[index - 1].startswith("--- ")):
            path, in_hunk = line[4:].partition("\t")[0].strip('" '), False
        elif line.startswith(("@@", "diff ")):
            in_hunk = line.startswith("@@")
        elif in_hunk and line.startswith("+"):
            added[index] = path
        elif in_hunk:
            before.append(line[1:])
    additions = []
    for _, run in groupby(enumerate(added), key=lambda pair: pair[1] - pair[0]):
        indexes = [index for _, index in run]
        body = "\n".join(lines[index][1:] for index in indexes)
        additions.append(Addition(added[indexes[0]], indexes[0] + 1, body))
    in_place = (f" {line[1:]}" if index in added else "" for index, line in enumerate(lines))
    return DiffContent(additions, "\n".join(before), "\n".join(in_place))
