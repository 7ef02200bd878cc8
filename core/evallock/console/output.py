"""Writing to a terminal or a pipe. Everything passes through `printable` on the way."""

import os
import sys
from typing import Literal, TextIO

import msgspec

from evallock.text import printable

Style = Literal["bold", "dim", "red", "green", "yellow", "cyan"]
_CODES: dict[Style, int] = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "cyan": 36}


def say(*parts: str | tuple[str, Style], stream: TextIO | None = None) -> None:
    """Print one line. A part is plain text, or text and its style."""
    stream = stream or sys.stdout
    in_colour = _takes_colour(stream)
    pieces = []
    for part in parts:
        text, style = (part, None) if isinstance(part, str) else part
        text = printable(text)
        pieces.append(f"\x1b[{_CODES[style]}m{text}\x1b[0m" if style and in_colour else text)
    print("".join(pieces), file=stream, flush=True)


def explain(*parts: str | tuple[str, Style]) -> None:
    say(*parts, stream=sys.stderr)


def say_json(value: object) -> None:
    """Print one line of JSON, in ASCII, which no terminal or locale can misread."""
    import json

    print(json.dumps(msgspec.to_builtins(value)), flush=True)


def _takes_colour(stream: TextIO) -> bool:
    # The classic console of Windows prints the codes. Terminals that obey them set one of these.
    is_classic = os.name == "nt" and os.environ.keys().isdisjoint(["WT_SESSION", "TERM_PROGRAM"])
    return stream.isatty() and not os.environ.get("NO_COLOR") and not is_classic
