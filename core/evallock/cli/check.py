"""evallock check"""

import os
from argparse import ArgumentParser, Namespace
from pathlib import Path

from evallock.checks import check_project
from evallock.checks.machine import check_machine
from evallock.findings import Finding, has_errors
from evallock.lock.history import History
from evallock.project import Project, WorkingTree, find_root, load_project
from evallock.reports.findings import finding_json, github_annotation, print_findings
from evallock.terminal import say, say_json
from evallock.text import plural


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--staged", action="store_true", help="check what git would commit")
    output = parser.add_mutually_exclusive_group()
    output.add_argument("--json", action="store_true", help="print one JSON object")
    output.add_argument("--github", action="store_true", help="print GitHub annotations")


def run(arguments: Namespace) -> int:
    here = Path.cwd()
    project = (
        _staged(here) if arguments.staged else load_project(WorkingTree(find_root(here) or here))
    )
    findings = [*check_project(project, History(project.root)), *check_machine(project)]
    if arguments.json:
        say_json({"findings": [finding_json(finding) for finding in findings]})
    elif arguments.github:
        folder = os.path.relpath(project.root, _workspace(project))
        for finding in findings:
            say(github_annotation(finding, folder))
    else:
        print_findings(findings, os.path.relpath(project.root))
        _summarize(project, findings)
    return int(has_errors(findings))


def _staged(here: Path) -> Project:
    from evallock.checks.staged import PendingCommit
    from evallock.project.git import Repository

    repository = Repository.required(here)
    projects = PendingCommit(repository.top()).projects().values()
    around = [project for project in projects if here.is_relative_to(project.root)]
    if not around:
        return load_project(repository.index())
    return max(around, key=lambda project: len(project.root.parts))


def _workspace(project: Project) -> Path:
    """GitHub places an annotation by its path from the top of the repository."""
    repository = History(project.root).repository
    return repository.top().folder if repository else project.root


def _summarize(project: Project, findings: list[Finding]) -> None:
    errors = sum(finding.severity == "error" for finding in findings)
    if errors:
        say((f"Found {plural(errors, 'error')}.", "red"))
    elif project.lock is not None and project.lock.files is None:
        say(
            ("The hand-written lock holds.", "green"), " `evallock lock` would cover the tests too."
        )
    else:
        say((f"The lock holds: {plural(len(project.inputs), 'file')} unchanged.", "green"))
