"""Checks: functions from a project's content to findings. Each finding code has one module."""

from collections.abc import Iterable

from evallock.checks.drift import check_drift, check_file_drift
from evallock.checks.encoding import check_encodings, check_file_encoding
from evallock.checks.evidence import check_evidence
from evallock.checks.leaks import check_file_leaks, check_leaks
from evallock.checks.missing_lock import check_missing_lock
from evallock.checks.tasks import check_file_tasks, check_tasks
from evallock.checks.template import check_template
from evallock.leaks import LeakIndex
from evallock.lock.history import History
from evallock.project import Project
from evallock.project.cases import read_case_file
from evallock.project.findings import Finding
from evallock.project.shown import shown_for_every_case


def check_project(
    project: Project, history: History, *, leaks: LeakIndex | bool = True
) -> list[Finding]:
    """Every finding. `history` only adds the locked text and the lines that differ from it.

    `leaks` is the index to find leaks with, True to make one, or False to leave them out.
    """
    if project.settings_problems:
        # Without settings the inputs are unknown, and anything more would be a guess.
        return project.settings_problems
    return _in_order(
        [
            *project.problems,
            *check_missing_lock(project),
            *check_drift(project, history),
            *check_template(project),
            *check_encodings(project),
            *check_evidence(project),
            *check_tasks(project),
            *(check_leaks(project, _index(project, leaks)) if leaks else ()),
        ]
    )


def check_file(
    project: Project, path: str, history: History, *, leaks: LeakIndex | bool = True
) -> list[Finding]:
    """The findings within one input that is being edited, at a cost that ignores project size.

    `project` may be `with_snapshot` of an older one, whose leak index it should be given. What
    the edit does to other files, and edits to the settings or the lock, need `check_project`.
    """
    names = {path, *project.inputs_in(path)}
    index = _index(project, leaks) if leaks else None
    findings = [*project.problems_of_parts(path), *check_file_encoding(project, path)]
    for name in sorted(names):
        findings += check_file_drift(project, name, history)
        findings += check_file_tasks(project, name)
        findings += check_file_leaks(project, name, index) if index else ()
    if path in project.case_files:
        findings += read_case_file(project.snapshot, path).problems
    if not names.isdisjoint(shown_for_every_case(project.settings)):
        findings += check_template(project)
    return _in_order(finding for finding in findings if finding.path == path)


def _index(project: Project, leaks: LeakIndex | bool) -> LeakIndex:
    return leaks if isinstance(leaks, LeakIndex) else LeakIndex(project)


def _in_order(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda finding: (finding.path, finding.line))
