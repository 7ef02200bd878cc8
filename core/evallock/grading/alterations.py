"""Small changes to a reference fix that are to be tried in one build, and what came of them."""

from msgspec import Struct


class Alteration(Struct, frozen=True):
    """Offsets are in bytes, in the file as the reference leaves it."""

    path: str
    start: int
    end: int
    replacement: str


class Alterations(Struct, frozen=True):
    # The files as the reference leaves them.
    texts: dict[str, str]
    each: tuple[Alteration, ...]
    # The lines of which it is asked whether any test reaches them.
    watched: dict[str, frozenset[int]]


class SwitchResults(Struct, frozen=True):
    """An alteration that is missing here could not be settled, and needs a grade of its own."""

    # By its place in the list: whether the oracle passes with it.
    passes: dict[int, bool] = {}
    # Those that no test reaches.
    idle: frozenset[int] = frozenset()
    # Of the watched lines that have a statement, whether a test reaches each. None is unknown.
    reached: dict[tuple[str, int], bool] | None = None
