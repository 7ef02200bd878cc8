"""A case's pinned dependencies as files of its tree, where the tools in supply/ hand them out.

Whatever gets the tree therefore gets them too: a grading job, a worker and an agent.
"""

import posixpath
from collections.abc import Iterable
from pathlib import Path

from evallock.project.schema import Case, Dependency
from evallock.repositories.addresses import archived_commit
from evallock.repositories.downloads import Checksum, downloaded, fetch_file, file_at_hand
from evallock.repositories.finding import clone_with
from evallock.repositories.git import RepositoryError
from evallock.repositories.store import StoredFile, commit_of
from evallock.repositories.trees import Part, Tree, tree_at
from evallock.text import encode, sha256

FOLDER = ".evallock-deps"
TOOLS = f"{FOLDER}/tools"
CMAKE_HOOK = f"{TOOLS}/supply.cmake"
_SUPPLY = Path(__file__).with_name("supply")


def with_dependencies(tree: Tree, dependencies: Iterable[Dependency]) -> Tree:
    like = tree.parts[0].commit
    tools = {
        name: StoredFile(_SUPPLY / name, sha256((_SUPPLY / name).read_bytes()), is_executable=True)
        for name in ("supply.cmake", "FetchContent.cmake", "place", "git")
    }
    tree += Tree((Part.kept(f"{TOOLS}/", commit_of(tools, like)),))
    for dependency in dependencies:
        try:
            tree += _commit(dependency, like) if dependency.commit else _file(dependency, like)
        except RepositoryError as error:
            raise RepositoryError(f"a dependency is missing: {error}") from error
    return tree


def foreign_paths(case: Case) -> tuple[str, ...]:
    """What lies at or below these is a dependency's, and so never a source or a model's work."""
    paths = [FOLDER, *(each.into for each in case.dependencies if each.into)]
    for each in (each for each in case.dependencies if each.wrap):
        paths.append(posixpath.join(posixpath.dirname(each.into), "packagecache"))
    return tuple(dict.fromkeys(paths))


def early_downloads(case: Case) -> dict[str, str]:
    """Files to copy before a build starts, as {to: from}. It may look before any project()."""
    files = (x for x in case.dependencies if x.into and x.sha256 and not x.filename)
    return {each.into: f"{FOLDER}/downloads/{_key(each)}" for each in files}


def clones_for_meson(case: Case) -> bool:
    """Then Meson must be let download, with the tools' `git` first on its PATH."""
    return any(each.wrap and each.commit for each in case.dependencies)


def repository_of(dependency: Dependency) -> str:
    """An archive of a commit may be pinned as that commit."""
    archived = archived_commit(dependency.url)
    return archived[0] if archived else dependency.url


def _key(dependency: Dependency) -> str:
    """The tools in supply/ work this out too."""
    return sha256(encode(f"{dependency.url} {dependency.ref}"))[:16]


def _commit(dependency: Dependency, like: str) -> Tree:
    if len(dependency.commit) != len(like):
        raise RepositoryError(f"{dependency.url} and the repository use different kinds of hash.")
    prefix = f"{FOLDER}/{_key(dependency)}/"
    clone = clone_with(repository_of(dependency), dependency.commit)
    tree = tree_at(clone, dependency.commit, [prefix + x for x in dependency.without], prefix)
    if tree.missing:
        advice = "\n".join(tree.advice).replace(prefix, "")
        raise RepositoryError(f"in {dependency.url}, {advice}")
    return tree


def _file(dependency: Dependency, like: str) -> Tree:
    url, checksum = dependency.mirror or dependency.url, Checksum("sha256", dependency.sha256)
    digest = file_at_hand(url, checksum, dependency.filename) or fetch_file(url, checksum)
    folder, name = f"{FOLDER}/archives/{_key(dependency)}", dependency.filename
    if not name:
        folder, name = f"{FOLDER}/downloads", _key(dependency)
    elif dependency.wrap:
        folder = posixpath.join(posixpath.dirname(dependency.into), "packagecache")
    commit = commit_of({name: StoredFile(downloaded(digest), digest)}, like)
    return Tree((Part.kept(f"{folder}/", commit),))
