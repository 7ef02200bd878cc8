"""One prompt over the golden set, and the stored replies of a run graded again."""

from dataclasses import dataclass

from msgspec import Struct

from evallock.errors import EvallockError
from evallock.experiments.conclusion import Options
from evallock.experiments.lab import Controls, Lab, Plan, Shelf, open_lab
from evallock.experiments.setup import Setup, select_cases
from evallock.experiments.trials import Arm, draws_of
from evallock.grading import Grader
from evallock.project import Project
from evallock.runs.records import Sample
from evallock.runs.store import Run
from evallock.text import some_of

_ONLY = Arm("")


class Finished(Struct, frozen=True):
    run: Run
    samples: list[Sample]
    warnings: list[str]


@dataclass(frozen=True)
class RunPlan(Plan):
    repeats: int


@dataclass(frozen=True)
class RegradePlan:
    shelf: Shelf
    source: Run
    warnings: list[str]


def plan_run(project: Project, options: Options) -> RunPlan:
    setup = Setup(project, select_cases(project, options.cases))
    setup.check_requests()
    repeats = options.repeats
    draws = draws_of([_ONLY], setup.cases, repeats)

    def finished(shelf: Shelf) -> bool:
        return all(slot.graded for slot in shelf.slots(draws))

    if options.id is None:
        shelf = Shelf.choose(setup, "run", repeats, finished)
    else:
        shelf = Shelf(setup, options.id)
    return RunPlan(shelf, shelf.cost([_ONLY], repeats), repeats)


def run_cases(plan: RunPlan, grader: Grader, controls: Controls) -> Finished:
    with open_lab(plan.shelf, grader, controls) as lab:
        lab.sample(draws_of([_ONLY], plan.shelf.setup.cases, plan.repeats))
        return _finished(plan.shelf, lab, [])


def plan_regrade(project: Project, run: Run, options: Options) -> RegradePlan:
    info = run.info()
    if info is None:
        raise EvallockError(f"evallock did not make {run.id}, so it has no replies to regrade.")
    answered = {answer.case for answer in run.answers()} & info.inputs.cases.keys()
    cases = [case for case in select_cases(project, options.cases) if case in answered]
    if not cases:
        raise EvallockError(f"{run.id} has no reply to any of these cases.")
    setup = Setup(project, cases)
    if options.id is None:
        shelf = Shelf.choose(setup, "regrade", run.id, lambda shelf: shelf.folder(_ONLY).exists())
    else:
        shelf = Shelf(setup, options.id)
    today = setup.inputs().cases
    stale = [case for case in cases if today[case].sources != info.inputs.cases[case].sources]
    warnings = [f"The replies were written for other sources of {some_of(stale)}."] if stale else []
    return RegradePlan(shelf, run, warnings)


def regrade_cases(plan: RegradePlan, grader: Grader, controls: Controls) -> Finished:
    """Make a new run of the same replies under today's box. The model is not asked."""
    with open_lab(plan.shelf, grader, controls, plan.source) as lab:
        lab.regrade(_ONLY.name, plan.shelf.setup.cases)
        return _finished(plan.shelf, lab, plan.warnings)


def _finished(shelf: Shelf, lab: Lab, warnings: list[str]) -> Finished:
    if shortfall := lab.shortfall(_ONLY):
        raise lab.explained(shortfall)
    samples = [lab.job.samples[slot] for slot in sorted(lab.job.samples)]
    return Finished(Run(shelf.folder(_ONLY)), samples, [*warnings, *lab.warnings(_ONLY)])
