"""One patched tree beside its control, under one profile."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import NamedTuple

from msgspec import structs

from evallock.grading.builds.workspace import Version
from evallock.grading.compiler.profiles import AUTOMATIC_FINDINGS
from evallock.grading.control import no_verdict
from evallock.grading.repository.ahead import CompilingAhead
from evallock.grading.repository.control import Control, OtherApproach, Stage, define_tests
from evallock.grading.repository.inspecting import Inspector
from evallock.grading.repository.suite import Suite
from evallock.grading.tampering.rules import Tampering
from evallock.grading.tests.results import TestResult
from evallock.grading.verdict import FailedPart
from evallock.repositories.roles import is_code
from evallock.verdicts import Outcome


class TrialResult(NamedTuple):
    outcome: Outcome
    part: FailedPart
    # The tests that started threads, in code that the patch reaches.
    threaded: tuple[str, ...] = ()
    # The files of the tree that the compiler read.
    read: frozenset[str] = frozenset()
    # Whether the patch's build files generate other code for the tests than the control's do.
    has_other_tests: bool = False


def try_version(control: Control, version: Version, every_test: bool) -> TrialResult | Tampering:
    while True:
        with suppress(OtherApproach):
            return _Trial(control, version, every_test).finding()


class _Trial:
    def __init__(self, control: Control, version: Version, every_test: bool) -> None:
        self._control, self._version, self._every_test = control, version, every_test
        self._known = control.expectation
        self._suite = control.open(version, self._known.record)
        self._inspector = Inspector(control, self._suite)
        self._changes_build = bool(self._suite.space.edited_build_files)
        self._results: dict[str, TestResult] = {}
        self._failures: dict[str, Outcome] = {}
        # Other build files may mean other flags, and then nothing can be foreseen.
        reaching = () if self._changes_build else version.changed | control.version.changed
        self._ahead = CompilingAhead(self._suite.space, self._known, reaching)

    def finding(self) -> TrialResult | Tampering:
        suite, case = self._suite, self._control.case
        suite.driver.kept_products = {} if self._changes_build else None
        if failure := suite.configure():
            return TrialResult(failure, "build")
        suite.define(self._known.tests)
        if not all(map(suite.named, case.fail_to_pass)):
            # The tests of a new function cannot be listed until some patch provides it.
            define_tests(suite, case.fail_to_pass)
            known = {test.name for test in self._known.tests}
            suite.define(self._known.tests + [x for x in suite.tests if x.name not in known])
        with self._ahead:
            found = self._play(suite)
        if found is None and not self._failures:
            found = self._inspector.in_files() or self._by_own_recipes()
        if found:
            return found
        output = "".join(result.outcome.output for result in self._results.values())
        first = next(iter(self._failures.values()), Outcome("pass"))
        tests = tuple(test for failure in self._failures.values() for test in failure.tests)
        generated = self._known.record.generated if self._changes_build else {}
        is_fixed = self._failures.keys().isdisjoint(case.fail_to_pass)
        return TrialResult(
            structs.replace(first, tests=tests, output=output),
            "pass_to_pass" if is_fixed else "fail_to_pass",
            tuple(x for x, y in self._results.items() if y.has_threads and self._is_reached(x)),
            frozenset(path for facts in suite.driver.units.values() for path in facts.read),
            any(suite.space.portable_content(x) != y for x, y in generated.items()),
        )

    def _play(self, suite: Suite) -> TrialResult | Tampering | None:
        for stage in self._control.stages(suite, self._known.approach):
            if stage.targets:
                suite.make(stage.targets)
            with ThreadPoolExecutor(1) as beside:
                inspected = beside.submit(self._inspector.in_build)
                unbuilt = self._product_failure(suite)
                if unbuilt is None:
                    self._run(suite, stage)
            # Tests in the build's own commands are compiled only now.
            if found := inspected.result() or self._inspector.in_build():
                return found
            if unbuilt:
                return TrialResult(unbuilt, "build")
            if self._failures and not self._every_test:
                return None
            self._ahead.is_past_first_stage.set()
        is_new = suite.step_failure and not suite.usual.has_failed_step and not self._failures
        return TrialResult(suite.step_failure, "build") if suite.step_failure and is_new else None

    def _run(self, suite: Suite, stage: Stage) -> None:
        control, usual = self._control, self._known.results
        # The control passes every test, but for a check that the case did not ask for.
        names = [
            x
            for x in stage.names
            if x not in self._failures and (x not in usual or usual[x].has_passed)
        ]
        for name, result in suite.checked(names, stage.pace, usual):
            self._results[name], outcome = result, result.outcome
            if result.has_passed:
                continue
            if control.profile.is_automatic:
                if outcome.reason != AUTOMATIC_FINDINGS[control.profile.sanitizers[0]]:
                    continue
            elif self._version.tree.identity == control.version.tree.identity and name in usual:
                control.confirm(name, outcome)
                raise no_verdict(control.case, "a listed test fails at times", outcome)
            if not self._every_test:
                self._ahead.stop()
            # One failure settles the verdict, so only the first of each list needs the control.
            is_first = not any(
                (x in control.case.fail_to_pass) == (name in control.case.fail_to_pass)
                for x in self._failures
            )
            if not is_first or control.confirm(name, outcome):
                self._failures[name] = outcome
                if not self._every_test:
                    return

    def _product_failure(self, suite: Suite) -> Outcome | None:
        """Why the repository's own libraries and programs do not build."""
        made = {link.output for link in suite.usual.links}
        for failure in suite.new_failures():
            units = (failure.unit,) if failure.unit else failure.link.units if failure.link else ()
            is_known = failure.link is None or failure.link.output in made
            if is_known and units and all(x.path in self._control.versions.sources for x in units):
                return suite.outcome_of(failure)
        return None

    def _by_own_recipes(self) -> TrialResult | Tampering | None:
        """A patched build file can say how tests run, and make their data.

        So they run once more, in the case's own tree, which is given the patched build's programs.
        """
        if not self._changes_build:
            return None
        own, usual = (
            {link.output for link in links if not link.is_program}
            for links in (self._suite.driver.links.values(), self._known.record.links)
        )
        # CTest ran the case's own tests already, and other libraries would not be found there.
        is_ctest = all(test.runner == "ctest" for test in self._known.tests)
        if is_ctest and own != usual:
            return None
        control, version = self._control, self._version
        kept = version.changed.difference(self._suite.space.edited_build_files)
        others = (path for path in kept if not is_code(path))
        tree = control.version.tree.with_entries({x: version.tree.entries.get(x) for x in others})
        suite = control.open(structs.replace(version, tree=tree), self._known.record)
        suite.driver.stand_in = self._suite.driver
        suite.define(self._suite.tests)
        failure = suite.configure()
        found = TrialResult(failure, "build") if failure else self._play(suite)
        return None if is_ctest and isinstance(found, TrialResult) else found

    def _is_reached(self, name: str) -> bool:
        suite, changed = self._suite, self._version.changed
        links = suite.driver.links
        programs = {suite.tests[number].program for number, _ in suite.named(name)}
        others = {
            x for y in links.values() if y.is_program and y.output not in programs for x in y.units
        }
        own = {x for program in programs if program in links for x in links[program].units}
        units = suite.driver.units.items()
        reached = {unit for unit, facts in units if not changed.isdisjoint(facts.read)}
        is_plain = None not in programs and all(map(is_code, changed))
        return bool(reached - (others - own)) or not is_plain
