"""evallock replay"""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from contextlib import suppress
from pathlib import Path

from evallock.cli.grading_options import add_grading_options
from evallock.cli.output_options import add_output_options, show_comparison
from evallock.cli.sampling_options import (
    add_design_options,
    add_seed_option,
    run_plan,
)
from evallock.console.output import explain
from evallock.errors import UNDECIDED
from evallock.experiments.replay import ReplayOptions, plan_replay, run_replay
from evallock.lock.history import History
from evallock.project import open_project
from evallock.project.schema import LARGEST_MARGIN, SMALLEST_MARGIN
from evallock.reports.comparison import replay_summary


def add_arguments(parser: ArgumentParser) -> None:
    old = parser.add_mutually_exclusive_group()
    old.add_argument("--against", metavar="REV", help="use REV's prompt in place of the locked one")
    old.add_argument(
        "--same-prompt",
        action="store_true",
        help="run today's prompt in two orders, to see noise and state that leaks between cases",
    )
    old.add_argument(
        "--model", metavar="NAME", help="compare [models.NAME] with [model], on today's prompt"
    )
    parser.add_argument(
        "--if-changed", action="store_true", help="do nothing when the two prompts are the same"
    )
    margins = parser.add_mutually_exclusive_group()
    margins.add_argument(
        "--margin",
        type=_points,
        metavar="POINTS",
        help="sample until harm shows, or a drop of POINTS is ruled out (default: [gate] margin)",
    )
    margins.add_argument(
        "--no-margin", action="store_true", help="take --repeats samples, whatever [gate] says"
    )
    parser.add_argument(
        "--name-cases",
        action="store_true",
        help="with a margin, go on after harm shows, to find the cases that collapsed",
    )
    add_seed_option(parser)
    add_design_options(parser)
    add_output_options(parser)
    add_grading_options(parser)


def run(arguments: Namespace) -> int:
    project = open_project(Path.cwd())
    options = ReplayOptions(
        cases=arguments.cases,
        repeats=arguments.repeats,
        seed=arguments.seed,
        id=arguments.id,
        against=arguments.against,
        same_prompt=arguments.same_prompt,
        model=arguments.model,
        margin=arguments.margin,
        fixed=arguments.no_margin,
        name_cases=arguments.name_cases,
    )
    plan = plan_replay(project, History(project.root), options)
    if arguments.if_changed and not plan.sides_differ:
        explain(f"Nothing differs from {plan.against}, so there is nothing to replay.")
        return 0
    replay = run_plan(arguments, plan, run_replay)
    if replay is None:
        return 0
    show_comparison(arguments.form, replay, replay_summary(replay))
    return UNDECIDED if replay.is_undecided else int(replay.alarming)


def _points(text: str) -> float:
    with suppress(ValueError):
        if SMALLEST_MARGIN <= float(text) <= LARGEST_MARGIN:
            return float(text)
    raise ArgumentTypeError(
        f"`{text}` is not a number of points from {SMALLEST_MARGIN} to {LARGEST_MARGIN}, such as 10"
    )
