"""The tests of a tree as CTest defines them."""

import json
import posixpath
import re
from pathlib import Path
from typing import Any

from msgspec import Struct

from evallock.errors import EvallockError, MachineFault
from evallock.grading.repository.build import Build

# CMake's modules for test frameworks add this test while they cannot ask the program for its own.
_NOT_BUILT = re.compile(r"(.+)_NOT_BUILT(?:-\w+)?")
# CTest leaves out the command of a program that is not there, so empty files stand in.
_WITH_STAND_INS = """
ctest=$1; shift
for file; do mkdir -p "${file%/*}" && : >"$file" && chmod +x "$file"; done
"$ctest" --show-only=json-v1; status=$?
rm -f -- "$@"; exit $status
"""


class Definition(Struct, frozen=True):
    """Paths in a workspace are portable."""

    name: str
    command: tuple[str, ...]
    folder: str
    # The target whose program the command is. Otherwise it is a script, or one of the system.
    program: str | None
    # Every target that it names.
    targets: tuple[str, ...]
    # Each as NAME=OPERATION:VALUE.
    environment: tuple[str, ...]
    # The tests that run before it.
    after: tuple[str, ...]
    is_cleanup: bool
    is_disabled: bool
    will_fail: bool
    pass_patterns: tuple[str, ...]
    fail_patterns: tuple[str, ...]
    skip_patterns: tuple[str, ...]
    skip_status: int | None


class Definitions(Struct, frozen=True):
    tests: dict[str, Definition]
    # Why there may be more: a program that names its own tests did not build.
    gaps: tuple[str, ...] = ()


def read_definitions(build: Build) -> Definitions:
    unbuilt = [
        found[1]
        for test in _ask_ctest(build, [])
        if (found := _NOT_BUILT.fullmatch(test["name"])) and found[1] in build.targets
    ]
    build.ahead(build.compile_steps(unbuilt))
    gaps = [f"{failure.message}\n{failure.detail}" for x in unbuilt if (failure := build.make(x))]
    programs = {
        path: target.name
        for target in build.targets.values()
        if target.type == "EXECUTABLE"
        for path in target.artifacts
    }
    missing = [p for p, name in programs.items() if name not in build.made and name not in unbuilt]
    listed = [t for t in _ask_ctest(build, missing) if not _NOT_BUILT.fullmatch(t["name"])]
    properties = {
        test["name"]: {each["name"]: each["value"] for each in test.get("properties", [])}
        for test in listed
    }
    setups: dict[str, list[str]] = {}
    for name, values in properties.items():
        for fixture in values.get("FIXTURES_SETUP", []):
            setups.setdefault(fixture, []).append(name)
    tests = (
        _definition(build, test, properties[test["name"]], programs, setups) for test in listed
    )
    return Definitions({test.name: test for test in tests}, tuple(gaps))


def _ask_ctest(build: Build, stand_ins: list[str]) -> list[Any]:
    space = build.space
    ctest = Path(space.tools.compiler.tool("cmake")).resolve().with_name("ctest")
    if not ctest.exists():
        raise MachineFault(f"repository cases need {ctest}, which comes with CMake. Install it.")
    done = space.run(["sh", "-c", _WITH_STAND_INS, "sh", str(ctest), *stand_ins])
    try:
        tests: list[Any] = json.loads(done.stdout[done.stdout.find("{") :], strict=False)["tests"]
    except (ValueError, KeyError) as error:
        words = space.plain(done).stderr[-2000:]
        raise EvallockError(
            f"CTest cannot list the tests of `{space.case.id}`.\n{words}"
        ) from error
    return tests


def _definition(
    build: Build,
    test: Any,
    properties: dict[str, Any],
    programs: dict[str, str],
    setups: dict[str, list[str]],
) -> Definition:
    space = build.space
    folder = posixpath.join(space.build, properties.get("WORKING_DIRECTORY", ""))
    command = list(test.get("command", []))
    if command:
        command[0] = posixpath.normpath(posixpath.join(folder, command[0]))
    environment = [x.replace("=", "=set:", 1) for x in properties.get("ENVIRONMENT", [])]
    environment += properties.get("ENVIRONMENT_MODIFICATION", [])
    words = "\0".join([*command, *environment, *properties.get("REQUIRED_FILES", []), ""])
    fixtures = properties.get("FIXTURES_REQUIRED", [])
    status = properties.get("SKIP_RETURN_CODE")
    return Definition(
        name=test["name"],
        command=tuple(map(space.portable, command)),
        folder=space.portable(folder),
        program=programs.get(command[0]) if command else None,
        targets=tuple(
            target.name
            for target in build.targets.values()
            if any(_names_file(words, path) for path in target.artifacts)
        ),
        environment=tuple(map(space.portable, environment)),
        after=(*(x for f in fixtures for x in setups.get(f, [])), *properties.get("DEPENDS", [])),
        is_cleanup="FIXTURES_CLEANUP" in properties,
        is_disabled=bool(properties.get("DISABLED")),
        will_fail=bool(properties.get("WILL_FAIL")),
        pass_patterns=tuple(properties.get("PASS_REGULAR_EXPRESSION", [])),
        fail_patterns=tuple(properties.get("FAIL_REGULAR_EXPRESSION", [])),
        skip_patterns=tuple(properties.get("SKIP_REGULAR_EXPRESSION", [])),
        skip_status=None if status is None else int(status),
    )


def _names_file(words: str, path: str) -> bool:
    return path in words and re.search(rf"{re.escape(path)}(?![\w.-])", words) is not None
