"""The runs folder as an editor lists it: runs, replays and blames, and each case's latest rate."""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from statistics import fmean
from typing import Literal

from msgspec import Struct, structs

from evallock.comparison.flip import tally
from evallock.comparison.words import percent
from evallock.editing.wording import error_for_editor
from evallock.errors import EvallockError, UsageError
from evallock.experiments.results import Blame, Result, results_in
from evallock.project import Project
from evallock.reports.blame import blame_headline
from evallock.reports.comparison import replay_headline
from evallock.runs.documents import read_document
from evallock.runs.folder import RunsFolder
from evallock.runs.scores import Scores
from evallock.runs.store import INFO_FILE, Run
from evallock.text import plural, printable


class RunEntry(Struct, frozen=True):
    id: str
    kind: Literal["run", "replay", "blame"]
    # UTC, in ISO 8601.
    when: str
    summary: str
    baseline: bool = False
    alarming: bool = False
    # The runs that a replay or a blame made.
    runs: tuple["RunEntry", ...] = ()


class SampleEntry(Struct, frozen=True):
    case: str
    repeat: str
    verdict: str
    passed: bool


class CaseRate(Struct, frozen=True):
    run: str
    passed: int
    total: int


class _Started(Struct):
    started: str


class RunCatalog:
    """A run is read again only when a folder of it has changed."""

    def __init__(self) -> None:
        self._read: dict[Path, tuple[object, str, Scores]] = {}
        # Of the run that was read last.
        self.seconds_to_read = 0.0

    def entries(self, project: Project) -> list[RunEntry]:
        """The latest first."""
        folder, baseline = RunsFolder.of(project), project.lock and project.lock.baseline_run_id
        runs = {run.id: self._entry(run, run.id == str(baseline)) for run in _runs_in(folder)}
        results = [_result_entry(result, runs) for result in results_in(folder)]
        owned = {run.id for result in results for run in result.runs}
        own = (run for run in runs.values() if run.id not in owned)
        return sorted([*results, *own], key=lambda entry: entry.when, reverse=True)

    def rates(self, project: Project) -> dict[str, CaseRate]:
        """Runs of an old prompt or of old replies, made only for comparison, do not count."""
        folder = RunsFolder.of(project)
        rates: dict[str, CaseRate] = {}
        old = {name for result in results_in(folder) for name in _old_sides(result)}
        dated = []
        for run in _runs_in(folder):
            with suppress(EvallockError):
                dated += [(*self._dated_scores(run), run.id)] * (run.id not in old)
        for _, scores, run_id in sorted(dated, key=lambda each: each[0]):
            rates |= {case: CaseRate(run_id, *tally(each)) for case, each in scores.items()}
        return rates

    def samples(self, run: Run) -> list[SampleEntry]:
        return [
            SampleEntry(
                case, repeat, score.label or ("pass" if score.passed else "fail"), score.passed
            )
            for case, repeats in self._dated_scores(run)[1].items()
            for repeat, score in repeats.items()
        ]

    def _entry(self, run: Run, is_baseline: bool) -> RunEntry:
        try:
            when, scores = self._dated_scores(run)
        except EvallockError as error:
            return RunEntry(run.id, "run", "", error_for_editor(error), is_baseline, True)
        return RunEntry(run.id, "run", when, score_words(scores), is_baseline)

    def _dated_scores(self, run: Run) -> tuple[str, Scores]:
        stamp = sorted((entry.name, entry.stat().st_mtime_ns) for entry in os.scandir(run.folder))
        if run.folder not in self._read or self._read[run.folder][0] != stamp:
            started = time.thread_time()
            self._read[run.folder] = stamp, _started(run), run.scores()
            self.seconds_to_read = time.thread_time() - started
        return self._read[run.folder][1:]


def run_named(project: Project, run_id: str) -> Run:
    """Unlike the command line, an editor names a run only by its id."""
    folder = RunsFolder.of(project)
    if run_id != Path(run_id).name or not folder.run(run_id).folder.is_dir():
        raise UsageError(f"there is no run `{run_id}` in {project.settings.paths.runs}/.")
    return folder.run(run_id)


def score_words(scores: Scores) -> str:
    if not scores:
        return "no graded sample"
    rate = fmean(tally(repeats).rate for repeats in scores.values())
    samples = plural(sum(map(len, scores.values())), "sample")
    return f"{percent(rate)} ({plural(len(scores), 'case')}, {samples})"


def _runs_in(folder: RunsFolder) -> list[Run]:
    """`RunsFolder.runs` lists every sample, which this would do at each look."""
    folders = sorted(folder.path.glob("[!.]*/"))
    return [Run(path) for path in folders if any(path.glob("[!.]*/[!.]*.json"))]


def _started(run: Run) -> str:
    with suppress(EvallockError):  # A foreign run.
        return read_document(run.folder / INFO_FILE, _Started).started
    return datetime.fromtimestamp(run.folder.stat().st_mtime, UTC).isoformat()


def _result_entry(result: Result, runs: dict[str, RunEntry]) -> RunEntry:
    experiment = result.experiment
    names = [experiment.run_a, experiment.run_b]
    entry = RunEntry(experiment.id, "replay", experiment.finished, "")
    if isinstance(result, Blame):
        names.insert(0, result.run_regraded)
        entry = structs.replace(entry, kind="blame", alarming=bool(result.causes))
        summary = blame_headline(result)
    else:
        entry, summary = structs.replace(entry, alarming=result.alarming), replay_headline(result)
    own = tuple(runs[name] for name in names if name in runs)
    return structs.replace(entry, summary=printable(summary), runs=own)


def _old_sides(result: Result) -> Iterator[str | None]:
    experiment = result.experiment
    if experiment.model_b:
        yield experiment.run_b
    elif experiment.edits:
        yield experiment.run_a
    if isinstance(result, Blame):
        yield result.run_regraded
