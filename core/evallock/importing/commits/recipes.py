"""The ways in which a repository may be built and tested, likeliest first. Each is then tried."""

import posixpath
import re
import shlex
from collections.abc import Iterator

from msgspec import Struct, structs

from evallock.importing.commits.switches import cmake_for, meson_for
from evallock.project.schema import Case, CMake, Meson
from evallock.repositories.roles import is_test_file
from evallock.repositories.staging import StagedTree
from evallock.text import decode

_MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
_TEST_TARGETS = ("test", "check", "tests", "run-tests", "run_tests")
_RUNNER = re.compile(r"(?:(?:scripts?|tests?)/)?run[-_]?(?:all[-_]?)?tests?(?:\.sh|\.py)?")


class Recipe(Struct, frozen=True):
    """What the user gave, or else a guess."""

    cmake_options: tuple[str, ...] = ()
    meson_options: tuple[str, ...] = ()
    build_commands: tuple[str, ...] = ()
    test_commands: dict[str, str] = {}


def builds_of(case: Case, tree: StagedTree, given: Recipe) -> Iterator[Case]:
    """The case with each build. `tree` has the hidden tests."""
    case, tests = structs.replace(case, test_commands=given.test_commands), given.test_commands
    found = list(_command_builds(tree))
    if given.build_commands:
        tests = tests or next((own for _, own in found), {})
        yield structs.replace(case, build_commands=given.build_commands, test_commands=tests)
        return
    cmake, meson = top_folder(tree, "CMakeLists.txt"), top_folder(tree, "meson.build")
    builds = []
    if cmake is not None and not given.meson_options:
        keys = cmake_for(tree, cmake, given.cmake_options)
        builds.append((cmake, structs.replace(case, cmake=None if keys == CMake() else keys)))
    if meson is not None and not given.cmake_options:
        builds.append(
            (meson, structs.replace(case, meson=meson_for(tree, meson, given.meson_options)))
        )
    if not given.cmake_options and not given.meson_options:
        builds += [
            (".", structs.replace(case, build_commands=commands, test_commands=tests or own))
            for commands, own in found
            if tests or own
        ]
    # One that lies in a folder is seldom the repository's main build.
    yield from (build for _, build in sorted(builds, key=lambda build: build[0] != "."))


def with_own_tests(case: Case, tree: StagedTree, programs: tuple[str, ...]) -> Iterator[Case]:
    """For a build whose runner does not have the commit's tests: its programs, or else a script."""
    if programs:
        top = posixpath.normpath((case.cmake or case.meson or Meson()).folder)
        names = [posixpath.basename(program) for program in programs]
        names = names if len(set(names)) == len(names) else list(programs)
        for folders in (map(posixpath.dirname, programs), [top] * len(programs)):
            starts = zip(programs, (folder or "." for folder in folders), strict=True)
            commands = {x: _started_in(z, y) for x, (y, z) in zip(names, starts, strict=True)}
            yield structs.replace(case, test_commands=case.test_commands | commands)
    for script in sorted(filter(_RUNNER.fullmatch, tree.files()), key=len)[:1]:
        interpreter = "python3" if script.endswith(".py") else "bash"
        for folder in ('"$EVALLOCK_BUILD"', posixpath.dirname(script) or ".")[
            bool(case.build_commands) :
        ]:
            command = f'top=$PWD && cd {folder} && {interpreter} "$top"/{script}'
            yield structs.replace(
                case, test_commands=case.test_commands | {posixpath.basename(script): command}
            )


def _started_in(folder: str, program: str) -> str:
    return f"cd {shlex.quote(folder)} && {shlex.quote('./' + posixpath.relpath(program, folder))}"


def build_name(case: Case) -> str:
    if case.build_commands == ("true",):
        return "its test command"
    if case.build_commands:
        return "`" + "`, `".join(case.build_commands) + "`"
    return "Meson" if case.meson else "CMake"


def top_folder(tree: StagedTree, name: str) -> str | None:
    """The folder of the highest build file with this name that declares a project."""
    files = [path for path in tree.files() if posixpath.basename(path) == name]
    for path in sorted(files, key=lambda path: (path.count("/"), is_test_file(path), path)):
        is_own = not re.search(r"(?:^|/)(?:deps|third.?party|vendor|extern\w*|examples?)/", path)
        if "/" not in path or (
            is_own and re.search(rb"(?im)^\s*project\s*\(", tree.read(path) or b"")
        ):
            return posixpath.dirname(path) or "."
    return None


def _command_builds(tree: StagedTree) -> Iterator[tuple[tuple[str, ...], dict[str, str]]]:
    files = tree.entries
    if "Makefile.am" in files:
        start: tuple[str, ...] = (
            () if "configure" in files and "Makefile.in" in files else ("autoreconf -i",)
        )
        yield (*start, "./configure", "make"), {"check": "make check"}
        return
    start = ("autoreconf -i",) * ("configure.ac" in files and "configure" not in files)
    start += ("./configure",) * bool(start or "configure" in files)
    tests: dict[str, str] = {}
    is_default: object = False
    for folder in (".", "test", "tests"):
        names = (*_MAKEFILES, *["Makefile.in"] * bool(start))
        paths = [posixpath.normpath(f"{folder}/{name}") for name in names]
        text = next((decode(tree.read(path) or b"") for path in paths if path in files), "")
        # A rule that takes any name may hand it on to the Makefile of a folder.
        targets = [
            x
            for x in _TEST_TARGETS
            if re.search(rf"(?m)^(?:[\w -]+ )?{x}(?: [\w -]*)?:(?!=)", text)
        ]
        targets += ["test"] * bool(re.search(r"(?m)^\.DEFAULT:", text))
        if targets and not tests:
            tests = {targets[0]: f"make{f' -C {folder}' * (folder != '.')} {targets[0]}"}
            first_rule = re.search(r"(?m)^\w[\w .-]*:(?!=).*", text)
            is_default = (
                folder == "." and first_rule and targets[0] in re.split("[ :]", first_rule[0])
            )
    # Where a plain `make` runs the tests, they build all that they need.
    if not is_default and (start or not files.keys().isdisjoint(_MAKEFILES)):
        yield (*start, "make"), tests
    elif tests:
        yield start or ("true",), tests
