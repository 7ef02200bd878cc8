"""A repository that is built once with its switches, and kept for many runs of its tests."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from msgspec import structs

from evallock.grading.builds.commands import Pace, TestCall
from evallock.grading.builds.workspace import Version, Workspace
from evallock.grading.compiler.profiles import Profile
from evallock.grading.control import held_to
from evallock.grading.repository.control import Control
from evallock.grading.repository.suite import Suite
from evallock.grading.switching.switchboard import ENDLESS, Switchboard, choice
from evallock.grading.tests.launcher import Execution, read_account
from evallock.host.processes import Finished
from evallock.text import decode, encode, sha256


class _SwitchedWorkspace(Workspace):
    def __init__(self, control: Control, version: Version, originals: Mapping[str, bytes]) -> None:
        super().__init__(control.tools, control.case, control.profile, version)
        self._originals = {self.tree / path: content for path, content in originals.items()}
        self.chosen = choice(None)

    def text(self, path: Path) -> str:
        """A sanitizer counts the lines of the file without its switches."""
        return decode(self._originals[path]) if path in self._originals else super().text(path)

    def test_variables(self, profile: Profile) -> dict[str, str]:
        return super().test_variables(profile) | {"EVALLOCK_MUTANT": self.chosen}

    def run_tests(self, command: Sequence[str], *arguments: Any, **options: Any) -> Finished:
        stops = ["--stop-on-failure"] * command[0].endswith("/ctest")
        return super().run_tests([*command, *stops], *arguments, **options)


class KeptSuite:
    def __init__(self, control: Control, board: Switchboard) -> None:
        files, self._known = board.files(), control.expectation
        version = control.versions.patched(
            control.tree, {**(control.versions.reference or {}), **files}
        )
        # A mutant may write anything, so nothing that is compiled here may reach another build.
        version = structs.replace(version, author=sha256(encode(version.tree.identity)))
        self._space = _SwitchedWorkspace(control, version, board.originals)
        sources = control.versions.sources
        self._suite = Suite(
            self._space, lambda path: path in version.changed or path in sources, self._known.record
        )
        self._suite.build.most_jobs = 1
        self._pace: Pace = "in order" if self._known.approach == "in order" else "together"
        self._suite.define(self._known.tests)
        if self._suite.configure() is None:
            for stage in control.stages(self._suite, self._known.approach):
                if stage.targets and not self.errors:
                    self._suite.make(stage.targets)

    @property
    def errors(self) -> str:
        """What the compiler said of the files that it could not compile."""
        return "\n".join(failure.finished.stderr for failure in self._suite.new_failures())

    @property
    def is_ordered(self) -> bool:
        return self._pace == "in order"

    def leans_on_others(self, name: str) -> bool:
        tests = (self._suite.tests[number] for number, _ in self._suite.named(name))
        return any({"DEPENDS", "FIXTURES_REQUIRED"} & test.properties.keys() for test in tests)

    def events_of_generators(self) -> list[str]:
        """What programs reported while they ran in the build, if it compiles what any wrote."""
        space = self._space
        read = (path for facts in self._suite.driver.units.values() for path in facts.read)
        if all(path in space.paths for path in read):
            return []
        return list(read_account(space.read(space.writable / ".reach") or b"", "reach").events)

    def events(self, names: Sequence[str]) -> dict[str, list[str]] | None:
        """What each test reports with no alteration. None if one of them fails."""
        self._space.chosen = choice(None)
        runs = self._suite.executions(names, self._pace)
        if any(self._failing(names, runs)):
            return None
        accounts = {
            name: (x for run in self._runs_of(name, runs) for x in run.accounts) for name in names
        }
        return {name: [x for account in accounts[name] for x in account.events] for name in names}

    def first_failing(self, names: Sequence[str], chosen: str) -> str | None:
        self._space.chosen = chosen
        runs = self._suite.executions(names, self._pace)
        name = next(self._failing(names, runs), None)
        # A runner goes by the clock, which a busy machine upsets.
        if name and any(run.finished.exceeded for run in self._runs_of(name, runs)):
            if any(self._failing([name], self._suite.executions([name], "alone"))):
                return name
            others = [other for other in names if other != name]
            return self.first_failing(others, chosen) if others else None
        return name

    def _runs_of(self, name: str, runs: Mapping[TestCall, Execution]) -> list[Execution]:
        return [runs[call] for call, _ in self._suite.calls(name) if call in runs]

    def _failing(self, names: Sequence[str], runs: Mapping[TestCall, Execution]) -> Iterator[str]:
        """Plain failures come first, since putting one into words takes longer than its test."""
        suite, plain = self._suite, []
        for name in names:
            is_whole = all(single is None for _, single in suite.calls(name))
            for run in self._runs_of(name, runs):
                is_endless = any(ENDLESS in account.events for account in run.accounts)
                if is_endless or run.finished.exceeded or (is_whole and run.complaint is not None):
                    plain.append((not run.accounts, name))
        # Those that the runner did not start, after another had failed, have no account.
        yield from (name for _, name in sorted(plain))
        for name, result in suite.read(names, runs).items():
            if held_to(result, self._known.results.get(name)).status == "fail":
                yield name
