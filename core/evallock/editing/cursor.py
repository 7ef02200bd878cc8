"""What is being typed at the end of an unfinished JSON or TOML text."""

import re
from dataclasses import dataclass, field
from typing import Literal

from msgspec import Struct

_TOKEN = re.compile(r"""#[^\n]*|"(?:[^"\\\n]|\\.)*"?|'[^'\n]*'?|[\w+-]+|[{}\[\],:=.\n]""")
_CLOSED_STRING = re.compile(r""""(?:[^"\\\n]|\\.)*"|'[^'\n]*'""")


class Cursor(Struct, frozen=True):
    role: Literal["table", "key", "value"]
    # The keys that lead here. Positions in arrays are left out.
    where: tuple[str, ...]
    # The word so far, and whether a quote stands before it.
    typed: str
    quoted: bool
    # The keys that this object has before the cursor.
    taken: frozenset[str] = frozenset()


@dataclass
class _Level:
    """An object, an array, or the table that the lines of a TOML file are filling."""

    where: tuple[str, ...]
    kind: Literal["object", "array", "table", "header"]
    key: tuple[str, ...] = ()
    in_value: bool = False
    taken: set[str] = field(default_factory=set)


def cursor_after(text: str, *, toml: bool) -> Cursor | None:
    """None where nothing can be typed, as in a comment."""
    tokens = list(_TOKEN.finditer(text))
    last = tokens[-1][0] if tokens and tokens[-1].end() == len(text) else ""
    if last.startswith("#") or _CLOSED_STRING.fullmatch(last):
        return None
    quoted = last.startswith(("'", '"'))
    typed = last[1:] if quoted else last if _is_word(last) else ""
    if quoted or typed:
        tokens.pop()
    levels = [_Level((), "table" if toml else "array")]
    for token in tokens:
        _advance(levels, token[0])
    level = levels[-1]
    if not toml and len(levels) == 1:
        return None
    where = level.where + level.key
    if level.kind == "array" or level.in_value:
        return Cursor("value", where, typed, quoted)
    role: Literal["table", "key"] = "table" if level.kind == "header" else "key"
    return Cursor(role, where, typed, quoted, taken=frozenset(() if level.key else level.taken))


def _advance(levels: list[_Level], token: str) -> None:
    level = levels[-1]
    if token == "[" and level.kind == "table" and not level.in_value:
        levels.append(_Level((), "header"))
    elif token in ("{", "["):
        levels.append(_Level(level.where + level.key, "object" if token == "{" else "array"))
    elif level.kind == "header" and token in ("]", "\n"):
        levels[:] = [_Level(level.key, "table")]
    elif token in ("}", "]"):
        del levels[max(len(levels) - 1, 1) :]
    elif token in (":", "="):
        level.in_value = True
        level.taken.update(level.key[:1])
    elif token == "," or (token == "\n" and level.kind == "table"):
        level.key, level.in_value = (), False
    elif level.kind != "array" and not level.in_value and (token[0] in "'\"" or _is_word(token)):
        level.key += (token.strip("'\""),)


def _is_word(token: str) -> bool:
    return re.fullmatch(r"[\w+-]+", token) is not None
