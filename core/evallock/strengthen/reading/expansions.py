"""The claims inside a macro, told in terms of the arguments of one call."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from tree_sitter import Node

from evallock.strengthen.reading.claims import (
    Claim,
    Equality,
    InnerClaim,
    Truth,
    condition_of,
    sides_of,
)
from evallock.strengthen.reading.flow import assigned
from evallock.strengthen.reading.macros import ARGUMENT
from evallock.strengthen.reading.nodes import (
    arguments,
    bare,
    callee,
    calls_in,
    descendants,
    field,
    operator_of,
    parts,
    text_of,
)

_PRINTING = re.compile(r"f?printf|f?puts|fflush|note|INFO|CAPTURE|SCOPED_TRACE")


class _Inside(NamedTuple):
    claim: Claim
    # The steps since the claim before it.
    steps: list[Node]


class Expansion:
    def __init__(self, steps: Sequence[Node], read: Callable[[Node], list[Claim] | None]) -> None:
        self.text = " ".join(map(text_of, steps))
        self._inside: list[_Inside] = []
        self._rest: list[Node] = []
        # The variables that only hold an argument.
        self._places: dict[str, int] = {}
        self._is_readable = True
        for step in steps:
            if claims := read(step):
                self._is_readable &= "ERROR" not in (x.type for x in parts(step))
                for claim in claims:
                    self._inside.append(_Inside(claim, self._rest))
                    self._rest = []
            elif not (parts(step) and _PRINTING.fullmatch(callee(parts(step)[0]))):
                self._rest.append(step)
                self._is_readable &= not any(_is_out_of_sight(x, read) for x in descendants(step))
                for name, value in assigned(step).items():
                    if value and (place := self._place(value)) is not None:
                        self._places[name] = place
        self._work = [*(x for each in self._inside for x in each.steps), *self._rest]

    def subtracted(self) -> list[int] | None:
        """The two arguments, if all that it does is to see how far apart they are."""
        calls = [call for step in self._work for call in calls_in(step)]
        calls += [
            call for claim, _ in self._inside for x in sides_of(claim) for call in calls_in(x)
        ]
        if len(calls) == 1 and re.fullmatch("fabs[fl]?", callee(calls[0])) and self._inside:
            sides = [x for y in arguments(calls[0]) if operator_of(y) == "-" for x in parts(y)]
            places = [place for side in sides if (place := self._place(side)) is not None]
            return places if len(places) == 2 else None
        return None

    def claims(
        self, call: Node, of_condition: Callable[[Node, bool], list[Claim]]
    ) -> list[Claim] | None:
        if not self._inside or not self._is_readable:
            return None
        given, only = arguments(call), self._inside[0].claim
        places = [place for x in sides_of(only) if (place := self._place(x)) is not None]
        is_direct = len(self._inside) == 1 and not any(map(calls_in, self._work))
        if is_direct and isinstance(only, Equality) and len(places) == 2 and not only.length:
            return [only._replace(left=given[places[0]], right=given[places[1]])]
        if is_direct and isinstance(only, Truth) and places and only.test == "{0}":
            return of_condition(given[places[0]], only.wanted)
        return [*self._inner_claims(call)]

    def _inner_claims(self, call: Node) -> Iterator[InnerClaim]:
        given = tuple(arguments(call))
        nodes = [*self._work, *(x for claim, _ in self._inside for x in sides_of(claim))]
        used = {place for node in nodes for place in self._places_in(node)}
        operands = tuple(given[place] for place in sorted(used))
        inputs = {x for step in self._work for y in calls_in(step) for x in self._places_in(y)}
        inputs |= {
            place
            for step in self._work
            if self._places.keys().isdisjoint(assigned(step))
            for place in map(int, ARGUMENT.findall(text_of(step)))
        }
        for index, (claim, steps) in enumerate(self._inside):
            before = " ".join(map(text_of, steps))
            after = " ".join(map(text_of, self._rest)) * (index + 1 == len(self._inside))
            test = condition_of(claim, text_of)
            pairs: list[tuple[str, Node | None]] = []
            if isinstance(claim, InnerClaim):
                before += claim.code(claim.before, text_of)
                after = claim.code(claim.after, text_of) + after
                pairs = [(claim.code(claim.subject, text_of), claim.expected)]
                inputs |= {
                    x for y in claim.operands if y != claim.expected for x in self._places_in(y)
                } - {self._place(x.expected) for x, _ in self._inside if isinstance(x, InnerClaim)}
            elif isinstance(claim, Equality) and not claim.length:
                pairs = [(text_of(claim.left), claim.right), (text_of(claim.right), claim.left)]
            inner = InnerClaim(call.start_byte + index, given, operands, test, before, after)
            for subject, other in pairs[::-1]:
                place = self._place(other)
                taken = {*inputs, *map(int, ARGUMENT.findall(subject))}
                if place is not None and place not in taken and not isinstance(claim, Truth):
                    inner = inner._replace(
                        subject=subject, expected=given[place], tolerance=claim.tolerance
                    )
            yield inner

    def _place(self, node: Node | None) -> int | None:
        """Which argument it is, inside any brackets and casts."""
        while node and (node := bare(node)).type == "cast_expression":
            node = field(node, "value")
        text = text_of(node) if node else ""
        # With no compiler, `(double)(x) - y` may read as a call.
        found = re.fullmatch(rf"(?:\([\w ]+\))?\(*{ARGUMENT.pattern}\)*", text)
        return int(found[1]) if found else self._places.get(text)

    def _places_in(self, node: Node) -> set[int]:
        places = (self._place(x) for x in descendants(node) if not x.children)
        return {place for place in places if place is not None}


def _is_out_of_sight(node: Node, read: Callable[[Node], list[Claim] | None]) -> bool:
    """A probe could not tell what such a part of a step claims."""
    is_a_jump = node.type in ("return_statement", "goto_statement", "break_statement")
    return is_a_jump or node.is_error or node.is_missing or read(node) is not None
