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


class CountedStep:
    def __init__(self, name: str, clock: Callable[[], float] = time.monotonic) -> None:
        self.name, self._clock, self._started = name, clock, clock()
        self._done, self._total, self._expected_seconds = 0, 0, 0.0

    def count(self, done: int, total: int | None) -> None:
        if done != self._done and done:
            self._expected_seconds = (self._clock() - self._started) * (total or 0) / done
        self._done, self._total = done, total or 0

    def __str__(self) -> str:
        spent, done, total = self._clock() - self._started, self._done, self._total
        count = f": {done} of {total}" if total else f": {done}" * bool(done)
        if done < total and 1 <= spent < self._expected_seconds:
            return f"  {self.name}{count}, about {_span(self._expected_seconds - spent)} left"
        return f"  {self.name}{count}" + f", {_span(spent)} so far" * (spent >= 1)


@contextmanager
def progress_line() -> Iterator[Callable[[str, int, int | None], None]]:
    """Gives the function to call with a step, a count and a total."""
    steps: list[CountedStep] = []
    is_terminal, is_over = sys.stderr.isatty(), Event()

    def note(name: str, done: int, total: int | None) -> None:
        is_new = not steps or steps[-1].name != name
        steps[:] = [CountedStep(name)] if is_new else steps
        steps[-1].count(done, total)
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
