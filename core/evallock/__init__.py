"""Lock the inputs of a C++ patch evaluation, and grade patches against a hidden oracle."""

from typing import TYPE_CHECKING

from evallock.errors import EvallockError
from evallock.verdicts import Grade, Outcome, Verdict

if TYPE_CHECKING:
    from evallock.api import Scorer, grade

__all__ = ["EvallockError", "Grade", "Outcome", "Scorer", "Verdict", "grade"]


def __getattr__(name: str) -> object:
    # Every command imports this package, and most of them do not need the grader.
    if name not in ("Scorer", "grade"):
        raise AttributeError(f"module 'evallock' has no attribute '{name}'")
    from evallock import api

    return getattr(api, name)
