"""Versions of the prompt: today's, the locked one, and that of a commit."""

from collections.abc import Iterable

from msgspec import structs

from evallock.errors import EvallockError
from evallock.lock.changes import locked_hashes, prompt_keys
from evallock.lock.hashes import EMPTY_SHA256, content_matches
from evallock.lock.history import History
from evallock.lock.moved_prompts import with_locked_cases
from evallock.lock.writing import missing_lock_error
from evallock.project import BrokenProject, Project, load_project
from evallock.project.git import GitRepository
from evallock.runs.folder import RunsFolder
from evallock.runs.wording import Wording
from evallock.text import encode, some_of


def wording_of(project: Project, cases: Iterable[str]) -> Wording:
    paths = project.settings.paths
    tasks = {case: project.cases[case].prompt for case in cases if case in project.cases}
    files = (paths.template, paths.system, *tasks.values())
    return Wording(
        template=paths.template,
        system=paths.system,
        tasks=tasks,
        texts={path: project.snapshot.text(path) for path in files},
        decode=project.settings.decode,
    )


def wording_at(project: Project, revision: str, cases: Iterable[str]) -> Wording:
    old = load_project(GitRepository.required(project.root).commit(revision))
    if old.settings_problems:
        raise EvallockError(
            f"the settings at {revision} are broken:\n{BrokenProject(old.settings_problems)}"
        )
    if old.snapshot.peek(old.settings.paths.template) is None:
        raise EvallockError(
            f"{revision} has no {old.settings.paths.template}. Name a commit that has the project."
        )
    return wording_of(old, cases)


def locked_wording(project: Project, history: History, cases: Iterable[str]) -> Wording:
    """What the lock has no hash for, such as the task of a new case, is as it is today."""
    lock = project.lock
    if lock is None:
        problems = [problem for problem in project.problems if problem.code == "bad-lock"]
        raise BrokenProject(problems) if problems else missing_lock_error(project)
    hashes = locked_hashes(project, history) | {
        path: digest
        for path, key in prompt_keys(project.settings).items()
        if (digest := getattr(lock, key))
    }
    wording = wording_of(with_locked_cases(project, history, hashes), cases)
    wanted = {path: hashes[path] for path in wording.texts if path in hashes}
    snapshot, lost = history.restored(project.snapshot, wanted)
    texts = {path: snapshot.text(path) for path in wording.texts}
    texts |= _stored_texts(project, {path: wanted[path] for path in lost})
    decode = wording.decode if lock.decode is None else lock.decode
    return structs.replace(wording, texts=texts, decode=decode)


def _stored_texts(project: Project, digests: dict[str, str]) -> dict[str, str]:
    """After a squash merge or in a shallow clone, a run may have the text that git lacks."""
    found = {path: "" for path, digest in digests.items() if digest == EMPTY_SHA256}
    for run in RunsFolder.of(project).runs():
        if len(found) < len(digests) and (info := run.info()):
            found |= {
                path: text
                for path, text in info.inputs.wording.texts.items()
                if path in digests and content_matches(encode(text), digests[path])
            }
    if lost := sorted(digests.keys() - found.keys()):
        raise EvallockError(
            f"the locked text of {some_of(lost)} is neither in git nor in a run. "
            "Fetch more history, or name a commit with --against."
        )
    return found
