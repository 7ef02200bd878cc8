"""Where a drifted file came from, and what can be done about it."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from evallock.editing.restoring import locked_part, respelt
from evallock.errors import EvallockError, UsageError
from evallock.lock.changes import locked_hashes, prompt_keys
from evallock.lock.history import History
from evallock.project import Overlay, Project
from evallock.project.findings import Finding
from evallock.text import decode, encode

if TYPE_CHECKING:
    from evallock.project.git import LoggedCommit

# The findings that a full re-lock can clear.
CLEARED_BY_LOCKING = frozenset({"drift", "no-lock", "bad-lock", "toolchain", "grader"})


def drifted_inputs(findings: Iterable[Finding]) -> set[str]:
    return {found.input for found in findings if found.code == "drift" and found.input}


def locked_text(project: Project, history: History, path: str) -> str:
    """Of a file that has only some values locked: its present text, with those as they were."""
    hashes = locked_hashes(project, history)
    digest = hashes.get(path)
    if digest is None and (names := [x for x in project.parts.get(path, ()) if x in hashes]):
        return _with_locked_values(project, history, path, names)
    if digest is None:
        raise UsageError(f"{path} is not in the lock, so it has no locked text.")
    content = history.content(path, digest)
    if content is None:
        raise EvallockError(f"The locked text of {path} is not in git. Fetch more history.")
    return decode(content)


def _with_locked_values(project: Project, history: History, path: str, names: list[str]) -> str:
    text = project.snapshot.text(path)
    for name in names:
        locked = locked_part(project, history, name)
        if locked is None:
            raise EvallockError(f"The locked text of {name} is not in git. Fetch more history.")
        part = Overlay(project.snapshot, {path: encode(text)}).part(name)
        if part is None:
            return locked.file_text
        text = text if part.text == locked.text else respelt(part, locked.spelling)
    return text


def locking_commit(project: Project, history: History, path: str) -> "LoggedCommit | None":
    digest = locked_hashes(project, history).get(path)
    return history.locking_commit(project.settings.paths.lock, digest) if digest else None


def shapes_prompt(project: Project, name: str) -> bool:
    """Whether a replay can measure the drift of this input."""
    is_text = name in prompt_keys(project.settings) or name in project.tasks
    return is_text or (name.startswith("decode.") and name not in project.inputs)
