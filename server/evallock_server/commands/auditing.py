"""evallock.audit"""

from typing import TYPE_CHECKING

from evallock.editing.results import audit_remarks, case_state
from evallock_server.commands.arguments import OnCase
from evallock_server.commands.invocation import Invocation
from evallock_server.diagnostics import to_diagnostics
from evallock_server.jobs import BackgroundJob

if TYPE_CHECKING:
    from evallock.audit import CaseAudit


async def audit(request: Invocation, arguments: OnCase) -> "CaseAudit":
    session, project = await request.fresh_project(arguments.uri)
    case_id = await request.case_id(project, arguments.case)
    state = case_state(project, case_id)

    def work(job: BackgroundJob) -> "CaseAudit":
        from evallock.audit import audit_cases

        def report(done: int, total: int) -> None:
            job.report(done, total, "patches")

        with job.grader() as grader:
            return next(
                audit_cases(project, [case_id], grader, progress=report, cancel=job.cancelled)
            )

    result = await request.run(f"Auditing {case_id}", work)
    remarks = audit_remarks(result)
    ruler = request.server.editor.ruler(project.snapshot.text(result.path))
    request.server.projects.pin(
        session.uri(result.path),
        "audit",
        to_diagnostics(remarks, ruler, session.root),
        lambda: case_state(session.view(), case_id) == state,
    )
    request.tell(remarks[0].finding.message, warning=not result.sound)
    return result
