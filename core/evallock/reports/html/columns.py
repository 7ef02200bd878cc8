"""One run as a page shows it: a cell for each sample, and for each error in place of one."""

from collections.abc import Collection, Iterator, Mapping
from statistics import fmean
from typing import NamedTuple

from msgspec import Struct

from evallock.comparison.flip import tally
from evallock.runs.logs import LoggedRun
from evallock.runs.provenance import reported_models
from evallock.runs.records import Fault, RunInfo, Sample
from evallock.runs.scores import Score, Scores, sample_files
from evallock.runs.store import Run
from evallock.verdicts import Verdict

FAIL, ERROR = "FAIL", "ERROR"


class Mark(NamedTuple):
    """Each has a symbol of its own, so that none is told by colour alone."""

    symbol: str
    meaning: str


_SYMBOLS = {
    "PASS": "✓",
    "OVERFIT": "O",
    "UNFIXED": "U",
    "BROKE_TESTS": "!",
    "FAIL_BOTH": "✕",
    "FAIL_VISIBLE": "V",
    "BAD_PATCH": "B",
    "TAMPERED": "T",
}
MARKS = {
    **{x.value: Mark(_SYMBOLS[x], x.meaning) for x in sorted(Verdict, key=[*_SYMBOLS].index)},
    FAIL: Mark("F", "The sample failed. Its run does not say how."),
    ERROR: Mark("?", "The provider or the machine failed. This counts neither way."),
}


class Cell(NamedTuple):
    repeat: str
    # A key of MARKS.
    mark: str
    # None in a foreign run. Its other keys may quote an oracle, so they are never read.
    record: Sample | Fault | None


class Column(Struct, frozen=True):
    run: Run
    role: str
    info: RunInfo | None
    scores: Scores
    cells: dict[str, list[Cell]]
    samples: list[Sample]
    # By case, for a run that did not record its own.
    tasks_today: Mapping[str, str] = {}

    @property
    def pass_rate(self) -> float:
        return pass_rate(self.scores)

    def pass_rate_over(self, cases: Collection[str]) -> float:
        return pass_rate({case: self.scores[case] for case in cases})

    def task(self, case: str) -> str:
        if self.info is None:
            return self.tasks_today.get(case, "")
        wording = self.info.inputs.wording
        return wording.texts.get(wording.tasks.get(case, ""), "")

    @property
    def graded(self) -> int:
        return sum(map(len, self.scores.values()))

    @property
    def models(self) -> list[str]:
        if isinstance(self.run, LoggedRun):
            return [self.run.part.model]
        return reported_models(self.samples)


def pass_rate(scores: Scores) -> float:
    """Each case counts equally, as in a comparison."""
    return fmean(tally(repeats).rate for repeats in scores.values())


def read_column(run: Run, role: str) -> Column:
    info = run.info()
    # A graded file of another harness's samples has no `info`.
    is_ours = info is not None or run.status() is not None
    samples = list(run.samples()) if is_ours else []
    scores: dict[str, dict[str, Score]] = (
        {} if is_ours else {k: dict(v) for k, v in run.scores().items()}
    )
    records = {(sample.case, str(sample.repeat)): sample for sample in samples}
    for (case, repeat), sample in records.items():
        scores.setdefault(case, {})[repeat] = Score.of(sample.label)
    cells = {
        case: [Cell(k, _mark(score), records.get((case, k))) for k, score in repeats.items()]
        for case, repeats in scores.items()
    }
    for case, cell in _errors(run, is_ours=is_ours):
        if cell.repeat not in scores.get(case, ()):
            cells.setdefault(case, []).append(cell)
            cells[case].sort(key=lambda cell: (len(cell.repeat), cell.repeat))
    return Column(run, role, info, scores, cells, samples)


def _mark(score: Score) -> str:
    if score.passed:
        return Verdict.PASS.value
    return FAIL if score.label in (None, Verdict.PASS) else str(score.label)


def _errors(run: Run, *, is_ours: bool) -> Iterator[tuple[str, Cell]]:
    if isinstance(run, LoggedRun):
        errors = (entry for entry in run.part.entries if entry.score is None)
        yield from ((entry.case, Cell(entry.repeat, ERROR, None)) for entry in errors)
    faults = run.faults() if is_ours else {}
    for path in sample_files(run.folder, ".error"):
        case = path.parent.name
        yield case, Cell(path.stem, ERROR, faults.get(f"{case}/{path.stem}"))
