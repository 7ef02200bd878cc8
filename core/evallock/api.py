"""The documented Python API. Nothing else in this package is promised to stay as it is."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Self

from evallock.grading import Grader
from evallock.grading.batch import Submission, Ungraded, grade_in_order
from evallock.project import open_project
from evallock.verdicts import Grade


class Scorer:
    """Grades replies against the project at or above a folder. Threads may share one.

    Use it in a `with` block. A fault of the machine or a case raises `EvallockError`.
    """

    def __init__(
        self,
        project: str | os.PathLike[str] = ".",
        *,
        sandbox: bool = True,
        jobs: int | None = None,
    ) -> None:
        self._project = open_project(Path(project).resolve(strict=True))
        self._grader = Grader(sandbox=sandbox, jobs=jobs)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._grader.__exit__()

    def grade(self, reply: str, *, case: str | None = None, strict: bool = False) -> Grade:
        """Grade a diff or a model's whole reply. `case` may be left out if there is no doubt."""
        return self.grade_all([(case, reply)], strict=strict)[0]

    def grade_all(
        self, replies: Iterable[tuple[str | None, str]], *, strict: bool = False
    ) -> list[Grade]:
        """Grade (case, reply) pairs on all cores. The grades come in the same order."""
        submissions = (Submission("-", reply, case) for case, reply in replies)
        grades = []
        for result in grade_in_order(self._grader, self._project, submissions, strict=strict):
            if isinstance(result, Ungraded):
                raise result.error
            grades.append(result)
        return grades


def grade(
    reply: str,
    *,
    project: str | os.PathLike[str] = ".",
    case: str | None = None,
    strict: bool = False,
    sandbox: bool = True,
) -> Grade:
    """Grade one reply. For many, a `Scorer` is faster."""
    with Scorer(project, sandbox=sandbox) as scorer:
        return scorer.grade(reply, case=case, strict=strict)
