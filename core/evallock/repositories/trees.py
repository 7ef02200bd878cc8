"""Where the files of a commit are to be had, with its submodules and its data in Git LFS."""

import posixpath
import shutil
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import NamedTuple

from msgspec import Struct

from evallock.project.schema import Repository
from evallock.repositories.addresses import is_remote, is_url, relative_to
from evallock.repositories.clones import Clone, open_clone
from evallock.repositories.finding import clone_with, kept, nearby_clones
from evallock.repositories.git import RepositoryError
from evallock.repositories.lfs import data_for, pointers_of
from evallock.repositories.store import commit_of, home_of
from evallock.text import some_of


class Part(Struct, frozen=True):
    """The repository itself, a submodule or a dependency. It replaces earlier parts' files."""

    # Empty, or a folder with a final slash.
    prefix: str
    commit: str
    # The folder of the clone that has it, and that clone's store of objects.
    clone: str
    objects: str

    @classmethod
    def kept(cls, prefix: str, commit: str) -> "Part":
        return cls(prefix, commit, str(home_of(commit)), str(home_of(commit) / "objects"))


class Tree(Struct, frozen=True):
    parts: tuple[Part, ...]
    # What could not be had: submodules, whose folders stay empty, and LFS files, left as pointers.
    missing: tuple[str, ...] = ()
    # A line on each of those, with how to supply it.
    advice: tuple[str, ...] = ()

    @property
    def identity(self) -> list[tuple[str, str]]:
        return [(part.prefix, part.commit) for part in self.parts]

    def as_repository(self, url: str) -> Repository:
        """For a case that is to get this very tree on every machine."""
        is_plain = len(self.parts) == 1 and not self.missing
        return Repository(url, self.parts[0].commit, None if is_plain else self.missing)

    def __add__(self, other: "Tree") -> "Tree":
        missing, advice = self.missing + other.missing, self.advice + other.advice
        return Tree(self.parts + other.parts, missing, advice)


class _Submodule(NamedTuple):
    name: str
    path: str
    url: str
    commit: str


def tree_at(clone: Clone, revision: str, without: Collection[str] = (), prefix: str = "") -> Tree:
    """The submodules and LFS files in `without` are not looked for."""
    commit = clone.require(revision)
    clone.complete(commit)
    tree = Tree((Part(prefix, commit, str(clone.folder), str(clone.git_path("objects"))),))
    tree += _lfs_data(clone, commit, without, prefix)
    for submodule in _submodules(clone, commit):
        if (path := prefix + submodule.path) in without:
            continue
        try:
            found = _submodule_clone(clone, submodule)
            tree += tree_at(found, submodule.commit, without, f"{path}/")
        except RepositoryError as error:
            tree += Tree((), (path,), (_submodule_advice(clone, path, error),))
    return tree


def alike_trees(clone: Clone, *commits: str) -> list[Tree]:
    """All are without whatever one of them lacks, so that no diff between them shows it."""
    trees = [tree_at(clone, commit) for commit in commits]
    missing = tuple(dict.fromkeys(path for tree in trees for path in tree.missing))
    advice = next((tree.advice for tree in trees if tree.advice), ())
    if missing:
        trees = [tree_at(clone, commit, missing) for commit in commits]
    return [Tree(tree.parts, missing, advice) for tree in trees]


def submodule_paths(clone: Clone, commit: str) -> list[str]:
    return [submodule.path for submodule in _submodules(clone, commit)]


def _lfs_data(clone: Clone, commit: str, without: Collection[str], prefix: str) -> Tree:
    pointers = {x: p for x, p in pointers_of(clone, commit).items() if prefix + x not in without}
    data = data_for(clone, commit, pointers) if pointers else {}
    parts = (Part.kept(prefix, commit_of(data, like=commit)),) if data else ()
    if not (missing := tuple(prefix + path for path in pointers if path not in data)):
        return Tree(parts)
    supply = f"Run `git lfs fetch origin {commit}` in {clone.folder}."
    if clone.is_cached or clone.folder == home_of(commit):
        supply = "Pass --clones with a clone that has it"
        supply += "." if shutil.which("git-lfs") else ", or install git-lfs."
    return Tree(parts, missing, (f"the Git LFS data of {some_of(missing)} is missing. {supply}",))


def _submodules(clone: Clone, commit: str) -> Iterator[_Submodule]:
    try:
        listed = clone.ask("config", "--blob", f"{commit}:.gitmodules", "--list", "-z")
    except RepositoryError:
        return
    settings = dict(entry.partition("\n")[::2] for entry in listed.split("\0"))
    for key, written in settings.items():
        if key.startswith("submodule.") and key.endswith(".path"):
            name = key.removeprefix("submodule.").removesuffix(".path")
            path = posixpath.normpath(written)
            if path.startswith(("/", "../")) or path == "..":
                continue
            words = clone.ask("ls-tree", commit, "--", path).split()
            if words[1:2] == ["commit"]:
                yield _Submodule(name, path, settings.get(f"submodule.{name}.url", ""), words[2])


def _submodule_clone(clone: Clone, submodule: _Submodule) -> Clone:
    """A checkout inside the user's clone comes first, since it needs no network."""
    name, path, url, commit = submodule
    if url.startswith(("./", "../")):
        url = relative_to([*clone.remotes, clone.origin][0], url)
    for top, below in ((clone.folder, path), (clone.git_path("modules"), name)):
        with suppress(RepositoryError):
            found = open_clone(str(top / below), top)
            if found.folder.is_relative_to(top.resolve()) and found.commit_id(commit):
                return kept(Clone(url, found.folder), commit) if is_url(clone.origin) else found
    if is_remote(url):
        return clone_with(url, commit)
    if url and clone.may_name_local_files:
        return clone_with(url if is_url(url) else str(clone.folder / url), commit)
    for found in nearby_clones(url, commit):
        if found.commit_id(commit):
            return kept(found, commit)
    if home_of(commit).exists():
        return Clone(clone.origin, home_of(commit))
    raise RepositoryError(f"its address `{url}` is on this machine, and the repository is not.")


def _submodule_advice(clone: Clone, path: str, error: RepositoryError) -> str:
    supply = "" if is_url(clone.origin) else " Run `git submodule update --init` in your clone."
    why = str(error).splitlines()[0]
    return f"the submodule {path} is missing.{supply} {why[:1].upper()}{why[1:]}"
