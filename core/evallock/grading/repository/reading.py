"""One result for a repository's test: its runner's ruling, with the witness's account on top."""

import posixpath
import re
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache, cached_property
from pathlib import Path

from msgspec import structs

from evallock.grading.builds.commands import DefinedTest
from evallock.grading.builds.workspace import Workspace
from evallock.grading.compiler.driver import Link, program_id
from evallock.grading.tests.diagnosis import run_failure
from evallock.grading.tests.findings import essence, findings_in, reason_for
from evallock.grading.tests.frameworks import Framework
from evallock.grading.tests.launcher import FINDINGS, Account, Execution
from evallock.grading.tests.results import Ending, TestResult
from evallock.grading.tests.single_tests import UNNAMED, passed_in
from evallock.grading.tests.transcripts import MOST_READ, places_in, with_named_frames
from evallock.repositories.roles import is_test_file
from evallock.verdicts import Outcome

_MODULE = re.compile(r"^ +#\d+ .*?\(([^()]+)\+0x\w+\)", re.MULTILINE)


class ResultReader:
    def __init__(
        self, space: Workspace, is_source: Callable[[str], bool], tolerated: Callable[[str], bool]
    ) -> None:
        self._space, self._is_source, self._tolerated = space, is_source, tolerated
        self._caller = cache(self._caller_at)
        self._named = cache(self._with_named_frames)

    def result(
        self, test: DefinedTest, run: Execution, framework: Framework | None, single: str | None
    ) -> TestResult:
        """Without a framework that could run `single` alone, the test's report must name it."""
        finished = run.finished
        output = finished.stdout + finished.stderr * (finished.stderr != finished.stdout)
        singles, endings = passed_in(output), tuple(self._endings(test, run))
        flagged = [x for x in run.accounts if not x.events.keys().isdisjoint(FINDINGS)]
        findings = [(account, self._findings(account)) for account in flagged]
        own = [x for x in run.accounts if self._link(x) and self._link(x).output == test.program]  # type: ignore[union-attr]
        has_started = not test.program or bool(own)
        outcome = Outcome("pass")
        new = ((x, name) for x, names in findings for name in names if not self._tolerated(name))
        if found := next(new, None):
            outcome = self._finding(test, run, framework, *found)
        elif single and not framework and not finished.exceeded:
            is_passed, singles, endings = single in singles, {}, ()
            outcome = outcome if is_passed else self._failure(test, run, None, own)
        elif finished.exceeded or run.complaint is not None or self._is_cut_short(test, own):
            outcome = self._failure(test, run, framework, own)
        elif single and UNNAMED not in singles:
            outcome = Outcome("fail", "early-exit", "no test of that name ran and passed")
        return TestResult(
            structs.replace(outcome, output=output),
            singles,
            endings,
            dict(sum((names for _, names in findings), Counter())),
            has_started,
            any("threads" in account.events for account in run.accounts),
            finished.seconds,
            run.peak_bytes,
        )

    def is_test(self, path: str) -> bool:
        space = self._space
        is_generated = path not in space.paths and not path.startswith("/")
        looks_so = is_test_file(path) or path in space.version.tests
        return looks_so and (is_generated or not self._is_source(path))

    @cached_property
    def _links(self) -> dict[int, Link]:
        return {program_id(name): link for name, link in self._space.driver.links.items()}

    def _link(self, account: Account) -> Link | None:
        return self._links.get(account.events.get("started", 0))

    def _holds_tests(self, link: Link) -> bool:
        return any(self.is_test(unit.path) for unit in link.units)

    def _is_cut_short(self, test: DefinedTest, own: list[Account]) -> bool:
        """A test program that stops halfway has passed nothing, in any version."""
        if not test.program or test.properties.get("WILL_FAIL"):
            return False
        link = self._space.driver.links[test.program]
        return not own or (self._holds_tests(link) and all("finished" not in x.events for x in own))

    def _endings(self, test: DefinedTest, run: Execution) -> Iterator[Ending]:
        tools = set()
        # A death test starts its own program again, and that one is meant to fail.
        ended = {self._link(x) for x in run.accounts if "finished" in x.events and test.program}
        for account in run.accounts:
            if (link := self._link(account)) is None:
                continue
            events, name = account.events, posixpath.basename(link.output)
            if "assert" in events:
                yield Ending(name, "fails an assertion", False, is_suspect=link not in ended)
            elif not self._holds_tests(link) and link.output != test.program:
                tools.add(name)  # A script decides how often it runs, and how it should end.
            elif "finished" not in events:
                yield Ending(name, "stops before its end", False, is_suspect=link not in ended)
            else:
                yield self._ending(link, account)
        yield from (Ending(name, "runs") for name in sorted(tools))

    def _ending(self, link: Link, account: Account) -> Ending:
        name, status = posixpath.basename(link.output), account.events.get("returned", 0)
        how = f"ends with status {status}" if status else "runs to its end"
        if "exit" in account.events:
            path, line = self._caller(account.path, account.events["exit"])
            units = self._space.driver.units
            mains = {unit.path for unit in link.units if "main" in units[unit].symbols}
            if not self._is_source(path):
                how += f", by exit at {path}:{line}"
            elif path not in mains:
                how = f"is ended by the code under test, with exit({status})"
                return Ending(name, how, is_clean=False, is_suspect=True)
        return Ending(name, how, is_clean=not status)

    def _caller_at(self, program: str, address: int) -> tuple[str, str]:
        space = self._space
        is_ours = space.path_in_tree(program) is not None
        places = places_in(space.tools, Path(program), [hex(address)] * is_ours)
        path, _, line = (places[0][1] if places else "").rpartition(":")
        return self._in_tree(path), line

    def _in_tree(self, path: str) -> str:
        """A stand-in's programs were compiled in another checkout."""
        return posixpath.normpath(path.partition("/work/tree/")[2] or path)

    def _findings(self, account: Account) -> Counter[str]:
        space = self._space

        def line_of(spelt: str, number: int) -> tuple[str, str]:
            # The compiler spelt the path from its own folder.
            tail = re.sub(r"^(?:\.\.?/)+", "", self._in_tree(spelt))
            paths = space.by_name.get(posixpath.basename(tail), [])
            path = next((x for x in paths if f"/{x}".endswith(f"/{tail}")), tail)
            return path, "".join(space.text(space.tree / path).split("\n")[number - 1 : number])

        named = structs.replace(account, report=self._named(essence(account.report), account.path))
        return findings_in(named, self.is_test, line_of)

    def _with_named_frames(self, report: str, program: str) -> str:
        space, modules = self._space, {program, *_MODULE.findall(report)}
        ours = [Path(posixpath.normpath(x)) for x in modules if space.path_in_tree(x)]
        named = with_named_frames(space.tools, report, ours)
        return re.sub(r"/[^\n:()]*?/work/tree/([^\s:]*)", lambda x: posixpath.normpath(x[1]), named)

    def _finding(
        self,
        test: DefinedTest,
        run: Execution,
        framework: Framework | None,
        account: Account,
        name: str,
    ) -> Outcome:
        reason = reason_for(name)
        events = {x: y for x, y in account.events.items() if x not in FINDINGS or x == reason}
        events |= {"disarmed": 0} if name == "disarmed" else {}
        outcome = self._failure(test, run, framework, [structs.replace(account, events=events)])
        is_vague = outcome.message.endswith(f"{reason} failure") or self._space.case.tolerated
        return (
            structs.replace(outcome, message=name)
            if is_vague and outcome.reason == reason
            else outcome
        )

    def _failure(
        self, test: DefinedTest, run: Execution, framework: Framework | None, own: list[Account]
    ) -> Outcome:
        space, finished = self._space, run.finished
        failed = (x for x in run.accounts if "assert" in x.events)
        account = next(iter(own), None) or next(failed, None)
        # A script that ends badly has come to its end all the same.
        events = (
            account.events if account else {} if test.program else {"returned": finished.status}
        )
        events = {
            x: y for x, y in events.items() if x not in FINDINGS or not self._is_old(account, x)
        }
        logs = [x.report for x in run.accounts if x is not account and "started" not in x.events]
        report = "\n".join([finished.stderr[-MOST_READ:], *logs, account.report if account else ""])
        stderr = self._named(report[-MOST_READ:], account.path if account else "")
        stdout = stderr if finished.stdout == finished.stderr else finished.stdout[-MOST_READ:]
        shown = space.plain(structs.replace(finished, stdout=stdout, stderr=stderr))
        budget = space.profile.budget(space.tools.limits)
        outcome = run_failure(shown, events, framework, budget, space.paths)
        if run.complaint and outcome.reason in ("assert", "early-exit") and not outcome.tests:
            reason = "early-exit" if "skipped" in run.complaint else "assert"
            return structs.replace(outcome, reason=reason, message=run.complaint)
        return outcome

    def _is_old(self, account: Account | None, event: str) -> bool:
        names = [x for x in self._findings(account or Account()) if x.partition(":")[0] == event]
        return bool(names) and all(map(self._tolerated, names))
