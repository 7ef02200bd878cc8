"""evallock check"""

import os
from argparse import ArgumentParser, Namespace
from pathlib import Path

from evallock.checks.cached import CheckResult, check_snapshot
from evallock.console.output import say, say_json
from evallock.project import Snapshot, WorkingTree, find_root
from evallock.project.findings import has_errors
from evallock.reports.findings import finding_json, github_annotation, print_findings
from evallock.text import plural


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--staged", action="store_true", help="check what git would commit")
    output = parser.add_mutually_exclusive_group()
    output.add_argument("--json", action="store_true", help="print one JSON object")
    output.add_argument("--github", action="store_true", help="print GitHub annotations")


def run(arguments: Namespace) -> int:
    here = Path.cwd()
    snapshot = _staged(here) if arguments.staged else WorkingTree(find_root(here) or here)
    result = check_snapshot(snapshot)
    if arguments.json:
        say_json({"findings": [finding_json(finding) for finding in result.findings]})
    elif arguments.github:
        folder = os.path.relpath(snapshot.root, _workspace(snapshot.root))
        for finding in result.findings:
            say(github_annotation(finding, folder))
    else:
        print_findings(result.findings, os.path.relpath(snapshot.root))
        if arguments.staged and any(finding.code == "drift" for finding in result.findings):
            from evallock.checks.staged import staging_advice

            say(staging_advice(snapshot))
        _summarize(result)
    return int(has_errors(result.findings))


def _staged(here: Path) -> Snapshot:
    from evallock.checks.staged import PendingCommit
    from evallock.project.git import GitRepository

    repository = GitRepository.required(here)
    snapshots = PendingCommit(repository.top()).snapshots().values()
    around = [snapshot for snapshot in snapshots if here.is_relative_to(snapshot.root)]
    return max(around, key=lambda found: len(found.root.parts)) if around else repository.index()


def _workspace(root: Path) -> Path:
    """GitHub places an annotation by its path from the top of the repository."""
    from evallock.project.git import GitRepository

    repository = GitRepository.around(root)
    return repository.top().folder if repository else root


def _summarize(result: CheckResult) -> None:
    errors = sum(finding.severity == "error" for finding in result.findings)
    if errors:
        say((f"Found {plural(errors, 'error')}.", "red"))
    elif result.locked_files is None:
        advice = " `evallock lock` would cover the tests too."
        say(("The hand-written lock holds.", "green"), advice)
    else:
        say((f"The lock holds: {plural(result.locked_files, 'file')} unchanged.", "green"))
