"""A repository that Meson builds and tests."""

import json
import re
import shlex
from collections.abc import Callable, Collection, Sequence
from typing import Any

from evallock.grading.builds.commands import CommandBuild, DefinedTest, Pace, TestCall
from evallock.grading.compiler.profiles import Profile
from evallock.grading.tests.launcher import Execution
from evallock.host.processes import KILLED, Finished
from evallock.project.schema import Meson
from evallock.repositories.dependencies import clones_for_meson

# Each test gets a journal of its own, and says which.
_WRAPPER = """\
export EVALLOCK_JOURNAL={journal}/$$ {variables}
echo "evallock journal $$" >&2
exec {timeout} "$@"
"""
_JOURNAL = re.compile(r"evallock journal (\d+)\n")
_COMPLAINTS = {"SKIP": "the test was skipped", "UNEXPECTEDPASS": "it is expected to fail"}


class MesonBuild(CommandBuild):
    @property
    def steps(self) -> list[list[str]]:
        space = self.space
        command = [space.tools.compiler.tool("meson"), "setup", str(space.build), str(space.top)]
        options = (space.case.meson or Meson()).options
        command += [] if clones_for_meson(space.case) else ["--wrap-mode=nodownload"]
        # Another machine may have the library installed.
        if wraps := dict.fromkeys(x.wrap for x in space.case.dependencies if x.wrap):
            command.append(f"--force-fallback-for={','.join(wraps)}")
        return [[*command, "-Db_pch=false", "-Dunity=off", *options]]

    def configure(self) -> Finished:
        self.space.tools.compiler.tool("ninja")
        super().configure()
        self.space.driver.is_configuring = True
        self._take_steps(self.space.run)
        return self._last

    def make(self, targets: Collection[str] | None) -> Finished:
        space = self.space
        is_all = targets is None or "all" in targets
        goals = ["all", "meson-test-prereq"] if is_all else list(targets or ())
        jobs = f"-j{space.tools.machine.share + 1}"
        return space.run([space.tools.compiler.tool("ninja"), "-k0", jobs, *goals], space.build)

    def unit_count(self) -> int:
        groups = (x for target in self._introspected("targets") for x in target["target_sources"])
        return sum(len(group.get("sources", [])) for group in groups)

    def tests(self, wanted: Callable[[list[DefinedTest]], bool]) -> list[DefinedTest]:
        space, tests = self.space, []
        made = self._introspected("targets")
        programs = {path for x in made if x["type"] == "executable" for path in x["filename"]}
        for test in self._introspected("tests"):
            first = test["cmd"][0]
            program = space.path_in_tree(first) if first in programs else None
            targets = (first.removeprefix(f"{space.build}/") if program else "all",)
            command, project = tuple(map(space.portable, test["cmd"])), test["suite"][0]
            properties = {"project": project.partition(":")[0]}
            tests.append(DefinedTest(test["name"], "meson", command, program, targets, properties))
        return tests + super().tests(wanted)

    def _run_own(
        self, tests: list[DefinedTest], calls: Sequence[TestCall], pace: Pace, profile: Profile
    ) -> list[Execution]:
        """Meson gives all the tests of one run the same arguments."""
        done: dict[TestCall, Execution] = {}
        for arguments in dict.fromkeys(call.arguments for call in calls):
            group = [call for call in calls if call.arguments == arguments]
            chosen = [tests[call.number] for call in group]
            done.update(zip(group, self._test(chosen, arguments, pace, profile), strict=True))
        return [done[call] for call in calls]

    def _test(
        self, tests: list[DefinedTest], arguments: Sequence[str], pace: Pace, profile: Profile
    ) -> list[Execution]:
        space, journal = self.space, self.space.new_journal()
        seconds, variables = (
            profile.budget(space.tools.limits).seconds,
            space.test_variables(profile),
        )
        del variables["LD_LIBRARY_PATH"]
        wrapper = _WRAPPER.format(
            journal=shlex.quote(str(journal)),
            variables=shlex.join(map("=".join, variables.items())),
            timeout="" if pace == "alone" else f"timeout -s KILL {seconds}",
        )
        (journal / "wrapper").write_text(wrapper, encoding="utf-8")
        command = [space.tools.compiler.tool("meson"), "test", "--no-rebuild", "-t0"]
        command += [f"--num-processes={self._jobs(pace)}", f"--logbase={journal.name}"]
        command += ["--wrapper", shlex.join(["sh", str(journal / "wrapper")])]
        command += [f"--test-args={shlex.join(arguments)}"] * bool(arguments)
        # Meson reads brackets and stars in a name as a pattern, and then all tests must run.
        if pace != "in order" and not any(re.search(r"[][*?:]", test.name) for test in tests):
            command += ["--", *(f"{x.properties['project']}:{x.name}" for x in tests)]
        budget = self._budget(profile, pace, len(tests))
        done = space.run_tests(command, space.build, journal, profile, budget)
        log = "".join(map(space.text, space.build.glob(f"meson-logs/{journal.name}*.json")))
        entries = [json.loads(line) for line in log.split("\n")[:-1] if not done.exceeded]
        reports, names = {}, []
        for test in tests:
            entry = self._entry_for(test, arguments, entries)
            found = _JOURNAL.search(entry.get("stderr", "") + entry.get("stdout", ""))
            names.append(found[1] if found else "")
            if found:
                reports[found[1]] = _execution(entry, seconds)
        return self._reported(journal, done, reports, names)

    def _entry_for(self, test: DefinedTest, arguments: Sequence[str], entries: list[Any]) -> Any:
        """It is taken off the list, since two tests may be alike."""
        rest = [*map(self.space.local, test.command[1:]), *arguments]
        program = test.command[0].rpartition("/")[2]
        for entry in entries:
            is_named = re.search(rf"(?:^| / |:){re.escape(test.name)}$", entry["name"])
            first, *others = entry["command"][2:]
            if is_named and first.endswith(program) and [x for x in others if x in rest] == rest:
                entries.remove(entry)
                return entry
        return {}

    def _introspected(self, name: str) -> list[Any]:
        text = self.space.text(self.space.build / f"meson-info/intro-{name}.json")
        return list(json.loads(text or "[]"))


def _execution(entry: Any, seconds: float) -> Execution:
    stdout, stderr = (_JOURNAL.sub("", entry.get(name) or "") for name in ("stdout", "stderr"))
    code, ruling = entry["returncode"], entry["result"]
    status = 128 - code if code < 0 else code
    is_late = status == KILLED and entry["duration"] >= seconds
    finished = Finished(
        status, stdout, stderr or stdout, "time" if is_late else None, entry["duration"]
    )
    if ruling in ("OK", "EXPECTEDFAIL"):
        return Execution(finished, [], None)
    return Execution(finished, [], _COMPLAINTS.get(ruling, "" if status else "Meson fails it"))
