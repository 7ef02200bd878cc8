"""A repository that CMake builds, and CTest tests."""

import json
import posixpath
import re
import shutil
from collections.abc import Callable, Collection, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from evallock.errors import EvallockError, MachineFault
from evallock.grading.builds import ctest
from evallock.grading.builds.cmake_model import CMakeTarget, read_targets, request_model
from evallock.grading.builds.commands import CommandBuild, DefinedTest, Pace, TestCall
from evallock.grading.compiler.profiles import Profile
from evallock.grading.tests.launcher import Execution
from evallock.host.processes import Finished
from evallock.project.schema import CMake

_MODULES = Path(__file__).parent / "cmake_modules"
_SETTINGS = (
    *("--no-warn-unused-cli", "-Wno-dev", "-GUnix Makefiles"),
    *("-DCMAKE_RULE_MESSAGES=OFF", "-DCMAKE_TARGET_MESSAGES=OFF"),
    # Each unit is compiled and cached by itself.
    *("-DCMAKE_UNITY_BUILD=OFF", "-DCMAKE_CXX_SCAN_FOR_MODULES=OFF"),
    "-DCMAKE_SUPPRESS_REGENERATION=ON",
)
# CMake's modules for test frameworks add this test while they cannot ask the program for its own.
_NOT_BUILT = re.compile(r"(.+)_NOT_BUILT(?:-\w+)?")
# CTest leaves out the command of a program that is not there, so empty files stand in.
_WITH_STAND_INS = """
for file; do mkdir -p "${file%/*}" && : >"$file" && chmod +x "$file"; done
"$0" --show-only=json-v1; status=$?
rm -f -- "$@"; exit $status
"""


class CMakeBuild(CommandBuild):
    @property
    def steps(self) -> list[list[str]]:
        space, compiler = self.space, self.space.tools.compiler
        command = [compiler.tool("cmake"), "-S", str(space.top), "-B", "."]
        modules = [space.given / _MODULES.name, *([space.supply.parent] if space.supply else [])]
        command += [f"-DCMAKE_MODULE_PATH={';'.join(map(str, modules))}"]
        command += [f"-DCMAKE_PROJECT_INCLUDE_BEFORE={space.supply}"] * bool(space.supply)
        command += [*(space.case.cmake or CMake()).options, *_SETTINGS]
        command += [f"-DCMAKE_MAKE_PROGRAM={compiler.tool('make')}"]
        command += [f"-DCMAKE_C_COMPILER={space.desk.programs}/cc"]
        return [[*command, f"-DCMAKE_CXX_COMPILER={space.desk.programs}/c++"]]

    def configure(self) -> Finished:
        space = self.space
        shutil.copytree(_MODULES, space.given / _MODULES.name)
        super().configure()
        if not self._done:
            request_model(space.build)
        space.driver.is_configuring = True
        self._take_steps(lambda command: space.run(command, space.build))
        return self._last

    def make(self, targets: Collection[str] | None) -> Finished:
        return self._make(targets, "--keep-going")

    def force(self, targets: Collection[str] | None) -> bool:
        """A build may run a test as soon as it is linked, and lose the program if that fails."""
        self._make(targets, "--ignore-errors")
        return True

    def products(self, is_source: Callable[[str], bool]) -> list[str]:
        sources = {x.name: [y for group in x.groups for y in group.sources] for x in self._targets}
        return [
            name
            for name, paths in sources.items()
            if paths and all(is_source(posixpath.normpath(path)) for path in paths)
        ]

    def unit_count(self) -> int:
        return sum(len(group.sources) for target in self._targets for group in target.groups)

    def tests(self, wanted: Callable[[list[DefinedTest]], bool]) -> list[DefinedTest]:
        listed = self._listed([])
        if listed is None:  # Listing them may take a program.
            self.make(None)
        names = {target.name for target in self._targets}
        unbuilt = {x[1] for y in listed or [] if (x := _NOT_BUILT.fullmatch(y["name"]))} & names
        tests = self._defined(unbuilt) + super().tests(wanted)
        if unbuilt and not wanted(tests):
            self.make(unbuilt)
            return self._defined(unbuilt) + super().tests(wanted)
        return tests

    def _run_own(
        self, tests: list[DefinedTest], calls: Sequence[TestCall], pace: Pace, profile: Profile
    ) -> list[Execution]:
        space, journal = self.space, self.space.new_journal()
        budget = profile.budget(space.tools.limits)
        variables = space.test_variables(profile)
        del variables["LD_LIBRARY_PATH"]
        script = ctest.Script(tests, calls, pace, str(journal), variables, budget.seconds)
        (journal / "CTestTestfile.cmake").write_text(space.local(script.text), encoding="utf-8")
        done = space.run_tests(
            [self._ctest, *ctest.options(pace, self._jobs(pace), budget.output_bytes)],
            journal,
            journal,
            profile,
            self._budget(profile, pace, len(script.chosen)),
            hides_valgrind=not all(test.program for test in script.chosen),
        )
        report = b"".join(space.read(x) or b"" for x in journal.glob("Testing/*/Test.xml"))
        reports = {} if done.exceeded else ctest.read_report(report, done.seconds, pace)
        return self._reported(journal, done, reports, [str(n) for n in range(len(calls))])

    @cached_property
    def _targets(self) -> list[CMakeTarget]:
        try:
            return read_targets(self.space.tree, self.space.build, self.space.read)[0]
        except (ValueError, LookupError, TypeError):
            return []  # A patch has made CMake's account unreadable, so nothing gets built.

    @cached_property
    def _ctest(self) -> str:
        path = Path(self.space.tools.compiler.tool("cmake")).resolve().with_name("ctest")
        if not path.exists():
            raise MachineFault(f"repository cases need {path}, which comes with CMake. Install it.")
        return str(path)

    def _make(self, targets: Collection[str] | None, mode: str) -> Finished:
        space = self.space
        # The top Makefile would take its goals one after another.
        rules = {x.name: f"{x.folder}/CMakeFiles/{x.name}.dir/all" for x in self._targets}
        goals = [posixpath.normpath(rules[x]) for x in targets or () if x in rules]
        goals += ["all"] * (targets is None or "all" in targets)
        command = [
            space.tools.compiler.tool("make"),
            "-f",
            "CMakeFiles/Makefile2",
            "--silent",
            mode,
        ]
        command += [f"-j{space.tools.machine.share + 1}", *goals]
        return space.run(command, space.build) if goals else Finished(0, "", "")

    def _listed(self, stand_ins: list[str]) -> list[Any] | None:
        space = self.space
        done = space.run(["sh", "-c", _WITH_STAND_INS, self._ctest, *stand_ins], space.build)
        self._complaint = space.plain(done).stderr[-2000:]
        try:
            listed = json.loads(space.portable(done.stdout[done.stdout.find("{") :]), strict=False)
            return list(listed["tests"])
        except (ValueError, KeyError):
            return None

    def _defined(self, listing_themselves: Collection[str]) -> list[DefinedTest]:
        space = self.space
        files = {
            posixpath.normpath((space.tree if path.startswith("./") else space.build) / path): x
            for x in self._targets
            for path in x.artifacts
        }
        programs = {path: target for path, target in files.items() if target.type == "EXECUTABLE"}
        missing = [x for x, y in programs.items() if y.name not in listing_themselves]
        listed = self._listed([path for path in missing if not Path(path).exists()])
        if listed is None:
            raise EvallockError(
                f"CTest cannot list the tests of `{space.case.id}`.\n{self._complaint}"
            )
        tests = []
        for test in (x for x in listed if not _NOT_BUILT.fullmatch(x["name"])):
            properties = {each["name"]: each["value"] for each in test.get("properties", [])}
            command = list(test.get("command", []))
            folder = posixpath.join(
                space.portable(str(space.build)), properties.get("WORKING_DIRECTORY", "")
            )
            command[:1] = [posixpath.normpath(posixpath.join(folder, x)) for x in command[:1]]
            words = space.local(json.dumps([command, properties], ensure_ascii=False))
            named = (
                x.name
                for path, x in files.items()
                if re.search(rf"{re.escape(path)}(?![\w.-])", words)
            )
            is_program = bool(command) and space.local(command[0]) in programs
            tests.append(
                DefinedTest(
                    test["name"],
                    "ctest",
                    tuple(command),
                    space.path_in_tree(command[0]) if is_program else None,
                    (*named, *["all"] * (not is_program)),
                    properties | {"WORKING_DIRECTORY": folder},
                )
            )
        return ctest.with_helpers_targets(tests)
