"""Which system headers can be precompiled for a unit without changing what compiles.

Only those that it includes before anything else, in the same order. So a forgotten #include
still fails, and no macro of the unit can miss a header that it was meant to affect.
"""

import re
from collections.abc import Sequence

from evallock.cpp import Include
from evallock.project.includes import Reader, resolve
from evallock.text import decode

_OPENING = re.compile(
    r"""
      \s+ | //[^\n\\]*(?=\n) | /\*(?:[^*\\]|\*(?!/))*+\*/
    | \#[ \t]*(?:
          include[ \t]*(?P<mark>[<"])(?P<header>[^>"\n]+)[>"]
        | pragma[ \t]+once\b
        | line\ \d+\ "[^\n]*"
        | undef[ \t]+NDEBUG\b
        | ifndef[ \t]+(?P<guard>[A-Za-z]\w*_(?:H|HH|HPP|INCLUDED)_*)\s+
          \#[ \t]*define[ \t]+(?P=guard)[ \t]*(?=\n) )
    """,
    re.VERBOSE,
)


def leading_headers(text: str, path: str, folders: Sequence[str], read: Reader) -> list[str]:
    headers: list[str] = []
    seen: set[str] = set()

    def scan(text: str, path: str) -> bool:
        """Collect headers up to the first real code. True if the file has none."""
        position = 0
        while match := _OPENING.match(text, position):
            position = match.end()
            if not match["header"]:
                continue
            target = resolve(Include(match["header"], match["mark"] == '"'), path, folders, read)
            if target is None:
                headers.append(match["header"])
                continue
            if target in seen:
                return False
            seen.add(target)
            if not scan(decode(read(target) or b""), target):
                return False
        return position == len(text)

    scan(text, path)
    return headers
