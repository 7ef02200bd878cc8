"""The case's own version of the tree: with the reference fix, or else with no patch.

It defines the tests, so a patch cannot redefine them, and it shows what each of them should do.
"""

import time
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from typing import Literal, NamedTuple

from msgspec import Struct, structs

from evallock.errors import EvallockError, MachineFault
from evallock.grading.builds.commands import DefinedTest, Pace
from evallock.grading.builds.configured import build_identity
from evallock.grading.builds.workspace import Version, Workspace
from evallock.grading.compiler.profiles import Profile
from evallock.grading.control import no_verdict, require_fair_limits, words_of
from evallock.grading.repository.suite import BuildRecord, Suite
from evallock.grading.repository.versions import Versions
from evallock.grading.tests.results import TestResult
from evallock.grading.tools import Tools
from evallock.host.build_cache import cache_key
from evallock.project.schema import Case
from evallock.repositories.staging import StagedTree
from evallock.text import some_of
from evallock.verdicts import Outcome

# Each suits more repositories than the one before, and is slower. `quick` builds and runs the
# tests of the fix before all else. `in order` is a plain run of the whole suite.
Approach = Literal["quick", "together", "in order"]
_APPROACHES: tuple[Approach, ...] = ("quick", "together", "in order")
# No other approach would cure these.
_LASTING = ("build", "tsan", "uninit", "ubsan", "leak", "timeout")
_RECHECKS, _RECHECK_SECONDS = 3, 0.5


class Stage(NamedTuple):
    targets: Collection[str]
    names: Sequence[str]
    pace: Pace = "together"


class ControlRun(Struct, frozen=True):
    approach: Approach
    tests: list[DefinedTest]
    results: dict[str, TestResult]
    record: BuildRecord
    # How many of the record's units the first stage needs.
    first_units: int


class OtherApproach(Exception):
    """The control needs a slower approach than it did, and so may the patch."""


class Control:
    def __init__(
        self, tools: Tools, case: Case, profile: Profile, versions: Versions, tree: StagedTree
    ) -> None:
        """`tree` has the tests: the public one, or a hidden one."""
        goes_on = any(not name.startswith("leak") for name in case.tolerated)
        self.profile = structs.replace(profile, goes_on=profile.goes_on or goes_on)
        self.tools, self.case, self.versions, self.tree = tools, case, versions, tree
        self.version = versions.patched(tree, versions.reference or {})
        self.unpatched = versions.patched(tree, {})
        # Without a reference, nothing shows what the tests of the fix should do.
        self._vouched = case.pass_to_pass + case.fail_to_pass * (versions.reference is not None)
        self.key = cache_key(
            (build_identity(tools, case), self.version.tree.identity, self.profile, tools.limits),
            (case.sources, case.fail_to_pass, case.pass_to_pass, case.skip),
            (case.test_commands, case.tolerated),
        )
        self._expectation: ControlRun | None = None
        # Whether this very job has run it.
        self.is_fresh = False

    def open(self, version: Version, usual: BuildRecord | None = None) -> Suite:
        space = Workspace(self.tools, self.case, self.profile, version)
        sources, changed = self.versions.sources, version.changed
        suite = Suite(space, lambda path: path in changed or path in sources, usual)
        suite.tolerated = partial(self._tolerates, version is self.version)
        return suite

    def _tolerates(self, is_control: bool, finding: str) -> bool:
        """Whether a leak shows can turn on a stale pointer, so a case may lack one of its own."""
        results = self._expectation.results.values() if self._expectation else ()
        is_old = is_control or any(finding in result.findings for result in results)
        return finding in self.case.tolerated or (finding.startswith("leak:") and is_old)

    @property
    def expectation(self) -> ControlRun:
        """Only a pass is kept for later: the user may be about to cure a failure."""
        if self._expectation is None:
            cache, machine = self.tools.cache, self.tools.machine
            with cache.building(self.key):
                known = cache.remembered(self.key, ControlRun)
                self._expectation = known or machine.once(self.key, self._find)
            self._require_passes(self._expectation)
        return self._expectation

    def stages(self, suite: Suite, approach: Approach) -> Iterator[Stage]:
        failing, passing = self.case.fail_to_pass, self.case.pass_to_pass
        first, needed = suite.targets_for(failing), suite.targets_for(failing + passing)
        if approach == "in order":
            yield Stage({"all", *needed}, failing + passing, "in order")
            return
        if approach == "quick" and "all" not in first and first != needed:
            yield Stage(first, failing)
        # They run once more after that, since all that is built may bear on them.
        is_few = approach == "quick" and 2 * len(failing + passing) < len(suite.tests)
        products = suite.build.products(self.versions.sources.__contains__) if is_few else None
        yield Stage({*needed, *(["all"] if products is None else products)}, failing)
        yield Stage((), passing)

    def confirm(self, name: str, failure: Outcome) -> bool:
        """Whether the control passes this test here and now, whatever it once did.

        If it does not, there is no verdict, unless the check is one that the case did not ask for.
        """
        known = self.expectation
        self.tools.machine.require_disk_space()
        # No machine makes up a compiler's error.
        if name not in self._vouched or (failure.reason == "build" and failure.locations):
            return True
        # More leaked blocks count against a patch only if the control's own number is steady.
        result = self._again(name, known, known.results if failure.reason == "leak" else {})
        if not result.has_passed:
            self._expectation = self._find()
            self._require_passes(self._expectation)
            if _APPROACHES.index(self._expectation.approach) > _APPROACHES.index(known.approach):
                raise OtherApproach
            if self.profile.is_automatic:
                return False
            raise no_verdict(self.case, "a listed test fails at times", result.outcome)
        require_fair_limits(self.case, failure, result, self.profile.budget(self.tools.limits))
        return True

    def _again(self, name: str, known: ControlRun, usual: dict[str, TestResult]) -> TestResult:
        suite, started = self.open(self.version), time.monotonic()
        suite.define(known.tests)
        suite.configure()
        is_quick = known.approach == "quick" and name in self.case.fail_to_pass
        suite.make({*suite.targets_for([name]), *["all"] * (not is_quick)})
        started = time.monotonic()
        pace: Pace = "in order" if known.approach == "in order" else "alone"

        def run() -> TestResult:
            return next(suite.checked([name], pace, usual))[1]

        result = first = run()
        # A test that a busy machine upsets does not fail each time.
        for _ in range(_RECHECKS - 1):
            if result.has_passed and time.monotonic() - started < _RECHECK_SECONDS:
                result = run()
        is_unrepeatable = first.has_passed and not result.has_passed
        if is_unrepeatable and not any(run().has_passed for _ in "123"):
            return first  # It fails whenever it meets its own leftovers.
        return result

    def _find(self) -> ControlRun:
        self.is_fresh = True
        approaches = _APPROACHES if self.versions.reference is not None else _APPROACHES[-1:]
        for approach in approaches:
            found = self._play(approach)
            failures = self._failures(found)
            if not failures or any(x.outcome.reason in _LASTING for x in failures):
                break
        is_lasting = all(x.outcome.reason in ("tsan", "uninit", "timeout") for x in failures)
        if not failures or (self.profile.is_automatic and is_lasting):
            self.tools.cache.remember(self.key, found)
        return found

    def _play(self, approach: Approach) -> ControlRun:
        suite, listed = self.open(self.version), self.case.fail_to_pass + self.case.pass_to_pass
        if failure := suite.configure():
            if self._vouched:
                raise no_verdict(self.case, "the repository does not build", failure)
            return ControlRun(approach, [], {}, BuildRecord(), 0)
        define_tests(suite, listed)
        unknown = [name for name in listed if not suite.named(name)]
        if unknown and (self.versions.reference is not None or not suite.driver.failures):
            raise self._unknown(suite, unknown[0])
        results: dict[str, TestResult] = {}
        first_units = 0
        for stage in self.stages(suite, approach):
            if stage.targets:
                suite.make(stage.targets)
            first_units = first_units or len(suite.driver.units)
            names = [
                x
                for x in stage.names
                if x in self._vouched and (x not in results or results[x].has_passed)
            ]
            for name, result in suite.checked(names, stage.pace, {}):
                results[name] = structs.replace(
                    result, outcome=structs.replace(result.outcome, output="")
                )
        return ControlRun(approach, suite.tests, results, suite.record(), first_units)

    def _failures(self, found: ControlRun) -> list[TestResult]:
        return [result for result in found.results.values() if not result.has_passed]

    def _require_passes(self, found: ControlRun) -> None:
        for result in self._failures(found):
            if not result.has_started:
                raise MachineFault(
                    f"a test of case `{self.case.id}` does not start on this machine, so there is "
                    f"no verdict.\n{words_of(result.outcome)}"
                )
            if not self.profile.is_automatic:
                how = "does not build" if result.outcome.reason == "build" else "fails"
                raise no_verdict(self.case, f"a listed test {how}", result.outcome)

    def _unknown(self, suite: Suite, name: str) -> EvallockError:
        if failures := suite.new_failures():
            return no_verdict(
                self.case, "the repository does not build", suite.outcome_of(failures[0])
            )
        runner = "Meson" if self.case.meson else "it" if self.case.build_commands else "CTest"
        known = some_of([test.name for test in suite.tests], 20) or "it has no tests"
        return EvallockError(
            f"case `{self.case.id}` names a test that {runner} does not have. Correct the case's "
            f"lists, or its build's options.\n`{name}` is none of: {known}."
        )


def define_tests(suite: Suite, wanted: Collection[str] = ()) -> None:
    """With nothing wanted, all are listed, though that may take a build."""

    def are_enough(tests: list[DefinedTest]) -> bool:
        suite.define(tests)
        return bool(wanted) and all(map(suite.named, wanted))

    suite.define(suite.build.tests(are_enough))
