"""Variants of a scenario's inputs, which keep what holds among the inputs of all its kind."""

import operator
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import permutations
from random import Random
from string import ascii_lowercase, digits
from typing import Any, NamedTuple

from evallock.strengthen.inputs.constants import Constants
from evallock.strengthen.inputs.domains import MixedDomain, with_each_at
from evallock.strengthen.inputs.strings import tokens_of
from evallock.strengthen.reading.literals import Value, leaves_of, size_of
from evallock.strengthen.reading.scenarios import Scenario

Values = tuple[Value, ...]
_TRIES, _MOST_MARKED_SEEDS = 10, 20
_NUMBERS, _SIZED = (int, float), (str, tuple)


class Variant(NamedTuple):
    scenario: Scenario
    values: Values

    @property
    def size(self) -> tuple[int, float]:
        return size_of(self.values)


class _Relation(NamedTuple):
    first: tuple[type, ...]
    second: tuple[type, ...]
    holds: Callable[[Any, Any], bool]
    # What to make of the first, given the second, so that it holds again.
    mend: Callable[[Any, Any], Any] | None = None


_SAME = _Relation((*_NUMBERS, *_SIZED), (*_NUMBERS, *_SIZED), operator.eq, lambda a, b: b)
_RELATIONS = [
    _SAME,
    _Relation(_NUMBERS, _NUMBERS, operator.lt),
    _Relation(_NUMBERS, _NUMBERS, operator.le),
    _Relation((int,), _SIZED, lambda a, b: a == len(b), lambda a, b: len(b)),
    _Relation((int,), (str,), lambda a, b: a == len(b) + 1, lambda a, b: len(b) + 1),
    _Relation((int,), _SIZED, lambda a, b: a < len(b)),
    _Relation((int,), _SIZED, lambda a, b: a <= len(b)),
    _Relation(_SIZED, _SIZED, lambda a, b: len(a) == len(b), lambda a, b: (a * 9)[: len(b)]),
    _Relation((int, str), (tuple,), lambda a, b: a in b),
    _Relation((str,), (str,), lambda a, b: a in b),
]


class Variation:
    """`examples` are all the scenarios that show what inputs the task covers."""

    def __init__(self, examples: Sequence[Scenario], constants: Constants) -> None:
        values: defaultdict[str, list[Value]] = defaultdict(list)
        self._kinds: defaultdict[tuple[str, ...], list[Values]] = defaultdict(list)
        for scenario in examples:
            if scenario.values not in self._kinds[scenario.roles]:
                self._kinds[scenario.roles].append(scenario.values)
                for each in scenario.inputs:
                    values[each.role].append(each.value)
        self._domains = {role: MixedDomain(x, constants, alone=True) for role, x in values.items()}
        self._reach = {role: _reach_of(tuple(x)) for role, x in values.items()}
        self._relations = {roles: [*_shared(roles, x)] for roles, x in self._kinds.items()}

    def is_known(self, variant: Variant) -> bool:
        return variant.values in self._kinds[variant.scenario.roles]

    def strays(self, variant: Variant) -> bool:
        """Whether a number is larger than any of the tests', and so perhaps past a limit."""
        pairs = zip(variant.scenario.roles, variant.values, strict=True)
        return any(_reach_of(value) > self._reach[role] for role, value in pairs)

    def admits(self, variant: Variant) -> bool:
        scenario, values = variant
        for each, value in zip(scenario.inputs, values, strict=True):
            if value is each.value:
                continue
            kinds = {type(each.value), type(value)}
            if (len(kinds) > 1 and kinds != {int, float}) or not self._domains[each.role].admits(
                value
            ):
                return False
            if each.has_fixed_length and len([*leaves_of(value)]) != len([*leaves_of(each.value)]):
                return False
        return all(x.holds(values[i], values[j]) for i, j, x in self._relations[scenario.roles])

    def forget_order(self, roles: tuple[str, ...]) -> None:
        self._relations[roles] = []

    def variants(
        self, seeds: Sequence[Variant], count: int, random: Random, tried: Sequence[Variant] = ()
    ) -> list[Variant]:
        """Up to so many new ones, each a few steps from a seed or from another.

        Once some have been `tried`, the seeds are promising, and the constants get more room.
        """
        old = set(map(_own_form, tried))
        marked = [
            x
            for seed in seeds[:_MOST_MARKED_SEEDS]
            for x in self._with_one_changed(seed, MixedDomain.marked)
            if _own_form(x) not in old
        ]
        share = min(len(marked), count * 2 // 3 if tried else count // 4)
        found = {_own_form(x): x for x in random.sample(marked, share)}
        for attempt in range(count * _TRIES):
            pool = [*found.values()] if found and random.random() < 0.3 else seeds
            variant = pool[attempt % len(pool)]
            for _ in range(random.choice([1, 1, 2, 3, 6])):
                step = self._mended(self._step(variant, random))
                variant = step if self.admits(step) else variant
            if not self.is_known(variant) and _own_form(variant) not in old:
                found.setdefault(_own_form(variant), variant)
            if len(found) == count:
                break
        return [*found.values()]

    def simpler(self, variant: Variant) -> list[Variant]:
        found = self._with_one_changed(variant, MixedDomain.simpler)
        return sorted((x for x in found if x.size < variant.size), key=lambda x: x.size)

    def _with_one_changed(
        self, variant: Variant, others: Callable[[MixedDomain, Value], Iterator[Value]]
    ) -> list[Variant]:
        scenario, values = variant
        found = (
            self._mended(Variant(scenario, changed))
            for at, role in enumerate(scenario.roles)
            for changed in with_each_at(values, at, others(self._domains[role], values[at]))
        )
        return [x for x in dict.fromkeys(found) if self.admits(x) and not self.is_known(x)]

    def traits(self, variant: Variant) -> Iterator[object]:
        scenario, values = variant
        for role, value in zip(scenario.roles, values, strict=True):
            yield from ((role, trait) for trait in self._domains[role].traits(value))
        for (i, a), (j, b) in permutations(enumerate(values[:4]), 2):
            if i < j and type(a) is int and type(b) is int:
                yield scenario.roles[i], scenario.roles[j], a < 0, a % 2, b < 0, b % 2
            for index, relation in enumerate(_RELATIONS):
                if type(a) in relation.first and type(b) in relation.second:
                    yield scenario.roles[i], scenario.roles[j], index, relation.holds(a, b)

    def _step(self, variant: Variant, random: Random) -> Variant:
        scenario, values = variant
        if random.random() < 0.15:
            return Variant(scenario, _renamed(values, random))
        at = random.randrange(len(values))
        new = self._domains[scenario.roles[at]].varied(values[at], random)
        if random.random() < 0.1:  # Equal inputs are an edge of their own.
            new = random.choice([x for x in values if type(x) is type(new)])
        twins = {i for i, j, x in self._relations[scenario.roles] if j == at and x is _SAME}
        return Variant(
            scenario, tuple(new if i in {at, *twins} else x for i, x in enumerate(values))
        )

    def _mended(self, variant: Variant) -> Variant:
        values = list(variant.values)
        for i, j, relation in self._relations[variant.scenario.roles]:
            if relation.mend and not relation.holds(values[i], values[j]):
                values[i] = relation.mend(values[i], values[j])
        return Variant(variant.scenario, tuple(values))


def _reach_of(value: Value) -> float:
    return max((abs(x) for x in leaves_of(value) if isinstance(x, _NUMBERS)), default=0)


def _own_form(variant: Variant) -> object:
    """Two assertions of one call with one input are the same check, and two scenarios are not."""
    scenario = variant.scenario
    return scenario.roles, variant.values, scenario if len(scenario.statements) > 1 else None


def _shared(
    roles: Sequence[str], examples: Sequence[Values]
) -> Iterator[tuple[int, int, _Relation]]:
    for i, j in permutations(range(len(roles)), 2):
        # Two values that a test pushes one after the other have no order to keep.
        for relation in [_SAME] if roles[i] == roles[j] else _RELATIONS:
            if all(
                type(x[i]) in relation.first
                and type(x[j]) in relation.second
                and relation.holds(x[i], x[j])
                for x in examples
            ):
                yield i, j, relation


def _renamed(values: Values, random: Random) -> Values:
    """Other letters in every string at once, so that a key still matches the place that has it."""
    strings = [leaf for leaf in leaves_of(values) if isinstance(leaf, str)]
    words = sorted({word for text in strings for word in tokens_of(text) if word.isalnum()})
    chosen = (
        set(random.sample(words, random.choice([1, len(words) // 2, len(words)]))) if words else ()
    )
    letters = "".join(random.sample(ascii_lowercase, len(ascii_lowercase)))
    figures = "".join(random.sample(digits[1:], 9))
    table = str.maketrans(
        ascii_lowercase + ascii_lowercase.upper() + digits[1:], letters + letters.upper() + figures
    )

    def renamed(value: Value) -> Value:
        if isinstance(value, str):
            return "".join(x.translate(table) if x in chosen else x for x in tokens_of(value))
        return tuple(map(renamed, value)) if isinstance(value, tuple) else value

    return tuple(map(renamed, values))
