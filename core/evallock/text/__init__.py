"""How bytes become the text that is hashed, sent and shown."""

import hashlib
import re
from codecs import BOM_UTF8
from collections.abc import Sequence

_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def normalize(content: bytes) -> bytes:
    """Drop a leading BOM and turn CRLF into LF. As in git, a NUL marks a binary file."""
    if b"\0" in content:
        return content
    return content.removeprefix(BOM_UTF8).replace(b"\r\n", b"\n")


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def decode(content: bytes) -> str:
    """Text that `encode` turns back into the same bytes, even if they are not UTF-8."""
    return content.decode("utf-8", "surrogateescape")


def encode(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def split_lines(text: str) -> list[str]:
    """Lines with their ends. Unlike `str.splitlines`, a form feed or U+2028 ends no line."""
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def line_at(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1


def printable(text: str) -> str:
    """Spell out control characters, so that other people's text cannot drive a terminal."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def one_line(text: str) -> str:
    """Like `printable`, for text that must not start a line of its own, such as a file's name."""
    return re.sub("[\n\u2028\u2029]", lambda match: ascii(match[0])[1:-1], printable(text))


def first_words(text: str, characters: int = 120) -> str:
    line = " ".join(text[: 10 * characters].split())
    return line if len(line) <= characters else f"{line[:characters]}…"


def some_of(names: Sequence[str], limit: int = 5) -> str:
    rest = f" and {len(names) - limit} more" if len(names) > limit else ""
    return one_line(", ".join(names[:limit])) + rest


def plural(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"
