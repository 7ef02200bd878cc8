"""From one reply to its grade."""

import tempfile
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from msgspec import structs

from evallock.grading.faults import rule_out_faults
from evallock.grading.machine import Machine, remove_scratch
from evallock.grading.plan import Plan, plan_from_case
from evallock.grading.profiles import profiles_for
from evallock.grading.tampering import Tampering, forged_positions
from evallock.grading.task import Task
from evallock.grading.trial import Trial, side_by_side
from evallock.grading.workshop import Workshop
from evallock.patches import Applied, BadPatch, OutsideSources, apply_reply
from evallock.text import encode
from evallock.verdicts import Grade, Location, Outcome, Verdict

_VERDICTS = {
    ("pass", "pass"): Verdict.PASS,
    ("skipped", "pass"): Verdict.PASS,
    ("fail", "pass"): Verdict.FAIL_VISIBLE,
    ("pass", "fail"): Verdict.OVERFIT,
}


def judge(machine: Machine, task: Task, reply: str | None, name: str, *, strict: bool) -> Grade:
    """A reply of None grades the sources as they are."""
    started = time.monotonic()
    grade = partial(Grade, patch=name, case=task.case.id)
    try:
        applied = Applied({}, (), {})
        if reply is not None:
            applied = apply_reply(reply, task.sources, exists=task.has, strict=strict)
    except BadPatch as error:
        return grade(verdict=Verdict.BAD_PATCH, message=str(error), patch_line=error.line)
    except OutsideSources as error:
        return grade(verdict=Verdict.TAMPERED, message=str(error), patch_line=error.line)

    result = _disguise(task, applied) or _test(machine, task, applied)
    grade = partial(grade, repairs=applied.repairs, seconds=round(time.monotonic() - started, 3))
    if isinstance(result, Tampering):
        place = result.path if result.line is None else f"{result.path}:{result.line}"
        line = applied.origins.get(result.path, {}).get(result.line or 0)
        return grade(verdict=Verdict.TAMPERED, message=f"{place} {result.what}", patch_line=line)
    visible, hidden = (_with_patch_lines(outcome, applied) for outcome in result)
    verdict = _VERDICTS.get((visible.status, hidden.status), Verdict.FAIL_BOTH)
    return grade(verdict=verdict, visible=visible, hidden=hidden)


def _disguise(task: Task, applied: Applied) -> Tampering | None:
    sources = task.sources
    found = (forged_positions(p, sources[p] or "", text or "") for p, text in applied.files.items())
    return next(filter(None, found), None)


def _test(machine: Machine, task: Task, applied: Applied) -> tuple[Outcome, Outcome] | Tampering:
    changes = {path: None if text is None else encode(text) for path, text in applied.files.items()}
    with ExitStack() as holds:
        scratch = Path(tempfile.mkdtemp(dir=machine.scratch))
        holds.callback(remove_scratch, scratch)
        plan = _plan(machine, task, scratch, holds)
        workshop = Workshop(machine, task, plan, changes, scratch, holds)
        outcomes = dict.fromkeys(plan.programs, Outcome("pass"))
        for profile in profiles_for(task, workshop.compiler):
            programs = [
                program for program, outcome in outcomes.items() if outcome.status == "pass"
            ]
            if not programs:
                break
            trial = Trial(workshop, profile, programs)
            if tampering := trial.compile():
                return tampering
            results = side_by_side(partial(trial.run, program) for program in programs)
            for program, outcome in zip(programs, results, strict=True):
                outcomes[program] = outcome
                if outcome.status == "fail":
                    rule_out_faults(trial, program, outcome)
    return outcomes[plan.visible] if plan.visible else Outcome("skipped"), outcomes[plan.hidden]


def _plan(machine: Machine, task: Task, scratch: Path, holds: ExitStack) -> Plan:
    plan = plan_from_case(task)
    if task.case.cmake is None:
        return plan
    from evallock.grading.cmake import plan_from_cmake

    return plan_from_cmake(Workshop(machine, task, plan, {}, scratch, holds), task.case.cmake)


def _with_patch_lines(outcome: Outcome, applied: Applied) -> Outcome:
    locations = tuple(
        Location(place.path, place.line, applied.origins.get(place.path, {}).get(place.line))
        for place in outcome.locations
    )
    return structs.replace(outcome, locations=locations)
