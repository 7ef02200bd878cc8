"""A patched tree beside its control: each test's outcome, once no other cause is left."""

from collections.abc import Callable, Iterable
from functools import cached_property, partial

from msgspec import structs

from evallock.errors import EvallockError, MachineFault
from evallock.grading.building.profiles import Profile
from evallock.grading.building.tools import Tools
from evallock.grading.repository.build import Build
from evallock.grading.repository.control import Control, Expected, words_of
from evallock.grading.repository.ctest import Definitions
from evallock.grading.repository.objects import Compiled
from evallock.grading.repository.results import Result, held_to
from evallock.grading.repository.suite import Selection, Suite, named, select
from evallock.grading.repository.versions import Changes, Versions
from evallock.grading.repository.workspace import Workspace
from evallock.host.build_cache import cache_key
from evallock.project.schema import Case
from evallock.repositories.roles import is_code
from evallock.repositories.staging import StagedTree
from evallock.text import some_of
from evallock.verdicts import Outcome

# No machine makes these up, so an earlier run of the control is enough to go by.
_PATCH_ALONE = ("assert", "asan", "ubsan", "tsan")
# A limit that the control is not this far inside says little about a patch.
_TIME_MARGIN, _MEMORY_MARGIN = 3, 1.25


class Trial:
    def __init__(
        self,
        tools: Tools,
        case: Case,
        profile: Profile,
        versions: Versions,
        tests: StagedTree,
        changes: Changes,
    ) -> None:
        """`tests` is the public or the hidden tree."""
        self._control_of = partial(Control, tools, case, profile, sources=versions.sources)
        self.control = self._control_of(
            versions.patched(tests, versions.reference or {}, is_trusted=True)
        )
        self.unpatched = self._control_of(versions.patched(tests, {}, is_trusted=True))
        self.version = versions.patched(tests, changes, is_trusted=not changes)
        self._has_reference = versions.reference is not None
        self._tools = tools
        space = Workspace(tools, case, profile, self.version)
        self.build = Build(space, self.control.usual_seconds)

    @cached_property
    def suite(self) -> Suite:
        return Suite(self.build, self.control.sources, self._definitions(), self.control.case.skip)

    def selection(self, name: str) -> Selection | None:
        """None for a test that only a right patch would bring about."""
        definitions = self.suite.definitions
        if selection := select(definitions, name):
            return selection
        if definitions.gaps and not self._has_reference:
            return None
        if definitions.gaps:
            raise self.control.broken("the repository does not build", definitions.gaps[0])
        raise EvallockError(
            f"case `{self.control.case.id}` names a test that CTest does not have. Correct the "
            f"case's lists, or its `cmake.options`.\n`{name}` is none of: "
            f"{some_of(list(definitions.tests), 20) or 'it has no tests'}."
        )

    def targets_for(self, names: Iterable[str]) -> list[str]:
        selections = filter(None, map(self.selection, names))
        return [target for each in selections for target in self.suite.targets_for(each.test)]

    def product_failure(self) -> Outcome | None:
        """Why the repository's own libraries and programs do not build, if they should."""
        if self.build.configure_failure:
            return self.build.configure_failure
        for target in self.suite.products:
            failure = self.build.make(target.name)
            # A program that the control cannot build either is none of the patch's business.
            if failure and not self.control.build_failure(target.name):
                return failure
        return None

    def outcome(self, name: str, *, passed_before: bool, may_skip: bool = False) -> Outcome:
        selection = self.selection(name)
        if selection is None:
            return named(Outcome("fail", "build", "its program does not build"), name)
        record = self._record_key(selection) if passed_before else None
        if may_skip and record and self._tools.cached(record):
            return Outcome("pass")
        result = self.suite.result(selection)
        if result.has_passed and not result.oddities:
            self._remember(record)
            return result.outcome
        expected = self._expected(selection, result)
        if not expected.result.has_passed and (self._has_reference or passed_before):
            words = words_of(named(expected.result.outcome, name))
            is_build = expected.result.outcome.reason == "build"
            what = "a listed test does not build" if is_build else "a listed test fails"
            raise self.control.broken(what, words)
        if not result.has_passed and (expected.needs_everything or not self._has_reference):
            result = self._after_everything(selection, result, expected)
        self._require_fair_limits(result, expected.result)
        outcome = held_to(result, expected.result)
        return outcome if outcome.status == "pass" else named(outcome, name)

    def steps_for(self, names: list[str], *, may_skip: bool) -> list[Callable[[], object]]:
        """The work that these tests will need, in the order in which they will need it."""

        def link(selection: Selection) -> None:
            record = self._record_key(selection) if may_skip else None
            if not (record and self._tools.cached(record)):
                self.build.make(*selection.test.targets)

        selections = filter(None, map(self.selection, names))
        links = [partial(link, selection) for selection in selections]
        return [*self.build.compile_steps(self.targets_for(names)), *links]

    def _definitions(self) -> Definitions:
        known = self.control.definitions
        if not known.gaps or self._has_reference:
            return known
        # The tests of a new function cannot be listed until some patch provides it.
        own = self._control_of(structs.replace(self.version, is_trusted=True)).definitions
        return Definitions(own.tests | known.tests, own.gaps)

    def _expected(self, selection: Selection, result: Result) -> Expected:
        outcome = result.outcome
        is_compiler_error = outcome.reason == "build" and bool(outcome.locations)
        is_plain = result.has_passed or is_compiler_error or outcome.reason in _PATCH_ALONE
        self._tools.machine.require_disk_space()
        expected = self.control.expected(selection, is_fresh=not (is_plain and result.has_started))
        if not expected.result.has_started and not result.has_started:
            raise MachineFault(
                f"no test of case `{self.control.case.id}` starts on this machine, so there is no "
                f"verdict.\n{words_of(expected.result.outcome)}"
            )
        return expected

    def _after_everything(self, selection: Selection, result: Result, expected: Expected) -> Result:
        """Where the control fails too, nothing shows whether the test needs more than it says."""
        is_needless = expected.result.has_passed and not expected.needs_everything
        if is_needless or result.outcome.reason == "build":
            return result
        return self.suite.result(selection, after_everything=True)

    def _require_fair_limits(self, result: Result, control: Result) -> None:
        budget = self.control.profile.budget(self._tools.limits)
        is_tight = {
            "timeout": control.seconds * _TIME_MARGIN > budget.seconds,
            "memory": control.peak_bytes * _MEMORY_MARGIN > budget.memory_bytes,
        }
        if control.has_passed and is_tight.get(result.outcome.reason or ""):
            what = f"a test comes close to its {result.outcome.reason} limit"
            raise self.control.broken(what, "Raise it under `limits` in the case.")

    def _record_key(self, selection: Selection) -> str | None:
        """Names all that decides a test which the patch does not reach. None if it may reach it."""
        test, build, changed = selection.test, self.build, self.version.changed
        if not test.program or test.after or not changed or not all(map(is_code, changed)):
            return None
        programs = {each.program for each in self.suite.definitions.tests.values()}
        helpers = [
            target.name
            for target in build.targets.values()
            if target.is_loadable
            and (
                target in self.suite.products
                or (target.name in build.made and target.name not in programs)
            )
        ]
        targets = build.closure([*test.targets, *helpers])
        # A generator may read any file, and a test may load what it is not linked to.
        if any(target.generates_files for target in targets):
            return None
        keys = []
        for unit in (unit for target in targets for unit in target.units):
            compiled = build.compile(unit)
            if not isinstance(compiled, Compiled) or not changed.isdisjoint(compiled.read):
                return None
            keys.append(compiled.key)
        return cache_key("passed", self.unpatched.identity, selection, keys)

    def _remember(self, record: str | None) -> None:
        if record:
            self._tools.cache.store(record, [])
