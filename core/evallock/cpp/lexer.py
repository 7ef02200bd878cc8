"""A C++ lexer, enough to tell code from comments and strings without running a compiler."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from evallock.text.patterns import lazy_pattern

TOKEN = lazy_pattern(
    r"""
      (?P<comment> //(?:\\\n|[^\n])* | /\*.*?(?:\*/|\Z) )
    | (?P<string> (?:u8|[uUL])? (?:
          R"(?P<fence>[^\s()\\]{0,16})\(.*?(?:\)(?P=fence)"|\Z)
        | "(?:\\.|[^"\\\n])*+"
        | '(?:\\.|[^'\\\n])*+' ) )
    | (?P<number> \.?\d(?:[eEpP][+-]|'\w|[\w.])* )
    | (?P<name> [\w$]+ )
    | (?P<symbol> \S )
    """,
    re.VERBOSE | re.DOTALL,
)
_INCLUDE = lazy_pattern(rb'#[ \t]*include[ \t]*([<"])([^>"\n]+)')
_UNIT_SUFFIXES = (".cpp", ".cc", ".cxx", ".c++", ".C", ".c")
_HEADER_SUFFIXES = (".hpp", ".h", ".hh", ".hxx", ".h++", ".inl", ".ipp", ".tpp", ".inc", ".def")


class Include(NamedTuple):
    name: str
    quoted: bool


def tokens(text: str) -> Iterator[re.Match[str]]:
    """Every token but comments. A match's `lastgroup` is its kind."""
    return (token for token in TOKEN.finditer(text) if token.lastgroup != "comment")


def masked(text: str) -> str:
    """The same length and lines, with comments blank, and nothing in strings but quote marks."""
    return TOKEN.sub(_mask, text)


def _mask(token: re.Match[str]) -> str:
    filler = {"comment": " ", "string": '"'}.get(token.lastgroup or "")
    return re.sub(r"[^\n]", filler, token[0]) if filler else token[0]


def is_code(path: str) -> bool:
    """Whether a file is surely C or C++. Other languages use .inc and .def too."""
    return (is_unit(path) or is_header(path)) and not path.endswith((".inc", ".def"))


def includes(content: bytes) -> list[Include]:
    """Every #include, whether or not a condition or a comment turns it off."""
    return [
        Include(name.decode(errors="replace"), mark == b'"')
        for mark, name in _INCLUDE.findall(content)
    ]


def is_unit(path: str) -> bool:
    """Whether a file is compiled, as opposed to included."""
    return path.endswith(_UNIT_SUFFIXES)


def is_header(path: str) -> bool:
    return path.endswith(_HEADER_SUFFIXES)
