"""Finding a case's lists of tests, by running them with its reference fix and without."""

import math
from collections.abc import Iterable
from functools import partial
from itertools import product
from threading import Event

from msgspec import structs

from evallock.grading.building.profiles import Profile, profiles_for
from evallock.grading.building.tools import Tools, side_by_side
from evallock.grading.bundle import CaseBundle
from evallock.grading.job import Measurement
from evallock.grading.repository.build import Build
from evallock.grading.repository.control import Control, words_of
from evallock.grading.repository.ctest import Definitions
from evallock.grading.repository.results import Result, held_to
from evallock.grading.repository.sharing import tools_for
from evallock.grading.repository.suite import Selection, Suite, named
from evallock.grading.repository.versions import Versions
from evallock.grading.repository.visible import touched_tests
from evallock.grading.repository.workspace import Workspace
from evallock.host.machine import Machine
from evallock.project.repository_cases import SINGLE_TEST
from evallock.project.schema import CaseLimits, Limits
from evallock.verdicts import Outcome

_ROUNDS = 3
# A quick test runs this many more times, since three runs often miss a flaky one.
_MORE_RUNS, _QUICK_SECONDS = 6, 0.25
_MOST_SKIPPING_STEPS = 12
_GENEROUS_SECONDS, _GENEROUS_MEMORY_MB = 120, 4096
# How far a case's limits lie beyond what the fix needs.
_TIME_ROOM, _MEMORY_ROOM = 10, 2
_FLAKY = "flaky: it passes in some runs and fails in others"


def measure(machine: Machine, bundle: CaseBundle, stop: Event) -> Measurement:
    with tools_for(machine, stop, bundle) as tools:
        return _Measuring(tools, bundle).result()


class _Measuring:
    def __init__(self, tools: Tools, bundle: CaseBundle) -> None:
        self._tools, self._case = tools, bundle.case
        self._versions = Versions(bundle, tools.scratch)
        self._profiles = profiles_for(bundle, tools.compiler)
        self._skip = list(bundle.case.skip)
        self._left_out: dict[str, str] = {}
        self._with_fix: dict[tuple[str, Profile], Result] = {}
        self._failing: dict[str, Outcome] = {}
        self._build_failure: Outcome | None = None

    def result(self) -> Measurement:
        fixed = self._suite(self._profiles[0], is_fixed=True)
        tests = fixed.definitions.tests
        names = sorted(tests, key=lambda name: tests[name].is_cleanup)
        touched, is_all = touched_tests(fixed, self._versions, self._versions.hidden)
        # Most commits that make no case show it here, for a small part of the cost.
        self._first_round(fixed, [name for name in names if name in touched or not is_all])
        if self._failing:
            self._first_round(fixed, names)
            for profile in self._profiles[1:]:
                self._first_round(self._suite(profile, is_fixed=True), names)
            # Each has a checkout of its own, so they cannot meet in a file.
            repeats = side_by_side(
                partial(self._flaky, profile, self._kept(names), is_fixed, number == _ROUNDS - 1)
                for number, profile, is_fixed in product(
                    range(1, _ROUNDS), self._profiles, (True, False)
                )
            )
            self._left_out |= {name: _FLAKY for flaky in repeats for name in flaky}
        failing = [name for name in self._kept(names) if name in self._failing]
        if not failing and self._build_failure:
            raise self._control(self._profiles[0]).broken(
                "the repository does not build", words_of(self._build_failure)
            )
        limits, default = self._limits(), self._tools.limits
        return Measurement(
            fail_to_pass=tuple(failing),
            pass_to_pass=tuple(name for name in self._kept(names) if name not in self._failing),
            skip=tuple(x for x in self._skip if x.rpartition(SINGLE_TEST)[0] not in self._left_out),
            limits=CaseLimits(
                limits.seconds if limits.seconds > default.seconds else None,
                limits.memory_mb if limits.memory_mb > default.memory_mb else None,
            ),
            left_out=self._left_out,
            needs_new_interface=any(self._failing[name].reason == "build" for name in failing),
            editable_programs=_editable_programs(fixed, self._kept(names)),
        )

    def _kept(self, names: Iterable[str]) -> list[str]:
        return [name for name in names if name not in self._left_out]

    def _first_round(self, fixed: Suite, names: list[str]) -> None:
        profile = fixed.build.space.profile
        names = [name for name in self._kept(names) if (name, profile) not in self._with_fix]
        _start(fixed, names)
        for name in names:
            result = self._skipping_failures(fixed, name)
            if result.has_passed:
                self._with_fix[name, profile] = result
                continue
            self._left_out[name] = _fails_with_fix(result.outcome)
            if result.outcome.reason == "build":
                self._build_failure = self._build_failure or result.outcome
        if names := self._kept(names):
            unfixed = self._suite(profile, is_fixed=False)
            _start(unfixed, names)
            for name in names:
                outcome = self._outcome(unfixed, name)
                if outcome.status == "fail":
                    self._failing.setdefault(name, outcome)

    def _skipping_failures(self, fixed: Suite, name: str) -> Result:
        """One single test that fails even with the fix need not cost its whole program."""
        result = _run(fixed, name)
        skipped: dict[str, str] = {}
        for _ in range(_MOST_SKIPPING_STEPS):
            singles = {*named(result.outcome, name).tests} - {name, *self._skip}
            if result.has_passed or not singles:
                break
            skipped |= dict.fromkeys(sorted(singles), _fails_with_fix(result.outcome))
            self._skip += sorted(singles)
            last, result = result, fixed.run_again(Selection(fixed.definitions.tests[name]))
            if "runs none of its tests" in result.oddities:
                return last
        if result.has_passed:
            self._left_out |= skipped
        return result

    def _flaky(
        self, profile: Profile, names: list[str], is_fixed: bool, is_last: bool
    ) -> list[str]:
        """The tests that do not end as they did in the first round."""
        suite, flaky = self._suite(profile, is_fixed=is_fixed), []
        _start(suite, names)
        for name in names:
            # With several builds, a fault need show in only one of them.
            must_pass = is_fixed or name not in self._failing
            if not must_pass and len(self._profiles) > 1:
                continue
            if (self._outcome(suite, name).status == "pass") != must_pass:
                flaky.append(name)
        return flaky + [name for name in names if is_last and _wavers(suite, name)]

    def _outcome(self, suite: Suite, name: str) -> Outcome:
        return held_to(_run(suite, name), self._with_fix[name, suite.build.space.profile])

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

    def _control(self, profile: Profile) -> Control:
        versions = self._versions
        version = versions.patched(versions.hidden, versions.reference or {}, is_trusted=True)
        control = Control(self._tools, self._case, profile, version, versions.sources)
        return self._tools.once(("control", profile), lambda: control)

    def _definitions(self, profile: Profile) -> Definitions:
        control = self._control(profile)
        if not control.definitions.tests and control.definitions.gaps:
            raise control.broken("the repository does not build", control.definitions.gaps[0])
        return control.definitions

    def _suite(self, profile: Profile, *, is_fixed: bool) -> Suite:
        """A fresh checkout. Without the fix a test may hang, so it gets the case's own limits."""
        definitions, versions, limits = self._definitions(profile), self._versions, self._limits()
        if is_fixed:
            limits = structs.replace(
                limits,
                seconds=max(limits.seconds, _GENEROUS_SECONDS),
                memory_mb=max(limits.memory_mb, _GENEROUS_MEMORY_MB),
            )
        changes = (versions.reference if is_fixed else None) or {}
        version = versions.patched(versions.hidden, changes, is_trusted=True)
        tools = structs.replace(self._tools, limits=limits)
        build = Build(Workspace(tools, self._case, profile, version))
        return Suite(build, versions.sources, definitions, self._skip)


def _start(suite: Suite, names: list[str]) -> None:
    tests = (suite.definitions.tests[name] for name in names)
    suite.build.ahead(suite.build.compile_steps(t for x in tests for t in suite.targets_for(x)))


def _editable_programs(suite: Suite, names: list[str]) -> tuple[str, ...]:
    programs = {suite.definitions.tests[name].program for name in names}
    units = (unit for target in suite.products if target.name in programs for unit in target.units)
    return tuple(sorted({unit.source for unit in units if unit.source in suite.sources}))


def _run(suite: Suite, name: str) -> Result:
    selection = Selection(suite.definitions.tests[name])
    result = suite.result(selection)
    is_plain = result.outcome.reason in (None, "build", "timeout", "asan", "ubsan", "tsan")
    return result if is_plain else suite.result(selection, after_everything=True)


def _wavers(suite: Suite, name: str) -> bool:
    """A test that fails whenever it meets its own leftovers is not flaky."""
    selection = Selection(suite.definitions.tests[name])
    first = suite.result(selection)
    if first.outcome.reason == "build" or first.seconds > _QUICK_SECONDS:
        return False
    return len({suite.run_again(selection).has_passed for _ in range(_MORE_RUNS)}) > 1


def _fails_with_fix(outcome: Outcome) -> str:
    return f"fails with the fix too ({outcome.reason}): {outcome.message}"
