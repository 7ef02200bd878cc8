"""evallock.replay and evallock.blame. Both cost money, so both ask first."""

import asyncio
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from evallock.editing.wording import for_editor
from evallock.errors import UsageError
from evallock.text import plural
from evallock_server.commands.arguments import OnModel
from evallock_server.commands.invocation import Invocation
from evallock_server.jobs import BackgroundJob

if TYPE_CHECKING:
    from evallock.experiments.results import Blame, Replay
    from evallock.experiments.sampling.sampler import Controls, SamplingPlan
    from evallock.grading import Grader
    from evallock.runs.sample_queue import Progress

T = TypeVar("T")


async def replay(request: Invocation, arguments: OnModel) -> "Replay":
    from evallock.experiments.replay import ReplayOptions, plan_replay, run_replay
    from evallock.reports.comparison import replay_headline

    session, project = await request.fresh_project(arguments.uri)
    options = ReplayOptions(repeats=arguments.repeats)
    plan = await asyncio.to_thread(plan_replay, project, session.history, options)
    await _confirm(request, "The replay", plan, arguments)
    result = await _conduct(request, arguments, "replay", partial(run_replay, plan))
    await session.refresh()
    warnings = [*filter(None, [result.experiment.shortfall]), *result.warnings]
    request.tell(_with(replay_headline(result), warnings), warning=result.alarming or any(warnings))
    return result


async def blame(request: Invocation, arguments: OnModel) -> "Blame":
    from evallock.experiments.blame import BlameOptions, plan_blame, run_blame
    from evallock.reports.blame import blame_headline

    session, project = await request.fresh_project(arguments.uri)
    options = BlameOptions(repeats=arguments.repeats or BlameOptions().repeats)
    plan = await asyncio.to_thread(plan_blame, project, options)
    await _confirm(request, "The blame", plan, arguments)
    result = await _conduct(request, arguments, "blame", partial(run_blame, plan))
    await session.refresh()
    headline = _with(blame_headline(result), [*result.inconclusive, *result.warnings])
    request.tell(headline, warning=bool(result.causes or result.warnings))
    return result


async def _conduct(
    request: Invocation,
    arguments: OnModel,
    noun: str,
    run: Callable[["Grader", "Controls"], T],
) -> T:
    def work(job: BackgroundJob) -> T:
        with job.grader() as grader:
            return run(grader, _controls(job, arguments))

    kept = f"No more requests are sent. The same {noun} goes on from the replies so far."
    return await request.run(f"The {noun}", work, if_cancelled=kept)


def _with(headline: str, warnings: Sequence[str]) -> str:
    return "\n".join([headline, *map(for_editor, warnings)])


async def _confirm(
    request: Invocation, subject: str, plan: "SamplingPlan", arguments: OnModel
) -> None:
    from evallock.experiments.sampling.pricing import price_words

    cost, warnings = plan.cost, plan.warnings
    count = plural(cost.requests, "request")
    price = f"{subject} sends {count} to the model{cost.extra_clause}."
    if arguments.max_requests is not None:
        if cost.requests > arguments.max_requests:
            raise UsageError(f"{price} Raise `max_requests`.")
        if warnings:
            request.tell(_with(price, warnings), warning=True)
    elif request.server.editor.abilities.asks:
        price += f" {await asyncio.to_thread(price_words, plan)}"
        await request.server.editor.choose(_with(price, warnings), [f"Send {count}"])
    else:
        raise UsageError(f"{price} This editor cannot ask you first, so use the command line.")


def _controls(job: BackgroundJob, arguments: OnModel) -> "Controls":
    from evallock.experiments.sampling.sampler import Controls
    from evallock.models.client import Traffic

    def report(now: "Progress") -> None:
        job.report(now.done, now.total, ", ".join(filter(None, ["samples", now.note])))

    return Controls(Traffic(max_requests=arguments.max_requests), report, job.cancelled)
