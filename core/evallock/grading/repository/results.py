"""Whether a test passed: CTest's own rules, and the witness's account on top of them."""

import re
from pathlib import Path

from msgspec import Struct, structs

from evallock.errors import EvallockError
from evallock.grading.building.frameworks import Framework
from evallock.grading.repository.ctest import Definition
from evallock.grading.repository.launching import Account, Launch, peak_bytes
from evallock.grading.repository.workspace import Workspace
from evallock.grading.run.diagnosis import readable, run_failure
from evallock.grading.run.execution import Execution
from evallock.repositories.roles import Sources
from evallock.verdicts import Outcome

# Starts the oddity of a test that ends by calling `exit` in its own code.
_OWN_EXIT = "exits at "

_FINDINGS = frozenset({"asan", "ubsan", "tsan", "leak", "disarmed"})
_VALGRIND_STATUS = 97


class Result(Struct, frozen=True):
    outcome: Outcome
    # Ways of ending that CTest accepts, and by which a patch could feign a pass. They stand only
    # if the case's own version ends in the same way.
    oddities: tuple[str, ...] = ()
    has_started: bool = True
    seconds: float = 0.0
    peak_bytes: int = 0

    @property
    def has_passed(self) -> bool:
        return self.outcome.status == "pass"


def held_to(result: Result, control: Result) -> Outcome:
    """A pass stands only if it is no odder than the pass of the case's own version."""
    odd = list(result.oddities)
    for oddity in control.oddities if control.has_passed else ():
        if oddity in odd:
            odd.remove(oddity)
    if not control.has_passed:
        odd = [oddity for oddity in odd if not oddity.startswith(_OWN_EXIT)]
    if result.has_passed and odd:
        return Outcome("fail", "early-exit", f"unlike with the case's own code, it {odd[0]}")
    return result.outcome


class Reading(Struct, frozen=True):
    """One launch of a test, and what it takes to understand it."""

    space: Workspace
    sources: Sources
    test: Definition
    launch: Launch
    framework: Framework | None
    # The programs with no test code in them, which may end as they like.
    products: frozenset[str]

    def result(self, *, is_single: bool) -> Result:
        finished, accounts = self.launch.finished, self.launch.accounts
        outcome, oddities = self._failure(), []
        if outcome is None:
            oddities = sorted(oddity for account in accounts for oddity in self._oddities(account))
            if finished.status and not self.test.will_fail:
                oddities.append(f"ends with status {finished.status}")
            if self._ran_no_test():
                oddities.append("runs none of its tests")
                outcome = (
                    Outcome("fail", "early-exit", "no test has that name") if is_single else None
                )
            outcome = outcome or self._cut_short(oddities)
        has_started = not self.test.program or "started" in accounts[0].events
        return Result(
            outcome or Outcome("pass"),
            tuple(oddities),
            has_started,
            finished.seconds,
            peak_bytes(accounts),
        )

    def _failure(self) -> Outcome | None:
        test, finished, accounts = self.test, self.launch.finished, self.launch.accounts
        if flagged := next((a for a in accounts if _FINDINGS.intersection(a.events)), None):
            return self._explained(flagged)
        last = accounts[-1] if accounts else Account("", {})
        is_broken_off = bool(test.program) and (
            finished.status > 128 > last.events.get("returned", 0) % 256
            or (self.space.profile.uses_valgrind and finished.status == _VALGRIND_STATUS)
            or "started" not in last.events
            or "assert" in last.events
        )
        if finished.exceeded or is_broken_off:
            return self._explained(last)
        if finished.status == test.skip_status or self._printed(test.skip_patterns):
            return Outcome("fail", "early-exit", "the test was skipped")
        is_success = (
            self._printed(test.pass_patterns) if test.pass_patterns else not finished.status
        )
        if (is_success and not self._printed(test.fail_patterns)) != test.will_fail:
            return None
        if finished.status and not test.will_fail:
            return self._explained(next((a for a in accounts if "assert" in a.events), None))
        output = self.space.plain(finished)
        message = "its output is not what CTest expects"
        if test.will_fail:
            message = "it succeeded, and CTest expects it to fail"
        return Outcome("fail", "assert", message, output.stdout[-2000:] + output.stderr[-2000:])

    def _cut_short(self, oddities: list[str]) -> Outcome | None:
        """A test program that stops halfway with status 0 has passed nothing, in any version."""
        if not self.test.program or self.launch.finished.status:
            return None
        account = self.launch.accounts[0]
        if account.program in self.products:
            return None
        if "finished" not in account.events:
            return self._explained(account)
        if "exit" in account.events and not any(x.startswith(_OWN_EXIT) for x in oddities):
            return Outcome("fail", "early-exit", "the code under test called exit(0)")
        return None

    def _oddities(self, account: Account) -> list[str]:
        name = Path(account.program).name
        if "finished" not in account.events:
            return [f"{name} stops before its end"]
        if "exit" not in account.events or account.program in self.products:
            return []
        path, line = self._place_of(account)
        if path is None or path in self.sources:
            return [f"{name} is ended by the code under test, with {account.events['returned']}"]
        return [f"{_OWN_EXIT}{path}:{line}"]

    def _place_of(self, account: Account) -> tuple[str | None, str]:
        addr2line = self.space.tools.compiler.tool("addr2line")
        done = self.space.run([addr2line, "-e", account.program, hex(account.events["exit"])])
        path, _, line = done.stdout.partition(" (discriminator")[0].strip().rpartition(":")
        return self.space.path_in_tree(path), line

    def _ran_no_test(self) -> bool:
        finished = self.launch.finished
        if self.framework is None or finished.status:
            return False
        return self.framework.tests_passed(finished.stdout) == 0

    def _printed(self, patterns: tuple[str, ...]) -> bool:
        output = self.launch.finished.stdout + self.launch.finished.stderr
        try:
            return any(re.search(self.space.local(x), output, re.DOTALL) for x in patterns)
        except re.error as error:
            message = f"the test `{self.test.name}` has a pattern that cannot be read: {error}."
            raise EvallockError(message) from error

    def _explained(self, account: Account | None) -> Outcome:
        space, finished = self.space, self.launch.finished
        if self.test.program:
            account = self.launch.accounts[0]
        # A script that ends badly has come to its end all the same.
        execution = Execution(
            finished, account.events if account else {"returned": finished.status}
        )
        if account and space.path_in_tree(account.program):
            program = Path(account.program)
            # The path comes from the sandbox, and must not open anything else to the next tool.
            if program.resolve().is_relative_to(space.tree) and program.is_file():
                execution = readable(space.tools, program, execution)
        execution = structs.replace(execution, finished=space.plain(execution.finished))
        budget = space.profile.budget(space.tools.limits)
        return run_failure(execution, self.framework, budget, space.version.tree.entries)
