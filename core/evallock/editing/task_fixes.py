"""Quick fixes for a task: one that is unfair, and one that is still a commit's message."""

import tempfile
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from evallock.editing.restoring import QuickFix, Replacement, rewriting, smallest_replacement
from evallock.errors import EvallockError
from evallock.lock.history import History
from evallock.project import Case, Project
from evallock.project.findings import Finding
from evallock.project.needs import Offered, brought_in, lacking_text
from evallock.project.raw_tasks import is_raw, without_mark
from evallock.project.schema import Repository
from evallock.repositories.addresses import is_url
from evallock.repositories.clones import cached_clone
from evallock.repositories.public import case_patch, clone_of
from evallock.repositories.staging import StagedTree
from evallock.repositories.store import home_of
from evallock.repositories.trees import Part, Tree
from evallock.text import decode


def task_fixes(project: Project, history: History, found: Finding) -> Iterator[QuickFix]:
    snapshot = project.snapshot
    for case in project.cases.values() if found.code in ("unfair", "raw-task") else ():
        if snapshot.file_of(case.prompt) != found.path:
            continue
        if found.code == "raw-task" and is_raw(snapshot, case):
            path = project.case_paths[case.id]
            edit = smallest_replacement(snapshot.text(path), without_mark(snapshot.text(path)))
            yield QuickFix(f"Accept the task of {case.id} as it is", {path: edit})
        is_unfair = found.code == "unfair"
        lacking = lacking_text(snapshot, case, _offered(project, case)) if is_unfair else ""
        if lacking and (added := _appending(project, history, case.prompt, lacking)):
            yield QuickFix(f"Add what the tests of {case.id} need", {found.path: added})


def _offered(project: Project, case: Case) -> Offered | None:
    """Only the whole file shows the scopes around a hunk. An editor cannot wait for a clone."""
    from evallock.grading import bundle_for
    from evallock.grading.applying import edit_of

    with suppress(EvallockError):
        if case.reference and not case.repository:
            reference = project.snapshot.text(case.reference.patch)
            return brought_in(*edit_of(bundle_for(project, case), reference))
        if case.reference and case.repository and _is_at_hand(case.repository):
            diff = case_patch(project, case.reference.patch)
            return _offered_by_diff(case.repository, diff, project.root)
    return None


def _is_at_hand(repository: Repository) -> bool:
    if not is_url(repository.url) or home_of(repository.commit).exists():
        return True
    clone = cached_clone(repository.url)
    return clone.folder.exists() and bool(clone.commit_id(repository.commit))


@lru_cache(maxsize=8)
def _offered_by_diff(repository: Repository, diff: bytes, root: Path) -> Offered:
    """With no submodule or dependency, which might have to be fetched."""
    clone = clone_of(repository, root)
    part = Part("", repository.commit, str(clone.folder), str(clone.git_path("objects")))
    with tempfile.TemporaryDirectory(prefix="evallock-") as scratch:
        old = StagedTree.of(Tree((part,)), Path(scratch))
        paths = sorted((new := old.with_diff(diff)).changed_from(old))
        return brought_in(*({x: decode(tree.read(x) or b"") for x in paths} for tree in (old, new)))


def _appending(project: Project, history: History, name: str, text: str) -> Replacement | None:
    task, part = project.snapshot.text(name), project.snapshot.part(name)
    if part is None:
        return smallest_replacement(task, task + text)
    return rewriting(project, history, name, task + text, part.whole_span())
