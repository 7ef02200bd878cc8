"""evallock flip"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from evallock.cli.output_options import add_output_options, show_comparison
from evallock.comparison.runs import compare_runs
from evallock.project.loading import settings_around
from evallock.reports.comparison import comparison_summary
from evallock.runs.folder import RunsFolder


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("a", metavar="A_DIR", help="the earlier run: its folder, or its id")
    parser.add_argument("b", metavar="B_DIR", help="the later run")
    parser.add_argument(
        "--gate", action="store_true", help="exit 1 when the test finds that B is worse"
    )
    parser.add_argument(
        "--set-aside",
        action="append",
        default=[],
        metavar="CASE",
        help="keep a case out of the test, like those under [gate.set_aside]",
    )
    add_output_options(parser)


def run(arguments: Namespace) -> int:
    # Comparing runs needs no project, and no sound cases.
    root, settings = settings_around(Path.cwd())
    a, b = map(RunsFolder.at(root, settings).find, (arguments.a, arguments.b))
    comparison = compare_runs(a, b, {*settings.gate.set_aside, *arguments.set_aside})
    show_comparison(arguments.form, comparison, comparison_summary(comparison))
    return int(arguments.gate and comparison.outcome == "worse")
