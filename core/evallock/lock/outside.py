"""How the folders that cases name outside the project differ from the lock."""

from collections.abc import Collection

from evallock.lock.changes import FileChange
from evallock.project import Project
from evallock.project.outside import digest_of, named_paths_of


def locked_outside(project: Project) -> dict[str, str]:
    return project.lock.outside if project.lock else {}


def named_outside(project: Project) -> dict[str, str]:
    """Each path, with the file of the first case that names it."""
    locked, cases = locked_outside(project), reversed(project.cases.values())
    return {path: project.case_paths[x.id] for x in cases for path in named_paths_of(x, locked)}


def outside_hashes(project: Project) -> dict[str, str]:
    """A machine that lacks a folder has no better hash to offer than the locked one."""
    locked, named = locked_outside(project), sorted(named_outside(project))
    digests = ((path, digest_of(path, project.root) or locked.get(path)) for path in named)
    return {path: digest for path, digest in digests if digest}


def outside_changes(project: Project) -> list[FileChange]:
    locked, current = locked_outside(project), outside_hashes(project)
    differing = sorted({path for path, _ in locked.items() ^ current.items()})
    return [FileChange(path, locked.get(path), current.get(path)) for path in differing]


def outside_after(project: Project, accepted: Collection[str]) -> dict[str, str]:
    """The hashes after a partial re-lock. A case that is accepted brings its new folders along."""
    locked, named = locked_outside(project), named_outside(project)
    hashes = dict(locked)
    for change in outside_changes(project):
        if change.path in accepted or (not change.locked and named[change.path] in accepted):
            hashes[change.path] = change.current or ""
    return {path: digest for path, digest in sorted(hashes.items()) if digest}
