"""The case that an instance becomes: from its tree if that is at hand, or else from its diffs."""

import posixpath
import re
import tempfile
from collections.abc import Collection
from pathlib import Path

from msgspec import structs

from evallock.importing.commits.drafts import Draft, Rejected, cmake_top, draft_case
from evallock.importing.commits.layout import library_globs
from evallock.importing.commits.splitting import Role, roles_of, split
from evallock.importing.instances import Instance
from evallock.patches import named_paths
from evallock.project.repository_cases import SINGLE_TEST
from evallock.project.schema import Canary, Case, CMake, Repository
from evallock.repositories.git import RepositoryError
from evallock.repositories.roles import is_build_file, is_code, is_prose, is_test_file
from evallock.repositories.staging import StagedTree
from evallock.repositories.trees import Tree
from evallock.text import encode, some_of
from evallock.verdicts import Verdict

_USUAL_SOURCES = ("include/a.h", "src/a.cpp")
_MOST_SHOWN = 20
# GitHub's diffs, from which the benchmarks were made, leave out the content of a binary file.
_LOST_BINARY = re.compile(r"^Binary files .* differ$", re.M)


def changes_c_or_cpp(instance: Instance) -> bool:
    return any(map(is_code, named_paths(_without_lost_binaries(instance.fix))))


def guessed_draft(instance: Instance, url: str, cmake_options: Collection[str]) -> Draft:
    fix, tests = map(_without_lost_binaries, (instance.fix, instance.tests))
    fixed = [path for path in named_paths(fix) if not is_prose(path)]
    old = [path for path in fixed if re.search(rf"^--- a/{re.escape(path)}\s", fix, re.M)]
    beside = [f"{posixpath.splitext(path)[0]}.h" for path in fixed if is_code(path)]
    case = Case(
        id=instance.id,
        prompt=f"tasks/{instance.id}.md",
        repository=Repository(url, instance.commit),
        sources=library_globs([*fixed, *beside, *_USUAL_SOURCES], ".", fixed),
        show=tuple(sorted(old, key=is_build_file)[:_MOST_SHOWN]),
        hidden_patch=f"oracles/{instance.id}/tests.diff",
        cmake=CMake(options=tuple(cmake_options)) if cmake_options else None,
        canaries=(Canary(f"oracles/{instance.id}/reference.diff", Verdict.PASS),),
    )
    texts = {case.prompt: instance.task, case.hidden_files[0]: tests, case.canaries[0].patch: fix}
    return _with_given_tests(instance, Draft(case, {x: encode(text) for x, text in texts.items()}))


def draft_in(tree: Tree, instance: Instance, url: str, cmake_options: Collection[str]) -> Draft:
    """The two diffs are joined and split anew, since the benchmarks split by path alone.

    That leaves the line of CMakeLists.txt which builds a new test in the fix, where no model
    could know to write it.
    """
    with tempfile.TemporaryDirectory(prefix="evallock-") as scratch:
        before = StagedTree.of(tree, Path(scratch))
        tested = _with_diff(before, instance.tests, "tests do")
        after = _with_diff(tested, instance.fix, "fix does")
        roles = roles_of(sorted(after.changed_from(before)), after.entries, cmake_top(after), ())
        in_fix = after.changed_from(tested)
        roles = {path: _role(path, role, path in in_fix) for path, role in roles.items()}
        repository, parts = Repository(url, instance.commit), split(before, after, roles)
        draft = draft_case(instance.id, repository, instance.task, before, parts, cmake_options)
    warnings = [*draft.warnings]
    if tree.missing:
        warnings.append(f"these submodules are not available: {some_of(tree.missing)}")
    if _LOST_BINARY.search(instance.tests + instance.fix):
        warnings.append("its diffs name binary files without their content, which are left out")
    return _with_given_tests(instance, structs.replace(draft, warnings=tuple(warnings)))


def within_given_tests(instance: Instance, measured: Draft) -> Draft:
    """Where the instance has CTest's names, its choice of tests stands, as in the benchmark."""
    given = {name.lower() for name in (*instance.fail_to_pass, *instance.pass_to_pass)}
    case = measured.case
    if not (failing := tuple(name for name in case.fail_to_pass if name.lower() in given)):
        warning = "it names no CTest test that the fix repairs, so all of CTest's tests count"
        return structs.replace(measured, warnings=(*measured.warnings, warning))
    passing = tuple(name for name in case.pass_to_pass if name.lower() in given)
    # A list that is in another spelling must not leave the case with no test to break.
    passing = passing or (case.pass_to_pass if instance.pass_to_pass else ())
    skip = tuple(x for x in case.skip if x.startswith(_prefixes(*failing, *passing)))
    case = structs.replace(case, fail_to_pass=failing, pass_to_pass=passing, skip=skip)
    return structs.replace(measured, case=case)


def _prefixes(*programs: str) -> tuple[str, ...]:
    return tuple(name + SINGLE_TEST for name in programs)


def _role(path: str, by_path: Role, is_in_fix: bool) -> Role:
    """A file stays on the side where the instance has it, unless it is plainly of the other."""
    if by_path == "build":
        return by_path
    if not is_in_fix:
        return "test"
    return by_path if by_path == "neither" or is_test_file(path) else "fix"


def _with_given_tests(instance: Instance, draft: Draft) -> Draft:
    lists = {"fail_to_pass": instance.fail_to_pass, "pass_to_pass": instance.pass_to_pass}
    return structs.replace(draft, case=structs.replace(draft.case, **lists))


def _with_diff(tree: StagedTree, diff: str, subject: str) -> StagedTree:
    try:
        return tree.with_diff(encode(_without_lost_binaries(diff)))
    except RepositoryError as error:
        raise Rejected(f"its {subject} not fit its commit", str(error)) from error


def _without_lost_binaries(diff: str) -> str:
    parts = re.split(r"(?m)^(?=diff --git )", diff)
    return "".join(part for part in parts if not _LOST_BINARY.search(part))
