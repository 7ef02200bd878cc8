"""What all the values that a test gives for one role have in common."""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from random import Random
from typing import Any, Protocol

from evallock.strengthen.inputs.constants import Constants
from evallock.strengthen.inputs.numbers import NumberDomain
from evallock.strengthen.inputs.strings import CharDomain, StringDomain, without_stretches
from evallock.strengthen.reading.literals import Char, Value, leaves_of

Row = tuple[Any, ...]


class Domain(Protocol):
    def admits(self, value: Value) -> bool: ...

    def varied(self, value: Value, random: Random) -> Value:
        """A neighbour of the value, which the domain may not admit."""

    def marked(self, value: Value) -> Iterator[Value]:
        """The value with a constant of the fix in one of its places."""

    def simpler(self, value: Value) -> Iterator[Value]: ...

    def traits(self, value: Value) -> Iterator[object]:
        """The kinds of input that it is an example of."""


class MixedDomain:
    """A value stays of its own type, since another might not compile."""

    def __init__(self, examples: Sequence[Value], constants: Constants, *, alone: bool) -> None:
        def of_type(*kinds: type) -> list[Any]:
            return [example for example in examples if type(example) in kinds]

        self._examples = examples
        self._by_type: dict[type, Domain] = {}
        if numbers := of_type(int, float):
            self._by_type |= dict.fromkeys(
                (int, float), NumberDomain(numbers, constants, alone=alone)
            )
        if strings := of_type(str):
            self._by_type[str] = StringDomain(strings, constants)
        if characters := of_type(Char):
            self._by_type[Char] = CharDomain(characters, constants)
        if lists := of_type(tuple):
            self._by_type[tuple] = ListDomain(lists, constants, alone=alone)

    def admits(self, value: Value) -> bool:
        domain = self._by_type.get(type(value))
        return value in self._examples or (domain is not None and domain.admits(value))

    def varied(self, value: Value, random: Random) -> Value:
        if domain := self._by_type.get(type(value)):
            return domain.varied(value, random)
        return random.choice([x for x in self._examples if type(x) is type(value)] or [value])

    def marked(self, value: Value) -> Iterator[Value]:
        return domain.marked(value) if (domain := self._by_type.get(type(value))) else iter(())

    def simpler(self, value: Value) -> Iterator[Value]:
        return domain.simpler(value) if (domain := self._by_type.get(type(value))) else iter(())

    def traits(self, value: Value) -> Iterator[object]:
        return domain.traits(value) if (domain := self._by_type.get(type(value))) else iter([value])


def _is_sorted(row: Row) -> bool:
    is_comparable = {type(x) for x in row} <= {int, float} or {type(x) for x in row} == {str}
    return not is_comparable or all(a <= b for a, b in pairwise(row))


def _is_unique(row: Sequence[Value]) -> bool:
    return len(set(row)) == len(row)


def _is_a_permutation(row: Row) -> bool:
    numbers = [x for x in leaves_of(row) if isinstance(x, int)]
    return sorted(numbers) in ([*range(len(numbers))], [*range(1, len(numbers) + 1)])


def _rows(row: Row) -> list[Row]:
    return [each for each in row if isinstance(each, tuple)]


_HABITS: list[Callable[[Row], bool]] = [
    _is_sorted,
    lambda row: _is_sorted(row[::-1]),
    _is_unique,
    lambda row: _is_unique([each[:1] for each in _rows(row)]),
    lambda row: _is_unique([*leaves_of(tuple(_rows(row)))]),
    lambda row: len({len(each) for each in _rows(row)}) <= 1,
    lambda row: all(len(each) == len(row) for each in _rows(row)),
]


class ListDomain:
    """The same least length, order and uniqueness. Lists of one short length count as records."""

    def __init__(self, examples: Sequence[Row], constants: Constants, *, alone: bool) -> None:
        self._examples = examples = list(dict.fromkeys(examples))
        self._lengths = lengths = {len(example) for example in examples}
        self._pool = [element for example in examples for element in example]
        self._elements = MixedDomain(self._pool, constants, alone=False)
        kinds = {float if type(element) is int else type(element) for element in self._pool}
        is_uniform = len(lengths) == 1
        is_short = max(lengths) < (3 if alone else 4)
        self._is_fixed = is_uniform and (is_short or len(kinds) > 1 or len(examples) > 3)
        self._columns = [
            MixedDomain(column, constants, alone=False)
            for column in (zip(*examples, strict=True) if self._is_fixed else ())
            if len(kinds) > 1 or (kinds == {str} and len(examples) > 2)
        ]
        self._habits = [habit for habit in _HABITS if all(map(habit, examples))]
        if len(examples) > 2 and all(map(_is_a_permutation, examples)):
            self._habits.append(_is_a_permutation)
        self._parities = {length % 2 for length in lengths} if len(lengths) > 3 else {0, 1}

    def admits(self, value: Value) -> bool:
        if not isinstance(value, tuple) or len(value) % 2 not in self._parities:
            return False
        shortest, longest = min(self._lengths), max(self._lengths)
        if not self._is_fixed:
            shortest, longest = min(shortest, 3), longest + 3
        return (
            shortest <= len(value) <= longest
            and all(self._at(index).admits(element) for index, element in enumerate(value))
            and all(habit(value) for habit in self._habits)
        )

    def _at(self, index: int) -> Domain:
        return self._columns[index] if self._columns else self._elements

    def varied(self, value: Value, random: Random) -> Value:
        assert isinstance(value, tuple)
        row: list[Any] = list(value)
        if not self._pool:
            return value
        if row and (self._columns or random.random() < 0.4):
            some = random.sample(range(len(row)), random.choice([1, 1, 1, len(row)]))
            for index in some:
                new = self._at(index).varied(row[index], random)
                row[index] = new if self._at(index).admits(new) else row[index]
        elif _rows(value) and random.random() < 0.4:
            row = _with_two_leaves_swapped(value, random)
        else:
            row = self._rearranged(row, random)
        if _is_sorted in self._habits and not _is_sorted(tuple(row)):
            row.sort()
        return tuple(row)

    def _rearranged(self, row: list[Value], random: Random) -> list[Value]:
        start, end = sorted(random.randint(0, len(row)) for _ in range(2))
        known = random.choice(row or self._pool)
        new = random.choice(
            [known, self._elements.varied(known, random), random.choice(self._pool)]
        )
        few = [known, new, self._elements.varied(new, random)]
        return random.choice(
            [
                [*row[:start], new, *row[start:]],
                [*row[:start], new, *row[start + 1 :]],
                random.choice([[new, *row], [*row, new]]),
                row[:start] + row[start + 1 :],
                row[start:end],
                row[:end] + list(random.choice(self._examples)[start:]),
                random.choice([row[::-1], row[end:] + row[:end], row[:end] + row[:end][::-1]]),
                random.sample(row, len(row)),
                random.choices(few, k=random.choice([len(row), random.randint(1, 5)])),
            ]
        )

    def marked(self, value: Value) -> Iterator[Value]:
        assert isinstance(value, tuple)
        for index in range(len(value))[:: max(len(value) - 1, 1)]:
            yield from with_each_at(value, index, self._at(index).marked(value[index]))

    def simpler(self, value: Value) -> Iterator[Value]:
        assert isinstance(value, tuple)
        yield from map(tuple, without_stretches(value))
        for index, element in enumerate(value):
            yield from with_each_at(value, index, self._at(index).simpler(element))

    def traits(self, value: Value) -> Iterator[object]:
        assert isinstance(value, tuple)
        yield "length", len(value) if len(value) < 4 else len(value) > max(self._lengths)
        yield "parity", len(value) % 2
        if len(value) > 1:
            yield "order", _is_sorted(value), _is_sorted(value[::-1]), _is_unique(value)
        if value and all(isinstance(element, int | float) for element in value):
            ends: Row = value
            yield "ends", *(ends[at] == pick(ends) for at in (0, -1) for pick in (min, max))
            yield "signs", min(ends) < 0, max(ends) > 0
        for index, element in enumerate(value):
            yield from (("holds", trait) for trait in self._at(index).traits(element))


def with_each_at(row: Row, index: int, values: Iterator[Value]) -> Iterator[Row]:
    return ((*row[:index], value, *row[index + 1 :]) for value in values)


def _with_two_leaves_swapped(row: Row, random: Random) -> list[Value]:
    leaves = list(leaves_of(row))
    one, other = random.choices(leaves, k=2) if leaves else (0, 0)
    swaps = {one: other, other: one} if type(one) is type(other) else {}

    def swapped(value: Value) -> Value:
        return tuple(map(swapped, value)) if isinstance(value, tuple) else swaps.get(value, value)

    return [swapped(element) for element in row]
