"""Writing instances as cases, one after another, so that a stopped import can go on later."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct, structs

from evallock.errors import EvallockError
from evallock.grading import Grader
from evallock.grading.tools import Progress
from evallock.host.build_cache import cache_key
from evallock.host.storage import cache_folder, write_atomically
from evallock.importing.commits.drafts import Draft, Rejected, case_path, proved, write_case
from evallock.importing.commits.recipes import Recipe
from evallock.importing.instance_drafts import fix_in, guessed_draft, within_given_tests
from evallock.importing.instances import Instance
from evallock.project import Case, Project
from evallock.project.schema import Repository
from evallock.repositories.addresses import is_url
from evallock.repositories.clones import open_clone
from evallock.repositories.finding import places_for
from evallock.repositories.git import RepositoryError
from evallock.repositories.lfs import pointers_edited_by
from evallock.repositories.public import clone_of
from evallock.repositories.trees import Tree, tree_at

_ON_GITHUB = re.compile(r"(\w[\w.-]*)/([\w.-]*\w[\w.-]*)")


class ImportOptions(Struct, frozen=True):
    recipe: Recipe = Recipe()
    # Whether a repository that is not on this machine is cloned.
    may_clone: bool = True
    force: bool = False


class Prepared(NamedTuple):
    instance: Instance
    # With the instance's own lists of tests.
    draft: Draft
    # Why the repository is not at hand, if it is not.
    unreachable: str | None


class Importer:
    def __init__(self, project: Project, options: ImportOptions) -> None:
        self._project, self._options = project, options

    def refuse_to_replace(self, instances: Sequence[Instance]) -> None:
        """Before anything is written."""
        for instance in () if self._options.force else instances:
            path = case_path(self._project, instance.id)
            case = self._project.cases.get(instance.id)
            if case and case.repository and case.repository.commit == instance.commit:
                continue
            if case or self._on_disk(path) is not None:
                raise EvallockError(
                    f"{path} is another case, so nothing was imported. Use --force to replace it."
                )

    def prepare(self, instance: Instance) -> Prepared | None:
        """None where the project's case is to be kept, since it is measured or was edited."""
        url, options = self._location(instance), self._recipe(instance)
        draft = guess = guessed_draft(instance, url, options)
        unreachable = None
        try:
            tree = self._tree(url, instance)
        except RepositoryError as error:
            unreachable = str(error)
        else:
            with fix_in(tree, instance, url, options) as fix:
                draft = fix.guess()
        if self._options.force:
            return Prepared(instance, draft, unreachable)
        if instance.id in self._project.cases and not self._is_unmeasured(guess, draft):
            return None
        # A task may be reworded at any time. Any other file is replaced only if we wrote it.
        task = draft.case.prompt
        draft.files[task] = self._on_disk(task) or draft.files[task]
        for path, content in draft.files.items():
            if self._on_disk(path) not in (None, content, guess.files[path]):
                raise Rejected(f"{path} exists with other content", "Use --force to replace it.")
        return Prepared(instance, draft, unreachable)

    def write_unmeasured(self, prepared: Prepared) -> None:
        if not prepared.instance.fail_to_pass:
            detail = prepared.unreachable or ""
            raise Rejected("it names no failing test, and is not measured", detail)
        write_case(self._project, prepared.draft)

    def write_measured(self, prepared: Prepared, grader: Grader, progress: Progress) -> Draft:
        """Raises `Rejected`, or another `EvallockError` if the repository cannot be built."""
        instance, guess = prepared.instance, prepared.draft
        url, task = self._location(instance), guess.case.prompt
        with fix_in(self._tree(url, instance), instance, url, self._recipe(instance)) as fix:
            fix = structs.replace(fix, refresh=self._options.force)
            draft = within_given_tests(instance, proved(self._project, grader, fix, progress))
        draft.files[task] = guess.files[task]
        write_case(self._project, draft)
        with suppress(OSError):
            write_atomically(_proof_of(draft), b"")
        return draft

    def _is_unmeasured(self, guess: Draft, draft: Draft) -> bool:
        """Whether the project's case is still just as an import without a build wrote it."""
        case = self._project.cases[draft.case.id]
        # The instance's lists may have been right, and then measuring left no trace in the case.
        if _proof_of(draft).exists() and case == draft.case:
            return False
        # The clone and the build's options may be what is new in this try.
        cases = structs.replace(case, repository=draft.case.repository), guess.case, draft.case
        case, *ours = (
            structs.replace(x, cmake=None, meson=None, build_commands=(), test_commands={})
            for x in cases
        )
        return case in ours

    def _earlier(self, instance: Instance) -> Case | None:
        return None if self._options.force else self._project.cases.get(instance.id)

    def _recipe(self, instance: Instance) -> Recipe:
        case, given = self._earlier(instance), self._options.recipe
        if not case or not case.cmake or given.meson_options or given.build_commands:
            return given
        earlier = (option for option in case.cmake.options if option not in given.cmake_options)
        return structs.replace(given, cmake_options=(*earlier, *given.cmake_options))

    def _location(self, instance: Instance) -> str:
        """As a case spells it: a URL, or a path from the project's root."""
        for folder in places_for(instance.repository):
            with suppress(RepositoryError):
                if open_clone(str(folder), Path.cwd()).commit_id(instance.commit):
                    return self._from_root(folder)
        if (case := self._earlier(instance)) and case.repository:
            return case.repository.url
        if _ON_GITHUB.fullmatch(instance.repository):
            return f"https://github.com/{instance.repository}"
        given = instance.repository
        return given if is_url(given) else self._from_root(Path(given).expanduser())

    def _from_root(self, folder: Path) -> str:
        if folder.is_absolute():
            return folder.as_posix()
        return Path(os.path.relpath(folder.resolve(), self._project.root.resolve())).as_posix()

    def _tree(self, url: str, instance: Instance) -> Tree:
        if is_url(url) and not self._options.may_clone:
            raise RepositoryError(f"there is no clone of {url} in --clones.")
        clone = clone_of(Repository(url, instance.commit), self._project.root)
        pointers = pointers_edited_by([instance.tests, instance.fix])
        tree = tree_at(clone, instance.commit, pointers)
        return structs.replace(tree, missing=(*tree.missing, *sorted(pointers)))

    def _on_disk(self, path: str) -> bytes | None:
        file = self._project.root / path
        return file.read_bytes() if file.is_file() else None


def _proof_of(draft: Draft) -> Path:
    diffs = {path: text for path, text in draft.files.items() if path != draft.case.prompt}
    return cache_folder() / "measured" / cache_key(repr(draft.case), diffs)
