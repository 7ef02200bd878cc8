"""evallock blame"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from evallock.cli.grading_options import add_grading_options
from evallock.cli.output_options import add_output_options, show
from evallock.cli.sampling_options import (
    add_design_options,
    add_seed_option,
    run_plan,
    whole_number,
)
from evallock.experiments.blame import BlameOptions, plan_blame, run_blame
from evallock.project import open_project
from evallock.reports.blame import blame_report


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--budget",
        type=whole_number,
        metavar="N",
        help="requests for finding the sentence to blame (default: up to twice the replay's)",
    )
    add_seed_option(parser)
    add_design_options(parser)
    add_output_options(parser)
    add_grading_options(parser)


def run(arguments: Namespace) -> int:
    options = BlameOptions(
        cases=arguments.cases,
        repeats=arguments.repeats,
        seed=arguments.seed,
        id=arguments.id,
        budget=arguments.budget,
    )
    plan = plan_blame(open_project(Path.cwd()), options)
    blame = run_plan(arguments, plan, run_blame)
    if blame is None:
        return 0
    show(arguments.form, blame, blame_report(blame))
    return int(bool(blame.causes))
