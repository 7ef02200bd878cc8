"""A case may name another task file than it did. Its task is then compared across the two."""

from collections import defaultdict
from collections.abc import Mapping

from evallock.lock.history import History
from evallock.project import Project, load_project


def with_locked_cases(project: Project, history: History, hashes: Mapping[str, str]) -> Project:
    """The project with each case's JSON as it was locked, as far as git has that."""
    locked = {path: hashes[path] for path in project.case_paths.values() if path in hashes}
    if all(project.snapshot.digest(path) == digest for path, digest in locked.items()):
        return project
    return load_project(history.restored(project.snapshot, locked)[0])


def task_names(before: Mapping[str, str], now: Mapping[str, str]) -> dict[str, str]:
    """The name to compare each case's task under, given its path before and now.

    That is today's path. But one name has only one earlier text, so a case that has come to share
    a file with others gets a name of its own.
    """
    origins: defaultdict[str, set[str]] = defaultdict(set)
    for case, path in now.items():
        origins[path].add(before.get(case, path))
    return {
        case: own_name(case, path)
        if len(origins[path]) > 1 and before.get(case, path) != path
        else path
        for case, path in now.items()
    }


def own_name(case: str, path: str) -> str:
    return f"{path}#{case}"
