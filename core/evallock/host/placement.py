"""Where patches are built: on this machine, or on the Dask cluster that the user has named."""

import os
import sys

SCHEDULER_VARIABLE = "EVALLOCK_SCHEDULER"


def named_scheduler() -> str | None:
    return os.environ.get(SCHEDULER_VARIABLE, "").strip() or None


def name_scheduler(address: str) -> None:
    """For the rest of this process. An empty address means this machine."""
    os.environ[SCHEDULER_VARIABLE] = address


def builds_here() -> bool:
    """If not, this machine's compiler has no bearing on any verdict."""
    return sys.platform == "linux" and named_scheduler() is None


def can_grade() -> bool:
    return builds_here() or named_scheduler() is not None
