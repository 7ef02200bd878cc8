"""What the two hooks that build share."""

from evallock.console.output import say
from evallock.host.placement import SCHEDULER_VARIABLE, can_grade


def is_skipped(what: str) -> bool:
    """A teammate who cannot grade must still be able to commit."""
    if not can_grade():
        say(
            (f"Skipped {what}: grading needs Linux. ", "yellow"),
            f"Name a Dask scheduler in {SCHEDULER_VARIABLE}, or commit in a dev container.",
        )
    return not can_grade()
