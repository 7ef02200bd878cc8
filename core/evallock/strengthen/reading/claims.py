"""The forms in which an assertion claims something."""

from collections.abc import Callable
from typing import NamedTuple

from tree_sitter import Node

from evallock.strengthen.reading.macros import filled
from evallock.strengthen.reading.nodes import Splice


class Equality(NamedTuple):
    left: Node
    right: Node
    # The claim as a C++ expression, in which {0} and {1} are the two sides.
    test: str = "({0}) == ({1})"
    tolerance: float = 0.0
    # How many bytes of two texts are compared.
    length: Node | None = None


class Truth(NamedTuple):
    operands: tuple[Node, ...]
    # A C++ expression in the operands, which the test needs to be `wanted`.
    test: str = "{0}"
    wanted: bool = True
    # What makes the statement claim the opposite.
    opposite: Splice | None = None


class InnerClaim(NamedTuple):
    """One inside a macro that does work of its own. Its texts are code in the macro's arguments."""

    id: int
    arguments: tuple[Node, ...]
    # Those that the macro does more with than print them.
    operands: tuple[Node, ...]
    test: str
    before: str
    after: str = ""
    # Where it compares the `subject` with an argument that it uses for nothing else.
    subject: str = ""
    expected: Node | None = None
    tolerance: float = 0.0

    def code(self, text: str, code: Callable[[Node], str]) -> str:
        return filled(text, lambda place: code(self.arguments[place]))


Claim = Equality | Truth | InnerClaim


def condition_of(claim: Claim, code: Callable[[Node], str]) -> str:
    """A C++ expression that is true while the claim holds."""
    if isinstance(claim, InnerClaim):
        return claim.code(claim.test, code)
    if isinstance(claim, Equality):
        return f"({claim.test.format(code(claim.left), code(claim.right))})"
    return f"{'' if claim.wanted else '!'}({claim.test.format(*map(code, claim.operands))})"


def sides_of(claim: Claim) -> tuple[Node, ...]:
    return (claim.left, claim.right) if isinstance(claim, Equality) else claim.operands
