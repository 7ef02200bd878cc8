"""What each buggy solution should expect. The problem sets do not say, so it is graded once."""

from collections.abc import Iterator, Mapping, Sequence

from evallock.errors import Cancelled, EvallockError
from evallock.grading import Grader, bundle_for
from evallock.importing.problems import Problem
from evallock.project import Overlay, Snapshot, load_project
from evallock.verdicts import Verdict


def buggy_verdicts(
    snapshot: Snapshot, files: Mapping[str, bytes], problems: Sequence[Problem], grader: Grader
) -> Iterator[tuple[Problem, Verdict | EvallockError]]:
    """`files` are the problems' cases, which need not be on disk yet."""
    project = load_project(Overlay(snapshot, files))
    bundles = [bundle_for(project, project.cases[problem.id]) for problem in problems]
    futures = [
        grader.submit(bundle, project.snapshot.text(problem.buggy_patch))
        for problem, bundle in zip(problems, bundles, strict=True)
    ]
    for problem, future in zip(problems, futures, strict=True):
        try:
            verdict = future.result().verdict
        except Cancelled:
            raise
        except EvallockError as error:
            yield problem, error
        else:
            # A bug that the oracle passes must not become the expected thing. The audit names it.
            yield problem, verdict if verdict is Verdict.OVERFIT else Verdict.FAIL_BOTH
