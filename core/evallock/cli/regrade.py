"""evallock regrade"""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from evallock.cli.grading_options import add_grading_options, open_grader
from evallock.cli.sampling_options import add_selection_options, show_progress
from evallock.console.output import say
from evallock.experiments.planning import Options
from evallock.experiments.run import plan_regrade, regrade_cases
from evallock.models.client import Traffic
from evallock.project import open_project
from evallock.reports.outline import Warnings, print_blocks
from evallock.reports.run import run_report
from evallock.runs.folder import RunsFolder


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help="the run whose replies to grade; it is kept")
    add_selection_options(parser)
    add_grading_options(parser)


def run(arguments: Namespace) -> int:
    project = open_project(Path.cwd())
    source = RunsFolder.of(project).find(arguments.run)
    plan = plan_regrade(project, source, Options(cases=arguments.cases, id=arguments.id))
    with open_grader(arguments) as grader, show_progress(plan.folders.id, Traffic()) as controls:
        finished = regrade_cases(plan, grader, controls)
    print_blocks(run_report(finished.run.id, finished.samples))
    say(f"See what moved with `evallock flip {source.id} {finished.run.id}`.")
    print_blocks([Warnings(finished.warnings)], sys.stderr)
    return 0
