"""evallock.replay and evallock.blame. Both cost money, so both ask first."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from evallock.errors import UsageError
from evallock.text import plural
from evallock_server.commands.arguments import Experiment
from evallock_server.commands.request import Request
from evallock_server.jobs import BackgroundJob

if TYPE_CHECKING:
    from evallock.experiments.results import Blame, Replay
    from evallock.experiments.sampling.sampler import Controls, Cost
    from evallock.grading import Grader
    from evallock.runs.sample_queue import Progress

T = TypeVar("T")


async def replay(request: Request, arguments: Experiment) -> "Replay":
    from evallock.experiments.replay import ReplayOptions, plan_replay, run_replay
    from evallock.reports.comparison import replay_headline

    session, project = await request.fresh_project(arguments.uri)
    options = ReplayOptions(repeats=arguments.repeats or ReplayOptions().repeats)
    plan = await asyncio.to_thread(plan_replay, project, session.history, options)
    result = await _conduct(request, arguments, "replay", plan.cost, partial(run_replay, plan))
    await session.refresh()
    request.tell(replay_headline(result), warning=result.alarming)
    return result


async def blame(request: Request, arguments: Experiment) -> "Blame":
    from evallock.experiments.blame import BlameOptions, plan_blame, run_blame
    from evallock.reports.blame import blame_headline

    session, project = await request.fresh_project(arguments.uri)
    options = BlameOptions(repeats=arguments.repeats or BlameOptions().repeats)
    plan = await asyncio.to_thread(plan_blame, project, options)
    result = await _conduct(request, arguments, "blame", plan.cost, partial(run_blame, plan))
    await session.refresh()
    request.tell(blame_headline(result), warning=bool(result.causes))
    return result


async def _conduct(
    request: Request,
    arguments: Experiment,
    noun: str,
    cost: "Cost",
    run: Callable[["Grader", "Controls"], T],
) -> T:
    def work(job: BackgroundJob) -> T:
        with job.grader() as grader:
            return run(grader, _controls(job, arguments))

    await _confirm(request, f"The {noun}", cost, arguments)
    return await request.run(f"Running a {noun}", work)


async def _confirm(request: Request, subject: str, cost: "Cost", arguments: Experiment) -> None:
    count = plural(cost.requests, "request")
    price = f"{subject} sends {count} to the model{cost.extra_clause}."
    if arguments.max_requests is not None:
        if cost.requests > arguments.max_requests:
            raise UsageError(f"{price} Raise `max_requests`.")
    elif request.server.editor.abilities.asks:
        await request.server.editor.choose(price, [f"Send {count}"])
    else:
        raise UsageError(f"{price} This editor cannot ask you first, so use the command line.")


def _controls(job: BackgroundJob, arguments: Experiment) -> "Controls":
    from evallock.experiments.sampling.sampler import Controls
    from evallock.models.client import Traffic

    def report(now: "Progress") -> None:
        job.report(now.done, now.total, "samples")

    return Controls(Traffic(max_requests=arguments.max_requests), report, job.cancelled)
