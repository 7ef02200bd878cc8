"""evallock.grade and evallock.details"""

import asyncio

from evallock import verdicts
from evallock.editing.results import WHY_IT_FAILED, case_state, grade_remarks
from evallock.editing.views import View
from evallock.errors import UsageError
from evallock.project import Project
from evallock_server.commands.arguments import OnFile, OnPatch
from evallock_server.commands.invocation import Invocation
from evallock_server.diagnostics import to_diagnostics
from evallock_server.documents import canonical, path_of
from evallock_server.jobs import BackgroundJob
from evallock_server.replies import GradingTarget, labelled, reply_text, sessions_for, targets
from evallock_server.server import Server
from evallock_server.workspace import Explanation


async def grade(request: Invocation, arguments: OnPatch) -> verdicts.Grade:
    server, uri = request.server, canonical(arguments.uri)
    target = await _target(request, arguments)
    project, text, path = target.session.view(), reply_text(server, uri), path_of(uri)
    case = project.case(target.case)

    def work(job: BackgroundJob) -> verdicts.Grade:
        from evallock.grading import bundle_for

        with job.grader() as grader:
            return grader.grade(bundle_for(project, case), text, name=str(path or uri))

    async def grade_and_tell() -> verdicts.Grade:
        result = await request.run(f"Grading {path.name if path else 'the patch'}", work)
        headline = grade_remarks(case, result)[0].finding.message
        request.tell(headline, warning=result.verdict is not verdicts.Verdict.PASS)
        return result

    subject = "grade", uri, text, target, case_state(project, case.id)
    result = await server.shared_jobs.once(subject, grade_and_tell)
    pin_grade(server, uri, text, target, project, result)
    return result


def pin_grade(
    server: Server,
    uri: str,
    text: str,
    target: GradingTarget,
    project: Project,
    result: verdicts.Grade,
) -> None:
    """`text` and `project` are as they were graded."""
    session, case = target.session, project.cases[target.case]
    state = case_state(project, case.id)

    def holds() -> bool:
        try:
            return reply_text(server, uri) == text and case_state(session.view(), case.id) == state
        except (UsageError, OSError):
            return False

    def explain() -> View:
        from evallock.editing.details import grade_details

        return grade_details(project, case, result, text)

    diagnostics = to_diagnostics(
        grade_remarks(case, result), server.editor.ruler(text), session.root
    )
    title = "Details of the grade" if result.verdict is verdicts.Verdict.PASS else WHY_IT_FAILED
    server.projects.pin(uri, "grade", diagnostics, holds, Explanation(title, explain))


async def details(request: Invocation, arguments: OnFile) -> View:
    explanation = request.server.projects.explanation(canonical(arguments.uri))
    if explanation is None:
        raise UsageError("This file has no verdict as it stands. Grade it first.")
    return request.show(await asyncio.to_thread(explanation.view))


async def _target(request: Invocation, arguments: OnPatch) -> GradingTarget:
    server, uri, case = request.server, arguments.uri, arguments.case
    text = reply_text(server, uri)
    if arguments.project is None:
        sessions = await sessions_for(server, uri)
    else:
        sessions = [await request.session(arguments.project)]
    for session in sessions:
        await session.refresh()
    if case is None:
        found = await targets(sessions, text, path_of(uri))
    else:
        having = [session for session in sessions if case in session.view().cases]
        found = [GradingTarget(session, case) for session in having or sessions[:1]]
    return await request.pick("case", labelled(found))
