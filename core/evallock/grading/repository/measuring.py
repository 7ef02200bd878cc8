"""Finding a case's lists of tests, by running them with its reference fix and without."""

import math
import posixpath
import re
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event

from msgspec import structs

from evallock.grading.builds.commands import Pace
from evallock.grading.bundle import CaseBundle
from evallock.grading.compiler.profiles import Profile, profiles_for
from evallock.grading.control import held_to, no_verdict
from evallock.grading.job import FLAKY_TEST, Measurement
from evallock.grading.repository.control import Control, define_tests
from evallock.grading.repository.suite import Suite, named
from evallock.grading.repository.versions import Versions, tools_for
from evallock.grading.tests.findings import reason_for
from evallock.grading.tests.results import TestResult
from evallock.grading.tests.single_tests import UNNAMED, stable_name
from evallock.grading.tools import Progress, Tools
from evallock.host.machine import Machine
from evallock.project.repository_cases import SINGLE_TEST
from evallock.project.schema import CaseLimits, Limits
from evallock.repositories.roles import is_test_file
from evallock.verdicts import Outcome

# A few runs often miss a flaky test, so they go on for half as long again as the first round took.
_MOST_REPEATS, _SPARE_SECONDS, _SLOW_SECONDS = 12, 3.0, 10
_MOST_SKIPPING_STEPS, _LINES_QUOTED = 12, 10
_GENEROUS_SECONDS, _GENEROUS_SCRIPT_SECONDS, _GENEROUS_MEMORY_MB = 120, 900, 4096
# How far a case's limits lie beyond what the fix needs.
_TIME_ROOM, _MEMORY_ROOM = 10, 2
_NEVER_ENDS = re.compile(r"(?i)fuzz|bench|perf|stress")
_WITH, _WITHOUT = "with the fix", "without it"


def measure(machine: Machine, bundle: CaseBundle, stop: Event, progress: Progress) -> Measurement:
    """Where the case lists tests that the build has, no others are built."""
    with tools_for(machine, stop, bundle) as tools:
        return _Measuring(structs.replace(tools, progress=progress), bundle).result()


def is_set_up(machine: Machine, bundle: CaseBundle, stop: Event) -> bool:
    """Whether the build has all that it names, with the hidden tests and without the fix."""
    with tools_for(machine, stop, bundle) as tools:
        versions, profile = Versions(bundle, tools.scratch), profiles_for(bundle, tools.compiler)[0]
        control = Control(tools, bundle.case, profile, versions, versions.hidden)
        suite = control.open(control.unpatched)
        if suite.configure() or not bundle.case.build_commands:
            return suite.step_failure is None
        suite.make(None)
        failures = [
            x for x in suite.new_failures() if not x.unit or x.unit.path in suite.space.paths
        ]
        return suite.step_failure is None or bool(failures)


class _Measuring:
    def __init__(self, tools: Tools, bundle: CaseBundle) -> None:
        self._tools, self._case = tools, bundle.case
        self._versions = Versions(bundle, tools.scratch)
        self._profiles = profiles_for(bundle, tools.compiler)
        self._skip = list(bundle.case.skip)
        self._pace: Pace = "together"
        self._left_out: dict[str, str] = {}
        self._with_fix: dict[tuple[str, Profile], TestResult] = {}
        self._failing: dict[str, Outcome] = {}
        self._tolerated: set[str] = set()
        self._unbuilt: Outcome | None = None
        self._unfixed: Suite | None = None
        self._test_seconds, self._words = 0.0, ""
        self._retried: set[str] = set()

    def result(self) -> Measurement:
        started = time.monotonic()
        self._first = fixed = self._suite(self._profiles[0], is_fixed=True)
        if failure := fixed.configure():
            raise no_verdict(self._case, "the repository does not build", failure)
        # Listing the tests may take most of the build.
        with self._showing_build(fixed, _WITH):
            self._names = self._wanted(fixed)
        self._make(fixed, _WITH)
        self._first_round(fixed)
        if self._failing:
            for profile in self._profiles[1:]:
                self._first_round(self._built(profile, is_fixed=True))
            self._repeat(time.monotonic() - started)
        kept = self._kept()
        failing = [name for name in kept if name in self._failing]
        if not failing and (failure := self._build_failure(fixed)):
            raise no_verdict(self._case, "the repository does not build", failure)
        limits, default = self._limits(), self._tools.limits
        return Measurement(
            fail_to_pass=tuple(failing),
            pass_to_pass=tuple(name for name in kept if name not in self._failing),
            skip=tuple(x for x in self._skip if x.rpartition(SINGLE_TEST)[0] not in self._left_out),
            limits=CaseLimits(
                limits.seconds if limits.seconds > default.seconds else None,
                limits.memory_mb if limits.memory_mb > default.memory_mb else None,
            ),
            left_out=self._left_out,
            needs_new_interface=any(self._failing[name].reason == "build" for name in failing),
            tolerated=tuple(
                sorted(
                    {
                        x
                        for (name, _), y in self._with_fix.items()
                        if name in kept
                        for x in y.findings
                    }
                )
            ),
            unlisted_programs=self._unlisted_programs(fixed),
            words=self._words,
        )

    def _build_failure(self, fixed: Suite) -> Outcome | None:
        if self._unbuilt:
            return self._unbuilt
        # A program that does not build cannot list its tests, so none of them is left out.
        for failure in fixed.new_failures():
            if failure.unit and failure.unit.path in self._versions.test_files:
                return fixed.outcome_of(failure)
        return None if self._kept() else fixed.step_failure

    def _wanted(self, fixed: Suite) -> list[str]:
        case = self._case
        define_tests(fixed, case.fail_to_pass)
        names = list(dict.fromkeys(stable_name(test.name) for test in fixed.tests))
        failing, given = (
            {stable_name(name).lower() for name in listed}
            for listed in (case.fail_to_pass, case.fail_to_pass + case.pass_to_pass)
        )
        self._is_narrowed = not failing.isdisjoint(map(str.lower, names))
        # A list that is in another spelling must not leave the case with no test to break.
        self._is_narrowed &= not case.pass_to_pass or not (given - failing).isdisjoint(
            map(str.lower, names)
        )
        return [name for name in names if name.lower() in given or not self._is_narrowed]

    def _kept(self) -> list[str]:
        return [name for name in self._names if name not in self._left_out]

    def _first_round(self, fixed: Suite) -> None:
        profile = fixed.space.profile
        results = self._test(fixed, _WITH)
        failed = [x for x, y in results.items() if not y.has_passed and y.outcome.reason != "build"]
        if (
            failed
            and len(results) > 1
            and all(results[x].outcome.reason != "timeout" for x in failed)
        ):
            results = self._in_order_if_better(profile, results)
        for name, result in results.items():
            if not result.has_passed:
                result = self._skipping_failures(fixed, name, result)
            if result.has_passed:
                self._with_fix[name, self._plain(profile)] = result
            else:
                self._leave_out(fixed, name, result)
        if not self._kept():
            return
        self._unfixed = self._built(self._plain(profile), is_fixed=False)
        unfixed = self._test(self._unfixed, _WITHOUT)
        old = {finding for result in unfixed.values() for finding in result.findings}
        for name, before in unfixed.items():
            after = self._with_fix[name, self._plain(profile)]
            # A test that does not get to its end without the fix cannot show its old faults.
            new = [
                x
                for x in after.findings
                if x not in old and (before.has_passed or before.endings == after.endings)
            ]
            if new:
                self._left_out[name] = f"only with the fix does a sanitizer report {new[0]}"
            else:
                self._tolerated.update(after.findings)
        for name in self._kept():
            if failure := self._failure(name, unfixed[name], profile):
                self._failing.setdefault(name, failure)

    def _failure(self, name: str, result: TestResult, profile: Profile) -> Outcome | None:
        if cured := next((x for x in result.findings if x not in self._tolerated), None):
            return Outcome("fail", reason_for(cured), cured)
        outcome = held_to(result, self._with_fix[name, self._plain(profile)])
        return outcome if outcome.status == "fail" else None

    def _in_order_if_better(
        self, profile: Profile, results: dict[str, TestResult]
    ) -> dict[str, TestResult]:
        """A test may need what an earlier one leaves behind, and not say so."""
        self._pace = "in order"
        again = self._test(self._built(self._plain(profile), is_fixed=True), f"{_WITH}, in order")
        gained = [x for x in again if again[x].has_passed and not results[x].has_passed]
        if not gained:
            self._pace = "together"
        return again if gained else results

    def _skipping_failures(self, fixed: Suite, name: str, result: TestResult) -> TestResult:
        """One single test that fails even with the fix need not cost its whole program."""
        skipped: dict[str, str] = {}
        for _ in range(_MOST_SKIPPING_STEPS):
            singles = sorted({*result.outcome.tests} - {name, *self._skip})
            if result.has_passed or not singles:
                break
            skipped |= dict.fromkeys(singles, _fails_with_fix(result.outcome, name))
            self._skip += singles
            last, result = result, next(fixed.checked([name], "alone", {}))[1]
            if result.has_passed and not result.singles:
                return last
        if result.has_passed:
            self._left_out |= skipped
        return result

    def _leave_out(self, fixed: Suite, name: str, result: TestResult) -> None:
        self._left_out[name] = _fails_with_fix(result.outcome, name)
        printed = result.outcome.output.replace(f"{fixed.space.tree}/", "").strip()
        self._words = self._words or "\n".join(printed.split("\n")[-_LINES_QUOTED:])
        if result.outcome.reason == "build":
            self._unbuilt = self._unbuilt or result.outcome
        # Of a command that fails in part, the parts that its report names can still be tests.
        is_command = name in self._case.test_commands and result.outcome.reason == "assert"
        for single in sorted(result.singles.keys() - {UNNAMED}) if is_command else ():
            self._names.append(part := name + SINGLE_TEST + single)
            passed = TestResult(Outcome("pass"), findings=result.findings, seconds=result.seconds)
            self._with_fix[part, self._plain(fixed.space.profile)] = passed

    def _repeat(self, spent: float) -> None:
        """Leave out the tests that do not end as they did in the first round."""
        fixed, profile = self._first, self._profiles[0]
        # Grading the new case runs the slow ones again.
        quick = [x for x in self._kept() if self._with_fix[x, profile].seconds < _SLOW_SECONDS]
        failing = [x for x, y in self._failing.items() if y.reason not in ("build", "timeout")]
        failing, failures = [name for name in failing if name in quick], Counter[str]()
        seconds = self._test_seconds
        if len(quick) < len(self._kept()):
            seconds = sum(self._with_fix[name, profile].seconds for name in quick) + 1
        rounds = int(max(_SPARE_SECONDS, spent / 2) / seconds)
        rounds = min(max(rounds, 1 + (seconds < _SLOW_SECONDS)), _MOST_REPEATS) if quick else 0
        for number in range(rounds):
            results = self._counted(fixed, quick, "Testing again", number, rounds)
            failures.update(x for x in results if self._failure(x, results[x], profile))
            # With several builds, a fault need show in only one of them.
            if self._unfixed and failing and len(self._profiles) == 1 and number < 3:
                results = self._unfixed.results(failing, self._pace)
                self._left_out |= {
                    x: FLAKY_TEST for x in results if not self._failure(x, results[x], profile)
                }
        for name in self._kept():
            if (failures[name] or name in self._retried) and self._wavers(name):
                self._left_out[name] = FLAKY_TEST

    def _wavers(self, name: str) -> bool:
        """Unless another test was in its way, or it fails whenever it meets its own leftovers."""
        profile = self._profiles[0]

        def fails(suite: Suite) -> bool:
            pace: Pace = "alone" if self._pace == "together" else self._pace
            return bool(self._failure(name, suite.results([name], pace)[name], profile))

        is_slow = self._with_fix[name, profile].seconds > _SLOW_SECONDS
        failures = {fails(self._first) for _ in range(2 if is_slow else _MOST_REPEATS)}
        if failures != {True}:
            return True in failures
        return any(fails(self._built(profile, is_fixed=True)) for _ in range(2))

    def _test(self, suite: Suite, side: str) -> dict[str, TestResult]:
        """A failure in company is tried again alone."""
        names, started = self._kept(), time.monotonic()
        results = self._counted(suite, names, f"Testing {side}{self._usual_time()}")
        self._test_seconds = self._test_seconds or time.monotonic() - started
        for name, result in results.items():
            is_doubtful = (
                self._pace == "together" and len(names) > 1 and result.outcome.reason != "build"
            )
            if not result.has_passed and is_doubtful and not suite.is_command(name):
                results[name] = suite.results([name], "alone")[name]
                self._retried.update([name] * results[name].has_passed)
        return {x: structs.replace(y, outcome=named(y.outcome, x)) for x, y in results.items()}

    def _counted(
        self, suite: Suite, names: list[str], step: str, before: int = 0, rounds: int = 1
    ) -> dict[str, TestResult]:
        """One of several `rounds` of these tests, which comes after `before` others."""

        def show(begun: int) -> None:
            done = before * len(names) + max(0, min(begun, len(names)) - 1)
            self._tools.progress(step, done, rounds * len(names))

        show(0)
        suite.space.on_tested = show
        results = suite.results(names, self._pace)
        suite.space.on_tested = None
        return results

    def _usual_time(self) -> str:
        """A slow command gives no count from which to tell the time that is left."""
        is_slow = self._test_seconds > _SLOW_SECONDS
        return f" (a round took {self._test_seconds:.0f} s)" * is_slow

    def _limits(self) -> Limits:
        limits = self._tools.limits
        seconds, memory_mb = limits.seconds, limits.memory_mb
        for (_, profile), result in self._with_fix.items():
            budget = profile.budget(limits)
            share_of_time = _TIME_ROOM * result.seconds / budget.seconds
            share_of_memory = _MEMORY_ROOM * result.peak_bytes / budget.memory_bytes
            seconds = max(seconds, math.ceil(share_of_time) * limits.seconds)
            memory_mb = max(memory_mb, math.ceil(share_of_memory) * limits.memory_mb)
        return structs.replace(limits, seconds=seconds, memory_mb=memory_mb)

    def _suite(self, profile: Profile, *, is_fixed: bool) -> Suite:
        """Without the fix a test may hang, so it gets the case's own limits."""
        limits, versions = self._limits(), self._versions
        if is_fixed:
            generous = _GENEROUS_SCRIPT_SECONDS if self._case.test_commands else _GENEROUS_SECONDS
            limits = structs.replace(
                limits,
                seconds=max(limits.seconds, generous),
                memory_mb=max(limits.memory_mb, _GENEROUS_MEMORY_MB),
            )
        tools, going_on = (
            structs.replace(self._tools, limits=limits),
            structs.replace(profile, goes_on=True),
        )
        control = Control(tools, self._case, going_on, versions, versions.hidden)
        suite = control.open(control.version if is_fixed else control.unpatched)
        # The reports are judged once both sides have run.
        suite.skip, suite.tolerated = self._skip, lambda finding: ":" in finding
        return suite

    def _built(self, profile: Profile, *, is_fixed: bool) -> Suite:
        suite = self._suite(profile, is_fixed=is_fixed)
        suite.define(self._first.tests)
        if not is_fixed:
            suite.usual = self._first.record()
        if suite.configure() is None:
            self._make(suite, _WITH if is_fixed else _WITHOUT)
        return suite

    def _make(self, suite: Suite, side: str) -> None:
        with self._showing_build(suite, side):
            suite.make({*suite.targets_for(self._kept()), *["all"] * (not self._is_narrowed)})

    @contextmanager
    def _showing_build(self, suite: Suite, side: str) -> Iterator[None]:
        total, driver = suite.build.unit_count() or len(suite.usual.units) or None, suite.driver
        step = f"Building {side}"
        driver.on_compiled = lambda: self._tools.progress(step, len(driver.units), total)
        driver.on_compiled()
        yield
        driver.on_compiled = lambda: None

    def _unlisted_programs(self, fixed: Suite) -> tuple[str, ...]:
        """Those with the hidden tests, and their neighbours, which a patch must not break."""
        run = {test.program for test in fixed.tests}
        folders = {
            name: {posixpath.dirname(x.path) for x in link.units if is_test_file(x.path)}
            for name, link in fixed.driver.links.items()
            if link.is_program and name not in run
        }
        hidden = {
            x for name in folders if self._holds_hidden_tests(fixed, name) for x in folders[name]
        }
        # Each test may have a folder of its own, below the one for all tests.
        above = {x for x in map(posixpath.dirname, hidden) if is_test_file(f"{x}/")}
        beside = {x for y in folders.values() for x in y if posixpath.dirname(x) in above}
        hidden |= {x for x in beside if not _NEVER_ENDS.search(x)}
        return tuple(name for name in folders if folders[name] & hidden)

    def _holds_hidden_tests(self, fixed: Suite, program: str) -> bool:
        units = fixed.driver.links[program].units
        is_changed = any(
            not self._versions.test_files.isdisjoint(fixed.driver.units[x].read) for x in units
        )
        return is_changed and any(is_test_file(unit.path) for unit in units)

    def _plain(self, profile: Profile) -> Profile:
        return structs.replace(profile, goes_on=False)


def _fails_with_fix(outcome: Outcome, name: str) -> str:
    return f"fails with the fix too ({outcome.reason}): {outcome.message.removeprefix(f'{name}: ')}"
