"""Where a key or a value sits in a JSON or TOML text."""

import json
import re
from bisect import bisect_right
from collections.abc import Iterator
from functools import lru_cache
from itertools import count
from typing import NamedTuple

from evallock.project.findings import Span
from evallock.text.patterns import lazy_pattern

KeyPath = tuple[str | int, ...]

_START = Span(1, 1, 1, 2)
_JSON = json.JSONDecoder()
_JSON_GAP = lazy_pattern(r"[\s,:]*")
_TOML_STRING = lazy_pattern(r"""(?s)#[^\n]*|("{3}|'{3}).*?\1|"(?:\\.|[^"\\\n])*"|'[^'\n]*'""")
_TOML_KEY = r"""(?:[\w-]+|"[^"\n]*"|'[^'\n]*')"""
_TOML_DOTTED = rf"{_TOML_KEY}(?:[ \t]*\.[ \t]*{_TOML_KEY})*"
_TOML_LINE = lazy_pattern(
    rf"[ \t]*(?:\[+[ \t]*(?P<table>{_TOML_DOTTED})[ \t]*\]|({_TOML_DOTTED})\s*=)"
)


class Member(NamedTuple):
    """Offsets into the text. An item of an array is its own key."""

    step: str | int
    key: tuple[int, int]
    value: tuple[int, int]


def json_span(text: str, where: KeyPath, *, key: bool = False) -> Span:
    """The span of the value at `where` or of its key, or else of the nearest key above it."""
    found = None
    for step in where:
        member = _members_by_step(text, found.value[0] if found else 0).get(step)
        if member is None:
            key = True
            break
        found = member
    return _START if found is None else _span(text, *(found.key if key else found.value))


def repeated_json_keys(text: str, start: int = 0, where: KeyPath = ()) -> Iterator[KeyPath]:
    seen = set()
    for member in json_members(text, start):
        if member.step in seen:
            yield (*where, member.step)
        seen.add(member.step)
        yield from repeated_json_keys(text, member.value[0], (*where, member.step))


def toml_span(text: str, where: KeyPath) -> Span:
    """The span of the key that sets `where`, or else of the nearest key or table above it."""
    table: KeyPath = ()
    best, best_depth = _START, 0
    # A line inside a long string may look like a key.
    text = _TOML_STRING.sub(lambda m: "\n" * m[0].count("\n") if m[1] else m[0], text)
    for number, line in enumerate(text.split("\n"), 1):
        match = _TOML_LINE.match(line)
        if match is None:
            continue
        group = 1 if match["table"] else 2
        keys: KeyPath = tuple(part.strip("\"'") for part in re.findall(_TOML_KEY, match[group]))
        if match["table"]:
            table = keys
        else:
            keys = table + keys
        depth = min(len(keys), len(where))
        if keys[:depth] == where[:depth] and depth > best_depth:
            best = Span(number, match.start(group) + 1, number, match.end(group) + 1)
            best_depth = depth
    return best


@lru_cache(maxsize=8)
def _members_by_step(text: str, start: int) -> dict[str | int, Member]:
    return {member.step: member for member in json_members(text, start)}


def json_members(text: str, start: int) -> Iterator[Member]:
    """The members of the object or array at `start`, up to the first that is broken."""
    at = _after_gap(text, start)
    opener, end = text[at : at + 1], at + 1
    for index in count() if opener in ("{", "[") else ():
        key_start = _after_gap(text, end)
        try:
            name, key_end = _JSON.raw_decode(text, key_start)
        except (ValueError, RecursionError):  # The closing bracket, too.
            return
        if opener == "[":
            end = key_end
            yield Member(index, (key_start, end), (key_start, end))
            continue
        at = _after_gap(text, key_end)
        try:
            _, end = _JSON.raw_decode(text, at)
        except (ValueError, RecursionError):
            end = len(text)
        yield Member(str(name), (key_start, key_end), (at, end))


def _after_gap(text: str, at: int) -> int:
    gap = _JSON_GAP.match(text, at)
    return gap.end() if gap else at


def _span(text: str, start: int, end: int) -> Span:
    starts = _line_starts(text)
    line, end_line = bisect_right(starts, start), bisect_right(starts, end)
    return Span(line, start - starts[line - 1] + 1, end_line, end - starts[end_line - 1] + 1)


@lru_cache(maxsize=2)
def _line_starts(text: str) -> list[int]:
    return [0, *(newline.end() for newline in re.finditer("\n", text))]
