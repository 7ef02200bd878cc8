"""evallock-audit"""

from evallock.audit import AuditOptions, audit_cases
from evallock.audit.report import audit_exit_code, print_audit
from evallock.audit.selection import touched_cases
from evallock.checks.staged import PendingCommit
from evallock.grading import Grader


def run(commit: PendingCommit, sandbox: bool) -> int:
    audits = []
    for folder, project in commit.projects().items():
        if case_ids := touched_cases(project, commit.changed_paths(folder)):
            with Grader(sandbox=sandbox) as grader:
                for audit in audit_cases(
                    project, case_ids, grader, AuditOptions(canaries_only=True)
                ):
                    print_audit(audit, folder, verbose=True)
                    audits.append(audit)
    return audit_exit_code(audits)
