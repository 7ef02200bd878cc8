"""One reply to grade, and the steps that every kind of case shares on the way to its grade."""

import time
from collections.abc import Callable
from functools import partial
from typing import Literal

from msgspec import Struct, structs

from evallock.grading.alterations import Alterations, SwitchResults
from evallock.grading.bundle import CaseBundle
from evallock.grading.tampering.rules import Tampering
from evallock.grading.verdict import Judgement
from evallock.patches import Applied, BadPatch, OutsideSources
from evallock.project.schema import CaseLimits
from evallock.repositories.asked import Asked
from evallock.verdicts import Grade, Location, Outcome, Verdict

FLAKY_TEST = "flaky: it passes in some runs and fails in others"


class GradingJob(Struct, frozen=True):
    bundle: CaseBundle
    # None grades the sources as they are.
    reply: str | None
    name: str
    strict: bool
    # Whether a repository's tests go on once the verdict is known.
    every_test: bool = False
    # Whether the outcomes get all that their tests printed.
    keep_output: bool = False
    # Whether a patch that has passed gets Valgrind and TSan, where it could have their faults.
    adds_checks: bool = True
    # `measure` finds a repository case's lists. `set up` asks whether its build names all it needs.
    # `ask` finds what its build would download.
    purpose: Literal["grade", "measure", "set up", "ask"] = "grade"
    # If there are any, the job is to try these, and not to grade.
    alterations: Alterations | None = None


class Measurement(Struct, frozen=True):
    """What the tests of a repository case do with its reference fix, and without."""

    fail_to_pass: tuple[str, ...]
    pass_to_pass: tuple[str, ...]
    skip: tuple[str, ...]
    # Those that the tests need to be higher than the project's.
    limits: CaseLimits
    # The tests that cannot judge a patch, each with the reason.
    left_out: dict[str, str]
    needs_new_interface: bool
    tolerated: tuple[str, ...] = ()
    # Programs that hold tests, and that the build's runner does not know of.
    unlisted_programs: tuple[str, ...] = ()
    # The end of what the first test printed that fails with the fix.
    words: str = ""


JobResult = Grade | Measurement | Asked | SwitchResults | bool


def grade_with(
    job: GradingJob,
    apply: Callable[[str], Applied],
    judge: Callable[[Applied], Judgement | Tampering],
) -> Grade:
    started = time.monotonic()
    grade = partial(Grade, patch=job.name, case=job.bundle.case.id)
    try:
        applied = Applied({}, (), {}) if job.reply is None else apply(job.reply)
    except BadPatch as error:
        return grade(verdict=Verdict.BAD_PATCH, message=str(error), patch_line=error.line)
    except OutsideSources as error:
        return grade(verdict=Verdict.TAMPERED, message=str(error), patch_line=error.line)

    result = judge(applied)
    seconds = round(time.monotonic() - started, 3)
    used = result.used if isinstance(result, Judgement) else {}
    dropped = (
        *(x for x in applied.dropped if used.get(x) is not True),
        *(x for x in used if not used[x]),
    )
    grade = partial(
        grade, repairs=applied.repairs, dropped=tuple(dict.fromkeys(dropped)), seconds=seconds
    )
    if isinstance(result, Tampering):
        place = result.path if result.line is None else f"{result.path}:{result.line}"
        line = applied.origins.get(result.path, {}).get(result.line or 0)
        return grade(verdict=Verdict.TAMPERED, message=f"{place} {result.what}", patch_line=line)
    if doubt := applied.doubt_about(result.visible, result.hidden):
        return grade(verdict=Verdict.BAD_PATCH, message=doubt.message, patch_line=doubt.line)
    visible, hidden = (_as_graded(x, applied, job) for x in (result.visible, result.hidden))
    return grade(verdict=result.verdict, visible=visible, hidden=hidden)


def _as_graded(outcome: Outcome, applied: Applied, job: GradingJob) -> Outcome:
    locations = tuple(
        Location(place.path, place.line, applied.origins.get(place.path, {}).get(place.line))
        for place in outcome.locations
    )
    return structs.replace(outcome, locations=locations, output=outcome.output * job.keep_output)
