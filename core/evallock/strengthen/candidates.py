"""A variant becomes a candidate check once the reference has said what to expect of it."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from tree_sitter import Node

from evallock.strengthen.inputs.variants import Variant
from evallock.strengthen.probing.readings import Reading, SingleFloat
from evallock.strengthen.probing.source import end_of, input_splices
from evallock.strengthen.proposals import NewCheck
from evallock.strengthen.reading.claims import Truth
from evallock.strengthen.reading.literals import Char, Spelling, Value, leaves_of, value_of
from evallock.strengthen.reading.nodes import Splice, callee, calls_in, parts, spliced
from evallock.strengthen.reading.scenarios import Observation, Scenario
from evallock.text import decode, encode, sha256

_STATUSES = (0, 1, -1)
# A result may be spelt this much longer than the one in the test, and still be read at a glance.
_LONGEST_GROWTH = 100


@dataclass(frozen=True, eq=False)
class Candidate:
    variant: Variant
    # The reference's.
    reading: Reading
    expectations: tuple[Splice, ...]

    def is_failed_by(self, other: Reading | None) -> bool:
        return other is not None and not agree(self.variant.scenario, self.reading, other)

    def check(self, reason: str) -> NewCheck:
        scenario = self.variant.scenario
        file, place = scenario.file, end_of(scenario)
        code = _code(scenario, [*input_splices(self.variant), *self.expectations])
        id_ = sha256(encode(f"{file.path}\n{code}"))[:8]
        return NewCheck(
            id_, file.path, place, file.content.count(b"\n", 0, place) + 1, code, reason
        )

    @property
    def input(self) -> str:
        scenario, values = self.variant
        last = scenario.observations[-1]
        subject = last.actual or (last.claim.operands[0] if isinstance(last.claim, Truth) else None)
        if subject and len(scenario.statements) == 1 and not last.is_indirect:
            splices = input_splices(self.variant)
            text = spliced(scenario.file.content, subject.start_byte, subject.end_byte, splices)
            return re.sub(r"\s*\n\s*", " ", text)
        return ", ".join(
            x.spelling.spell(to) for x, to in zip(scenario.inputs, values, strict=True)
        )

    def result(self, reading: Reading) -> str:
        if reading.trouble:
            return reading.trouble
        results = [
            _as_shown(each, reading.values[each.id])
            for each in self.variant.scenario.observations
            if each.id in reading.values
        ]
        return ", ".join(results) or "passes"


class Expectations:
    """What the tests expect of each kind of scenario, and so which results a variant may have."""

    def __init__(self, examples: Iterable[Scenario]) -> None:
        self._seen: defaultdict[object, set[Value | None]] = defaultdict(set)
        for scenario in examples:
            for index, each in enumerate(scenario.observations):
                self._seen[scenario.roles, index].add(_written(each))

    def candidate(self, variant: Variant, reading: Reading | None) -> Candidate | None:
        if reading is None or reading.trouble:
            return None
        scenario, splices = variant.scenario, set[Splice]()
        for index, each in enumerate(scenario.observations):
            if each.id not in reading.values or (written := _written(each)) is None:
                continue
            is_last = index == len(scenario.observations) - 1
            is_varied = len(self._seen[scenario.roles, index]) > 1
            result = _result(each, reading.values[each.id], variant)
            if result is not None and result == written:
                continue
            # What follows a status is often undefined when the status is another.
            if result is None or (written in _STATUSES and not is_last and not is_varied):
                return None
            if (splice := _expecting(scenario, each, result, is_varied)) is None:
                return None
            splices.add(splice)
        is_consistent = len({start for start, _, _ in splices}) == len(splices)
        return Candidate(variant, reading, tuple(splices)) if is_consistent else None


def reproduces(scenario: Scenario, reading: Reading | None) -> bool:
    """Whether the scenario, cut out of its test, still gives what the test expects."""
    return (
        reading is not None
        and not reading.trouble
        and all(
            _is_near(_like(written, _seen_as(each, value)), written, _tolerance(each) or 1e-7)
            for each in scenario.observations
            if (written := _written(each)) is not None
            if (value := reading.values.get(each.id)) is not None
        )
    )


def agree(scenario: Scenario, one: Reading, other: Reading) -> bool:
    return one.trouble == other.trouble and all(
        _is_near(one.values.get(each.id), other.values.get(each.id), _tolerance(each))
        for each in scenario.observations
    )


def _written(observation: Observation) -> Value | None:
    """What the test itself expects."""
    claim = observation.claim
    if isinstance(claim, Truth):
        return claim.wanted
    return value_of(observation.expected) if observation.expected else None


def _seen_as(observation: Observation, value: Value) -> Value:
    """A probe prints whether a condition is as the test wants it."""
    claim = observation.claim
    return bool(value) == claim.wanted if isinstance(claim, Truth) else value


def _tolerance(observation: Observation) -> float:
    return 0.0 if isinstance(observation.claim, Truth) else observation.claim.tolerance


def _is_near(one: Value | None, other: Value | None, tolerance: float) -> bool:
    if isinstance(one, tuple) and isinstance(other, tuple):
        return len(one) == len(other) and all(map(_is_near, one, other, [tolerance] * len(one)))
    if isinstance(one, int | float) and isinstance(other, int | float):
        return abs(one - other) <= tolerance
    return one == other


def _like(written: Value, value: Value) -> Value:
    """C does not tell a truth value or a character from a number, and the test may."""
    if isinstance(written, bool) and value in (0, 1):
        return bool(value)
    if isinstance(written, Char) and isinstance(value, int) and 0 <= value < 128:
        return Char(chr(value))
    if type(written) is int and isinstance(value, bool | Char):
        return int(value) if isinstance(value, bool) else ord(value.text)
    return value


def _result(observation: Observation, value: Value, variant: Variant) -> Value | None:
    """None where no literal could state it fairly."""
    written, tolerance = _written(observation), _tolerance(observation)

    def stated(value: Value) -> Value | None:
        if isinstance(value, tuple):
            elements = [each for each in map(stated, value) if each is not None]
            return tuple(elements) if len(elements) == len(value) else None
        if isinstance(value, float):
            return _stated_float(value, tolerance, variant)
        is_literal = isinstance(value, int | Char) or (isinstance(value, str) and "\0" not in value)
        return value if is_literal else None

    return None if written is None else stated(_like(written, _seen_as(observation, value)))


def _stated_float(value: float, tolerance: float, variant: Variant) -> float | None:
    """A right fix may round otherwise, so the result must be exact or well within the tolerance."""
    rounding = abs(value) * (1e-6 if isinstance(value, SingleFloat) else 1e-13)
    if rounding < tolerance:
        return round(value, 2 - math.floor(math.log10(tolerance))) + 0.0
    if abs(value) < 2**14 and (value * 256).is_integer():
        return float(value) + 0.0
    given = (leaf for leaf in leaves_of(variant.values) if isinstance(leaf, float))
    return next((leaf for leaf in given if abs(leaf - value) <= rounding / 10), None)


def _expecting(
    scenario: Scenario, observation: Observation, result: Value, is_varied: bool
) -> Splice | None:
    claim, literal = observation.claim, observation.expected
    if isinstance(claim, Truth):
        # `is_sorted(sort(x))` states a property, and the reference must not get to deny one.
        calls = calls_in(claim.operands[0])
        is_a_result = len(calls) < 2 and not any(
            callee(x) in scenario.file.functions for x in calls
        )
        return claim.opposite if is_varied or is_a_result else None
    assert literal is not None
    text = Spelling.of(literal).spell(result)
    is_short = len(text) <= literal.end_byte - literal.start_byte + _LONGEST_GROWTH
    return (literal.start_byte, literal.end_byte, text) if is_short else None


def _as_shown(observation: Observation, value: Value) -> str:
    def rounded(value: Value) -> Value:
        if isinstance(value, tuple):
            return tuple(map(rounded, value))
        return float(f"{value:.7g}") if isinstance(value, SingleFloat) else value

    written = _written(observation)
    value = _seen_as(observation, value)
    return Spelling().spell(rounded(value if written is None else _like(written, value)))


def _code(scenario: Scenario, splices: Sequence[Splice]) -> str:
    """A lone assertion is one more statement of its block. Anything more gets a block."""
    content, block = scenario.file.content, scenario.block
    outer, own = _indent(content, block), _indent(content, parts(block)[-1])
    own = own if len(own) > len(outer) else outer + "    "

    def placed(statement: Node, indent: str) -> str:
        text = spliced(content, statement.start_byte, statement.end_byte, splices)
        old = _indent(content, statement)
        return indent + (text if 'R"' in text else text.replace(f"\n{old}", f"\n{indent}"))

    if len(scenario.statements) == 1 and scenario.statements[0].type != "declaration":
        return placed(scenario.statements[0], own)
    lines = [placed(statement, own + own[len(outer) :]) for statement in scenario.statements]
    return "\n".join([f"{own}{{", *lines, f"{own}}}"])


def _indent(content: bytes, node: Node) -> str:
    line = content[content.rfind(b"\n", 0, node.start_byte) + 1 : node.start_byte]
    return decode(line[: len(line) - len(line.lstrip())])
