"""The options and the progress display of the commands that ask a model."""

import sys
import time
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from evallock.cli.grading_options import open_grader
from evallock.console.arguments import positive
from evallock.console.output import explain
from evallock.errors import EvallockError
from evallock.experiments.planning import DEFAULT_REPEATS
from evallock.experiments.sampling.pricing import price_words
from evallock.experiments.sampling.sampler import Controls, Cost, SamplingPlan
from evallock.grading import Grader
from evallock.models.client import Traffic
from evallock.reports.outline import Warnings, print_blocks
from evallock.runs.sample_queue import Progress
from evallock.text import plural

AnyPlan = TypeVar("AnyPlan", bound=SamplingPlan)
AnyResult = TypeVar("AnyResult")

_SECONDS_BETWEEN_LOG_LINES = 15
_DEFAULTS = Traffic()


def add_selection_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--case",
        dest="cases",
        action="append",
        default=[],
        metavar="ID",
        help="only this case, or those that match a glob (may be repeated)",
    )
    parser.add_argument("--id", metavar="RUN", help="the name to store it under, or to resume")


def add_design_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--repeats",
        type=positive,
        metavar="K",
        help=f"samples of each case (default: {DEFAULT_REPEATS}); with a margin, a limit",
    )
    add_selection_options(parser)
    parser.add_argument(
        "--dry-run", action="store_true", help="only count the requests, and estimate their cost"
    )
    add_traffic_options(parser)


def add_seed_option(parser: ArgumentParser) -> None:
    parser.add_argument("--seed", type=int, default=0, help="for the order of the requests")


def add_traffic_options(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("requests")
    for flag, kind, default, what in (
        ("--concurrency", positive, _DEFAULTS.concurrency, "requests at a time"),
        ("--timeout", positive, int(_DEFAULTS.timeout), "seconds to wait for a reply"),
        ("--retries", whole_number, _DEFAULTS.retries, "further tries after a provider fails"),
    ):
        group.add_argument(
            flag, type=kind, default=default, metavar="N", help=f"{what} (default: %(default)s)"
        )
    group.add_argument(
        "--max-requests", type=positive, metavar="N", help="stop after N, retries included"
    )


def whole_number(text: str) -> int:
    if not text.isdecimal():
        raise ArgumentTypeError(f"`{text}` is not a whole number")
    return int(text)


def traffic_from(arguments: Namespace) -> Traffic:
    return Traffic(
        concurrency=arguments.concurrency,
        timeout=arguments.timeout,
        retries=arguments.retries,
        max_requests=arguments.max_requests,
    )


def run_plan(
    arguments: Namespace, plan: AnyPlan, job: Callable[[AnyPlan, Grader, Controls], AnyResult]
) -> AnyResult | None:
    """Say what the plan costs, and do it. None for a dry run."""
    print_blocks([Warnings(plan.warnings)], sys.stderr)
    _announce(plan.folders.id, plan.cost)
    if arguments.max_requests and arguments.max_requests < plan.cost.requests:
        explain(f"--max-requests {arguments.max_requests} is too few to finish in one go.")
    models = (plan.folders.setup.for_model(name).model for name in plan.models)
    if steps := max((x.max_steps for x in models if x.provider == "agent" and x.api), default=0):
        explain(f"Each starts an agent, which may ask the model up to {plural(steps, 'time')}.")
    if arguments.dry_run:
        explain(price_words(plan))
        return None
    traffic = traffic_from(arguments)
    with open_grader(arguments) as grader, show_progress(plan.folders.id, traffic) as controls:
        return job(plan, grader, controls)


def _announce(id_: str, cost: Cost) -> None:
    stored = f" Resuming, with {plural(cost.stored, 'sample')} stored." if cost.stored else ""
    explain(f"{id_}: {plural(cost.requests, 'request')}{cost.extra_clause}.{stored}")


@contextmanager
def show_progress(id_: str, traffic: Traffic) -> Iterator[Controls]:
    """Show progress on standard error, and how to resume if the job stops short."""
    display = _bar if sys.stderr.isatty() else _log_lines
    latest = Progress()

    def report(progress: Progress) -> None:
        nonlocal latest
        latest = progress
        show(progress)

    try:
        with display() as show:
            yield Controls(traffic, report)
    except (KeyboardInterrupt, EvallockError) as stop:
        if latest.done > latest.errors or isinstance(stop, KeyboardInterrupt):
            explain_how_to_resume(id_)
        raise


def explain_how_to_resume(id_: str) -> None:
    explain(
        f"{id_} is unfinished. Every reply so far is kept. "
        f"To go on, repeat the command with --id {id_}."
    )


@contextmanager
def _bar() -> Iterator[Callable[[Progress], None]]:
    from rich import progress as bars
    from rich.console import Console

    columns = bars.BarColumn(), bars.TextColumn("{task.description}"), bars.TimeRemainingColumn()
    with bars.Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("")
        yield lambda now: bar.update(
            task, completed=now.done, total=now.total, description=_words(now)
        )


@contextmanager
def _log_lines() -> Iterator[Callable[[Progress], None]]:
    last, logged, note = time.monotonic(), 0, ""

    def show(progress: Progress) -> None:
        nonlocal last, logged, note
        # An interval narrows with each doubling of the samples, however quickly those come.
        has_narrowed, note = progress.note != note and progress.done >= 2 * logged, progress.note
        if has_narrowed or time.monotonic() - last >= _SECONDS_BETWEEN_LOG_LINES:
            last, logged = time.monotonic(), progress.done
            explain(_words(progress))

    yield show


def _words(progress: Progress) -> str:
    errors = f", {plural(progress.errors, 'error')}" if progress.errors else ""
    if progress.note:
        return f"{plural(progress.done, 'sample')}{errors}: {progress.note}"
    return f"{progress.done} of {progress.total} samples{errors}"
