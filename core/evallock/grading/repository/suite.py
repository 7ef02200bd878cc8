"""One version of a repository, built and tested by its own tools."""

import posixpath
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence

from msgspec import Struct, structs

from evallock.grading.builds.cmake import CMakeBuild
from evallock.grading.builds.commands import CommandBuild, DefinedTest, Pace, TestCall
from evallock.grading.builds.meson import MesonBuild
from evallock.grading.builds.workspace import Workspace
from evallock.grading.compiler.driver import FailedStep, Link
from evallock.grading.compiler.objects import Compiled
from evallock.grading.compiler.units import Unit
from evallock.grading.control import held_to
from evallock.grading.repository.reading import ResultReader
from evallock.grading.tests.diagnosis import build_failure, is_about_capacity
from evallock.grading.tests.frameworks import Framework, framework_among
from evallock.grading.tests.launcher import Execution
from evallock.grading.tests.results import TestResult
from evallock.grading.tests.single_tests import stable_name
from evallock.host.processes import Finished
from evallock.project.repository_cases import SINGLE_TEST
from evallock.repositories.roles import is_build_file, is_test_file
from evallock.text import printable
from evallock.verdicts import Location, Outcome

_FOREIGN_LIBRARY = re.compile(r"-l(?!(?:m|c|dl|rt|pthread|atomic)$)|/(?!<).*\.(?:a|so[.\d]*)$")


class BuildRecord(Struct, frozen=True):
    """What a build did."""

    units: list[tuple[Unit, Compiled]] = []
    links: list[Link] = []
    # The outputs that the compiler or the linker could not make.
    failed: frozenset[str] = frozenset()
    has_failed_step: bool = False
    # The tests' own files that were written to.
    rewritten: frozenset[str] = frozenset()
    seconds: float = 0.0
    # The code that it generated for the tests alone.
    generated: dict[str, bytes] = {}


class Suite:
    def __init__(
        self, space: Workspace, is_source: Callable[[str], bool], usual: BuildRecord | None = None
    ) -> None:
        """`usual` is the record of the case's own version."""
        case = space.case
        kind = MesonBuild if case.meson else CommandBuild if case.build_commands else CMakeBuild
        self.space, self.driver, self.build = space, space.driver, kind(space)
        self.is_source, self.usual = is_source, usual or BuildRecord()
        self.define([])
        self._frameworks: dict[str, Framework | None] = {}
        self.skip = list(case.skip)
        self.tolerated: Callable[[str], bool] = set(case.tolerated).__contains__
        # Why a step failed that is no compile or link.
        self.step_failure: Outcome | None = None
        self._is_stuck, self._seconds = False, 0.0
        if usual and space.namespace:
            space.usual_seconds = {unit.path: facts.seconds for unit, facts in usual.units}
            space.step_seconds = 4 * (usual.seconds + space.tools.build_seconds)

    def define(self, tests: list[DefinedTest]) -> None:
        self.tests, self._numbers = tests, dict[str, list[int]]()
        for number, test in enumerate(tests):
            self._numbers.setdefault(stable_name(test.name), []).append(number)

    def configure(self) -> Outcome | None:
        return None if (done := self.build.configure()).ok else self._stuck(done)

    def make(self, targets: Collection[str] | None) -> None:
        earlier, done = set(self.driver.failures), self.build.make(targets)
        self._seconds += done.seconds
        if done.ok:
            # A Makefile may try the compiler, to learn what the system has.
            for output in self.driver.failures.keys() - earlier:
                del self.driver.failures[output]
            return
        self.space.tools.machine.require_disk_space()
        # The last command may have run a test, whose own failure says more than the command's.
        if self.build.is_left_unfinished(bool(self.new_failures()) or bool(done.exceeded)):
            self._stuck(done)
        elif not self.new_failures():
            self.step_failure = self._failure(done)
            if not done.exceeded:
                self.build.force(targets)

    def new_failures(self) -> list[FailedStep]:
        """An error in the sources says more than its echo in a test, so it comes first."""
        failures = [x for name, x in self.driver.failures.items() if name not in self.usual.failed]
        return sorted(
            failures, key=lambda x: (not x.unit or not self.is_source(x.unit.path), not x.unit)
        )

    def outcome_of(self, failure: FailedStep) -> Outcome:
        return build_failure(failure.finished, self.space.paths)

    def record(self) -> BuildRecord:
        units = [(x, structs.replace(y, system_files=())) for x, y in self.driver.units.items()]
        links, failed = list(self.driver.links.values()), frozenset(self.driver.failures)
        generated = {x: self.space.portable_content(x) or b"" for x in self._generated_for_tests()}
        has_failed = bool(self.step_failure)
        return BuildRecord(
            units, links, failed, has_failed, self.rewritten(), self._seconds, generated
        )

    def _generated_for_tests(self) -> set[str]:
        space, units = self.space, self.driver.units
        loose = {x for link in self.driver.links.values() if link.is_program for x in link.units}
        own = {unit for unit in loose if not self.is_source(unit.path)}
        read = {path for unit in own for path in units[unit].read}
        found = read.difference(space.paths, *(y.read for x, y in units.items() if x not in own))
        # A library of headers may include one too.
        texts = [space.text(space.tree / x) for x in read if found and self.is_source(x)]
        return {x for x in found if not any(posixpath.basename(x) in text for text in texts)}

    def rewritten(self) -> frozenset[str]:
        space = self.space
        own = (x for x in space.paths if (x in space.version.tests or is_test_file(x)))
        files = [x for x in own if not self.is_source(x) and not is_build_file(x)]
        files += (
            x
            for facts in self.driver.units.values()
            for x in facts.read
            if x in space.version.changed
        )
        return frozenset(printable(x) for x in files if space.has_changed(x, space.written))

    def named(self, name: str) -> list[tuple[int, str | None]]:
        """The place of each test with this name, and the single test in it if one is meant."""
        name = stable_name(name)
        for end in (len(name), *(mark.start() for mark in re.finditer(SINGLE_TEST, name))):
            if numbers := self._numbers.get(name[:end]):
                return [(number, name[end + len(SINGLE_TEST) :] or None) for number in numbers]
        return []

    def is_command(self, name: str) -> bool:
        """Such a test always runs alone."""
        return all(self.tests[number].runner == "shell" for number, _ in self.named(name))

    def targets_for(self, names: Collection[str]) -> set[str]:
        tests = (self.tests[number] for name in names for number, _ in self.named(name))
        return {target for test in tests for target in test.targets or ["all"]}

    def checked(
        self, names: Sequence[str], pace: Pace, usual: Mapping[str, TestResult]
    ) -> Iterator[tuple[str, TestResult]]:
        """Each is held to its `usual` result, and a failure in company is tried again alone."""
        calls = {call for name in names for call, _ in self.calls(name)}
        has_company = sum(self.tests[call.number].runner != "shell" for call in calls) > 1
        pace = pace if has_company or pace == "in order" else "alone"

        def held(name: str, result: TestResult) -> Outcome:
            is_control = not usual and not self.space.namespace
            return result.outcome if is_control else held_to(result, usual.get(name))

        for name, result in self.results(names, pace).items():
            outcome = held(name, result)
            is_sure = pace == "alone" or outcome.reason in (None, "build", "tsan")
            is_sure |= self.is_command(name)
            if not is_sure and (pace == "together" or outcome.reason in ("timeout", "memory")):
                result = self.results([name], "alone")[name]
                outcome = held(name, result)
            outcome = structs.replace(named(outcome, name), output=result.outcome.output)
            yield name, structs.replace(result, outcome=outcome)

    def results(self, names: Sequence[str], pace: Pace) -> dict[str, TestResult]:
        return self.read(names, self.executions(names, pace))

    def executions(self, names: Sequence[str], pace: Pace) -> dict[TestCall, Execution]:
        calls = list(dict.fromkeys(call for name in names for call, _ in self.calls(name)))
        ready = [call for call in calls if self._is_built(self.tests[call.number])]
        profile = self.space.profile
        executions = dict(zip(ready, self.build.run(self.tests, ready, pace, profile), strict=True))
        false = [x for x, y in executions.items() if is_about_capacity(y.finished.stderr)]
        if false and self._links_foreign_code():
            unwatched = structs.replace(profile, watches_capacity=False)
            executions.update(
                zip(false, self.build.run(self.tests, false, pace, unwatched), strict=True)
            )
        return executions

    def read(
        self, names: Sequence[str], executions: Mapping[TestCall, Execution]
    ) -> dict[str, TestResult]:
        plan = {name: self.calls(name) for name in names}
        reader = ResultReader(self.space, self.is_source, self.tolerated)

        def result(call: TestCall, single: str | None) -> TestResult:
            test = self.tests[call.number]
            if call not in executions:
                return TestResult(self._unbuilt(test))
            found = reader.result(test, executions[call], self._framework(test), single)
            # A script may fail for want of a program, or compile its own.
            if not found.has_passed and not test.program and (failures := self.new_failures()):
                is_cause = self.usual.units or test.runner == "shell"
                return TestResult(self.outcome_of(failures[0])) if is_cause else found
            return found

        unknown = TestResult(Outcome("fail", "build", "its program does not build"))
        return {x: _as_one([result(*y) for y in plan[x]] or [unknown]) for x in names}

    def calls(self, name: str) -> list[tuple[TestCall, str | None]]:
        """With the single test, if only the report can pick it out."""
        calls = []
        for number, single in self.named(name):
            test = self.tests[number]
            prefix = stable_name(test.name) + SINGLE_TEST
            skipped = [x.removeprefix(prefix) for x in self.skip if x.startswith(prefix)]
            framework = self._framework(test)
            arguments = framework.choosing(test.command, single, skipped) if framework else []
            calls.append((TestCall(number, tuple(arguments)), single))
        return calls

    def _framework(self, test: DefinedTest) -> Framework | None:
        if (link := self.driver.links.get(test.program or "")) is None:
            return None
        if link.output not in self._frameworks:
            read = (self.driver.units[unit] for unit in link.units)
            paths = (path for facts in read for path in (*facts.read, *facts.system_files))
            self._frameworks[link.output] = framework_among(paths)
        return self._frameworks[link.output]

    def _is_built(self, test: DefinedTest) -> bool:
        return not self._is_stuck and (test.program is None or test.program in self.driver.links)

    def _unbuilt(self, test: DefinedTest) -> Outcome:
        failures = self.new_failures() or list(self.driver.failures.values())
        target = f"/{(test.program or '').rpartition('/')[2]}."
        own = [x for name, x in self.driver.failures.items() if target in f"/{name}."]
        if failures:
            is_in_sources = failures[0].unit and self.is_source(failures[0].unit.path)
            return self.outcome_of((failures if is_in_sources else own or failures)[0])
        missing = f"the build does not link {test.program} with the compiler that it is given"
        return self.step_failure or Outcome("fail", "build", missing)

    def _links_foreign_code(self) -> bool:
        """A prebuilt library changes a vector without telling ASan where its elements now end."""
        flags = (flag for link in self.driver.links.values() for flag in link.flags)
        return any(map(_FOREIGN_LIBRARY.match, flags))

    def _stuck(self, done: Finished) -> Outcome:
        self.space.tools.machine.require_disk_space()
        self._is_stuck, self.step_failure = True, self._failure(done)
        return self.step_failure

    def _failure(self, done: Finished) -> Outcome:
        done = self.space.plain(done)
        words = f"{done.stdout[-3000:]}\n{done.stderr}".strip()
        cmake = re.search(
            r"CMake Error(?: (?:at|in) (.+?)(?::(\d+))?(?: \(\w+\))?)?:\s*(.+)", words
        )
        if cmake:
            places = (Location(cmake[1], int(cmake[2])),) if cmake[2] else ()
            return Outcome(
                "fail", "build", f"CMake: {cmake[3]}", words[cmake.start() :][:4000], places
            )
        last = "\n".join(words.split("\n")[-25:])
        return build_failure(structs.replace(done, stderr=last), self.space.paths)


def named(outcome: Outcome, name: str) -> Outcome:
    if outcome.status == "pass":
        return outcome
    tests = tuple(f"{name}{SINGLE_TEST}{single}" for single in outcome.tests if single not in name)
    return structs.replace(outcome, message=f"{name}: {outcome.message}", tests=tests or (name,))


def _as_one(results: list[TestResult]) -> TestResult:
    """Of the tests that share a name."""
    if failed := next((result for result in results if not result.has_passed), None):
        return failed
    return TestResult(
        Outcome("pass", output="".join(result.outcome.output for result in results)),
        dict(sum((Counter(result.singles) for result in results), Counter())),
        tuple(ending for result in results for ending in result.endings),
        dict(sum((Counter(result.findings) for result in results), Counter())),
        has_threads=any(result.has_threads for result in results),
        seconds=max(result.seconds for result in results),
        peak_bytes=max(result.peak_bytes for result in results),
    )
