"""Parts a visible test into what it runs and what it only shows."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from evallock.cpp import lexer

_SWITCHED_OFF = re.compile(
    r"^[ \t]*#[ \t]*if[ \t]+(?:0|false)\b.*?(?:^[ \t]*#[ \t]*(?:endif|else|elif)|\Z)", re.M | re.S
)
_SCOPES = ("namespace", "extern")

Range = tuple[int, int]


class Parts(NamedTuple):
    """Two copies of the text, each with the other's part blanked, so that positions hold."""

    run: str
    shown: str


@lru_cache(maxsize=256)
def split_test(text: str, other_files: str = "") -> Parts:
    """`other_files` is the rest of the same test, which may call this file's functions."""
    idle = [match.span() for match in _SWITCHED_OFF.finditer(text)]
    tokens = list(lexer.TOKEN.finditer(_split(text, idle).run))
    idle += [token.span() for token in tokens if token.lastgroup == "comment"]
    code = [token for token in tokens if token.lastgroup != "comment"]
    uses = Counter(token[0] for token in (*code, *lexer.tokens(other_files)))
    idle += [
        span
        for name, span in _functions(code)
        # A name in capitals is a framework's macro, such as TEST.
        if uses[name] == 1 and name.isidentifier() and name != "main" and not name.isupper()
    ]
    return _split(text, idle)


def _functions(code: list[re.Match[str]]) -> Iterator[tuple[str, Range]]:
    """The free functions that the code defines."""
    head: list[re.Match[str]] = []
    depth = 0
    for token in code:
        word = token[0]
        if depth:
            depth += (word == "{") - (word == "}")
            words = [] if depth else [part[0] for part in head]
            if "(" in words[1:] and "operator" not in words:
                name = head[words.index("(", 1) - 1]
                if not name.string.endswith("::", 0, name.start()):
                    yield name[0], (name.start(), token.end())
            head = head if depth else []
        elif word == "{" and not any(part[0] in _SCOPES for part in head):
            depth = 1
        else:
            head = [] if word in ("{", "}", ";") else [*head, token][-200:]


def _split(text: str, idle: list[Range]) -> Parts:
    run, shown, position = [], [], 0
    for start, end in [*sorted(idle), (len(text), len(text))]:
        start, end = max(start, position), max(end, position)
        run += [text[position:start], _blank(text[start:end])]
        shown += [_blank(text[position:start]), text[start:end]]
        position = end
    return Parts("".join(run), "".join(shown))


def _blank(text: str) -> str:
    return "\n".join(" " * len(line) for line in text.split("\n"))
