"""The options of every command that grades."""

from argparse import Action, ArgumentParser, Namespace

from evallock.cli.fetching_options import add_fetching_options
from evallock.console.arguments import positive
from evallock.grading import Grader
from evallock.host.placement import SCHEDULER_VARIABLE, name_scheduler


class _NameScheduler(Action):
    """Takes effect at once, since a run records its compiler before it opens a grader."""

    def __call__(
        self, parser: ArgumentParser, arguments: Namespace, address: object, flag: object = None
    ) -> None:
        arguments.scheduler = address
        name_scheduler(str(address))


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
        "--all-tests",
        action="store_true",
        help="in a repository case, run every listed test, even once the verdict is known",
    )
    parser.add_argument(
        "--scheduler",
        action=_NameScheduler,
        metavar="ADDRESS",
        help=f"grade on the Dask cluster at this address (default: ${SCHEDULER_VARIABLE})",
    )
    add_fetching_options(parser)


def open_grader(arguments: Namespace) -> Grader:
    return Grader(
        sandbox=not arguments.no_sandbox,
        jobs=arguments.jobs,
        scheduler=arguments.scheduler,
        every_test=arguments.all_tests,
    )
