"""What sets a repository case apart from an ordinary one, as far as it shows without a clone."""

import re

from evallock.project.document import Document
from evallock.project.paths import inside_project
from evallock.project.schema import Case, Repository

# Between a test's name and the name of one test inside that program.
SINGLE_TEST = "::"

_BUILDS = ("cmake", "meson", "build_commands")
_REPOSITORY_ONLY = (
    *("hidden_patch", "visible_patch", "fail_to_pass", "pass_to_pass", "skip"),
    *("meson", "build_commands", "test_commands", "tolerated"),
)
_ORDINARY_ONLY = {
    "hidden": "Put the hidden tests in `hidden_patch`.",
    "hidden_data": "Put the files in `hidden_patch`.",
    "visible": "Put the visible test in `visible_patch`.",
    "hidden_cxxflags": "Let `hidden_patch` change the tests' build file.",
    "new_sources": "A patch may create any file that `sources` covers.",
    **dict.fromkeys(
        ("support", "include_dirs", "libraries", "data"),
        "Remove it: the repository's own build files say how to build and test.",
    ),
}


def check_keys_of_kind(document: Document, case: Case) -> None:
    if case.repository is not None:
        _check_repository_case(document, case, case.repository)
        _check_build(document, case)
        _check_test_names(document, case)
        _check_dependencies(document, case)
        return
    for key in (*_REPOSITORY_ONLY, "dependencies"):
        if getattr(case, key):
            document.report((key,), f"`{key}` needs `repository`", "Add that, or remove this.")


def _check_repository_case(document: Document, case: Case, repository: Repository) -> None:
    for key, advice in _ORDINARY_ONLY.items():
        if getattr(case, key):
            document.report((key,), f"a repository case has no `{key}`", advice, key=True)
    if not re.fullmatch(r"[0-9a-f]{40}|[0-9a-f]{64}", repository.commit):
        message = "the commit is not a full hash, so it could come to mean another tree"
        document.report(("repository", "commit"), message, "`git rev-parse` prints the hash.")
    if not case.sources:
        document.report(("sources",), "a patch could change no file", "List at least one.")
    for key, paths in (("sources", case.sources), ("show", case.show or ())):
        for index, path in enumerate(paths):
            if inside_project(path) is None:
                document.report((key, index), f"{path} leaves the repository", "Start at its top.")


def _check_build(document: Document, case: Case) -> None:
    for key, build in (("cmake", case.cmake), ("meson", case.meson)):
        if build and inside_project(build.folder) is None:
            document.report(
                (key, "folder"), "the folder leaves the repository", "Start at its top."
            )
    first, *others = [key for key in _BUILDS if getattr(case, key)] or [""]
    for key in others:
        document.report((key,), f"the case has both `{first}` and `{key}`", "Keep one.", key=True)
    if case.build_commands and not case.test_commands:
        advice = 'Name its tests in `test_commands`, such as {"unit": "make check"}.'
        document.report(("build_commands",), "the case has no test to run", advice, key=True)
    if case.cmake and (case.cmake.hidden or case.cmake.visible):
        advice = "Name its tests in `fail_to_pass` and `pass_to_pass`."
        document.report(("cmake",), "a repository case names no targets", advice)


def _check_test_names(document: Document, case: Case) -> None:
    if not case.fail_to_pass:
        message = "`fail_to_pass` is empty, so a patch that changes nothing would pass"
        document.report(("repository",), message, "Name a test that fails without the fix.")
    for name in sorted(set(case.fail_to_pass).intersection(case.pass_to_pass)):
        document.report(("pass_to_pass",), f"`{name}` is in both lists", "Keep it in one.")
    for index, name in enumerate(case.skip):
        if SINGLE_TEST not in name:
            advice = "To leave out a whole test, take it off the two lists."
            document.report(("skip", index), f"`{name}` is not of the form PROGRAM::NAME", advice)


def _check_dependencies(document: Document, case: Case) -> None:
    for index, each in enumerate(case.dependencies):
        where, pins = ("dependencies", index), f"{each.commit}/{each.sha256}"
        if not re.fullmatch(r"(?:[0-9a-f]{40}|[0-9a-f]{64})/|/[0-9a-f]{64}", pins):
            advice = "Give it either a full `commit` or a `sha256`, in lower case."
            document.report(where, f"{each.url} is not pinned", advice)
        if each.into and inside_project(each.into) in (None, "."):
            document.report((*where, "into"), f"{each.into} is no place in the repository")
        if "/" in each.filename or each.filename in (".", ".."):
            document.report((*where, "filename"), f"{each.filename} is not a file's name")
