"""Writing to a terminal or a pipe. Everything passes through `printable` on the way."""

import os
import sys
from collections.abc import Callable
from io import TextIOWrapper
from typing import Literal, TextIO

import msgspec

from evallock.errors import Cancelled, EvallockError
from evallock.text import printable

Style = Literal["bold", "dim", "red", "green", "yellow", "cyan"]
_CODES: dict[Style, int] = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "cyan": 36}


def say(*parts: str | tuple[str, Style], stream: TextIO | None = None) -> None:
    """Print one line. A part is plain text, or text and its style."""
    stream = stream or sys.stdout
    in_colour = stream.isatty() and not os.environ.get("NO_COLOR")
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


def exit_code_of(job: Callable[[], int]) -> int:
    """Run a command, and turn whatever stops it into a message and an exit code."""
    import signal

    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A locale may lack a character.
    # These then unwind like Ctrl-C, so that builds are killed and scratch folders removed.
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is signal.SIG_DFL:
            signal.signal(number, signal.default_int_handler)
    try:
        return job()
    except (KeyboardInterrupt, Cancelled):
        explain("evallock: stopped")
        return Cancelled.exit_code
    except EvallockError as error:
        explain(("evallock: ", "red"), str(error))
        return error.exit_code
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except OSError as error:
        place = f": {error.filename}" if error.filename else ""
        explain(("evallock: ", "red"), f"{error.strerror or error}{place}")
        return EvallockError.exit_code
    except Exception:  # noqa: BLE001 - Python would exit 1, which means "a finding".
        import traceback

        explain(traceback.format_exc(), "evallock: this is a bug in evallock. Please report it.")
        return EvallockError.exit_code
