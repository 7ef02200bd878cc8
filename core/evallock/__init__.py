"""Lock the inputs of a C++ patch evaluation, and grade patches against a hidden oracle."""

from evallock.errors import EvallockError

TYPE_CHECKING = False  # Importing `typing` takes as long as all else before a command starts.
if TYPE_CHECKING:
    from evallock.api import Scorer, grade
    from evallock.verdicts import Grade, Outcome, Verdict

__all__ = ["EvallockError", "Grade", "Outcome", "Scorer", "Verdict", "grade"]


def __getattr__(name: str) -> object:
    # Every command imports this package first, before it can catch a Ctrl-C.
    if name not in __all__:
        raise AttributeError(f"module 'evallock' has no attribute '{name}'")
    from importlib import import_module

    module = "api" if name in ("Scorer", "grade") else "verdicts"
    return getattr(import_module(f"evallock.{module}"), name)
