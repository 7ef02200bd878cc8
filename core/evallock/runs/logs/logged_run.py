"""A run that was read from a log. A log's texts may quote its tests, so it keeps only results."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Self

from evallock.runs.costs import Usage
from evallock.runs.scores import Score, Scores
from evallock.runs.store import Run
from evallock.text import plural, some_of


class LoggedSample(NamedTuple):
    case: str
    repeat: str
    # None for an error, which counts neither way.
    score: Score | None
    usage: Usage


class LogPart(NamedTuple):
    """One run in a log. `FILE#name` chooses it, and so do its other names."""

    name: str
    other_names: Sequence[str]
    model: str
    entries: Sequence[LoggedSample]
    # Each continues a sentence that starts with the run's id.
    warnings: Sequence[str]
    # By case, a hash of what was asked, where a case's name does not show it.
    questions: Mapping[str, str] = {}
    is_finished: bool = True


class LoggedRun(Run):
    """Its folder is a name beside the log, and does not exist. So it is like any foreign run."""

    part: LogPart
    # Stands for the file in the run's id.
    title: str

    @classmethod
    def of(cls, place: Path, part: LogPart, title: str) -> Self:
        run = cls(place)
        run.part, run.title = part, title
        return run

    @property
    def id(self) -> str:
        return self.title if self.folder.name.endswith("#") else f"{self.title}#{self.part.name}"

    def scores(self) -> Scores:
        scores: dict[str, dict[str, Score]] = {}
        for entry in self.part.entries:
            if entry.score is not None:
                scores.setdefault(entry.case, {})[entry.repeat] = entry.score
        return scores

    def was_cut_short(self, set_aside: Collection[str]) -> bool:
        return not self.part.is_finished or super().was_cut_short(set_aside)

    def cases_lost_to_errors(self) -> list[str]:
        return sorted({entry.case for entry in self.part.entries} - self.scores().keys())

    def fault_count(self) -> int:
        return sum(entry.score is None for entry in self.part.entries)


def log_warnings(*runs: Run) -> list[str]:
    logged = [run for run in runs if isinstance(run, LoggedRun)]
    own = [f"{run.id} {warning}" for run in logged for warning in run.part.warnings]
    return [*own, *_other_questions([run for run in logged if run.part.questions])]


def _other_questions(runs: Sequence[LoggedRun]) -> Iterator[str]:
    """Inspect numbers the samples that have no id, so one number may stand for two problems."""
    for run in runs[1:]:
        first = runs[0].part.questions
        if cases := [x for x, asked in run.part.questions.items() if first.get(x, asked) != asked]:
            yield (
                f"{run.id} and {runs[0].id} have different inputs or targets under the same id in "
                f"{plural(len(cases), 'case')}: {some_of(sorted(cases))}. Unless you reworded "
                "those, the comparison pairs different problems. Give each sample its own id."
            )
