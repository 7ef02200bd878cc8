"""What the paths of a repository say about where its library is."""

import posixpath
import re
from collections.abc import Collection, Iterator
from functools import cache

from evallock.project.globs import glob_pattern
from evallock.project.schema import Case, CMake
from evallock.repositories.roles import Sources, is_build_file, is_code, is_test_file

_BESIDE_LIBRARY = re.compile(
    r"(?:examples?|samples?|demos?|bench\w*|perf(?:ormance)?|docs?|documentation|tutorials?)/",
    re.IGNORECASE,
)
_FROM_ELSEWHERE = re.compile(
    r"(?:\.|(?:third|3rd)[_-]?party|extern(?:als?)?|ext|vendor(?:ed)?|deps|dependencies|contrib"
    r"|subprojects|submodules|cmake|support|scripts|packaging)(?:/|\b)",
    re.IGNORECASE,
)


def is_beside_library(path: str) -> bool:
    """An example or a benchmark, which is neither the library nor a test of it."""
    return _BESIDE_LIBRARY.match(path) is not None


def library_globs(
    paths: Collection[str], build: Case, fixed: Collection[str], test_globs: Collection[str] = ()
) -> tuple[str, ...]:
    """All of the library's code, its build file, and whatever else the fix changes."""
    named_tests = set(filter(glob_pattern(test_globs).match, paths))

    @cache
    def spares_tests(glob: str) -> bool:
        return not any(map(glob_pattern([glob]).match, named_tests))

    globs = set(_top_build_files(build, paths))
    for path in paths:
        is_own = not _FROM_ELSEWHERE.match(path) and not is_beside_library(path)
        if is_code(path) and is_own and not is_test_file(path) and path not in named_tests:
            globs.add(next(filter(spares_tests, _widest_first(path)), path))
    covered = Sources(globs, fixed=fixed)
    globs.update(path for path in fixed if path not in covered)
    return tuple(sorted(globs, key=lambda glob: (is_build_file(glob), glob)))


def _top_build_files(build: Case, paths: Collection[str]) -> list[str]:
    if build.build_commands:
        return [
            path
            for path in paths
            if "/" not in path and is_build_file(path) and "CMake" not in path
        ]
    name = "meson.build" if build.meson else "CMakeLists.txt"
    return [posixpath.normpath(f"{(build.meson or build.cmake or CMake()).folder}/{name}")]


def _widest_first(path: str) -> Iterator[str]:
    """Globs that cover the path."""
    yield from (f"{path[: slash.start()]}/**" for slash in re.finditer("/", path))
    yield posixpath.join(posixpath.dirname(path), f"*{posixpath.splitext(path)[1]}")
