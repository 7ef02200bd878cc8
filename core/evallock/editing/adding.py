"""Making cases of a repository's fixes, from an editor."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Literal

from msgspec import Struct

from evallock.editing.add_options import mining_options
from evallock.editing.views import View, document, heading, prose, quoted
from evallock.errors import Cancelled, EvallockError, MachineFault, UsageError
from evallock.grading import Grader
from evallock.importing.commits.drafts import Rejected
from evallock.importing.commits.history import Commit, commits_named
from evallock.importing.commits.mining import Miner
from evallock.importing.commits.summary import notes_on
from evallock.project import BrokenProject, Project
from evallock.repositories.addresses import is_url


class MinedCommit(Struct, frozen=True):
    case: str
    status: Literal["added", "kept", "rejected"]
    # What a new case tests and what to beware of, or why there is none.
    notes: tuple[str, ...] = ()
    task: str | None = None
    # A build's or a test's own words, which may quote the oracle.
    detail: str = ""


def add_cases(
    project: Project,
    grader: Grader,
    repository: str,
    revision: str,
    options: str,
    progress: Callable[[str, int, int | None], None],
) -> Iterator[MinedCommit]:
    """`repository` is a URL, or a path from the project's root."""
    if project.settings_problems:
        raise BrokenProject(project.settings_problems)
    progress("Reading the repository", 0, None)
    if not (is_url(repository) or os.path.isabs(repository) or repository.startswith("~")):
        repository = str(project.root / repository)
        with suppress(ValueError):  # On another drive. Otherwise the case keeps a relative path.
            repository = os.path.relpath(repository)
    miner = Miner(project, repository, [revision], mining_options(options))
    commits = commits_named(miner.clone, [revision])

    def mine(number: int, commit: Commit) -> MinedCommit:
        case_id = f"{miner.name}-{commit.hash[:8]}"
        count = f"Commit {number} of {len(commits)}. " * (len(commits) > 1)
        try:
            miner.screen(commit)
            if miner.existing(commit, case_id):
                return MinedCommit(case_id, "kept")
            draft = miner.add(grader, commit, case_id, lambda x, *far: progress(count + x, *far))
        except (Cancelled, MachineFault, UsageError):
            raise
        except Rejected as rejection:
            return MinedCommit(case_id, "rejected", (rejection.reason,), detail=rejection.detail)
        except EvallockError as error:
            return MinedCommit(case_id, "rejected", ("it cannot be built",), detail=str(error))
        notes = tuple(f"{note.label}: {note.text}" for note in notes_on(draft))
        return MinedCommit(case_id, "added", notes, draft.case.prompt)

    return (mine(number, commit) for number, commit in enumerate(commits, 1))


def mining_view(mined: list[MinedCommit]) -> View:
    blocks = [heading(1, "What became of each commit")]
    for each in mined:
        notes = "\n".join(f"- {prose(note)}" for note in each.notes)
        blocks += [heading(2, f"{each.case}: {each.status}"), notes, quoted(each.detail)]
    if any(each.status == "rejected" and " --" in each.detail for each in mined):
        blocks.append("To give an option that is named above, add the commit again.")
    return View("What became of each commit", document(*blocks))
