"""Splitting what a commit changes into the fix, the tests, and what takes no part in either."""

import posixpath
import re
from collections.abc import Callable, Collection, Iterator
from typing import Literal, NamedTuple

from evallock.importing.commits.layout import is_beside_library
from evallock.project.globs import glob_pattern
from evallock.repositories.build_edits import BuildEdit, edits_between, with_edits
from evallock.repositories.roles import is_build_file, is_code, is_prose, is_test_file
from evallock.repositories.staging import StagedTree
from evallock.text import decode, encode

Role = Literal["fix", "test", "data", "build", "neither"]

_OTHER_BUILD_SYSTEM = re.compile(
    r"(?:^|/)(?:BUILD|WORKSPACE|conanfile[^/]*|vcpkg\.json|appveyor\.yml|Doxyfile[^/]*|dox)$"
    r"|\.(?:bazel|bzl|gn|vcx?proj|filters|sln|pbxproj)$"
)
_MOST_EDITS_TRIED = 24


class Split(NamedTuple):
    """The old tree with the fix alone, and with the tests alone."""

    fixed: StagedTree
    tested: StagedTree


def roles_of(
    paths: Collection[str], all_paths: Collection[str], test_globs: Collection[str]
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
        if is_prose(path) or is_beside_library(path):
            return "neither"
        if is_build_file(path):
            return "build"
        is_in_library = "/" in path and path.partition("/")[0] in library
        return "fix" if is_code(path) or is_in_library or path.endswith(".in") else "data"

    return {path: role(path) for path in paths}


def splits(
    before: StagedTree,
    after: StagedTree,
    roles: dict[str, Role],
    is_set_up: Callable[[Split], bool],
) -> Iterator[Split]:
    """The likeliest first. `is_set_up` says whether the tests' side builds without the fix's files.

    No model could know to write a line that builds a hidden test. So the tests get every edit to a
    build file that does not need the fix, unless it then turns out that those edits are the fix.
    """

    def with_changes(*wanted: Role) -> StagedTree:
        paths = (path for path, role in roles.items() if role in wanted)
        return before.with_entries({path: after.entries.get(path) for path in paths})

    builds = [path for path, role in roles.items() if role == "build"]
    texts = {
        x: decode(before.read(x) or b"")
        for x in builds
        if x in before.entries and x in after.entries
    }
    edits = [
        (x, edit) for x in texts for edit in edits_between(texts[x], decode(after.read(x) or b""))
    ]
    # A whole new build file is one edit, and one that the commit deletes goes with the fix.
    edits[:0] = [
        (x, BuildEdit(0, 0, 0, decode(after.read(x) or b"")))
        for x in builds
        if x not in before.entries
    ]
    fixed = with_changes("fix").with_files({x: None for x in builds if x not in after.entries})
    tested = with_changes("test", "data")

    def edited(tree: StagedTree, chosen: list[tuple[str, BuildEdit]]) -> StagedTree:
        own = {path: [edit for x, edit in chosen if x == path] for path, _ in chosen}
        return tree.with_files({x: encode(with_edits(texts.get(x, ""), y)) for x, y in own.items()})

    def split(for_tests: list[tuple[str, BuildEdit]]) -> Split:
        return Split(
            edited(fixed, [x for x in edits if x not in for_tests]), edited(tested, for_tests)
        )

    if not edits:
        yield split([])
        return
    # Where the fix adds or removes a file, its build's lines may name that.
    for_tests = edits
    if fixed.entries.keys() != before.entries.keys() and not is_set_up(split(edits)):
        for_tests = []
        for edit in edits[:_MOST_EDITS_TRIED]:
            for_tests += [edit] * is_set_up(split([*for_tests, edit]))
    if for_tests and split(for_tests).fixed.changed_from(before):
        yield split(for_tests)
    yield split([])
