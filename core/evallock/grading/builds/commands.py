"""A repository that is built and tested by shell commands. CMake and Meson add to this."""

import re
from collections.abc import Callable, Collection, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Literal, NamedTuple

from msgspec import Struct, structs

from evallock.grading.builds.configured import keep_steps, restore_steps
from evallock.grading.builds.workspace import Workspace
from evallock.grading.compiler.profiles import Profile
from evallock.grading.tests.launcher import Execution, read_journal, unless_killed
from evallock.host.processes import Budget, Finished

# How a runner is to take its tests: side by side, one with exact limits, or all as they are listed.
Pace = Literal["together", "alone", "in order"]

_CONFIGURES = re.compile(r"(?!.*\b(?:g?make|ninja|--build)\b).*\bconfigure\b", re.DOTALL)
# What a runner needs for itself.
_RUNNER_SECONDS, _RUNNER_BYTES, _RUNNER_THREADS = 30, 128 << 20, 16


class DefinedTest(Struct, frozen=True):
    """Its paths are portable."""

    name: str
    runner: Literal["ctest", "meson", "shell"]
    command: tuple[str, ...]
    # The program of the build that the command is. Otherwise it is a script, or the system's.
    program: str | None = None
    # What must be built for it, if that is known.
    targets: tuple[str, ...] | None = None
    # What its runner says of it.
    properties: dict[str, Any] = {}


class TestCall(NamedTuple):
    # A place in the list of all tests.
    number: int
    arguments: tuple[str, ...] = ()


class CommandBuild:
    def __init__(self, space: Workspace) -> None:
        self.space = space
        self._done = 0
        # How many tests may run side by side, if not as many as there are processors.
        self.most_jobs: int | None = None
        self._last = Finished(0, "", "")

    @property
    def steps(self) -> list[list[str]]:
        """Those that come before any target is asked for."""
        return [["sh", "-c", command] for command in self.space.case.build_commands]

    def configure(self) -> Finished:
        """Nothing tells configuring from building here, so only what is kept gets done."""
        self._done = restore_steps(self.space)
        return self._last

    def make(self, targets: Collection[str] | None) -> Finished:
        """Build as much as can be built. None is all that the repository builds by default."""
        self._take_steps(self._run_command)
        return self._last

    def is_left_unfinished(self, has_failed_compile: bool) -> bool:
        """After a failure, whether none of the tests can be trusted to be built."""
        is_commands = bool(self.space.case.build_commands)
        return is_commands and (has_failed_compile or self._done < len(self.steps))

    def force(self, targets: Collection[str] | None) -> bool:
        """Go on past a step that failed, if that can be done."""
        return False

    def products(self, is_source: Callable[[str], bool]) -> list[str] | None:
        """The targets that are made of the sources alone, if that is known."""
        return None

    def unit_count(self) -> int | None:
        return None

    def tests(self, wanted: Callable[[list[DefinedTest]], bool]) -> list[DefinedTest]:
        """`wanted` says whether these are enough, where more would take a build to list."""
        commands = self.space.case.test_commands.items()
        return [DefinedTest(name, "shell", ("sh", "-c", command)) for name, command in commands]

    def run(
        self, tests: list[DefinedTest], calls: Sequence[TestCall], pace: Pace, profile: Profile
    ) -> list[Execution]:
        own = [call for call in calls if tests[call.number].runner != "shell"]
        done = dict(zip(own, self._run_own(tests, own, pace, profile), strict=True)) if own else {}
        run_shell = partial(self._run_shell, profile=profile)
        return [done.get(x) or unless_killed(partial(run_shell, tests[x.number])) for x in calls]

    def _run_own(
        self, tests: list[DefinedTest], calls: Sequence[TestCall], pace: Pace, profile: Profile
    ) -> list[Execution]:
        """Have the build's own runner run these."""
        return []

    def _take_steps(self, run: Callable[[list[str]], Finished]) -> None:
        may_keep = not self._done
        while self._last.ok and self._done < len(self.steps):
            self._last = run(self.steps[self._done])
            self._done += 1
            if self._last.ok and may_keep:
                keep_steps(self.space, self._done)
        self.space.driver.is_configuring = False

    def _run_command(self, command: list[str]) -> Finished:
        space, driver = self.space, self.space.driver
        driver.is_configuring = bool(_CONFIGURES.match(command[-1]))
        jobs = {} if driver.is_configuring else {"MAKEFLAGS": f"-j{space.tools.machine.share + 1}"}
        done = space.run(command, variables=jobs, hides_valgrind=True)
        # Not every Makefile is fit for several jobs at a time.
        is_hopeless = (
            done.exceeded
            or not jobs
            or any(
                x.unit and not re.search("No such file|not found", x.finished.stderr)
                for x in driver.failures.values()
            )
        )
        return done if done.ok or is_hopeless else space.run(command, hides_valgrind=True)

    def _run_shell(self, test: DefinedTest, profile: Profile) -> Execution:
        space = self.space
        journal, budget = space.new_journal(), profile.budget(space.tools.limits)
        variables = {"EVALLOCK_JOURNAL": f"{journal}/0"}
        done = space.run_tests(test.command, space.tree, journal, profile, budget, variables)
        accounts = read_journal(journal, space.read).get("0", [])
        return Execution(done, accounts, "" if done.status else None).within(budget)

    def _budget(self, profile: Profile, pace: Pace, count: int) -> Budget:
        """For a runner with all of its tests. It keeps each to the time limit, unless alone."""
        one, jobs = profile.budget(self.space.tools.limits), self._jobs(pace)
        return structs.replace(
            one,
            seconds=one.seconds * count + (1 if pace == "alone" else _RUNNER_SECONDS),
            memory_bytes=one.memory_bytes * jobs + _RUNNER_BYTES,
            output_bytes=one.output_bytes * 2,
            threads=one.threads * jobs + _RUNNER_THREADS,
            interval=one.interval * (1 if pace == "alone" else 8),
        )

    def _jobs(self, pace: Pace) -> int:
        return (self.most_jobs or self.space.tools.machine.share) if pace == "together" else 1

    def _reported(
        self, journal: Path, runner: Finished, reports: dict[str, Execution], names: list[str]
    ) -> list[Execution]:
        """A test that the runner did not get to report has failed as the runner did."""
        space = self.space
        accounts, budget = (
            read_journal(journal, space.read),
            space.profile.budget(space.tools.limits),
        )
        unreported = Execution(runner, [], "its runner did not report it")
        executions = []
        for name in names:
            found = structs.replace(reports.get(name, unreported), accounts=accounts.get(name, []))
            if len(found.finished.stdout) > budget.output_bytes:
                found = structs.replace(
                    found, finished=structs.replace(found.finished, exceeded="output")
                )
            executions.append(found.within(budget))
        return executions
