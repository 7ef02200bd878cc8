"""Grading replies against a project, each for the case that it is meant for."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future
from pathlib import Path

from msgspec import Struct

from evallock.errors import Cancelled, EvallockError, UsageError
from evallock.grading.bundle import bundle_for
from evallock.grading.grader import Grader
from evallock.grading.inference import UnclearCase, infer_case
from evallock.patches import MAX_DIFF_BYTES, named_paths
from evallock.project import Project
from evallock.text import decode
from evallock.verdicts import Grade, Verdict

# Enough to keep every processor busy behind one slow patch, without holding every bundle at once.
_LOOKAHEAD = 256


class Submission(Struct, frozen=True):
    name: str
    reply: str
    case_id: str | None = None
    path: Path | None = None
    by_agent: bool = False


class Ungraded(Struct, frozen=True):
    """A fault of the machine, the case or the request. It is no verdict on the patch."""

    patch: str
    error: EvallockError


def read_submission(path: str, case_id: str | None) -> Submission:
    try:
        with open(path, "rb") as file:
            return Submission(path, decode(file.read(MAX_DIFF_BYTES + 1)), case_id, Path(path))
    except OSError as error:
        raise UsageError(f"cannot read the patch {path}: {error.strerror}.") from error


def grade_in_order(
    grader: Grader, project: Project, submissions: Iterable[Submission], *, strict: bool = False
) -> Iterator[Grade | Ungraded]:
    pending: deque[tuple[str, Future[Grade]]] = deque()
    for submission in submissions:
        pending.append((submission.name, _submit(grader, project, submission, strict)))
        if len(pending) > _LOOKAHEAD:
            yield _result(*pending.popleft())
    while pending:
        yield _result(*pending.popleft())


def _submit(
    grader: Grader, project: Project, submission: Submission, strict: bool
) -> Future[Grade]:
    name, reply = submission.name, submission.reply
    settled: Future[Grade] = Future()
    try:
        if submission.case_id is None:
            case = infer_case(project, reply, submission.path)
        else:
            case = project.case(submission.case_id)
        bundle = bundle_for(project, case, by_agent=submission.by_agent)
        return grader.submit(bundle, reply, name=name, strict=strict)
    except EvallockError as error:
        if isinstance(error, UnclearCase) and error.fits_none and not named_paths(reply):
            message = "found no edit that names a file or fits a case"
            settled.set_result(
                Grade(patch=name, case=None, verdict=Verdict.BAD_PATCH, message=message)
            )
        else:
            settled.set_exception(error)
    return settled


def _result(name: str, future: Future[Grade]) -> Grade | Ungraded:
    try:
        return future.result()
    except Cancelled:
        raise
    except EvallockError as error:
        return Ungraded(name, error)
