"""evallock.run, baseline, replay and blame. What costs money asks first."""

import asyncio
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from evallock.editing.wording import for_editor
from evallock.errors import UsageError
from evallock.project import Project
from evallock.text import plural
from evallock_server.commands.arguments import NewBaseline, OnModel, Sampling
from evallock_server.commands.invocation import Invocation
from evallock_server.commands.runs import every_entry, labelled_ids
from evallock_server.jobs import BackgroundJob
from evallock_server.session import ProjectSession

if TYPE_CHECKING:
    from evallock.experiments.planning import Options
    from evallock.experiments.results import Blame, Replay
    from evallock.experiments.run import FinishedRun
    from evallock.experiments.sampling.sampler import Controls, SamplingPlan
    from evallock.grading import Grader
    from evallock.runs.sample_queue import Progress

T = TypeVar("T")
_NEW = "Make a new run of the locked prompt…"
_BLAME_NEEDS_ONE = "A blame needs a baseline, and there is none yet. "


async def run(request: Invocation, arguments: Sampling) -> dict[str, object]:
    from evallock.editing.run_views import report_view
    from evallock.experiments.planning import Options

    _, project = await request.fresh_project(arguments.uri)
    settings, model = project.settings, arguments.model
    if model is None and settings.models and request.server.editor.abilities.asks:
        tables: dict[str, str | None] = {"[model]": None} if settings.model else {}
        model = await request.pick("model", tables | {name: name for name in settings.models})
    options = Options(cases=arguments.cases, repeats=arguments.repeats, model=model)
    finished = await _make_run(request, arguments, project, options, "The run")
    if request.server.editor.abilities.has_views:
        request.show(await asyncio.to_thread(report_view, project, finished.run.id))
    return {"id": finished.run.id, "warnings": finished.warnings}


async def baseline(request: Invocation, arguments: NewBaseline) -> dict[str, object]:
    session, project = await request.fresh_project(arguments.uri)
    return await _set_baseline(request, arguments, session, project, arguments.id)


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
    from evallock.editing.baselines import has_baseline
    from evallock.experiments.blame import BlameOptions, plan_blame, run_blame
    from evallock.reports.blame import blame_headline

    session, project = await request.fresh_project(arguments.uri)
    may_ask = request.server.editor.abilities.asks and arguments.max_requests is None
    if may_ask and not has_baseline(project):
        await _set_baseline(request, arguments, session, project, None, _BLAME_NEEDS_ONE)
        session, project = await request.fresh_project(session.root.as_uri())
    options = BlameOptions(repeats=arguments.repeats or BlameOptions().repeats)
    plan = await asyncio.to_thread(plan_blame, project, options)
    await _confirm(request, "The blame", plan, arguments)
    result = await _conduct(request, arguments, "blame", partial(run_blame, plan))
    await session.refresh()
    headline = _with(blame_headline(result), [*result.inconclusive, *result.warnings])
    request.tell(headline, warning=bool(result.causes or result.warnings))
    return result


async def _set_baseline(
    request: Invocation,
    arguments: OnModel,
    session: ProjectSession,
    project: Project,
    id_: str | None,
    why: str = "",
) -> dict[str, object]:
    from evallock.editing.baselines import with_locked_prompt
    from evallock.editing.stored_runs import run_named
    from evallock.experiments.baseline import set_baseline
    from evallock.experiments.planning import Options

    if id_ is None and arguments.max_requests is None:
        stored = labelled_ids([x for x in await every_entry(session, project) if x.kind == "run"])
        if stored and request.server.editor.abilities.asks:
            question = f"{why}Which run is to be the baseline?"
            id_, why = stored.get(await request.server.editor.choose(question, [_NEW, *stored])), ""
    if id_ is None:
        locked = await asyncio.to_thread(with_locked_prompt, project, session.history)
        subject, options = f"{why}A run of the locked prompt", Options(repeats=arguments.repeats)
        id_ = (await _make_run(request, arguments, locked, options, subject)).run.id
    async with session.locking:
        project = (await session.refresh()).loaded.project
        warnings = await asyncio.to_thread(set_baseline, project, run_named(project, id_))
        await session.refresh()
    paths = project.settings.paths
    done = f"The baseline is {id_}. Commit {paths.lock} and {paths.runs}/{id_}."
    request.tell(_with(done, warnings), warning=bool(warnings))
    return {"id": id_, "warnings": warnings}


async def _make_run(
    request: Invocation, arguments: OnModel, project: Project, options: "Options", subject: str
) -> "FinishedRun":
    from evallock.editing.stored_runs import score_words
    from evallock.experiments.run import plan_run, run_cases

    plan = await asyncio.to_thread(plan_run, project, options)
    await _confirm(request, subject, plan, arguments)
    finished = await _conduct(request, arguments, "run", partial(run_cases, plan))
    await request.fresh_project(project.root.as_uri())
    score = score_words(await asyncio.to_thread(finished.run.scores))
    headline = _with(f"{finished.run.id} passes {score}.", finished.warnings)
    request.tell(headline, warning=bool(finished.warnings))
    return finished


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
    try:
        return await request.run(f"The {noun}", work, if_cancelled=kept)
    finally:
        request.server.editor.changed("runs")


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
