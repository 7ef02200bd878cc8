"""evallock rank"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from evallock.cli.output_options import add_only_shared_option, add_output_options, show
from evallock.comparison.ranking import rank
from evallock.console.arguments import positive_numbers
from evallock.project.loading import settings_around
from evallock.reports.ranking import ranking_report
from evallock.runs.folder import RunsFolder
from evallock.runs.logs import find_runs


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "runs",
        nargs="+",
        metavar="RUN",
        help="a run's id or folder, or a log of Inspect or promptfoo",
    )
    parser.add_argument(
        "-k",
        type=positive_numbers,
        default=(),
        metavar="K,...",
        help="also give pass@K, the chance that one of K replies passes",
    )
    parser.add_argument(
        "--set-aside",
        action="append",
        default=[],
        metavar="CASE",
        help="leave a case out, like those under [gate.set_aside]",
    )
    add_only_shared_option(parser)
    add_output_options(parser)


def run(arguments: Namespace) -> int:
    root, settings = settings_around(Path.cwd())
    runs = find_runs(RunsFolder.at(root, settings), arguments.runs)
    set_aside = {*settings.gate.set_aside, *arguments.set_aside}
    ranking = rank(runs, arguments.k, settings, set_aside, only_shared=arguments.only_shared)
    show(arguments.form, ranking, ranking_report(ranking))
    return 0
