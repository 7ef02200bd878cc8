"""Splitting what a commit changes into the fix, the tests, and what takes no part in either."""

import posixpath
import re
from collections.abc import Collection
from typing import Literal, NamedTuple

from evallock.importing.commits.layout import is_beside_library
from evallock.project.globs import glob_pattern
from evallock.repositories.cmake_edits import split_edit
from evallock.repositories.roles import is_build_file, is_code, is_prose, is_test_file
from evallock.repositories.staging import StagedTree
from evallock.text import decode, encode

Role = Literal["fix", "test", "data", "build", "neither"]

_OTHER_BUILD_SYSTEM = re.compile(
    r"(?:^|/)(?:(?:GNU)?[Mm]akefile[^/]*|meson[^/]*|BUILD|WORKSPACE|configure[^/]*|conanfile[^/]*"
    r"|vcpkg\.json|appveyor\.yml|Doxyfile[^/]*|dox)$|\.(?:bazel|bzl|gn|vcx?proj|filters|sln|pbxproj)$"
)


class Split(NamedTuple):
    """The old tree with the fix alone, and with the tests alone."""

    fixed: StagedTree
    tested: StagedTree


def roles_of(
    paths: Collection[str], all_paths: Collection[str], top: str, test_globs: Collection[str]
) -> dict[str, Role]:
    """`test_globs` name tests that the user knows of, whatever their paths look like."""
    is_named = glob_pattern(test_globs).match
    library = {
        posixpath.dirname(path).partition("/")[0]
        for path in all_paths
        if is_code(path) and not is_test_file(path) and not is_named(path)
    }

    def role(path: str) -> Role:
        if _OTHER_BUILD_SYSTEM.search(path) and not is_named(path):
            return "neither"
        if is_named(path) or is_test_file(path):
            return "test"
        if is_prose(path) or is_beside_library(path, top):
            return "neither"
        if is_build_file(path):
            return "build"
        is_in_library = "/" in path and path.partition("/")[0] in library
        return "fix" if is_code(path) or is_in_library or path.endswith(".in") else "data"

    return {path: role(path) for path in paths}


def split(before: StagedTree, after: StagedTree, roles: dict[str, Role]) -> Split:
    def with_changes(*wanted: Role) -> StagedTree:
        paths = (path for path, role in roles.items() if role in wanted)
        return before.with_entries({path: after.entries.get(path) for path in paths})

    tests = [path for path, role in roles.items() if role in ("test", "data")]
    for_fix: dict[str, bytes | None] = {}
    for_tests: dict[str, bytes | None] = {}
    for path in (path for path, role in roles.items() if role == "build"):
        old, new = before.read(path), after.read(path)
        if old is None or new is None:
            for_fix[path] = new
        else:
            halves = split_edit(decode(old), decode(new), tests)
            for_fix[path], for_tests[path] = encode(halves.library), encode(halves.tests)
    return Split(
        with_changes("fix").with_files(for_fix), with_changes("test", "data").with_files(for_tests)
    )
