"""One line that says which step a long job is at, how far, and how long it may yet take."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Event, Thread

from evallock.console.output import explain
from evallock.text import one_line

# A log gets a line for each step, and then one this often.
_LOG_SECONDS, _TERMINAL_SECONDS = 20, 0.25


class _Step:
    def __init__(self, name: str) -> None:
        self.name, self._started, self.done = name, time.monotonic(), 0
        self.total: int | None = None

    def __str__(self) -> str:
        spent = time.monotonic() - self._started
        count = (
            f": {self.done} of {self.total}" if self.total else f": {self.done}" * bool(self.done)
        )
        if self.total and 0 < self.done < self.total and spent >= 1:
            return f"  {self.name}{count}, about {_span(spent * (self.total / self.done - 1))} left"
        return f"  {self.name}{count}" + f", {_span(spent)} so far" * (spent >= 1)


@contextmanager
def progress_line() -> Iterator[Callable[[str, int, int | None], None]]:
    """Gives the function to call with a step, a count and a total."""
    steps: list[_Step] = []
    is_terminal, is_over = sys.stderr.isatty(), Event()

    def note(name: str, done: int, total: int | None) -> None:
        is_new = not steps or steps[-1].name != name
        steps[:] = [_Step(name)] if is_new else steps
        steps[-1].done, steps[-1].total = done, total
        if is_new and not is_terminal:
            explain((str(steps[-1]), "dim"))

    def show() -> None:
        while not is_over.wait(_TERMINAL_SECONDS if is_terminal else _LOG_SECONDS):
            if steps and is_terminal:
                print(
                    f"\r\x1b[K{one_line(str(steps[-1]))[:78]}", end="", file=sys.stderr, flush=True
                )
            elif steps:
                explain((str(steps[-1]), "dim"))

    (shower := Thread(target=show, daemon=True)).start()
    try:
        yield note
    finally:
        is_over.set()
        shower.join()
        print("\r\x1b[K" * is_terminal, end="", file=sys.stderr, flush=True)


def _span(seconds: float) -> str:
    return f"{max(1, round(seconds))} s" if seconds < 100 else f"{round(seconds / 60)} min"
