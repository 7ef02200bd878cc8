"""What a page is about, whichever command made the data."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Literal, NamedTuple

from msgspec import Struct, field, structs

from evallock.comparison.flip import ALPHA, Comparison, NothingToCompare, compare
from evallock.comparison.ranking import Ranking, named, rank
from evallock.comparison.runs import compare_runs, require_graded
from evallock.comparison.statistics import Direction, Effect, Stratum, estimate
from evallock.comparison.words import percent
from evallock.errors import UsageError
from evallock.experiments.decisions.paired import Paired
from evallock.experiments.decisions.sequential import tested_cases
from evallock.experiments.results import Blame, Culprit, Replay, read_result
from evallock.project import WorkingTree, load_project
from evallock.project.root import SETTINGS_FILE
from evallock.project.schema import Settings
from evallock.reports.blame import (
    STEP_MEANINGS,
    blame_answer,
    blame_headline,
    blame_report,
    steps_of,
)
from evallock.reports.comparison import (
    comparison_headline,
    comparison_summary,
    interval_scope,
    replay_headline,
    replay_summary,
)
from evallock.reports.html.columns import Column, read_column
from evallock.reports.outline import Block, Bullets, Table, Warnings
from evallock.reports.ranking import best_buy_words, ranking_headline, ranking_report
from evallock.reports.run import run_report
from evallock.runs.folder import RunsFolder
from evallock.runs.logs import find_runs, is_log, log_warnings
from evallock.runs.provenance import reply_warnings, run_warnings, unfinished_warning
from evallock.runs.store import Run
from evallock.runs.wording import PromptEdit, aligned, edits_between
from evallock.text import plural, some_of


class Measured(NamedTuple):
    """`effect` is None for a step that was not made."""

    name: str
    meaning: str
    effect: Effect | None


class Subject(Struct, frozen=True, kw_only=True):
    kind: Literal["run", "comparison", "ranking", "replay", "blame"]
    title: str
    headline: str
    # The best buy or the guilty sentence. It stands above the headline.
    answer: str = ""
    tone: Direction = "inconclusive"
    columns: Sequence[Column]
    # What the command that made the data prints.
    blocks: Sequence[Block]
    effects: Sequence[Measured] = ()
    # Those of the single cases that fresh repeats confirmed.
    case_effects: Sequence[Measured] = ()
    # None where the prompts are not on record.
    edits: Sequence[PromptEdit] | None = None
    # Their files and lines, where a result has them.
    places: Mapping[PromptEdit, tuple[str, int]] = {}
    culprits: Sequence[Culprit] = ()
    helpful: Sequence[Culprit] = ()
    # The drop that a replay set out to rule out, as a share.
    margin: float | None = None
    # The comparison that orders and marks the cases.
    comparison: Comparison | None = None
    # A blame has several in its place: one for each cause, or every step if it names none.
    steps: Mapping[str, Comparison] = {}
    ranking: Ranking | None = None
    set_aside: Collection[str] = ()
    # How many cases the job set out to sample, where that is on record.
    cases_planned: int = 0
    # For their prices.
    settings: Settings = field(default_factory=Settings)

    @property
    def conclusion(self) -> str:
        return f"{self.answer} {self.headline}".strip()

    @property
    def cases_counted(self) -> set[str]:
        """Those that the heading's figures include."""
        if self.ranking:
            return set(self.ranking.cases)
        if steps := [*self.steps.values(), *filter(None, [self.comparison])]:
            return {row.case for step in steps for row in step.tested}
        return {case for column in self.columns for case in column.scores}

    def cases_compared(self, column: Column) -> Collection[str]:
        """Those of a run's cases that the headline is about."""
        tested = self.comparison.tested if self.comparison else ()
        shared = [row.case for row in tested if row.case in column.scores]
        return shared or column.scores.keys()


def subject_named(
    names: Sequence[str],
    runs_folder: Path,
    set_aside: Collection[str],
    locked_model: str | None = None,
    settings: Settings | None = None,
) -> Subject:
    """A name is a run's folder or id, or the file or id of a stored replay or blame."""
    subject = _subject(names, RunsFolder(runs_folder), set_aside)
    known = [x for block in subject.blocks if isinstance(block, Warnings) for x in block.items]
    warnings = Warnings(list(_run_warnings(subject.columns, locked_model, known)))
    return structs.replace(
        subject, blocks=[warnings, *subject.blocks], settings=settings or Settings()
    )


def ranking_subject(
    names: Sequence[str],
    runs_folder: Path,
    ks: Collection[int],
    settings: Settings,
    *,
    only_shared: bool = False,
) -> Subject:
    runs = find_runs(RunsFolder(runs_folder), names)
    ranking = rank(runs, ks, settings, settings.gate.set_aside, only_shared=only_shared)
    by_name = named(runs)
    # Every pair of a long ranking would fill the page, so each run stands against the first.
    gaps = [gap for gap in ranking.differences if gap.run == ranking.rows[0].run]
    return Subject(
        kind="ranking",
        title=plural(len(runs), "run"),
        headline=ranking_headline(ranking),
        answer=best_buy_words(ranking),
        columns=[read_column(by_name[row.run], row.run) for row in ranking.rows],
        blocks=[block for block in ranking_report(ranking) if not isinstance(block, Table)],
        effects=[Measured(gap.run, f"against {gap.against}", gap) for gap in gaps],
        ranking=ranking,
        set_aside=ranking.set_aside,
    )


def with_tasks(subject: Subject, root: Path) -> Subject:
    """A graded file of predictions has no prompts, so its cases show the project's tasks."""
    if not any(column.samples and column.info is None for column in subject.columns):
        return subject
    project = load_project(WorkingTree(root))
    tasks = {
        case.id: project.snapshot.text(case.prompt)
        for case in project.cases.values()
        if case.prompt not in project.secrets
    }
    columns = [structs.replace(x, tasks_today=tasks) if x.samples else x for x in subject.columns]
    return structs.replace(subject, columns=columns)


def _subject(names: Sequence[str], runs_folder: RunsFolder, set_aside: Collection[str]) -> Subject:
    results = [path for name in names if (path := _result_path(name, runs_folder))]
    if results and len(names) > 1:
        raise UsageError(f"{results[0].stem} is a replay or a blame, which has a page to itself.")
    if results:
        result, folder = read_result(results[0]), results[0].absolute().parent
        return (
            _of_replay(result, folder) if isinstance(result, Replay) else _of_blame(result, folder)
        )
    runs = find_runs(runs_folder, names)
    return _of_run(runs[0]) if len(runs) == 1 else _of_runs(runs, set_aside)


def _result_path(name: str, runs_folder: RunsFolder) -> Path | None:
    if runs_folder.folder_named(name):
        return None
    places = (runs_folder.result_path(name), Path(name), Path(f"{name}.json"))
    path = next((path for path in places if path.is_file()), None)
    return None if path is None or is_log(path) else path


def _run_warnings(
    columns: Sequence[Column], locked_model: str | None, known: Collection[str]
) -> Iterator[str]:
    """What `run` said of each, unless the page has it already."""
    runs_with: dict[str, list[str]] = {}
    for column in columns:
        is_locked = column.info is not None and column.info.inputs.model_table is None
        for warning in reply_warnings(column.samples, locked_model if is_locked else None):
            runs_with.setdefault(warning, []).append(column.run.id)
    for warning, runs in runs_with.items():
        if warning not in known:
            yield warning if len(columns) == 1 else f"{some_of(runs)}: {warning}"


def _of_run(run: Run) -> Subject:
    column = _graded(read_column(run, ""))
    size = f"{plural(len(column.scores), 'case')}, {plural(column.graded, 'sample')}"
    warnings = [*log_warnings(run), *run_warnings(run)]
    unfinished = " It is unfinished." if unfinished_warning(run, run.id) else ""
    planned = column.info.inputs.cases if column.info else run.missing()
    facts = run_report(run.id, column.samples) if column.samples else ()
    return Subject(
        kind="run",
        title=run.id,
        headline=f"{run.id} passes {percent(column.pass_rate)} ({size}).{unfinished}",
        columns=[column],
        blocks=[*(block for block in facts if isinstance(block, Bullets)), Warnings(warnings)],
        cases_planned=len({*planned, *column.cells}),
    )


def _of_runs(runs: Sequence[Run], set_aside: Collection[str]) -> Subject:
    """The first run is A and the last is B. Those between show as steps."""
    roles = ["A", *[""] * (len(runs) - 2), "B"]
    columns = [_graded(read_column(run, role)) for run, role in zip(runs, roles, strict=True)]
    comparison = compare_runs(runs[0], runs[-1], set_aside)
    effects = [Measured("B against A", plural(len(comparison.tested), "case"), comparison)]
    if len(columns) > 2:
        # The steps share the risk of a false alarm, or a long series would always show one.
        alpha = ALPHA / (len(columns) - 1)
        effects += [_step(before, after, set_aside, alpha) for before, after in pairwise(columns)]
    return Subject(
        kind="comparison",
        title=f"{runs[0].id} to {runs[-1].id}",
        headline=comparison_headline(comparison),
        tone=comparison.outcome,
        columns=columns,
        blocks=[
            *comparison_summary(comparison),
            Warnings([warning for run in runs[1:-1] for warning in run_warnings(run)]),
        ],
        effects=effects,
        edits=_edits(columns[0], columns[-1]),
        comparison=comparison,
        set_aside=[row.case for row in comparison.rows if row.set_aside],
    )


def _of_replay(replay: Replay, folder: Path) -> Subject:
    experiment = replay.experiment
    a, b = _sides(replay)
    columns, missing = _columns(folder, [(a, experiment.run_a), (b, experiment.run_b)])
    edits: Sequence[PromptEdit] | None = experiment.edits
    if experiment.model_b:  # It may have decode parameters of its own.
        edits = _edits(columns[0], columns[1]) if len(columns) == 2 else None
    overall = Measured("B against A", interval_scope(replay), replay)
    return Subject(
        kind="replay",
        title=experiment.id,
        headline=replay_headline(replay),
        tone="worse" if replay.alarming else replay.outcome,
        columns=columns,
        blocks=[*replay_summary(replay), missing],
        effects=[overall],
        case_effects=_suspects(replay),
        edits=edits,
        places=dict(zip(experiment.edits, experiment.places, strict=False)),
        margin=replay.margin / 100 if replay.margin else None,
        comparison=replay,
        set_aside=experiment.design.set_aside,
        cases_planned=len(tested_cases(experiment.design)),
    )


def _sides(replay: Replay) -> tuple[str, str]:
    if replay.same_prompt:
        return "A", "B"
    model = replay.experiment.model_b
    new = f"[models.{model}]" if model else "the new prompt"
    return f"A: {replay.experiment.against}", f"B: {new}"


def _of_blame(blame: Blame, folder: Path) -> Subject:
    experiment, steps = blame.experiment, steps_of(blame)
    roles = [
        ("Baseline", blame.baseline),
        ("Graded today", blame.run_regraded),
        ("Sampled today", experiment.run_a),
        ("Today's prompt", experiment.run_b),
    ]
    columns, missing = _columns(folder, roles)
    guilty = [step for cause in blame.causes if (step := steps[cause])]
    tone: Direction = "better" if all(step.outcome == "better" for step in guilty) else "worse"
    effects = [
        Measured(f"The {cause}", STEP_MEANINGS[cause], step) for cause, step in steps.items()
    ]
    return Subject(
        kind="blame",
        title=experiment.id,
        headline=blame_headline(blame),
        answer=blame_answer(blame),
        set_aside=experiment.design.set_aside,
        tone=tone if guilty else "inconclusive",
        columns=columns,
        blocks=[*blame_report(blame), missing],
        effects=effects,
        case_effects=_suspects(blame.prompt) if blame.prompt else (),
        edits=experiment.edits,
        places=dict(zip(experiment.edits, experiment.places, strict=False)),
        culprits=blame.culprits,
        helpful=blame.helpful,
        comparison=guilty[0] if guilty else blame.prompt or blame.model or blame.box,
        steps={cause: step for cause in blame.causes or steps if (step := steps[cause])},
    )


def _graded(column: Column) -> Column:
    require_graded(column.run, column.scores)
    return column


def _columns(
    folder: Path, roles: Iterable[tuple[str, str | None]]
) -> tuple[list[Column], Warnings]:
    """A result outlives its runs, which teams often do not commit."""
    columns = [read_column(Run(folder / name), role) for role, name in roles if name]
    missing = [
        f"The run {column.run.id} is not beside this result, so its samples are left out."
        for column in columns
        if not column.scores
    ]
    return [column for column in columns if column.scores], Warnings(missing)


def _step(before: Column, after: Column, set_aside: Collection[str], alpha: float) -> Measured:
    try:
        effect = compare(before.scores, after.scores, set_aside=set_aside, alpha=alpha)
    except NothingToCompare:
        effect = None
    return Measured(after.run.id, f"against {before.run.id}", effect)


def _suspects(paired: Paired) -> list[Measured]:
    """Only fresh repeats measure one case fairly: the main ones chose it for having dropped."""
    return [
        Measured(
            suspect.case,
            "confirmed on fresh repeats",
            estimate([Stratum(suspect.a_tally, suspect.b_tally)], ALPHA),
        )
        for suspect in paired.suspects
        if suspect.case in paired.confirmed and not paired.margin
    ]


def _edits(a: Column, b: Column) -> list[PromptEdit] | None:
    if a.info is None or b.info is None:
        return None
    old, new = aligned(a.info.inputs.wording, b.info.inputs.wording)
    return edits_between(old, new, SETTINGS_FILE, lambda _: 1)
