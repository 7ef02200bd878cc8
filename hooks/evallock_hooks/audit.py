"""evallock-audit"""

from evallock.audit import AuditOptions, audit_cases
from evallock.audit.report import audit_exit_code, print_audit
from evallock.audit.selection import touched_cases
from evallock.checks.staged import PendingCommit
from evallock.grading import Grader
from evallock.text import some_of
from evallock_hooks.building import is_skipped


def run(commit: PendingCommit, sandbox: bool) -> int:
    audits = []
    for folder, project in commit.projects().items():
        case_ids = touched_cases(project, commit.changes_to(project, folder))
        if case_ids and not is_skipped(f"the audit of {some_of(case_ids)}"):
            with Grader(sandbox=sandbox) as grader:
                for audit in audit_cases(
                    project, case_ids, grader, AuditOptions(canaries_only=True)
                ):
                    print_audit(audit, folder, verbose=True)
                    audits.append(audit)
    return audit_exit_code(audits)
