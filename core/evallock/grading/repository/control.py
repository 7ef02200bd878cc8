"""The case's own version of the tree: with the reference fix, or else with no patch.

It defines the tests, so a patch cannot redefine them. And a failure counts against a patch only if
the control does not fail too. It is built only when the cache has no answer.
"""

from collections.abc import Callable
from typing import TypeVar

import msgspec
from msgspec import Struct

from evallock.errors import EvallockError
from evallock.grading.building.profiles import Profile
from evallock.grading.building.tools import Tools
from evallock.grading.repository.build import Build
from evallock.grading.repository.configuring import cmake_identity
from evallock.grading.repository.ctest import Definitions, read_definitions
from evallock.grading.repository.objects import Compiled
from evallock.grading.repository.results import Result
from evallock.grading.repository.suite import Selection, Suite
from evallock.grading.repository.targets import Unit
from evallock.grading.repository.versions import Version
from evallock.grading.repository.workspace import Workspace
from evallock.host.build_cache import cache_key
from evallock.host.machine import Memo
from evallock.project.schema import Case
from evallock.repositories.roles import Sources
from evallock.verdicts import GRADER_VERSION, Outcome

T = TypeVar("T")

_QUOTED = 3000


class Expected(Struct, frozen=True):
    result: Result
    # Whether the test passes only after everything else is built and has run.
    needs_everything: bool = False


class Control:
    def __init__(
        self, tools: Tools, case: Case, profile: Profile, version: Version, sources: Sources
    ) -> None:
        self.tools, self.case, self.profile = tools, case, profile
        self.version, self.sources = version, sources
        self._once = Memo()
        self.identity = cache_key(
            (GRADER_VERSION, cmake_identity(tools, case), version.tree.identity),
            (profile, case.cxxflags, case.sources, case.skip, tools.limits),
        )

    @property
    def build(self) -> Build:
        return self._once(
            "build", lambda: Build(Workspace(self.tools, self.case, self.profile, self.version))
        )

    @property
    def suite(self) -> Suite:
        return self._once(
            "suite", lambda: Suite(self.build, self.sources, self.definitions, self.case.skip)
        )

    @property
    def definitions(self) -> Definitions:
        """There are none where CMake fails."""

        def read() -> Definitions:
            if failure := self.build.configure_failure:
                return Definitions({}, (words_of(failure),))
            return read_definitions(self.build)

        return self._once(
            "definitions", lambda: self.kept("definitions", Definitions, read, lambda x: not x.gaps)
        )

    def expected(self, selection: Selection, *, is_fresh: bool = False) -> Expected:
        """`is_fresh` shows how this machine does today, and not how it once did."""

        def run() -> Expected:
            result = self.suite.result(selection)
            if result.has_passed or result.outcome.reason == "build":
                return Expected(result)
            later = self.suite.result(selection, after_everything=True)
            return Expected(later, True) if later.has_passed else Expected(result)

        if is_fresh:
            return self.tools.machine.once((self.identity, selection.name), run)
        return self.kept(selection.name, Expected, run, lambda x: x.result.has_passed)

    def build_failure(self, *targets: str) -> Outcome | None:
        outcome = self.kept(
            ("build", targets),
            Outcome,
            lambda: self.build.make(*targets) or Outcome("pass"),
            lambda x: x.status == "pass",
        )
        return None if outcome.status == "pass" else outcome

    def twin_of(self, unit: Unit) -> Unit | None:
        units = self.build.targets[unit.target].units if unit.target in self.build.targets else ()
        return next((twin for twin in units if twin.source == unit.source), None)

    def compiled(self, unit: Unit) -> Compiled | None:
        """The control's own version of a patched tree's unit."""
        twin = self.twin_of(unit)
        product = self.build.compile(twin) if twin else None
        return product if isinstance(product, Compiled) else None

    def usual_seconds(self, unit: Unit) -> float | None:
        return compiled.seconds if (compiled := self.compiled(unit)) else None

    def broken(self, what: str, words: str) -> EvallockError:
        """Editors and runs keep the first line alone, so only the rest may quote the oracle."""
        version = "even with its reference fix" if self.version.changed else "without any patch"
        return EvallockError(
            f"case `{self.case.id}`: {what} {version}, so there is no verdict.\n{words}"
        )

    def kept(
        self, name: object, kind: type[T], compute: Callable[[], T], is_lasting: Callable[[T], bool]
    ) -> T:
        """A failure is never kept: the user may be about to fix its cause."""
        cache, key = self.tools.cache, cache_key(self.identity, name)
        stored = self.tools.new_folder("control") / "answer"
        with cache.building(key):
            if cache.fetch(key, stored):
                return msgspec.msgpack.decode(stored.read_bytes(), type=kind)
            answer = self.tools.machine.once(key, compute)
            if is_lasting(answer):
                stored.write_bytes(msgspec.msgpack.encode(answer))
                cache.store(key, [stored])
            return answer


def words_of(failure: Outcome) -> str:
    words = failure.detail[:_QUOTED]
    return words if failure.message in words else f"{failure.message}\n{words}".strip()
