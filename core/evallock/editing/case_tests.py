"""Cases as an editor's tests: the unpatched code must fail, and each canary gets its verdict."""

from collections.abc import Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from itertools import islice
from typing import TYPE_CHECKING, Literal, NamedTuple

from msgspec import Struct

from evallock.editing.results import grade_remarks
from evallock.editing.wording import error_for_editor
from evallock.errors import Cancelled, EvallockError, UsageError
from evallock.project import Project
from evallock.verdicts import Grade

if TYPE_CHECKING:
    from evallock.grading import Grader

UNPATCHED = ""
_LOOKAHEAD = 64


class CaseTest(NamedTuple):
    case: str
    # A canary's path, or `UNPATCHED`.
    patch: str


class CaseTestResult(Struct, frozen=True):
    """Its message quotes no oracle, since an editor's assistant can read it."""

    case: str
    patch: str
    status: Literal["passed", "failed", "errored"]
    message: str
    seconds: float = 0.0


def tests_of(project: Project, case_id: str, patch: str | None = None) -> list[CaseTest]:
    """All of a case's, or the one that is named."""
    case = project.cases.get(case_id) or project.case(case_id)
    patches = list(dict.fromkeys([UNPATCHED, *(canary.patch for canary in case.canaries)]))
    if patch is not None and patch not in patches:
        raise UsageError(f"{patch} is no canary of `{case_id}`.")
    return [CaseTest(case_id, each) for each in patches if patch in (None, each)]


def run_tests(
    project: Project, grader: "Grader", tests: Iterable[CaseTest]
) -> Iterator[tuple[CaseTestResult, Grade | None]]:
    """Each as it ends. A case that cannot be graded does not stop the others."""
    waiting = iter(tests)
    pending: dict[Future[Grade], CaseTest] = {}
    while True:
        for test in islice(waiting, _LOOKAHEAD - len(pending)):
            pending[_submit(project, grader, test)] = test
        if not pending:
            return
        for future in wait(pending, return_when=FIRST_COMPLETED).done:
            yield _result(project, pending.pop(future), future)


def _submit(project: Project, grader: "Grader", test: CaseTest) -> Future[Grade]:
    from evallock.grading import bundle_for

    reply = None if test.patch == UNPATCHED else project.snapshot.text(test.patch)
    try:
        bundle = bundle_for(project, project.case(test.case))
        return grader.submit(bundle, reply, name=test.patch or "the unpatched code")
    except EvallockError as error:
        failed: Future[Grade] = Future()
        failed.set_exception(error)
        return failed


def _result(
    project: Project, test: CaseTest, future: Future[Grade]
) -> tuple[CaseTestResult, Grade | None]:
    from evallock.audit.proofs import canary_proof, unpatched_proof

    try:
        grade = future.result()
    except Cancelled:
        raise
    except EvallockError as error:
        return CaseTestResult(*test, "errored", error_for_editor(error, "Audit")), None
    case = project.cases[test.case]
    canary = next((x for x in case.canaries if x.patch == test.patch), None)
    proof = canary_proof(canary, grade, 1) if canary else unpatched_proof(grade)
    if proof.status == "ok":
        return CaseTestResult(*test, "passed", proof.message, grade.seconds), grade
    verdict = grade_remarks(case, grade)[0].finding
    # The advice for a surprising failure is a command that prints just this.
    advice = "" if "`evallock " in proof.advice else proof.advice
    why = [grade.message, verdict.advice, advice]
    message = "\n".join(filter(None, [proof.message, *why]))
    return CaseTestResult(*test, "failed", message, grade.seconds), grade
