"""evallock flip"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from evallock.cli.output_options import add_output_options, show_comparison
from evallock.comparison.runs import compare_runs
from evallock.console.output import explain
from evallock.errors import UNDECIDED, UsageError
from evallock.project.loading import settings_around
from evallock.reports.comparison import comparison_summary
from evallock.runs.folder import RunsFolder
from evallock.runs.logs import find_runs
from evallock.text import some_of


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "a", metavar="A", help="the earlier run: its id or folder, or a log of Inspect or promptfoo"
    )
    parser.add_argument("b", metavar="B", nargs="?", help="the later run, unless A holds both")
    parser.add_argument(
        "--gate",
        action="store_true",
        help="exit 1 if B is worse, or else 75 if a run was cut short",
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
    names = [name for name in (arguments.a, arguments.b) if name is not None]
    runs = find_runs(RunsFolder.at(root, settings), names)
    if len(runs) != 2:
        advice = "Name a second." if len(runs) < 2 else "Choose in a log with FILE#NAME."
        found = some_of([run.id for run in runs], 20)
        raise UsageError(f"flip compares two runs, and got {len(runs)}: {found}. {advice}")
    a, b = runs
    set_aside = {*settings.gate.set_aside, *arguments.set_aside}
    comparison = compare_runs(a, b, set_aside)
    show_comparison(arguments.form, comparison, comparison_summary(comparison))
    if not arguments.gate:
        return 0
    if comparison.outcome == "worse":
        return 1
    if short := [run.id for run in runs if run.was_cut_short(set_aside)]:
        explain(f"The gate is undecided until {some_of(short)} has all its samples.")
        return UNDECIDED
    return 0
