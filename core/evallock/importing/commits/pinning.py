"""Pinning all that a case's build downloads, in one round of asking after another."""

import re

from msgspec import structs

from evallock.errors import EvallockError
from evallock.grading import Grader
from evallock.grading.bundle import bundle_with
from evallock.project import Case, Project
from evallock.project.schema import Dependency
from evallock.repositories.dependencies import with_dependencies
from evallock.repositories.git import RepositoryError
from evallock.repositories.public import clone_of
from evallock.repositories.roles import is_code, is_prose
from evallock.repositories.staging import StagedTree
from evallock.repositories.wants import pinned

_MOST_DEPENDENCIES = 200
_DOWNLOADING = "FetchContent", "ExternalProject", "DOWNLOAD", "wrap-file", "wrap-git"


class MissingDependency(EvallockError):
    """The build cannot do without something that is not to be had."""


def may_download(case: Case, *trees: StagedTree) -> bool:
    """Most repositories do not, and asking takes as long as configuring."""
    if case.build_commands and not re.search("cmake|meson", " ".join(case.build_commands)):
        return False
    paths = (path for tree in trees for x in tree.files_with(_DOWNLOADING).values() for path in x)
    return any("cmake" in x.lower() or not (is_code(x) or is_prose(x)) for x in paths)


def pins_for(
    project: Project, grader: Grader, case: Case, files: dict[str, bytes], *, refresh: bool
) -> tuple[tuple[Dependency, ...], list[str]]:
    """With a warning for each that could not be had, and that the build did without."""
    assert case.repository is not None
    may_be_local = clone_of(case.repository, project.root).may_name_local_files
    found: dict[tuple[str, str], Dependency] = {}
    failures: dict[tuple[str, str], str] = {}
    count = -1
    while count < len(found):
        count, case = len(found), structs.replace(case, dependencies=tuple(found.values()))
        bundle = bundle_with(project, case, files)
        assert bundle.tree is not None
        tree = bundle.tree if found else with_dependencies(bundle.tree, ())
        asked = grader.asked_for(structs.replace(bundle, tree=tree))
        for want in asked.wants:
            if (key := (want.dependency.url, want.dependency.ref)) in found | failures:
                continue
            if len(found) + len(failures) == _MOST_DEPENDENCIES:
                raise MissingDependency(f"It downloads more than {_MOST_DEPENDENCIES} things.")
            try:
                found[key] = pinned(want, may_be_local=may_be_local, refresh=refresh)
            except RepositoryError as error:
                failures[key] = str(error)
    if failures and asked.complaint is not None:
        lines = [f"A dependency is missing: {words}" for words in failures.values()]
        option = "--meson-option" if case.meson else "--cmake-option"
        option = "--build-command" if case.build_commands else option
        lines.append(f"If the tests can do without it, switch its use off with {option}.")
        raise MissingDependency("\n".join([*lines, "The build said:", asked.complaint.strip()]))
    warnings = [f"it is built without this: {x.splitlines()[0]}" for x in failures.values()]
    return case.dependencies, warnings
