"""Quick fixes for a task: one that is unfair, and one that is still a commit's message."""

from collections.abc import Iterator

from evallock.editing.restoring import QuickFix, Replacement, rewriting, smallest_replacement
from evallock.lock.history import History
from evallock.project import Project
from evallock.project.findings import Finding
from evallock.project.needs import lacking_text
from evallock.project.raw_tasks import is_raw, without_mark


def task_fixes(project: Project, history: History, found: Finding) -> Iterator[QuickFix]:
    snapshot = project.snapshot
    for case in project.cases.values() if found.code in ("unfair", "raw-task") else ():
        if snapshot.file_of(case.prompt) != found.path:
            continue
        if found.code == "raw-task" and is_raw(snapshot, case):
            path = project.case_paths[case.id]
            edit = smallest_replacement(snapshot.text(path), without_mark(snapshot.text(path)))
            yield QuickFix(f"Accept the task of {case.id} as it is", {path: edit})
        lacking = lacking_text(snapshot, case) if found.code == "unfair" else ""
        if lacking and (added := _appending(project, history, case.prompt, lacking)):
            yield QuickFix(f"Add what the tests of {case.id} need", {found.path: added})


def _appending(project: Project, history: History, name: str, text: str) -> Replacement | None:
    task, part = project.snapshot.text(name), project.snapshot.part(name)
    if part is None:
        return smallest_replacement(task, task + text)
    return rewriting(project, history, name, task + text, part.whole_span())
