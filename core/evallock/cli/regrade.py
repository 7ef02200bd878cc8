"""evallock regrade"""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path

from evallock.cli.grading_options import add_grading_options, open_grader
from evallock.cli.sampling_options import add_selection_options, show_progress
from evallock.console.output import say
from evallock.errors import EvallockError
from evallock.experiments.planning import Options
from evallock.experiments.run import FinishedRun, plan_regrade, regrade_cases
from evallock.experiments.samples_file import SamplesRun, samples_of_run
from evallock.experiments.sampling.setup import select_cases
from evallock.grading.batch import Ungraded
from evallock.models.client import Traffic
from evallock.project import open_project
from evallock.reports.grades import with_progress
from evallock.reports.outline import Warnings, print_blocks
from evallock.reports.run import run_report
from evallock.runs.folder import RunsFolder
from evallock.runs.records import Sample
from evallock.runs.store import Run
from evallock.text import plural, some_of


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help="the run whose replies to grade; it is kept")
    add_selection_options(parser)
    add_grading_options(parser)


def run(arguments: Namespace) -> int:
    project = open_project(Path.cwd())
    source = RunsFolder.of(project).find(arguments.run)
    if handed_in := samples_of_run(source, select_cases(project, arguments.cases)):
        finished = _regrade_samples(SamplesRun(project, handed_in, arguments.id), arguments)
    else:
        plan = plan_regrade(project, source, Options(cases=arguments.cases, id=arguments.id))
        with (
            open_grader(arguments) as grader,
            show_progress(plan.folders.id, Traffic()) as controls,
        ):
            finished = regrade_cases(plan, grader, controls)
    print_blocks(run_report(finished.run.id, finished.samples))
    say(_what_moved(source, finished.samples))
    say(f"See what moved with `evallock flip {source.id} {finished.run.id}`.")
    print_blocks([Warnings(finished.warnings)], sys.stderr)
    return 0


def _regrade_samples(samples: SamplesRun, arguments: Namespace) -> FinishedRun:
    with open_grader(arguments) as grader:
        results = list(with_progress(samples.graded(grader), len(samples)))
    if ungraded := [result for result in results if isinstance(result, Ungraded)]:
        raise EvallockError(
            f"{plural(len(ungraded), 'sample')} of {samples.run.id} could not be graded. "
            f"{ungraded[0].patch}: {ungraded[0].error}"
        )
    return FinishedRun(samples.run, list(samples.run.samples()), samples.warnings())


def _what_moved(source: Run, samples: Sequence[Sample]) -> str:
    before = {(sample.case, sample.repeat): sample.verdict for sample in source.samples()}
    moved = [x for x in samples if before.get((x.case, x.repeat), x.verdict) != x.verdict]
    lost = [f"{sample.case}/{sample.repeat}" for sample in moved if sample.verdict == "fail"]
    names = f" ({some_of(lost)})" if lost else ""
    return f"Passes lost since {source.id}: {len(lost)}{names}. Gained: {len(moved) - len(lost)}."
