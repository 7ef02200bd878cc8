"""What the paths of a repository say about where its library is."""

import posixpath
import re
from collections.abc import Collection, Iterator
from functools import cache

from evallock.project.globs import glob_pattern
from evallock.repositories.cmake_edits import commands
from evallock.repositories.roles import Sources, is_build_file, is_code, is_test_file
from evallock.repositories.staging import StagedTree
from evallock.text import decode

_BESIDE_LIBRARY = re.compile(
    r"(?:examples?|samples?|demos?|bench\w*|perf(?:ormance)?|docs?|documentation|tutorials?)/",
    re.IGNORECASE,
)
_FROM_ELSEWHERE = re.compile(
    r"(?:\.|(?:third|3rd)[_-]?party|extern(?:als?)?|ext|vendor(?:ed)?|deps|dependencies|contrib"
    r"|subprojects|submodules|cmake|support|scripts|packaging)(?:/|\b)",
    re.IGNORECASE,
)


def is_beside_library(path: str, top: str) -> bool:
    """An example or a benchmark, which is neither the library nor a test of it."""
    return _BESIDE_LIBRARY.match(posixpath.relpath(path, top)) is not None


def top_folder(tree: StagedTree) -> str | None:
    """The folder of the CMakeLists.txt that is nearest to the top and declares a project."""
    lists = [path for path in tree.files() if posixpath.basename(path) == "CMakeLists.txt"]
    for path in sorted(lists, key=lambda path: (path.count("/"), is_test_file(path), path)):
        names = {command.name for command in commands(decode(tree.read(path) or b""))}
        if "/" not in path or "project" in names:
            return posixpath.dirname(path) or "."
    return None


def library_globs(
    paths: Collection[str], top: str, fixed: Collection[str], test_globs: Collection[str] = ()
) -> tuple[str, ...]:
    """All of the library's code, its build file, and whatever else the fix changes."""
    named_tests = set(filter(glob_pattern(test_globs).match, paths))

    @cache
    def spares_tests(glob: str) -> bool:
        return not any(map(glob_pattern([glob]).match, named_tests))

    globs = {posixpath.normpath(f"{top}/CMakeLists.txt")}
    for path in paths:
        is_own = not _FROM_ELSEWHERE.match(path) and not is_beside_library(path, ".")
        if is_code(path) and is_own and not is_test_file(path) and path not in named_tests:
            globs.add(next(filter(spares_tests, _widest_first(path)), path))
    covered = Sources(globs, fixed=fixed)
    globs.update(path for path in fixed if path not in covered)
    return tuple(sorted(globs, key=lambda glob: (is_build_file(glob), glob)))


def _widest_first(path: str) -> Iterator[str]:
    """Globs that cover the path."""
    yield from (f"{path[: slash.start()]}/**" for slash in re.finditer("/", path))
    yield posixpath.join(posixpath.dirname(path), f"*{posixpath.splitext(path)[1]}")
