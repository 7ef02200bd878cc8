"""Numbers like those that a test uses."""

from collections.abc import Iterator, Sequence
from random import Random

from evallock.strengthen.inputs.constants import Constants
from evallock.strengthen.reading.literals import Value

Number = int | float
# A number that fits one of these types may have been given that type.
_WIDTHS = (2**31 - 1, 2**32 - 1, 2**63 - 1, 2**64 - 1)
# In braces, a number that is too large for its type does not compile.
_NARROW_WIDTHS = (2**7 - 1, 2**8 - 1, 2**15 - 1, 2**16 - 1)
# How far past the test's own numbers a constant of the fix may lead.
_REACH = 1000


class NumberDomain:
    """The same signs, parity and precision, in about the same range."""

    def __init__(self, examples: Sequence[Number], constants: Constants, *, alone: bool) -> None:
        """The elements of a list, unlike a number that stands `alone`, keep closer to its range."""
        self._examples = distinct = sorted(set(examples))
        least, most = distinct[0], distinct[-1]
        size = max(-least, most, 1)
        self._marks = [x for x in map(abs, constants.numbers) if 1 < x <= _REACH * size]
        self._is_whole = all(x == int(x) for x in distinct)
        # The more numbers a test has, the likelier it is that they reach the ends of their range.
        slack = (most - least + 1 if len(examples) > 2 else size) * 3 // len(examples)
        marked = max(self._marks, default=-1) * (2 if alone else 1) + self._is_whole
        widths = _WIDTHS if alone or marked > most else (*_NARROW_WIDTHS, *_WIDTHS)
        widest = next((width for width in widths if most <= width and -least <= width + 1), size)
        self._high = min(max(most + slack, marked), widest) if most > 0 else most
        self._low = max(least - slack, -widest - 1) if least < 0 else min(least, 2)
        if sum(x < 0 for x in distinct) > 2:  # One or two may be codes, such as -1 for "none".
            self._low = min(self._low, -min(most + slack, widest))
        if most < 0:
            self._high = max(most, -2)
        self._allows_zero = 0 in distinct or (least < 0 < most and len(examples) < 40)
        self._parities = {x % 2 for x in distinct} if len(distinct) > 3 else {0, 1}

    def admits(self, value: Value) -> bool:
        if not isinstance(value, Number) or not self._low <= value <= self._high:
            return False
        if self._is_whole and value % 2 not in self._parities:
            return False
        return value != 0 or self._allows_zero

    def varied(self, value: Value, random: Random) -> Value:
        assert isinstance(value, Number)
        mark, other = random.choice(self._marks or [10]), random.choice(self._marks or [0])
        multiple = (value // mark + random.randint(0, 2)) * mark
        choice = random.choice(
            [
                value + random.choice([-2, -1, -1, 1, 1, 2]),
                random.choice([value * 2, value // 2, -value, value * 10, value // 10]),
                random.choice(self._examples) + random.randint(-1, 1),
                random.choice([self._low, 0, 1, -1, 2, self._high]),
                random.uniform(self._low, self._high),
                random.uniform(max(self._low, -12), min(self._high, 12)),
                random.uniform(0, 1) ** 4 * random.choice([self._low, self._high]),
                random.choice([1, 1, -1]) * mark + random.randint(-1, 1),
                random.choice([multiple, mark + other, mark * other])
                + random.choice([0, 0, 1, -1]),
                random.randint(2, 12) ** random.randint(2, 3) + random.choice([0, 0, 1, -1]),
            ]
        )
        if isinstance(value, int):
            return int(choice)
        if self._is_whole:
            return float(int(choice))
        # Quarters are exact in binary, so no rounding decides a comparison between two of them.
        is_kept = choice in self._marks or choice in self._examples
        return float(choice if is_kept else round(choice * 4 + random.choice([0, 0, 1, 2])) / 4)

    def marked(self, value: Value) -> Iterator[Value]:
        assert isinstance(value, Number)
        yield from (type(value)(mark + step) for mark in self._marks for step in (0, 1, -1))

    def simpler(self, value: Value) -> Iterator[Value]:
        assert isinstance(value, Number)
        for other in (0, 1, 2, int(value / 10), int(value / 2), int(value) - (value > 0 or -1)):
            if abs(other) < abs(value):
                yield type(value)(other)

    def traits(self, value: Value) -> Iterator[object]:
        assert isinstance(value, Number)
        yield value if abs(value) <= 2 else (value > 0, len(str(int(abs(value)))))
        yield "parity", value > 0, value % 2 if value * 2 == int(value * 2) else None
        yield from (("near", x, abs(value) - x) for x in self._marks if abs(abs(value) - x) <= 1)
        yield from (("multiple", x) for x in self._marks if abs(value) > x and value % x == 0)
