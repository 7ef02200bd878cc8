"""The options of every command that grades."""

from argparse import ArgumentParser, Namespace

from evallock.console.arguments import positive
from evallock.grading import Grader


def add_grading_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "-j", "--jobs", type=positive, metavar="N", help="builds at one time (default: all cores)"
    )
    parser.add_argument(
        "--no-sandbox",
        action="store_true",
        help="build and run patches with no sandbox, so they can reach your files and network",
    )
    parser.add_argument(
        "--scheduler", metavar="ADDRESS", help="grade on the Dask cluster at this address"
    )


def open_grader(arguments: Namespace) -> Grader:
    return Grader(
        sandbox=not arguments.no_sandbox, jobs=arguments.jobs, scheduler=arguments.scheduler
    )
