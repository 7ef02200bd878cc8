"""evallock run"""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from evallock.cli.grading_options import add_grading_options
from evallock.cli.sampling_options import add_design_options, run_plan
from evallock.experiments.planning import Options
from evallock.experiments.run import TooManyErrors, plan_run, run_cases
from evallock.project import open_project
from evallock.reports.outline import Warnings, print_blocks
from evallock.reports.run import run_details, run_report


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--model", metavar="NAME", help="sample [models.NAME] in place of [model]")
    add_design_options(parser)
    add_grading_options(parser)


def run(arguments: Namespace) -> int:
    options = Options(
        cases=arguments.cases, repeats=arguments.repeats, id=arguments.id, model=arguments.model
    )
    plan = plan_run(open_project(Path.cwd()), options)
    try:
        finished = run_plan(arguments, plan, run_cases)
    except TooManyErrors as error:
        if error.rest.samples:
            print_blocks(
                [*run_details(error.rest.samples), Warnings(error.rest.warnings)], sys.stderr
            )
        raise
    if finished is None:
        return 0
    print_blocks(run_report(finished.run.id, finished.samples))
    print_blocks([Warnings(finished.warnings)], sys.stderr)
    return 0
