"""Looking at what is stored: evallock.runs, rates, samples, report, sample and explainSample."""

import asyncio
from typing import TYPE_CHECKING

from evallock.editing.views import View
from evallock.errors import UsageError
from evallock.project import Project
from evallock_server.commands.arguments import OnProject, OnRun, OnSample
from evallock_server.commands.invocation import Invocation
from evallock_server.jobs import BackgroundJob
from evallock_server.session import ProjectSession

if TYPE_CHECKING:
    from evallock.editing.stored_runs import CaseRate, RunEntry, SampleEntry
    from evallock.runs.records import Sample
    from evallock.runs.store import Run

_NO_RUN = "Run `evallock run` to make one."


async def runs(request: Invocation, arguments: OnProject) -> "list[RunEntry]":
    session = await request.session(arguments.uri)
    return await every_entry(session, await session.current(), nested=True)


async def rates(request: Invocation, arguments: OnProject) -> "dict[str, CaseRate]":
    session = await request.session(arguments.uri)
    project = await session.current()
    return await asyncio.to_thread(lambda: session.runs.rates(project))


async def samples(request: Invocation, arguments: OnRun) -> "list[SampleEntry]":
    session, project = await request.fresh_project(arguments.uri)
    run = await _run(request, session, project, arguments.id)
    return await asyncio.to_thread(session.runs.samples, run)


async def report(request: Invocation, arguments: OnRun) -> View:
    from evallock.editing.run_views import report_view

    session, project = await request.fresh_project(arguments.uri)
    entries = await every_entry(session, project)
    if arguments.id is not None and all(entry.id != arguments.id for entry in entries):
        raise UsageError(f"There is no run, replay or blame `{arguments.id}`.")
    id_ = arguments.id or await request.pick("run", labelled_ids(entries), _NO_RUN)
    return request.show(await asyncio.to_thread(report_view, project, id_))


async def sample(request: Invocation, arguments: OnSample) -> View:
    from evallock.editing.run_views import sample_view

    chosen = await _sample(request, arguments)
    return request.show(await request.run("Opening the sample", lambda _: sample_view(*chosen)))


async def explain_sample(request: Invocation, arguments: OnSample) -> View:
    """A run never stores what the oracle said, so this grades the reply again."""
    from evallock.editing.run_views import sample_details

    chosen = await _sample(request, arguments)

    def work(job: BackgroundJob) -> View:
        with job.grader() as grader:
            return sample_details(*chosen, grader)

    return request.show(await request.run("Grading the sample again", work))


async def every_entry(
    session: ProjectSession, project: Project, *, nested: bool = False
) -> "list[RunEntry]":
    entries = await asyncio.to_thread(lambda: session.runs.entries(project))
    return entries if nested else [each for entry in entries for each in (entry, *entry.runs)]


def labelled_ids(entries: "list[RunEntry]") -> dict[str, str]:
    return {f"{entry.id}: {entry.summary}": entry.id for entry in entries}


async def _run(
    request: Invocation, session: ProjectSession, project: Project, id_: str | None
) -> "Run":
    from evallock.editing.stored_runs import run_named

    if id_ is None:
        entries = [x for x in await every_entry(session, project) if x.kind == "run"]
        id_ = await request.pick("run", labelled_ids(entries), _NO_RUN)
    return run_named(project, id_)


async def _sample(request: Invocation, arguments: OnSample) -> "tuple[Project, Run, Sample]":
    from evallock.editing.run_views import stored_sample

    session, project = await request.fresh_project(arguments.uri)
    run = await _run(request, session, project, arguments.id)
    repeat = None if arguments.repeat is None else str(arguments.repeat)
    fitting = {
        f"{entry.case} #{entry.repeat}: {entry.verdict}": entry
        for entry in await asyncio.to_thread(session.runs.samples, run)
        if arguments.case in (None, entry.case) and repeat in (None, entry.repeat)
    }
    entry = await request.pick("sample", fitting, f"{run.id} has none like that.")
    return project, run, await asyncio.to_thread(stored_sample, run, entry.case, entry.repeat)
