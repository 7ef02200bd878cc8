"""Where the files of a commit are to be had, its submodules included."""

import posixpath
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from evallock.repositories.clones import Clone, is_url, open_clone
from evallock.repositories.git import RepositoryError


class Part(Struct, frozen=True):
    """The repository itself, or one submodule."""

    # Empty, or a folder with a final slash.
    prefix: str
    commit: str
    # The folder of the clone that has it, and that clone's store of objects.
    clone: str
    objects: str


class Tree(Struct, frozen=True):
    parts: tuple[Part, ...]
    # The submodules that could not be had. Their folders stay empty.
    missing: tuple[str, ...] = ()

    @property
    def identity(self) -> list[tuple[str, str]]:
        return [(part.prefix, part.commit) for part in self.parts]


def tree_at(clone: Clone, revision: str, prefix: str = "") -> Tree:
    commit = clone.require(revision)
    clone.complete(commit)
    parts = [Part(prefix, commit, str(clone.folder), str(clone.git_path("objects")))]
    missing: list[str] = []
    for name, path, url in _submodules(clone, commit):
        if pinned := _pinned_commit(clone, commit, path):
            if found := _submodule_clone(clone, name, path, url, pinned):
                inner = tree_at(found, pinned, f"{prefix}{path}/")
                parts += inner.parts
                missing += inner.missing
            else:
                missing.append(prefix + path)
    return Tree(tuple(parts), tuple(missing))


def _submodules(clone: Clone, commit: str) -> Iterator[tuple[str, str, str]]:
    try:
        listed = clone.ask("config", "--blob", f"{commit}:.gitmodules", "--list", "-z")
    except RepositoryError:
        return
    settings = dict(entry.partition("\n")[::2] for entry in listed.split("\0"))
    for key, path in settings.items():
        if key.startswith("submodule.") and key.endswith(".path"):
            name = key.removeprefix("submodule.").removesuffix(".path")
            yield name, posixpath.normpath(path), settings.get(f"submodule.{name}.url", "")


def _pinned_commit(clone: Clone, commit: str, path: str) -> str | None:
    words = clone.ask("ls-tree", commit, "--", path).split()
    return words[2] if words[1:2] == ["commit"] else None


def _submodule_clone(clone: Clone, name: str, path: str, url: str, commit: str) -> Clone | None:
    """A checkout beside the user's clone comes first, since it needs no network."""
    if url.startswith(("./", "../")):
        url = _relative_to(_upstream(clone), url)
    if is_url(clone.origin):
        # A stranger's repository must not name a folder of this machine.
        is_local = not is_url(url) or url.startswith("file:")
        places = [url] if clone.origin.startswith("file:") or not is_local else []
    else:
        places = [str(clone.folder / path), str(clone.git_path("modules") / name), url]
    for place in filter(None, places):
        with suppress(RepositoryError):
            found = open_clone(place, Path(clone.folder))
            found.require(commit)
            return found
    return None


def _upstream(clone: Clone) -> str:
    try:
        return clone.ask("config", "remote.origin.url").strip()
    except RepositoryError:
        return clone.origin


def _relative_to(base: str, url: str) -> str:
    base = base.rstrip("/")
    while url.startswith(("./", "../")):
        step, _, url = url.partition("/")
        base = base.rpartition("/")[0] if step == ".." else base
    return f"{base}/{url}"
