"""Picking the project's own code out of a preprocessor's output."""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import NamedTuple

from msgspec import Struct

from evallock.cpp.lexer import TOKEN, tokens
from evallock.text import decode, encode
from evallock.text.patterns import lazy_pattern

_MARKER = r'^\#\ (?P<line>\d+)\ "(?P<file>(?:\\.|[^"\\\n])*)"(?P<flags>[^\n]*)\n'
# A literal start makes the search fast. g++ also writes a marker before each built-in macro.
_NEXT_MARKER = lazy_pattern(
    r'\#(?<![^\n]\#)(?!\ 0\ "<(?!stdin)[^"]*"\n)' + _MARKER.removeprefix(r"^\#"), re.VERBOSE
)
_MARKER_OR_TOKEN = lazy_pattern(f"{_MARKER}|{TOKEN.pattern}", re.VERBOSE | re.MULTILINE | re.DOTALL)


class CodeSegment(Struct, frozen=True, array_like=True):
    path: str
    line: int
    code: bytes


class Word(NamedTuple):
    text: str
    path: str
    line: int


class Code(NamedTuple):
    """Directives stand apart, so that one cannot split the construct that it sits in."""

    words: list[Word]
    directives: list[list[Word]]


def read_code(segments: Iterable[CodeSegment]) -> Code:
    code = Code([], [])
    for segment in segments:
        text = decode(segment.code).replace("<:", "[ ").replace(":>", " ]")
        line, counted, words = segment.line, 0, code.words
        for index, token in enumerate(tokens(text)):
            newlines = text.count("\n", counted, token.start())
            if newlines or index == 0:
                words = [] if token[0] == "#" else code.words
                if words is not code.words:
                    code.directives.append(words)
            line, counted = line + newlines, token.start()
            words.append(Word(token[0], segment.path, line))
    return code


def project_segments(output: str, locate: Callable[[str], str | None]) -> list[CodeSegment]:
    """`locate` gives the path of a file whose code is wanted.

    Code belongs to the file that the compiler opened, whatever name a #line gives it. Only piped
    text, which is evallock's own, may name itself.
    """
    segments: list[CodeSegment] = []
    marker = first = _NEXT_MARKER.search(output)
    # For each open file, its path if it is wanted. The compiler starts with its own macros.
    open_files: list[str | None] = [None]
    while marker and first:
        flags, spelt = marker["flags"].split(), _unescape(marker["file"])
        if "1" in flags:
            open_files.append(None if spelt.startswith("<") else locate(spelt))
        elif "2" in flags and len(open_files) > 1:
            open_files.pop()
        is_own_name = first["file"] == "<stdin>" or marker["file"] == first["file"]
        if len(open_files) == 1 and marker is not first and is_own_name:
            open_files[0] = None if spelt.startswith("<") else locate(spelt)
        if (path := open_files[-1]) is None:
            marker = _NEXT_MARKER.search(output, marker.end())
            continue
        # Going token by token keeps a raw string from posing as the end of the segment.
        matches = _MARKER_OR_TOKEN.finditer(output, marker.end())
        following = next((match for match in matches if match["line"]), None)
        code = output[marker.end() : following.start() if following else None]
        if code.strip():
            segments.append(CodeSegment(path, int(marker["line"]), encode(code)))
        marker = following
    return segments


@lru_cache(maxsize=4096)
def _unescape(name: str) -> str:
    def byte(escape: re.Match[bytes]) -> bytes:
        return bytes([int(escape[1], 8)]) if escape[1].isdigit() else escape[1]

    return decode(re.sub(rb"\\([0-3][0-7]{2}|.)", byte, encode(name)))
