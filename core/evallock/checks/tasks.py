"""unfair: a task lacks what its hidden tests need. raw-task: it is still a commit's message."""

from collections.abc import Iterable, Iterator

from evallock.project import Case, Project
from evallock.project.findings import Finding
from evallock.project.mentions import has_whole
from evallock.project.needs import lacking
from evallock.project.placing import placed
from evallock.project.raw_tasks import is_raw


def check_tasks(project: Project) -> Iterator[Finding]:
    return _check(project, project.cases.values())


def check_file_tasks(project: Project, name: str) -> Iterator[Finding]:
    return _check(project, (case for case in project.cases.values() if case.prompt == name))


def _check(project: Project, cases: Iterable[Case]) -> Iterator[Finding]:
    snapshot = project.snapshot
    for case in cases:
        if not (case.needs or case.raw_task) or snapshot.peek(case.prompt) is None:
            continue
        findings = [
            Finding(
                code="unfair",
                path=case.prompt,
                message=f"the hidden tests of `{case.id}` need `{need}`, and the task lacks it",
                advice="The task has that only as prose. If it is meant, put it in backticks."
                if has_whole(snapshot.text(case.prompt), need)
                else "A model cannot guess it. Give it in the task.",
            )
            for need in lacking(snapshot, case)
        ]
        if is_raw(snapshot, case):
            findings.append(
                Finding(
                    code="raw-task",
                    severity="warning",
                    path=case.prompt,
                    message="this task is still the message of the commit that fixed it",
                    advice="Reword it to say what is wrong, "
                    f"or run `evallock audit --accept-task {case.id}`.",
                )
            )
        yield from (placed(snapshot, finding) for finding in findings)
