"""evallock-grade"""

import posixpath

from evallock.checks.staged import PendingCommit
from evallock.console.output import explain, say
from evallock.grading import Grader
from evallock.grading.batch import Ungraded, grade_in_order
from evallock.grading.expectations import expectations_for
from evallock.grading.inference import UnclearCase
from evallock.project import Project
from evallock.reports.grades import explain_result
from evallock.text import some_of
from evallock_hooks.building import is_skipped


def run(commit: PendingCommit, sandbox: bool) -> int:
    statuses = [
        _grade_staged(folder, project, commit.changes_to(project, folder), sandbox)
        for folder, project in commit.projects().items()
    ]
    return max(statuses, default=0)


def _grade_staged(folder: str, project: Project, changed: set[str], sandbox: bool) -> int:
    expectations = list(expectations_for(project, changed))
    names = sorted({wanted.submission.name for wanted in expectations})
    if not names or is_skipped(f"grading {some_of(names)}"):
        return 0
    status = 0
    with Grader(sandbox=sandbox) as grader:
        results = grade_in_order(grader, project, (wanted.submission for wanted in expectations))
        for wanted, result in zip(expectations, results, strict=True):
            path = posixpath.normpath(posixpath.join(folder, result.patch))
            if isinstance(result, Ungraded):
                say(f"{path}: not graded")
                _explain_ungraded(result)
                status = max(status, result.error.exit_code)
            elif not result.meets(wanted.verdict):
                say(f"{path}: ", (f"{result.verdict}, but it must be {wanted.verdict}", "red"))
                explain_result(result)
                status = max(status, 1)
            else:
                say(f"{path}: {result.verdict}")
    return status


def _explain_ungraded(result: Ungraded) -> None:
    if isinstance(result.error, UnclearCase):  # Its own advice is a flag, and a hook takes none.
        explain(
            f"It may be for {some_of(result.error.candidates)}. "
            "List it under `canaries` of the case that it is for."
        )
    else:
        explain_result(result)
