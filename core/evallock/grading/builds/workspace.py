"""A fresh checkout of one version, in whose sandbox the repository's own tools run."""

import os
import posixpath
import re
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import count
from pathlib import Path
from threading import Lock

from msgspec import Struct

from evallock.errors import EvallockError
from evallock.grading.compiler.checkout import ANYWHERE, Checkout, in_folder
from evallock.grading.compiler.driver import Driver, compiler_names
from evallock.grading.compiler.profiles import Profile
from evallock.grading.tests.launcher import test_environment
from evallock.grading.tools import TRUSTED_SECONDS, Tools
from evallock.host.calls import CallDesk
from evallock.host.processes import Budget, Finished
from evallock.host.sandbox import Access
from evallock.project.includes import flag_values
from evallock.project.outside import readable_for
from evallock.project.schema import Case
from evallock.repositories import dependencies
from evallock.repositories.roles import is_build_file, is_code
from evallock.repositories.staging import StagedTree

# Every file is this old, so that nothing that is checked in gets generated again by chance.
CHECKED_OUT = 1_600_000_000 * 10**9
_LATER = 10 * 10**9
_VARIABLES = {
    "CC": "cc",
    "CXX": "c++",
    # CMake 4 refuses older projects without it, and this form reaches nested ones.
    "CMAKE_POLICY_VERSION_MINIMUM": "3.5",
    # CMake waits minutes for a host that it cannot reach, and gives up at once on this.
    "all_proxy": "evallock allows a build no network",
    # A build may run a program that it made, and only a test is held to free its memory.
    "ASAN_OPTIONS": "detect_leaks=0",
}


class Version(Struct, frozen=True):
    tree: StagedTree
    # The files that the patch or the reference fix changes.
    changed: frozenset[str] = frozenset()
    # Names the patch. It is empty if the case's author wrote all of the tree.
    author: str = ""
    # The files that the case's tests change.
    tests: frozenset[str] = frozenset()
    # Generated files, which the compiler gets with this content whatever the build writes there.
    generated: dict[str, bytes] = {}


class Workspace(Checkout):
    def __init__(self, tools: Tools, case: Case, profile: Profile, version: Version) -> None:
        tools = tools.with_libraries(named_folders(case))
        super().__init__(tools, profile, case.cxxflags, version.tree.entries, version.author)
        self.case, self.version = case, version
        top = (case.cmake or case.meson).folder if case.cmake or case.meson else "."  # type: ignore[union-attr]
        self.top = self.tree / top
        self.build = self.tree / _unused_folder(top, self.paths.keys() - version.changed)  # type: ignore[attr-defined]
        # An agent's own build folder may have come along with its patch.
        name = f"{self.build.relative_to(self.tree)}/"
        litter = [
            x for x in version.changed if f"{x}/".startswith(name) and not case.build_commands
        ]
        early = {x: version.tree.entries[y] for x, y in dependencies.early_downloads(case).items()}
        version.tree.with_entries(dict.fromkeys(litter) | early).write_to(self.tree)
        # What answers the build's downloads, if it has any.
        has_supply = dependencies.CMAKE_HOOK in self.paths
        self.supply = self.tree / dependencies.CMAKE_HOOK if has_supply else None
        newer = version.changed | version.tests
        for path in self.paths.keys() - litter:  # type: ignore[attr-defined]
            times = CHECKED_OUT, CHECKED_OUT + _LATER * (path in newer)
            os.utime(f"{self.tree}/{path}", ns=times, follow_symlinks=False)
        self.desk = CallDesk(tools.machine, tools.compiler, self.home, compiler_names())
        self.given = self.desk.programs.parent
        self.written = self.desk.calls.stat().st_ctime_ns
        self.driver, self._restoring = Driver(self), Lock()
        self.driver.before_compiling = self._restore_generated
        # Is told how many tests of a run have started a program.
        self.on_tested: Callable[[int], None] | None = None
        self.step_seconds: float = 4 * TRUSTED_SECONDS

    def run(
        self,
        command: Sequence[str],
        folder: Path | None = None,
        variables: Mapping[str, str] = {},
        *,
        hides_valgrind: bool = False,
    ) -> Finished:
        """Run a build tool, by default at the top of the tree."""
        libraries = test_environment(self.tools, self.profile)["LD_LIBRARY_PATH"]
        variables = {**_VARIABLES, "LD_LIBRARY_PATH": libraries, **variables}
        budget = self.tools.tool_budget(self.step_seconds)
        return self._run(command, folder or self.tree, variables, budget, hides_valgrind, [])

    def run_tests(
        self,
        command: Sequence[str],
        folder: Path,
        journal: Path,
        profile: Profile,
        budget: Budget,
        variables: Mapping[str, str] = {},
        *,
        hides_valgrind: bool = True,
    ) -> Finished:
        own = {name: value for name, value in _VARIABLES.items() if name != "all_proxy"}
        own |= {**self.test_variables(profile), "EVALLOCK_BUILD": str(self.build), **variables}
        return self._run(command, folder, own, budget, hides_valgrind, [journal])

    def test_variables(self, profile: Profile) -> dict[str, str]:
        variables = test_environment(self.tools, profile)
        # A register's stale pointer would hide a leaked block in one build, and not in the next.
        variables["LSAN_OPTIONS"] += ":use_registers=0"
        if profile.uses_valgrind:
            variables["VALGRIND_OPTS"] += " --log-file=%q{EVALLOCK_JOURNAL}.valgrind-%p"
        return variables

    @property
    def edited_build_files(self) -> list[str]:
        """Those that the patch changes, with any script that the case's own commands name."""
        commands = " ".join([*self.case.build_commands, *self.case.test_commands.values()])
        named = {posixpath.basename(word) for word in re.findall(r"[\w./+-]+", commands)}
        others = (x for x in self.version.changed if not is_code(x))
        return sorted(x for x in others if is_build_file(x) or posixpath.basename(x) in named)

    def new_journal(self) -> Path:
        """A folder that only the next run of tests can write to."""
        return Path(tempfile.mkdtemp(prefix="journal-", dir=self.home))

    def _restore_generated(self) -> None:
        tools = self.tools
        with self._restoring:
            for path, content in self.version.generated.items():
                if self.portable_content(path) == content:
                    continue
                copy = tools.new_folder("generated") / "copy"
                copy.write_bytes(self.moved(content, ANYWHERE))
                access = Access(self.writable, self.writable, [copy.parent], is_script=True)
                command = ["install", "-DT", str(copy), str(self.tree / path)]
                if not tools.run(command, access, tools.tool_budget(TRUSTED_SECONDS), {}).ok:
                    raise EvallockError(
                        "a generated test cannot be written, so there is no verdict."
                    )

    def _run(
        self,
        command: Sequence[str],
        folder: Path,
        variables: Mapping[str, str],
        budget: Budget,
        hides_valgrind: bool,
        journals: list[Path],
    ) -> Finished:
        tools, readable = self.tools, [self.given]
        path = tools.compiler.environment["PATH"].split(os.pathsep)
        if hides_valgrind and "valgrind" in tools.compiler.tools:
            readable.append(tools.machine.once(("programs", path), lambda: _programs(tools, path)))
            if not (self.given / "system").is_symlink():
                (self.given / "system").symlink_to(readable[-1])
            path = [str(self.given / "system")]
        access = Access(
            self.writable,
            self.writable,
            readable,
            is_test=bool(journals),
            also_writable=[self.desk.calls, *journals],
            is_script=True,
        )
        if self.supply and self.case.build_commands:
            variables = {**variables, "CMAKE_TOOLCHAIN_FILE": str(self.supply)}
        if self.supply and dependencies.clones_for_meson(self.case):
            path = [str(self.supply.parent), *path]
        variables = {**variables, "PATH": os.pathsep.join([str(self.desk.programs), *path])}

        def is_waiting() -> bool:
            if journals and self.on_tested:
                started = {name.partition(".")[0] for name in os.listdir(journals[0])}
                self.on_tested(sum(map(str.isdecimal, started)))
            return self.desk.is_working()

        with self.desk.answering(self.driver.answer):
            return tools.run(
                in_folder(folder, command), access, budget, variables, is_waiting=is_waiting
            )


def named_folders(case: Case) -> list[str]:
    """The folders and files outside the repository that its build may read."""
    # The loader does not look in every folder of the system.
    system = [x for x in flag_values(case.cxxflags, ["-L"]) if x.startswith("/usr/")]
    return list(dict.fromkeys([*readable_for(case), *filter(os.path.isdir, system)]))


def _programs(tools: Tools, path: list[str]) -> Path:
    """Links to all on the PATH but Valgrind, where a program with a sanitizer cannot run.

    Some scripts use it wherever they find it, and a verdict must not depend on that.
    """
    links = Path(tempfile.mkdtemp(dir=tools.machine.scratch))
    folders = [folder for folder in reversed(path) if os.path.isdir(folder)]
    first = {name: folder for folder in folders for name in os.listdir(folder)}
    for name, folder in first.items():
        if not name.startswith("valgrind"):
            os.symlink(f"{folder}/{name}", f"{links}/{name}")
    return links


def _unused_folder(top: str, paths: Iterable[str]) -> str:
    """Tests often count on a build folder right below the top build file."""
    prefix = posixpath.normpath(f"{top}/build")
    taken = {path[len(prefix) :].partition("/")[0] for path in paths if path.startswith(prefix)}
    return prefix + next(end for number in count() if (end := str(number or "")) not in taken)
