"""evallock replay"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from evallock.cli.grading_options import add_grading_options
from evallock.cli.output_options import add_output_options, show_comparison
from evallock.cli.sampling_options import (
    add_design_options,
    add_seed_option,
    run_plan,
)
from evallock.console.output import explain
from evallock.experiments.replay import ReplayOptions, plan_replay, run_replay
from evallock.lock.history import History
from evallock.project import open_project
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
    )
    plan = plan_replay(project, History(project.root), options)
    if arguments.if_changed and not plan.sides_differ:
        explain(f"Nothing differs from {plan.against}, so there is nothing to replay.")
        return 0
    replay = run_plan(arguments, plan, run_replay)
    if replay is None:
        return 0
    show_comparison(arguments.form, replay, replay_summary(replay))
    return int(replay.alarming)
