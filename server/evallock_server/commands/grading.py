"""evallock.grade"""

from evallock import verdicts
from evallock.editing.results import case_state, grade_remarks
from evallock.errors import UsageError
from evallock_server.commands.arguments import OnPatch
from evallock_server.commands.invocation import Invocation
from evallock_server.diagnostics import to_diagnostics
from evallock_server.documents import canonical, path_of
from evallock_server.jobs import BackgroundJob
from evallock_server.replies import GradingTarget, labelled, reply_text, sessions_for, targets


async def grade(request: Invocation, arguments: OnPatch) -> verdicts.Grade:
    server, uri = request.server, canonical(arguments.uri)
    session, case_id = await _target(request, arguments)
    project, text, path = session.view(), reply_text(server, uri), path_of(uri)
    case, state = project.case(case_id), case_state(project, case_id)

    def work(job: BackgroundJob) -> verdicts.Grade:
        from evallock.grading import bundle_for

        with job.grader() as grader:
            return grader.grade(bundle_for(project, case), text, name=str(path or uri))

    def holds() -> bool:
        try:
            return reply_text(server, uri) == text and case_state(session.view(), case_id) == state
        except (UsageError, OSError):
            return False

    result = await request.run(f"Grading {path.name if path else 'the patch'}", work)
    remarks = grade_remarks(case, result)
    diagnostics = to_diagnostics(remarks, server.editor.ruler(text), session.root)
    server.projects.pin(uri, "grade", diagnostics, holds)
    request.tell(remarks[0].finding.message, warning=result.verdict is not verdicts.Verdict.PASS)
    return result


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
