"""evallock.strengthen, and evallock.accept and evallock.dismiss for what it proposes."""

import asyncio
from collections.abc import Iterator
from typing import TYPE_CHECKING

from lsprotocol import types

from evallock.editing.results import case_state
from evallock.editing.weaknesses import (
    Decision,
    Weakness,
    first_decision,
    proposal_headline,
    proposal_view,
)
from evallock.errors import EvallockError, UsageError
from evallock.project import Project
from evallock.strengthen.proposals import CaseProposal
from evallock.strengthen.store import stored_proposal
from evallock.text import plural, some_of
from evallock_server.commands.arguments import OnProposal, Strengthening, command
from evallock_server.commands.invocation import Invocation
from evallock_server.jobs import BackgroundJob
from evallock_server.session import ProjectSession

if TYPE_CHECKING:
    from evallock.runs.store import Run


async def strengthen(request: Invocation, arguments: Strengthening) -> CaseProposal:
    session, project = await request.fresh_project(arguments.uri)
    case = project.case(await request.case_id(project, arguments.case))
    file = project.case_file(case)
    # Accepted checks are written to the disk, so they must be made for what is there.
    if (
        unsaved := {file.path, *file.public, *file.secret}
        & (await session.refresh()).loaded.unsaved.keys()
    ):
        raise UsageError(f"Save {some_of(sorted(unsaved))} first.")

    def work(job: BackgroundJob) -> CaseProposal:
        from evallock.strengthen.strengthener import StrengthenOptions, strengthen_cases

        def report(done: int, total: int, stage: str) -> None:
            job.report_step(stage.removeprefix(f"{case.id}: "), 0, None)

        options = StrengthenOptions(
            runs=_runs(session, project, case.id, arguments.runs), mutants=arguments.max_mutants
        )
        with job.grader() as grader:
            [proposal] = strengthen_cases(
                project, [case.id], grader, options, progress=report, cancel=job.cancelled
            )
        return proposal

    async def strengthen_and_tell() -> CaseProposal:
        proposal = await request.run(f"Strengthening {case.id}", work)
        if proposal.error:
            raise EvallockError(proposal.error)
        await session.refresh()
        request.tell(proposal_headline(proposal), warning=bool(proposal.disputes))
        await request.go_to(session, first_decision(project, proposal), proposal_view(proposal))
        return proposal

    subject = session, arguments, case_state(project, case.id)
    return await request.server.shared_jobs.once(subject, strengthen_and_tell)


async def accept(request: Invocation, arguments: OnProposal) -> dict[str, tuple[str, ...]]:
    from evallock.strengthen.deciding import accept_checks

    session, project = await request.fresh_project(arguments.uri)

    async def accept_and_tell() -> dict[str, tuple[str, ...]]:
        async with session.locking:
            checks, paths = await asyncio.to_thread(
                accept_checks, project, arguments.case, arguments.ids
            )
        await session.refresh()
        wrote = f"Wrote {plural(len(checks), 'check')} into {some_of(paths)}. Re-lock next."
        request.tell(wrote if paths else "No check is waiting.")
        return {"written": paths}

    return await request.server.shared_jobs.once(("accept", session, arguments), accept_and_tell)


async def dismiss(request: Invocation, arguments: OnProposal) -> dict[str, tuple[str, ...]]:
    from evallock.strengthen import deciding

    session, project = await request.fresh_project(arguments.uri)

    async def drop() -> dict[str, tuple[str, ...]]:
        async with session.locking:
            proposal = stored_proposal(project, arguments.case)
            every_check = [check.id for check in proposal.checks] if proposal else []
            ids = every_check if arguments.ids is None else arguments.ids
            await asyncio.to_thread(deciding.dismiss, project, arguments.case, ids)
        await session.refresh()
        return {"written": ()}

    return await request.server.shared_jobs.once(("dismiss", session, arguments), drop)


def deciding_on(
    session: ProjectSession, mark: Weakness, decision: Decision
) -> Iterator[types.Command]:
    subject = OnProposal(uri=session.root.as_uri(), case=mark.case, ids=list(decision.ids))
    yield command(f"Accept {decision.label}", "accept", subject)
    yield command(f"Dismiss {decision.label}", "dismiss", subject)


def _runs(
    session: ProjectSession, project: Project, case_id: str, named: list[str] | None
) -> "tuple[Run, ...]":
    """By default the case's latest run, unless that is a foreign one, which has no replies."""
    from evallock.editing.stored_runs import run_named

    if named is not None:
        return tuple(run_named(project, id_) for id_ in named)
    rate = session.runs.rates(project).get(case_id)
    run = rate and run_named(project, rate.run)
    return (run,) if run and (run.info() or run.status()) else ()
