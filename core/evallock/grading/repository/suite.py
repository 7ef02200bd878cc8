"""The tests of one version, each built and run when it is asked for."""

import re
from collections.abc import Sequence
from functools import cache, cached_property

from msgspec import Struct, structs

from evallock.grading.building.frameworks import Framework, find_framework
from evallock.grading.repository.build import Build
from evallock.grading.repository.ctest import Definition, Definitions
from evallock.grading.repository.launching import launch
from evallock.grading.repository.objects import Compiled
from evallock.grading.repository.results import Reading, Result
from evallock.grading.repository.targets import Target
from evallock.grading.run.diagnosis import is_about_capacity
from evallock.project.repository_cases import SINGLE_TEST
from evallock.repositories.roles import Sources, is_test_file
from evallock.verdicts import Outcome

_FOREIGN_LIBRARY = re.compile(r"-l(?!(?:m|c|dl|rt|pthread|atomic)$)|/(?!<).*\.(?:a|so[.\d]*)$")


class Selection(Struct, frozen=True):
    """A CTest test, or one test inside its program."""

    test: Definition
    single: str | None = None

    @property
    def name(self) -> str:
        return SINGLE_TEST.join(filter(None, [self.test.name, self.single]))


def select(definitions: Definitions, name: str) -> Selection | None:
    if name in definitions.tests:
        return Selection(definitions.tests[name])
    for mark in re.finditer(SINGLE_TEST, name):
        if test := definitions.tests.get(name[: mark.start()]):
            return Selection(test, name[mark.end() :])
    return None


class Suite:
    def __init__(
        self, build: Build, sources: Sources, definitions: Definitions, skip: Sequence[str]
    ) -> None:
        self._skip = skip
        self.build, self.sources, self.definitions = build, sources, definitions
        build.test_programs.update(test.program for test in definitions.tests.values())
        self.framework_of = cache(self._framework_of)
        self._results: dict[str, Result] = {}

    @cached_property
    def products(self) -> list[Target]:
        """What a plain build makes of the sources alone: libraries and programs, but no tests."""
        return [
            target
            for target in self.build.targets.values()
            if target.is_in_all
            and any(unit.source in self.sources for unit in target.units)
            and not any(self._is_test(unit.source) for unit in target.units)
        ]

    def targets_for(self, test: Definition) -> list[str]:
        """There is no telling which programs a script needs."""
        if test.program:
            return [test.program, *test.targets]
        return [*test.targets, *(t.name for t in self.build.targets.values() if t.is_in_all)]

    def result(self, selection: Selection, *, after_everything: bool = False) -> Result:
        """`after_everything` is for a test that needs more than it says: as in a plain run of
        CTest, all is built, and all earlier tests have run."""
        if after_everything:
            self.build.make_all()
            for earlier in self.definitions.tests.values():
                if earlier.name == selection.test.name:
                    break
                self.result(Selection(earlier))
            self._results.pop(selection.name, None)
        if selection.name not in self._results:
            self._results[selection.name] = _failed("it depends on itself")
            self._results[selection.name] = self._run(selection)
        return self._results[selection.name]

    def run_again(self, selection: Selection) -> Result:
        self._results.pop(selection.name, None)
        return self.result(selection)

    def _run(self, selection: Selection) -> Result:
        test, build, space = selection.test, self.build, self.build.space
        if test.is_disabled or not test.command:
            return _failed("it is disabled" if test.is_disabled else "its command is not found")
        if failure := self._prepare(test):
            return Result(failure)
        command = list(map(space.local, test.command))
        framework = None
        if test.program:
            command[0] = build.targets[test.program].artifacts[0]
            framework = self.framework_of(test.program)
            prefix = test.name + SINGLE_TEST
            skipped = [x.removeprefix(prefix) for x in self._skip if x.startswith(prefix)]
            command += _arguments(framework, command, selection.single, skipped)
        if selection.single and framework is None:
            return _failed("single tests can be named for GoogleTest, Catch2 and doctest alone")
        products = frozenset(path for target in self.products for path in target.artifacts)
        done = launch(space, test, command, space.profile)
        if is_about_capacity(done.finished.stderr) and self._links_foreign_code(test):
            unwatched = structs.replace(space.profile, watches_capacity=False)
            done = launch(space, test, command, unwatched)
        reading = Reading(space, self.sources, test, done, framework, products)
        return reading.result(is_single=selection.single is not None)

    def _links_foreign_code(self, test: Definition) -> bool:
        """A prebuilt library changes a vector without telling ASan where its elements now end."""
        targets = self.build.closure(self.targets_for(test))
        flags = (self.build.space.portable(flag) for t in targets for flag in t.link_flags)
        return any(map(_FOREIGN_LIBRARY.match, flags))

    def _prepare(self, test: Definition) -> Outcome | None:
        build = self.build
        if failure := build.make(*test.targets):
            return failure
        if test.program and test.program not in build.targets:
            return Outcome("fail", "build", f"the build has no target `{test.program}`")
        if not test.program:
            build.make_all()
        # Steps that stand alone are cheap, and often put the tests' data in place.
        for target in build.targets.values():
            if target.is_in_all and target.type == "UTILITY" and not target.dependencies:
                build.make(target.name)
        for name in test.after:
            if name in self.definitions.tests:
                self.result(Selection(self.definitions.tests[name]))
        if any(map(build.was_replaced, build.closure(test.targets))):
            return Outcome("fail", "crash", "an earlier test overwrote its program")
        return None

    def _is_test(self, path: str) -> bool:
        return path not in self.sources and is_test_file(path)

    def _framework_of(self, program: str) -> Framework | None:
        space, target = self.build.space, self.build.targets[program]
        compiled = (self.build.compile(unit) for unit in target.units)
        read = {path for each in compiled if isinstance(each, Compiled) for path in each.read}
        closed = sorted(path for path in read if path not in self.sources)
        use = find_framework((path, space.read(space.tree / path)) for path in closed)
        return use.framework if use else None


def named(outcome: Outcome, name: str) -> Outcome:
    tests = tuple(f"{name}{SINGLE_TEST}{single}" for single in outcome.tests if single not in name)
    return structs.replace(outcome, message=f"{name}: {outcome.message}", tests=tests or (name,))


def _failed(why: str) -> Result:
    return Result(Outcome("fail", "early-exit", why))


def _arguments(
    framework: Framework | None, given: list[str], single: str | None, skipped: list[str]
) -> list[str]:
    """What chooses the tests, and keeps their order the same in every run."""
    if framework is None:
        return []
    if framework.namespace == "testing":
        own = [x.partition("=")[2] for x in given if x.startswith("--gtest_filter=")]
        wanted, _, unwanted = (single or (own[-1] if own else "*")).partition("-")
        unwanted = ":".join(filter(None, [unwanted, *skipped]))
        return [f"--gtest_filter={wanted}-{unwanted}"] if single or skipped else []
    if framework.namespace == "doctest":
        choices = (("-tc", [single] if single else []), ("-tce", skipped))
        escaped = ((key, [x.replace(",", r"\,") for x in names]) for key, names in choices)
        return [f"{key}={','.join(names)}" for key, names in escaped if names]
    names = [re.sub(r'[\\,\[\]"]', r"\\\g<0>", name) for name in ([single] if single else skipped)]
    choice = ["".join(f'{"" if single else "~"}"{name}"' for name in names)] if names else []
    is_ordered = any(word.startswith(("--order", "--rng-seed")) for word in given)
    return [*choice, *(() if is_ordered else framework.arguments)]
