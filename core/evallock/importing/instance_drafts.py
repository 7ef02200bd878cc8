"""The case that an instance becomes: from its tree if that is at hand, or else from its diffs."""

import posixpath
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec import structs

from evallock.grading.tests.single_tests import stable_name
from evallock.importing.commits.drafts import Draft, Fix, Rejected
from evallock.importing.commits.layout import library_globs
from evallock.importing.commits.recipes import Recipe
from evallock.importing.commits.splitting import Role, roles_of
from evallock.importing.instances import Instance
from evallock.patches import named_paths
from evallock.project.schema import Canary, Case, CMake, Meson, Repository
from evallock.repositories.git import RepositoryError
from evallock.repositories.roles import is_build_file, is_code, is_prose, is_test_file
from evallock.repositories.staging import StagedTree
from evallock.repositories.trees import Tree
from evallock.text import encode
from evallock.verdicts import Verdict

_USUAL_SOURCES = ("include/a.h", "src/a.cpp")
_MOST_SHOWN = 20
# GitHub's diffs, from which the benchmarks were made, leave out the content of a binary file.
_LOST_BINARY = re.compile(r"^Binary files .* differ$", re.M)


def changes_c_or_cpp(instance: Instance) -> bool:
    return any(map(is_code, named_paths(_without_lost_binaries(instance.fix))))


def guessed_draft(instance: Instance, url: str, recipe: Recipe) -> Draft:
    fix, tests = map(_without_lost_binaries, (instance.fix, instance.tests))
    fixed = [path for path in named_paths(fix) if not is_prose(path)]
    old = [path for path in fixed if re.search(rf"^--- a/{re.escape(path)}\s", fix, re.M)]
    beside = [f"{posixpath.splitext(path)[0]}.h" for path in fixed if is_code(path)]
    case = Case(
        id=instance.id,
        prompt=f"tasks/{instance.id}.md",
        repository=Repository(url, instance.commit),
        sources=(),
        show=tuple(sorted(old, key=is_build_file)[:_MOST_SHOWN]),
        hidden_patch=f"oracles/{instance.id}/tests.diff",
        cmake=CMake(options=recipe.cmake_options) if recipe.cmake_options else None,
        meson=Meson(options=recipe.meson_options) if recipe.meson_options else None,
        build_commands=recipe.build_commands,
        test_commands=recipe.test_commands,
        fail_to_pass=instance.fail_to_pass,
        pass_to_pass=instance.pass_to_pass,
        canaries=(Canary(f"oracles/{instance.id}/reference.diff", Verdict.PASS),),
    )
    case = structs.replace(
        case, sources=library_globs([*fixed, *beside, *_USUAL_SOURCES], case, fixed)
    )
    texts = {case.prompt: instance.task, case.hidden_files[0]: tests, case.canaries[0].patch: fix}
    return Draft(case, {x: encode(text) for x, text in texts.items()})


@contextmanager
def fix_in(tree: Tree, instance: Instance, url: str, recipe: Recipe) -> Iterator[Fix]:
    """The two diffs are joined and split anew, since the benchmarks split by path alone.

    That leaves the line of a build file which builds a new test in the fix, where no model could
    know to write it.
    """
    warnings = []
    if _LOST_BINARY.search(instance.tests + instance.fix):
        warnings.append("its diffs name binary files without their content, which are left out")
    with tempfile.TemporaryDirectory(prefix="evallock-") as scratch:
        before = StagedTree.of(tree, Path(scratch))
        tested = _with_diff(before, instance.tests, "tests do")
        after = _with_diff(tested, instance.fix, "fix does")
        roles = roles_of(sorted(after.changed_from(before)), after.entries, ())
        in_fix = after.changed_from(tested)
        yield Fix(
            instance.id,
            tree.as_repository(url),
            instance.task,
            before,
            after,
            {path: _role(path, role, path in in_fix) for path, role in roles.items()},
            recipe,
            fail_to_pass=instance.fail_to_pass,
            pass_to_pass=instance.pass_to_pass,
            warnings=tuple(warnings),
            lacks=tree.advice,
        )


def within_given_tests(instance: Instance, measured: Draft) -> Draft:
    """Where the instance has the build's own names, its choice stands, as in the benchmark."""
    given = {stable_name(x).lower() for x in (*instance.fail_to_pass, *instance.pass_to_pass)}
    case = measured.case
    if not (failing := tuple(name for name in case.fail_to_pass if name.lower() in given)):
        warning = "it names no test of the build that the fix repairs, so all of those count"
        return structs.replace(measured, warnings=(*measured.warnings, warning))
    return structs.replace(measured, case=structs.replace(case, fail_to_pass=failing))


def _role(path: str, by_path: Role, is_in_fix: bool) -> Role:
    """A file stays on the side where the instance has it, unless it is plainly of the other."""
    if by_path == "build":
        return by_path
    if not is_in_fix:
        return "test"
    return by_path if by_path == "neither" or is_test_file(path) else "fix"


def _with_diff(tree: StagedTree, diff: str, subject: str) -> StagedTree:
    try:
        return tree.with_diff(encode(_without_lost_binaries(diff)))
    except RepositoryError as error:
        raise Rejected(f"its {subject} not fit its commit", str(error)) from error


def _without_lost_binaries(diff: str) -> str:
    parts = re.split(r"(?m)^(?=diff --git )", diff)
    return "".join(part for part in parts if not _LOST_BINARY.search(part))
