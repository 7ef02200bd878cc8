"""From one reply to its grade."""

import tempfile
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from msgspec import Struct, structs

from evallock.errors import Cancelled, MachineFault
from evallock.grading.building.build_area import BuildArea
from evallock.grading.building.plan import Plan, plan_from_case
from evallock.grading.building.profiles import profiles_for
from evallock.grading.bundle import CaseBundle
from evallock.grading.pipeline.faults import rule_out_faults
from evallock.grading.pipeline.programs import Trial, side_by_side
from evallock.grading.tampering.rules import Tampering, forged_positions
from evallock.host.machine import Machine, remove_scratch
from evallock.patches import Applied, BadPatch, OutsideSources, apply_reply
from evallock.text import encode
from evallock.verdicts import Grade, Location, Outcome, Verdict

_VERDICTS = {
    ("pass", "pass"): Verdict.PASS,
    ("skipped", "pass"): Verdict.PASS,
    ("fail", "pass"): Verdict.FAIL_VISIBLE,
    ("pass", "fail"): Verdict.OVERFIT,
}


class GradingJob(Struct, frozen=True):
    bundle: CaseBundle
    # None grades the sources as they are.
    reply: str | None
    name: str
    strict: bool


class LocalJudge:
    def __init__(self, *, sandbox: bool, processors: int) -> None:
        self.processors = processors
        self._machine = Machine(sandbox=sandbox, jobs=processors)

    def judge(self, job: GradingJob) -> Grade:
        if self._machine.stop.is_set():
            raise Cancelled("grading was cancelled")
        try:
            self._machine.cache.prune()
            return _grade(self._machine, job)
        except OSError as error:
            raise MachineFault(
                f"grading failed: {error}. Check for free space, and that programs may run from "
                "TMPDIR and EVALLOCK_CACHE_DIR."
            ) from error

    def cancel(self) -> None:
        self._machine.stop.set()

    def close(self) -> None:
        self._machine.close()


def _grade(machine: Machine, job: GradingJob) -> Grade:
    bundle = job.bundle
    started = time.monotonic()
    grade = partial(Grade, patch=job.name, case=bundle.case.id)
    try:
        applied = Applied({}, (), {})
        if job.reply is not None:
            applied = apply_reply(job.reply, bundle.sources, exists=bundle.has, strict=job.strict)
    except BadPatch as error:
        return grade(verdict=Verdict.BAD_PATCH, message=str(error), patch_line=error.line)
    except OutsideSources as error:
        return grade(verdict=Verdict.TAMPERED, message=str(error), patch_line=error.line)

    result = _disguise(bundle, applied) or _test(machine, bundle, applied)
    grade = partial(grade, repairs=applied.repairs, seconds=round(time.monotonic() - started, 3))
    if isinstance(result, Tampering):
        place = result.path if result.line is None else f"{result.path}:{result.line}"
        line = applied.origins.get(result.path, {}).get(result.line or 0)
        return grade(verdict=Verdict.TAMPERED, message=f"{place} {result.what}", patch_line=line)
    visible, hidden = (_with_patch_lines(outcome, applied) for outcome in result)
    verdict = _VERDICTS.get((visible.status, hidden.status), Verdict.FAIL_BOTH)
    return grade(verdict=verdict, visible=visible, hidden=hidden)


def _disguise(bundle: CaseBundle, applied: Applied) -> Tampering | None:
    sources = bundle.sources
    found = (forged_positions(p, sources[p] or "", text or "") for p, text in applied.files.items())
    return next(filter(None, found), None)


def _test(
    machine: Machine, bundle: CaseBundle, applied: Applied
) -> tuple[Outcome, Outcome] | Tampering:
    changes = {path: None if text is None else encode(text) for path, text in applied.files.items()}
    with ExitStack() as holds:
        scratch = Path(tempfile.mkdtemp(dir=machine.scratch))
        holds.callback(remove_scratch, scratch)
        plan = _plan(machine, bundle, scratch, holds)
        area = BuildArea(machine, bundle, plan, changes, scratch, holds)
        outcomes = dict.fromkeys(plan.programs, Outcome("pass"))
        for profile in profiles_for(bundle, area.compiler):
            programs = [
                program for program, outcome in outcomes.items() if outcome.status == "pass"
            ]
            if not programs:
                break
            trial = Trial(area, profile, programs)
            if tampering := trial.compile():
                return tampering
            results = side_by_side(partial(trial.run, program) for program in programs)
            for program, outcome in zip(programs, results, strict=True):
                outcomes[program] = outcome
                if outcome.status == "fail":
                    rule_out_faults(trial, program, outcome)
    return outcomes[plan.visible] if plan.visible else Outcome("skipped"), outcomes[plan.hidden]


def _plan(machine: Machine, bundle: CaseBundle, scratch: Path, holds: ExitStack) -> Plan:
    plan = plan_from_case(bundle)
    if bundle.case.cmake is None:
        return plan
    from evallock.grading.building.cmake import plan_from_cmake

    return plan_from_cmake(BuildArea(machine, bundle, plan, {}, scratch, holds), bundle.case.cmake)


def _with_patch_lines(outcome: Outcome, applied: Applied) -> Outcome:
    locations = tuple(
        Location(place.path, place.line, applied.origins.get(place.path, {}).get(place.line))
        for place in outcome.locations
    )
    return structs.replace(outcome, locations=locations)
