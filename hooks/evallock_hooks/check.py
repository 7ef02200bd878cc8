"""evallock-check"""

import os

from evallock.checks import check_project
from evallock.checks.machine import check_machine
from evallock.checks.staged import PendingCommit, as_on_disk
from evallock.findings import has_errors
from evallock.lock.history import History
from evallock.project import Project
from evallock.reports.findings import print_findings
from evallock.terminal import say


def run(commit: PendingCommit, sandbox: bool) -> int:
    verdicts = [_holds(folder, project) for folder, project in commit.projects().items()]
    return 0 if all(verdicts) else 1


def _holds(folder: str, staged: Project) -> bool:
    history = History(staged.root)
    findings = check_project(staged, history)
    if not has_errors(findings) and _is_manual_run():
        findings = check_project(as_on_disk(staged), history)
    print_findings([*findings, *check_machine(staged)], folder)
    if any(finding.code == "drift" for finding in findings):
        say("Stage the lock together with the files that it locks.")
    return not has_errors(findings)


def _is_manual_run() -> bool:
    """`pre-commit run --all-files` stashes nothing, and its user means the files on disk too."""
    return "PRE_COMMIT" in os.environ and "GIT_INDEX_FILE" not in os.environ
