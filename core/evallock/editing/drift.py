"""Where a drifted file came from, and what can be done about it."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from evallock.errors import EvallockError, UsageError
from evallock.lock.changes import locked_hashes, prompt_keys
from evallock.lock.history import History
from evallock.project import Project
from evallock.project.findings import Finding
from evallock.text import decode

if TYPE_CHECKING:
    from evallock.project.git import Commit

# The findings that a full re-lock can clear.
CLEARED_BY_LOCKING = frozenset({"drift", "no-lock", "bad-lock", "toolchain", "grader"})


def drifted_inputs(findings: Iterable[Finding]) -> set[str]:
    return {found.input for found in findings if found.code == "drift" and found.input}


def locked_text(project: Project, history: History, path: str) -> str:
    digest = locked_hashes(project, history).get(path)
    if digest is None:
        raise UsageError(f"{path} is not in the lock, so it has no locked text.")
    content = history.content(path, digest)
    if content is None:
        raise EvallockError(f"The locked text of {path} is not in git. Fetch more history.")
    return decode(content)


def locking_commit(project: Project, history: History, path: str) -> "Commit | None":
    digest = locked_hashes(project, history).get(path)
    return history.locking_commit(project.settings.paths.lock, digest) if digest else None


def shapes_prompt(project: Project, name: str) -> bool:
    """Whether a replay can measure the drift of this input."""
    is_text = name in prompt_keys(project.settings) or name in project.tasks
    return is_text or (name.startswith("decode.") and name not in project.inputs)
