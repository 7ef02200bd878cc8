"""What a probe printed about each candidate."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from evallock.strengthen.reading.literals import Char, Value, Verbatim

_LINE = re.compile(r"^@evallock (\d+) (\d+|branches|end)\b(.*)", re.MULTILINE)
# By the status that `waitpid` gives.
_ENDINGS = {0: "", 3 << 8: "fails an assertion", 4 << 8: "leaks memory", 2 << 8: "gives too much"}
TOO_SLOW = "takes too long"
_ENDINGS |= {14: TOO_SLOW, 26: TOO_SLOW}
UNKNOWN = Verbatim("?")


class SingleFloat(float):
    """A C `float`, which has fewer digits to rely on."""


@dataclass
class Reading:
    # By the id of the observation.
    values: dict[int, Value] = field(default_factory=dict)
    branches: dict[int, int] = field(default_factory=dict)
    # Why it did not run cleanly to its end.
    trouble: str = ""


def readings_in(output: str) -> dict[int, Reading]:
    """A candidate that is missing was never tried."""
    readings: dict[int, Reading] = {}
    returned, ended = set(), set()
    for number, what, rest in _LINE.findall(output):
        reading = readings.setdefault(int(number), Reading())
        # The code under test may print into the middle of a line.
        with suppress(ValueError, StopIteration):
            if what == "end":
                ending = _ENDINGS.get(int(rest), "crashes, throws or trips a sanitizer")
                ending = ending or ("" if int(number) in returned else "exits")
                reading.trouble = reading.trouble or ending
                ended.add(int(number))
            elif what == "branches":
                returned.add(int(number))
                reading.branches = {int(a): int(b) for a, b in re.findall(r"(\d+):(\d+)", rest)}
            else:
                words = iter(rest.split())
                value = _value(next(words), words)
                if reading.values.setdefault(int(what), value) != value:
                    reading.trouble = "gives several results"
    return {number: reading for number, reading in readings.items() if number in ended}


def _value(word: str, rest: Iterator[str]) -> Value:
    kind, data = word[0], word[1:]
    if kind == "[":
        return tuple(_value(each, rest) for each in iter(lambda: next(rest, "]"), "]"))
    if kind in "sc":
        text = bytes.fromhex(data).decode("latin-1")
        return text if kind == "s" else Char(text)
    if kind in "ib":
        return int(data) if kind == "i" else data == "1"
    if kind in "fd" and math.isfinite(float(data)):
        return SingleFloat(data) if kind == "f" else float(data)
    return UNKNOWN
