"""evallock.audit"""

from typing import TYPE_CHECKING

from evallock.editing.results import AUDIT_DETAILS, audit_remarks, case_state
from evallock.editing.views import View
from evallock.editing.weaknesses import first_weak_spot
from evallock_server.commands.arguments import OnCase
from evallock_server.commands.invocation import Invocation
from evallock_server.diagnostics import to_diagnostics
from evallock_server.jobs import BackgroundJob
from evallock_server.workspace import Explanation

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
            [result] = audit_cases(
                project,
                [case_id],
                grader,
                progress=report,
                steps=job.report_step,
                cancel=job.cancelled,
            )
        return result

    async def audit_and_tell() -> "CaseAudit":
        result = await request.run(f"Auditing {case_id}", work)
        request.tell(audit_remarks(result)[0].finding.message, warning=not result.sound)
        if result.sound:
            await request.go_to(session, first_weak_spot(project, result))
        return result

    def explain() -> View:
        from evallock.editing.details import audit_details

        return audit_details(result)

    result = await request.server.shared_jobs.once(("audit", session, state), audit_and_tell)
    remarks = audit_remarks(result)
    ruler = request.server.editor.ruler(project.snapshot.text(result.path))
    request.server.projects.pin(
        session.uri(result.path),
        "audit",
        to_diagnostics(remarks, ruler, session.root),
        lambda: case_state(session.view(), case_id) == state,
        Explanation(AUDIT_DETAILS, explain),
    )
    return result
