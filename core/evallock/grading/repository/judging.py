"""From one reply for a repository case to its grade."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from threading import Event, Semaphore

from msgspec import structs

from evallock.errors import Cancelled, EvallockError, MachineFault
from evallock.grading.building.profiles import profiles_for
from evallock.grading.building.tools import Tools
from evallock.grading.job import GradingJob, Judgement, grade_with
from evallock.grading.repository import build_changes
from evallock.grading.repository.control import words_of
from evallock.grading.repository.inspection import Inspection
from evallock.grading.repository.insulating import insulated_tests
from evallock.grading.repository.objects import Compiled
from evallock.grading.repository.sharing import jobs_on, tools_for
from evallock.grading.repository.trial import Trial
from evallock.grading.repository.versions import Changes, Versions, as_changes
from evallock.grading.repository.visible import visible_outcome
from evallock.grading.tampering.rules import Tampering, forged_positions
from evallock.host.machine import Machine
from evallock.patches import Applied
from evallock.repositories.roles import is_code
from evallock.repositories.staging import StagedTree
from evallock.text import decode
from evallock.verdicts import Grade, Outcome, Verdict

_SKIPPED, _PASSED = Outcome("skipped"), Outcome("pass")


def grade_in_repository(machine: Machine, job: GradingJob, stop: Event) -> Grade:
    bundle = job.bundle
    with tools_for(machine, stop, bundle) as tools:
        versions = Versions(bundle, tools.scratch)

        def judge(applied: Applied) -> Judgement | Tampering:
            changes = as_changes(applied)
            result = _disguise(versions, changes) or _insulated(tools, job, versions, changes)
            has_passed = isinstance(result, Judgement) and result.verdict is Verdict.PASS
            if has_passed and job.reply is not None and not changes:
                raise EvallockError(
                    f"case `{bundle.case.id}` passes without any patch, so there is no verdict. "
                    "Correct its `fail_to_pass`."
                )
            return result

        return grade_with(job, partial(versions.apply, strict=job.strict), judge)


def _disguise(versions: Versions, changes: Changes) -> Tampering | None:
    found = (
        forged_positions(path, decode(versions.public.read(path) or b""), decode(new or b""))
        for path, new in changes.items()
        if is_code(path)
    )
    return next(filter(None, found), None)


def _insulated(
    tools: Tools, job: GradingJob, versions: Versions, changes: Changes
) -> Judgement | Tampering:
    tests = insulated_tests(versions, changes)
    try:
        return _judge(tools, job, versions, tests, changes)
    except EvallockError as error:
        # The reference fails with the new names, so the tests need their old ones.
        if tests is versions.hidden or isinstance(error, MachineFault | Cancelled):
            raise
    return _judge(tools, job, versions, versions.hidden, changes)


def _judge(
    tools: Tools, job: GradingJob, versions: Versions, tests: StagedTree, changes: Changes
) -> Judgement | Tampering:
    bundle, every_test = job.bundle, job.every_test
    judgement = Judgement(Verdict.PASS, _SKIPPED, _PASSED)
    for profile in profiles_for(bundle, tools.compiler):
        trial_on = partial(Trial, tools, bundle.case, profile, versions, changes=changes)
        trial = trial_on(tests)
        result = build_changes.in_build_files(trial) or _run_listed(trial, every_test)
        if isinstance(result, Tampering):
            return result
        judgement = _with_public_tree(result, trial, versions, partial(trial_on, versions.public))
        if judgement.verdict is not Verdict.PASS:
            break
    return judgement


def _run_listed(trial: Trial, every_test: bool) -> Judgement | Tampering:
    case, build, inspection = trial.control.case, trial.build, Inspection(trial)
    if build.configure_failure:
        return Judgement(Verdict.FAIL_BOTH, _SKIPPED, build.configure_failure)
    first = [target.name for target in trial.suite.products] + trial.targets_for(case.fail_to_pass)
    selection = trial.selection(case.fail_to_pass[0])
    looks = inspection.steps_for(first, selection.test.program if selection else None)
    later = _in_running_order(trial, case.pass_to_pass)
    build.ahead([*build.compile_steps([*trial.targets_for(case.fail_to_pass), *first]), *looks])
    with _meanwhile(trial, trial.steps_for(later, may_skip=not every_test)):
        verdict, failures = Verdict.FAIL_BOTH, list(filter(None, [trial.product_failure()]))
        if not failures:
            verdict = Verdict.UNFIXED
            failures = _failures(
                trial, _in_running_order(trial, case.fail_to_pass), every_test, False
            )
        if failures and (verdict is Verdict.FAIL_BOTH or not every_test):
            found = next(filter(None, (look() for look in looks)), None)
            found = found or build_changes.in_targets(trial, first)
            return found or Judgement(verdict, _SKIPPED, _as_one(failures))
    verdict = verdict if failures else Verdict.BROKE_TESTS
    failures += _failures(trial, later, every_test, True)
    found = next(filter(None, (look() for look in looks)), None) or inspection.in_compiled()
    found = found or build_changes.in_targets(trial, [*first, *trial.targets_for(later)])
    if found := found or (None if failures else build_changes.in_test_files(trial)):
        return found
    if failures:
        return Judgement(verdict, _SKIPPED, _as_one(failures))
    return Judgement(Verdict.PASS, _SKIPPED, _PASSED)


@contextmanager
def _meanwhile(trial: Trial, steps: list[Callable[[], object]]) -> Iterator[None]:
    """Use the processors that the first tests leave idle, and all of them once those are done."""
    machine = trial.build.space.tools.machine
    spare = Semaphore(machine.processors - 1 if len(jobs_on(machine)) == 1 else 0)

    def when_spare(step: Callable[[], object]) -> None:
        with spare:
            step()

    trial.build.ahead(partial(when_spare, step) for step in steps)
    try:
        yield
    finally:
        spare.release(machine.processors)


def _in_running_order(trial: Trial, names: tuple[str, ...]) -> list[str]:
    places = {name: index for index, name in enumerate(trial.suite.definitions.tests)}

    def place(name: str) -> tuple[bool, int]:
        selection = trial.selection(name)
        return (
            (selection.test.is_cleanup, places[selection.test.name]) if selection else (False, -1)
        )

    return sorted(dict.fromkeys(names), key=place)


def _failures(
    trial: Trial, names: list[str], every_test: bool, passed_before: bool
) -> list[Outcome]:
    failures = []
    for name in names:
        outcome = trial.outcome(name, passed_before=passed_before, may_skip=not every_test)
        if outcome.status == "fail":
            failures.append(outcome)
            if not every_test:
                break
    return failures


def _as_one(failures: list[Outcome]) -> Outcome:
    return structs.replace(failures[0], tests=tuple(x for each in failures for x in each.tests))


def _with_public_tree(
    judgement: Judgement, hidden: Trial, versions: Versions, open_public: Callable[[], Trial]
) -> Judgement:
    """What is said of the visible side comes from a tree with no oracle, so a model may read it."""
    verdict, _, outcome = judgement
    is_unbuilt = outcome.reason == "build" and verdict is not Verdict.BROKE_TESTS
    if not is_unbuilt and not versions.visible_files:
        return judgement
    public = open_public()
    if is_unbuilt:
        if failure := _build_failure(public, hidden):
            return Judgement(Verdict.FAIL_BOTH, failure, outcome)
        verdict = Verdict.UNFIXED
    visible = visible_outcome(public, versions) if versions.visible_files else _SKIPPED
    moves = {
        (Verdict.UNFIXED, "pass"): Verdict.OVERFIT,
        (Verdict.PASS, "fail"): Verdict.FAIL_VISIBLE,
    }
    return Judgement(moves.get((verdict, visible.status), verdict), visible, outcome)


def _build_failure(public: Trial, hidden: Trial) -> Outcome | None:
    """Why the patched repository does not build by itself, if that is the patch's doing."""
    control, build = public.control, public.build
    if build.configure_failure and (failure := control.build.configure_failure):
        raise control.broken("CMake fails", words_of(failure))
    if not public.version.changed:
        return None
    if failure := public.product_failure():
        return failure
    if hidden.build.configure_failure:
        return None
    # Only its tests show whether a library of headers compiles.
    listed = hidden.targets_for(control.case.fail_to_pass)
    for name in dict.fromkeys([*listed, *(t.name for t in build.targets.values() if t.is_in_all)]):
        if name not in build.targets:
            continue
        if (failure := build.make(name)) and not control.build_failure(name):
            return failure
        compiled = (build.compile(unit) for unit in build.units([name]))
        read = {path for each in compiled if isinstance(each, Compiled) for path in each.read}
        if not read.isdisjoint(public.version.changed):
            break
    return None
