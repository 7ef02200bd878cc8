"""evallock-check"""

import os

from evallock.checks.cached import check_snapshot
from evallock.checks.staged import PendingCommit, as_on_disk, staging_advice
from evallock.console.output import say
from evallock.project import Snapshot
from evallock.project.findings import has_errors
from evallock.reports.findings import print_findings


def run(commit: PendingCommit, sandbox: bool) -> int:
    projects = commit.snapshots()
    alone = len(projects) == 1 or _is_manual_run()
    verdicts = [
        _holds(folder, staged, warns=alone or bool(commit.changed_paths(folder)))
        for folder, staged in projects.items()
    ]
    return 0 if all(verdicts) else 1


def _holds(folder: str, staged: Snapshot, *, warns: bool) -> bool:
    findings = check_snapshot(staged).findings
    if not has_errors(findings) and _is_manual_run():
        findings = check_snapshot(as_on_disk(staged)).findings
    if warns or has_errors(findings):
        print_findings(findings, folder)
    if any(finding.code == "drift" for finding in findings):
        say(staging_advice(staged))
    return not has_errors(findings)


def _is_manual_run() -> bool:
    """`pre-commit run --all-files` stashes nothing, and its user means the files on disk too."""
    return "PRE_COMMIT" in os.environ and "GIT_INDEX_FILE" not in os.environ
