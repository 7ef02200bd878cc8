"""A value of a structured file, with its place there, whatever the file's format."""

from collections.abc import Callable
from typing import NamedTuple


class BadPart(Exception):
    """A file does not give the value that was named. `offset` is a place in its text."""

    def __init__(self, what: str, offset: int = 0, advice: str = "") -> None:
        super().__init__(what, offset, advice)
        self.what, self.offset, self.advice = what, offset, advice


class NoSuchKey(BadPart):
    pass


class Node(NamedTuple):
    """`read` gives a dict or a list of nodes, or a scalar. Only what is named gets read."""

    start: int
    end: int
    read: Callable[[], object]


def character_offsets(content: bytes) -> Callable[[int], int]:
    """For parsers that count bytes. Offsets are mostly asked for in order."""
    if content.isascii():
        return lambda offset: offset
    known = 0, 0

    def characters(offset: int) -> int:
        nonlocal known
        start, count = known
        if offset >= start:
            count += len(content[start:offset].decode())
        else:
            count -= len(content[offset:start].decode())
        known = offset, count
        return count

    return characters
