"""From one reply to its grade."""

import time
from functools import partial
from pathlib import Path
from threading import Event

from msgspec import Struct, structs

from evallock.errors import Cancelled, MachineFault
from evallock.grading.building.plan import Plan, Program, plan_from_case
from evallock.grading.building.profiles import Profile, profiles_for
from evallock.grading.building.source_tree import SourceTree, as_changes
from evallock.grading.building.tools import Tools, open_tools, side_by_side
from evallock.grading.bundle import CaseBundle
from evallock.grading.pipeline.faults import FaultCheck
from evallock.grading.pipeline.insulating import build_insulated
from evallock.grading.pipeline.programs import run_program
from evallock.grading.tampering.rules import Tampering, forged_positions
from evallock.host.machine import Machine
from evallock.patches import Applied, BadPatch, OutsideSources, apply_reply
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

    def judge(self, job: GradingJob, stop: Event) -> Grade:
        """Setting `stop`, from any thread, kills this job's processes and raises `Cancelled`."""
        if stop.is_set():
            raise Cancelled("grading was cancelled")
        try:
            self._machine.cache.prune()
            return _grade(self._machine, job, stop)
        except OSError as error:
            raise MachineFault(
                f"grading failed: {error}. Check for free space, and that programs may run from "
                "TMPDIR and EVALLOCK_CACHE_DIR."
            ) from error

    def close(self) -> None:
        self._machine.close()


def _grade(machine: Machine, job: GradingJob, stop: Event) -> Grade:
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

    with open_tools(machine, stop, bundle.toolchain, bundle.limits, bundle.root) as tools:
        result = _disguise(bundle, applied) or _test(tools, bundle, applied)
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
    tools: Tools, bundle: CaseBundle, applied: Applied
) -> tuple[Outcome, Outcome] | Tampering:
    plan, changes = _plan(tools, bundle), as_changes(applied.files)
    tools, tree = tools.with_libraries(plan.library_folders), SourceTree(bundle, plan, changes)
    outcomes = dict.fromkeys(plan.programs, Outcome("pass"))
    for profile in profiles_for(bundle, tools.compiler):
        programs = [program for program, outcome in outcomes.items() if outcome.status == "pass"]
        built = side_by_side(partial(build_insulated, tools, tree, p, profile) for p in programs)
        runs = []
        for program, product in zip(programs, built, strict=True):
            if isinstance(product, Tampering):
                return product
            runs.append(partial(_outcome, tools, tree, program, profile, product))
        outcomes.update(zip(programs, side_by_side(runs), strict=True))
    return outcomes[plan.visible] if plan.visible else Outcome("skipped"), outcomes[plan.hidden]


def _outcome(
    tools: Tools, tree: SourceTree, program: Program, profile: Profile, built: Path | Outcome
) -> Outcome:
    check = FaultCheck(tools, tree, program, profile)
    if isinstance(built, Outcome):
        check.after_build(built)
        return built
    outcome, has_started = run_program(tools, tree, program, profile, built)
    if outcome.status == "fail":
        check.after_run(outcome, has_started)
    return outcome


def _plan(tools: Tools, bundle: CaseBundle) -> Plan:
    if bundle.case.cmake is None:
        return plan_from_case(bundle)
    from evallock.grading.building.cmake import plan_from_cmake

    return plan_from_cmake(tools, bundle, bundle.case.cmake)


def _with_patch_lines(outcome: Outcome, applied: Applied) -> Outcome:
    locations = tuple(
        Location(place.path, place.line, applied.origins.get(place.path, {}).get(place.line))
        for place in outcome.locations
    )
    return structs.replace(outcome, locations=locations)
