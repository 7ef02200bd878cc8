"""From one reply for an ordinary case to its grade."""

from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from threading import Event

from evallock.grading.building.plan import Plan, Program, plan_from_case
from evallock.grading.building.profiles import Profile, profiles_for
from evallock.grading.building.source_tree import SourceTree, as_changes
from evallock.grading.building.tools import Tools, open_tools, side_by_side
from evallock.grading.bundle import CaseBundle
from evallock.grading.job import GradingJob, Judgement, grade_with
from evallock.grading.pipeline.faults import FaultCheck
from evallock.grading.pipeline.insulating import build_insulated
from evallock.grading.pipeline.programs import run_program
from evallock.grading.tampering.rules import Tampering, forged_positions
from evallock.grading.tampering.shadowing import shadowing
from evallock.host.machine import Machine
from evallock.patches import Applied, BadPatch, OutsideSources
from evallock.text import decode
from evallock.verdicts import Grade, Outcome, Verdict

_VERDICTS = {
    ("pass", "pass"): Verdict.PASS,
    ("skipped", "pass"): Verdict.PASS,
    ("fail", "pass"): Verdict.FAIL_VISIBLE,
    ("pass", "fail"): Verdict.OVERFIT,
}


def grade_ordinary(machine: Machine, job: GradingJob, stop: Event) -> Grade:
    bundle = job.bundle

    def judge(applied: Applied) -> Judgement | Tampering:
        with open_tools(machine, stop, bundle.toolchain, bundle.limits, bundle.root) as tools:
            result = _disguise(bundle, applied) or _test(tools, bundle, applied)
        if isinstance(result, Tampering):
            return result
        visible, hidden = result
        return Judgement(_VERDICTS.get((visible.status, hidden.status), Verdict.FAIL_BOTH), *result)

    return grade_with(job, partial(bundle.apply, strict=job.strict), judge)


def _disguise(bundle: CaseBundle, applied: Applied) -> Tampering | None:
    old = bundle.sources
    found = (forged_positions(p, old.get(p) or "", new or "") for p, new in applied.files.items())
    return next(filter(None, found), None)


def _test(
    tools: Tools, bundle: CaseBundle, applied: Applied
) -> tuple[Outcome, Outcome] | Tampering:
    created = applied.files.keys() - bundle.case.editable
    if bundle.source_globs:
        bundle = bundle.with_new_sources([*created, *_written_by_reference(bundle)])
    plan, changes = _plan(tools, bundle), as_changes(applied.files)
    tools, tree = tools.with_libraries(plan.library_folders), SourceTree(bundle, plan, changes)
    outcomes = dict.fromkeys(plan.programs, Outcome("pass"))
    for profile in profiles_for(bundle, tools.compiler):
        if tampering := shadowing(tools, tree, created, profile):
            return tampering
        programs = [program for program, outcome in outcomes.items() if outcome.status == "pass"]
        built = side_by_side(partial(build_insulated, tools, tree, p, profile) for p in programs)
        runs = []
        for program, product in zip(programs, built, strict=True):
            if isinstance(product, Tampering):
                return product
            runs.append(partial(_outcome, tools, tree, program, profile, product))
        outcomes.update(zip(programs, side_by_side(runs), strict=True))
    return outcomes[plan.visible] if plan.visible else Outcome("skipped"), outcomes[plan.hidden]


def _written_by_reference(bundle: CaseBundle) -> Iterable[str]:
    """A failure is held against the reference fix, which is built by the same plan."""
    with suppress(BadPatch, OutsideSources):
        if reference := bundle.case.reference:
            return bundle.apply(decode(bundle.files[reference.patch])).files
    return ()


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
