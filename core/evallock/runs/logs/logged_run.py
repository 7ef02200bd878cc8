"""A run that was read from a log. A log's texts may quote its tests, so it keeps only results."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Self

from evallock.runs.costs import Usage
from evallock.runs.scores import Score, Scores
from evallock.runs.store import Run


class Entry(NamedTuple):
    case: str
    repeat: str
    # None for an error, which counts neither way.
    score: Score | None
    usage: Usage


class Part(NamedTuple):
    """One run in a log. `FILE#name` chooses it, and so do its other names."""

    name: str
    other_names: Sequence[str]
    model: str
    entries: Sequence[Entry]
    # Each continues a sentence that starts with the run's id.
    warnings: Sequence[str]


class LoggedRun(Run):
    """Its folder is a name beside the log, and does not exist. So it is like any foreign run."""

    part: Part

    @classmethod
    def of(cls, place: Path, part: Part) -> Self:
        run = cls(place)
        run.part = part
        return run

    @property
    def id(self) -> str:
        file, _, name = self.folder.name.rpartition("#")
        return Path(file).stem + (f"#{self.part.name}" if name else "")

    def scores(self) -> Scores:
        scores: dict[str, dict[str, Score]] = {}
        for entry in self.part.entries:
            if entry.score is not None:
                scores.setdefault(entry.case, {})[entry.repeat] = entry.score
        return scores

    def fault_count(self) -> int:
        return sum(entry.score is None for entry in self.part.entries)


def log_warnings(*runs: Run) -> list[str]:
    logged = [run for run in runs if isinstance(run, LoggedRun)]
    return [f"{run.id} {warning}" for run in logged for warning in run.part.warnings]
