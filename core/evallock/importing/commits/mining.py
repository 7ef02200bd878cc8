"""Turning commits into cases, one after another, so that a stopped job can go on later."""

import os
import tempfile
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

import msgspec
from msgspec import Struct

from evallock.errors import UsageError
from evallock.grading import Grader
from evallock.grading.tools import Progress, unwatched
from evallock.host.build_cache import cache_key
from evallock.host.storage import cache_folder, write_atomically
from evallock.importing.commits.drafts import (
    Draft,
    Fix,
    Rejected,
    case_path,
    proved,
    write_case,
)
from evallock.importing.commits.history import Commit, changed_paths, merged_by
from evallock.importing.commits.recipes import Recipe
from evallock.importing.commits.splitting import Role, roles_of
from evallock.importing.commits.tasks import task_from
from evallock.importing.commits.wording import TaskWriter, with_worded_task
from evallock.project import Project
from evallock.repositories.addresses import is_url, name_of
from evallock.repositories.finding import clone_to_read
from evallock.repositories.staging import StagedTree
from evallock.repositories.trees import alike_trees
from evallock.verdicts import GRADER_VERSION


class MiningOptions(Struct, frozen=True):
    test_globs: tuple[str, ...] = ()
    recipe: Recipe = Recipe()
    # Replace a case that exists, and try again a commit that was rejected before.
    force: bool = False
    # What words each task, in place of the commit's message.
    writer: TaskWriter | None = None


class Miner:
    def __init__(
        self, project: Project, location: str, revisions: Collection[str], options: MiningOptions
    ) -> None:
        """`location` is a URL, or a path from the working folder."""
        if is_url(location) and urlsplit(location).password:
            raise UsageError(
                "the URL holds a password, which would be written into each case. "
                "Leave it out, and let git's credential helper supply it."
            )
        self.clone = clone_to_read(location, revisions)
        self._project, self._options, self._url = project, options, location
        if not is_url(location) and not os.path.isabs(location) and not location.startswith("~"):
            self._url = Path(os.path.relpath(self.clone.folder, project.root.resolve())).as_posix()
        self.name = name_of(self.clone.origin)

    def screen(self, commit: Commit) -> None:
        """Raises `Rejected` for what the paths alone rule out, which takes no build."""
        if not commit.parents and self.clone.has_lost_parents(commit.hash):
            raise Rejected(
                "the clone lacks the commit before it", self.clone.shallow_advice() or ""
            )
        if not commit.parents:
            raise Rejected("it is the first commit")
        if reason := self._lack(commit):
            advice = "If its tests have unusual names, give them with --tests."
            raise Rejected(reason, advice * ("test" in reason and commit.is_named))
        merged = () if commit.is_named else merged_by(self.clone, commit)
        if any(each.parents and not self._lack(each) for each in merged):
            raise Rejected("it merges commits that are tried by themselves")

    def existing(self, commit: Commit, case_id: str) -> str | None:
        """The id of the case that was made of this commit before, unless it is to be made anew."""
        project = self._project
        if self._options.force or project.snapshot.peek(case_path(project, case_id)) is None:
            return None
        case = project.cases.get(case_id)
        if case and case.repository and case.repository.commit == commit.parents[0]:
            return case_id
        raise UsageError(
            f"{case_path(project, case_id)} is another case. Choose another --id, or use --force."
        )

    def add(
        self, grader: Grader, commit: Commit, case_id: str, progress: Progress = unwatched
    ) -> Draft:
        """Raises `Rejected`, or another `EvallockError` if the commit cannot be built."""
        with tempfile.TemporaryDirectory(prefix="evallock-") as scratch:
            fix = self._fix(commit, case_id, Path(scratch))
            guess, settings = fix.guess(), self._project.settings
            self._refuse_to_replace(guess)
            key = cache_key(
                (GRADER_VERSION, settings.toolchain, settings.limits), guess.case, guess.files
            )
            record = cache_folder() / "rejected" / key
            if not commit.is_named and not self._options.force:
                with suppress(OSError, msgspec.DecodeError):
                    raise Rejected(*msgspec.json.decode(record.read_bytes(), type=tuple[str, str]))
            try:
                draft = proved(self._project, grader, fix, progress)
            except Rejected as rejection:
                with suppress(OSError, UnicodeError):
                    write_atomically(record, msgspec.json.encode(rejection.args))
                raise
        draft = with_worded_task(draft, self._options.writer)
        write_case(self._project, draft)
        return draft

    def _fix(self, commit: Commit, case_id: str, scratch: Path) -> Fix:
        old, new = alike_trees(self.clone, commit.parents[0], commit.hash)
        messages = [each.message for each in merged_by(self.clone, commit) or [commit]]
        before, after = (StagedTree.of(tree, scratch, old, new) for tree in (old, new))
        changed = sorted(after.changed_from(before) - {*old.missing, *new.missing})
        return Fix(
            case_id,
            old.as_repository(self._url),
            task_from("\n".join(messages)),
            before,
            after,
            roles_of(changed, after.entries, self._options.test_globs),
            self._options.recipe,
            self._options.test_globs,
            lacks=old.advice,
            refresh=self._options.force,
        )

    def _lack(self, commit: Commit) -> str | None:
        paths = changed_paths(self.clone, commit)
        roles: Collection[Role] = roles_of(paths, paths, self._options.test_globs).values()
        # A file of data may be either, which only the whole tree can tell.
        if "fix" not in roles and "build" not in roles and "data" not in roles:
            return "it changes no code"
        if "test" not in roles:
            return "it changes no test"
        return None if "fix" in roles or commit.is_named else "it changes no code"

    def _refuse_to_replace(self, draft: Draft) -> None:
        for path, content in draft.files.items():
            file = self._project.root / path
            if not self._options.force and file.exists() and file.read_bytes() != content:
                raise UsageError(f"{path} exists already. Choose another --id, or use --force.")
