"""One prompt over the golden set, and the stored replies of a run graded again."""

from dataclasses import dataclass

from msgspec import Struct

from evallock.errors import EvallockError
from evallock.experiments.decisions.draws import Arm, draws_of
from evallock.experiments.planning import DEFAULT_REPEATS, Options
from evallock.experiments.sampling.sampler import (
    Controls,
    ExperimentFolders,
    ModelSampler,
    SamplingPlan,
    open_sampler,
)
from evallock.experiments.sampling.setup import Setup, select_cases
from evallock.grading import Grader
from evallock.project import Project
from evallock.runs.differences import same_sources
from evallock.runs.provenance import drift_warning, unfinished_warning
from evallock.runs.records import Sample
from evallock.runs.store import Run
from evallock.text import some_of

_ONLY = Arm("")


class FinishedRun(Struct, frozen=True):
    run: Run
    samples: list[Sample]
    warnings: list[str]


class TooManyErrors(EvallockError):
    """What is left gives no fair score. It was paid for, so it can still be shown."""

    def __init__(self, message: str, rest: FinishedRun) -> None:
        super().__init__(message)
        self.rest = rest


@dataclass(frozen=True)
class RunPlan(SamplingPlan):
    repeats: int


@dataclass(frozen=True)
class RegradePlan:
    folders: ExperimentFolders
    source: Run
    warnings: list[str]


def plan_run(project: Project, options: Options) -> RunPlan:
    setup = Setup(project, select_cases(project, options.cases), model_table=options.model)
    setup.check_requests()
    repeats = options.repeats or DEFAULT_REPEATS
    draws = draws_of([_ONLY], setup.cases, repeats)

    def finished(folders: ExperimentFolders) -> bool:
        return all(slot.graded for slot in folders.slots(draws))

    if options.id is None:
        folders = ExperimentFolders.choose(setup, "run", repeats, finished)
    else:
        folders = ExperimentFolders(setup, options.id)
    warnings = tuple(drift_warning(folders.id, folders.drift(_ONLY)))
    return RunPlan(folders, folders.cost([_ONLY], repeats), repeats, warnings=warnings)


def run_cases(plan: RunPlan, grader: Grader, controls: Controls) -> FinishedRun:
    with open_sampler(plan.folders, grader, controls) as sampler:
        sampler.sample(draws_of([_ONLY], plan.folders.setup.cases, plan.repeats))
        return _finished(plan.folders, sampler, [])


def plan_regrade(project: Project, run: Run, options: Options) -> RegradePlan:
    info = run.info()
    if info is None:
        raise EvallockError(f"evallock did not make {run.id}, so it has no replies to regrade.")
    answered = {answer.case for answer in run.answers()} & info.inputs.cases.keys()
    cases = [case for case in select_cases(project, options.cases) if case in answered]
    if not cases:
        raise EvallockError(f"{run.id} has no reply to any of these cases.")
    # No model is asked, but a project may have only named ones.
    table = None if project.settings.model else next(iter(project.settings.models), None)
    setup = Setup(project, cases, model_table=table)
    if options.id is None:
        folders = ExperimentFolders.choose(
            setup, "regrade", run.id, lambda folders: folders.folder(_ONLY).exists()
        )
    else:
        folders = ExperimentFolders(setup, options.id)
    today = setup.inputs().cases
    stale = [case for case in cases if not same_sources(today[case], info.inputs.cases[case])]
    warnings = [f"The replies were written for other sources of {some_of(stale)}."] if stale else []
    return RegradePlan(folders, run, [*unfinished_warning(run, run.id), *warnings])


def regrade_cases(plan: RegradePlan, grader: Grader, controls: Controls) -> FinishedRun:
    """Make a new run of the same replies under today's box. The model is not asked."""
    with open_sampler(plan.folders, grader, controls, plan.source) as sampler:
        sampler.regrade(_ONLY.name, plan.folders.setup.cases)
        return _finished(plan.folders, sampler, plan.warnings)


def _finished(
    folders: ExperimentFolders, sampler: ModelSampler, warnings: list[str]
) -> FinishedRun:
    run = Run(folders.folder(_ONLY))
    drift = drift_warning(run.id, run.drift())
    warnings = [*warnings, *drift, *sampler.warnings(_ONLY)]
    finished = FinishedRun(run, sampler.samples(_ONLY), warnings)
    if shortfall := sampler.shortfall(_ONLY):
        raise TooManyErrors(str(sampler.shortfall_error(shortfall)), finished)
    return finished
