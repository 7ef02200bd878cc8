"""How a program ends. Ctrl-C prints a traceback until this runs, so it imports next to nothing."""

import os
import signal
import sys
from collections.abc import Callable
from io import TextIOWrapper

from evallock.errors import Cancelled, EvallockError

_BROKEN_PIPE = 141  # As a shell reports SIGPIPE.


def exit_code_of(job: Callable[[], int]) -> int:
    """Run a command, and turn whatever stops it into a message and an exit code."""
    try:
        _unwind_on_signals()
        _set_up_streams()
        return job()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _BROKEN_PIPE
    except (KeyboardInterrupt, Exception) as error:  # noqa: BLE001 - Python would exit 1, a finding.
        if _is_interruption(error):
            print("evallock: stopped", file=sys.stderr)
            return Cancelled.exit_code
        return _report(error)


def _unwind_on_signals() -> None:
    """Like Ctrl-C, so that builds are killed and scratch folders removed."""
    for name in ("SIGTERM", "SIGHUP", "SIGBREAK"):
        number = getattr(signal, name, None)
        if number is not None and signal.getsignal(number) is signal.SIG_DFL:
            signal.signal(number, signal.default_int_handler)


def _set_up_streams() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, TextIOWrapper):
            if sys.platform == "win32":  # A pipe would get the ANSI code page, and CRLF.
                stream.reconfigure(encoding="utf-8", newline="\n")
            stream.reconfigure(errors="backslashreplace")  # A locale may lack a character.


def _is_interruption(error: BaseException | None) -> bool:
    """In the middle of an import, Python may wrap a Ctrl-C in an error of another kind."""
    if error is None or isinstance(error, (KeyboardInterrupt, Cancelled)):
        return error is not None
    return not isinstance(error, EvallockError) and _is_interruption(error.__context__)


def _report(error: BaseException) -> int:
    from evallock.console.output import explain

    if isinstance(error, EvallockError):
        explain(("evallock: ", "red"), str(error))
        return error.exit_code
    if isinstance(error, OSError):
        place = f": {error.filename}" if error.filename else ""
        explain(("evallock: ", "red"), f"{error.strerror or error}{place}")
    else:
        import traceback

        trace = "".join(traceback.format_exception(error))
        explain(trace, "evallock: this is a bug in evallock. Please report it.")
    return EvallockError.exit_code
