"""From one reply for an ordinary case to its grade."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from threading import Event

from msgspec import structs

from evallock.cpp.unset import may_read_unset
from evallock.grading.builds.plain.plan import BuildPlan, Program, plan_from_case
from evallock.grading.builds.plain.source_tree import SourceTree, as_changes
from evallock.grading.bundle import CaseBundle
from evallock.grading.compiler.profiles import Profile, automatic_profile, profiles_for
from evallock.grading.job import GradingJob, grade_with
from evallock.grading.ordinary.faults import FaultCheck
from evallock.grading.ordinary.insulating import build_insulated
from evallock.grading.ordinary.programs import run_program, shadowing
from evallock.grading.tampering.rules import Tampering, forged_positions
from evallock.grading.tests.results import TestResult
from evallock.grading.tools import Tools, open_tools, side_by_side
from evallock.grading.verdict import Judgement
from evallock.host.machine import Machine
from evallock.patches import Applied, BadPatch, OutsideSources
from evallock.text import decode
from evallock.verdicts import Grade, Outcome


def grade_ordinary(machine: Machine, job: GradingJob, stop: Event) -> Grade:
    bundle = job.bundle

    def judge(applied: Applied) -> Judgement | Tampering:
        old = bundle.sources
        for path, new in applied.files.items():
            if found := forged_positions(path, old.get(path) or "", new or ""):
                return found
        created = applied.files.keys() - bundle.case.editable
        with open_tools(machine, stop, bundle.toolchain, bundle.limits, bundle.root) as tools:
            whole = _with_created(bundle, created)
            tree = SourceTree(whole, plan_for(tools, whole), as_changes(applied.files))
            outcomes = outcomes_of(
                tools, tree, tree.plan.programs, created, job.keep_output, job.adds_checks
            )
        if isinstance(outcomes, Tampering):
            return outcomes
        return Judgement(outcomes[0] if tree.plan.visible else Outcome("skipped"), outcomes[-1])

    return grade_with(job, partial(bundle.apply, strict=job.strict), judge)


def _with_created(bundle: CaseBundle, created: Iterable[str]) -> CaseBundle:
    """A failure is held against the reference fix, so one plan must build both."""
    if not bundle.source_globs:
        return bundle
    with suppress(BadPatch, OutsideSources):
        if reference := bundle.case.reference:
            created = [*created, *bundle.apply(decode(bundle.files[reference.patch])).files]
    return bundle.with_new_sources(created)


def plan_for(tools: Tools, bundle: CaseBundle) -> BuildPlan:
    if bundle.case.cmake is None:
        return plan_from_case(bundle)
    from evallock.grading.builds.plain.cmake_plan import plan_from_cmake

    return plan_from_cmake(tools, bundle, bundle.case.cmake)


def outcomes_of(
    tools: Tools,
    tree: SourceTree,
    programs: list[Program],
    created: Collection[str] = (),
    is_probe: bool = False,
    adds_checks: bool = True,
) -> list[Outcome] | Tampering:
    """A probe is run for what it prints, so it is not held to the control."""
    tools = tools.with_libraries(tree.plan.library_folders)
    results = dict.fromkeys(programs, TestResult(Outcome("pass")))
    threaded: set[Program] = set()
    for profile, wanted in _rounds(tools, tree, results, threaded, adds_checks):
        passing = [x for x in dict.fromkeys(programs) if x in wanted and results[x].has_passed]
        if profile is None or not passing:
            continue
        if tampering := shadowing(tools, tree, created, profile):
            return tampering
        built = side_by_side(partial(build_insulated, tools, tree, x, profile) for x in passing)
        runs = []
        for program, product in zip(passing, built, strict=True):
            if isinstance(product, Tampering):
                return product
            runs.append(partial(_result, tools, tree, program, profile, product, is_probe))
        for program, result in zip(passing, side_by_side(runs), strict=True):
            threaded.update([program] * result.has_threads)
            if not result.has_passed or not profile.is_automatic:
                results[program] = result
    return [results[program].outcome for program in programs]


def _rounds(
    tools: Tools,
    tree: SourceTree,
    results: dict[Program, TestResult],
    threaded: set[Program],
    adds_checks: bool,
) -> Iterator[tuple[Profile | None, Collection[Program]]]:
    """The case's own checks, and then those that the results so far call for."""
    yield from ((profile, results) for profile in profiles_for(tree.bundle, tools.compiler))
    if threaded and adds_checks:
        yield automatic_profile(tree.bundle, tools.compiler, "thread"), threaded
    if adds_checks and any(x.has_passed for x in results.values()) and _may_read_unset(tree):
        yield automatic_profile(tree.bundle, tools.compiler, "valgrind"), results


def _result(
    tools: Tools,
    tree: SourceTree,
    program: Program,
    profile: Profile,
    built: Path | Outcome,
    is_probe: bool,
) -> TestResult:
    check = FaultCheck(tools, tree, program, profile)
    if isinstance(built, Outcome):
        check.after_build(built)
        return TestResult(built)
    result = run_program(tools, tree, program, profile, built)
    check.after_run(result)
    return result if is_probe else structs.replace(result, outcome=check.held_to_control(result))


def _may_read_unset(tree: SourceTree) -> bool:
    texts = {path: decode(tree.files[path]) for path in tree.editable & tree.files.keys()}
    old = tree.bundle.sources
    suspects = [
        path
        for path in texts.keys() & tree.changes.keys()
        if may_read_unset(old.get(path) or "", texts[path], [texts[x] for x in texts if x != path])
    ]
    return bool(suspects) and any(tree.trusted().files.get(x) != tree.files[x] for x in suspects)
