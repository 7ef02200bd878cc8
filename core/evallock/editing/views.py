"""What a user opens on purpose. Unlike a diagnostic, it may quote an oracle."""

import re

from msgspec import Struct

from evallock.text import encode, printable

_MOST_CHARACTERS = 200_000


class ChangedFile(Struct, frozen=True):
    """None is no file."""

    path: str
    before: str | None
    after: str | None


class View(Struct, frozen=True, omit_defaults=True):
    title: str
    # Markdown, which reads well as plain text too.
    text: str
    # The same subject as a self-contained HTML page.
    page: str | None = None
    changes: tuple[ChangedFile, ...] = ()


def document(*blocks: str) -> str:
    return "\n\n".join(filter(None, blocks)) + "\n"


def prose(text: str) -> str:
    """Only what could become a link, a picture or a tag is escaped."""
    return re.sub(r"([\[<])", r"\\\1", " ".join(printable(text).split()))


def heading(level: int, text: str) -> str:
    return f"{'#' * level} {prose(text)}"


def quoted(text: str, language: str = "text") -> str:
    """In a fence that nothing in the text can close."""
    if (extra := len(text) - _MOST_CHARACTERS) > 0:
        text = f"{text[:_MOST_CHARACTERS]}\n… and {extra:,} more characters"
    text = printable(text.replace("\r\n", "\n")).rstrip()
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text}\n{fence}" if text else ""


def as_unicode(text: str | None) -> str | None:
    """The protocol cannot carry the bytes of a source that are not UTF-8."""
    return text and encode(text).decode(errors="replace")
