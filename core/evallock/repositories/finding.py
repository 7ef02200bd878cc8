"""Finding a repository by its address: under --clones, in the cache, and only then at its host."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from evallock.host.network import clone_folders
from evallock.repositories.addresses import is_remote, is_url, owner_and_name
from evallock.repositories.clones import Clone, cached_clone, open_clone
from evallock.repositories.connecting import announce
from evallock.repositories.git import RepositoryError
from evallock.repositories.store import home_of, keep, packed


def places_for(address: str) -> Iterator[Path]:
    """Where under --clones a clone of this repository may lie."""
    steps = owner_and_name(address)
    for folder in clone_folders() if steps else ():
        names = dict.fromkeys(["/".join(steps), "__".join(steps), steps[-1]])
        yield from (folder / f"{name}{end}" for name in names for end in ("", ".git"))
        yield folder


def nearby_clones(address: str, *revisions: str) -> Iterator[Clone]:
    """Those under --clones that may be of this repository.

    A hash proves which one it is. A branch's name does not, so then a fork's clone will not do.
    """
    steps, by_hash = owner_and_name(address), any(map(_is_hash, revisions))
    for place in places_for(address):
        with suppress(RepositoryError):
            clone = open_clone(str(place), Path.cwd())
            if by_hash or _is_clone_of(clone, place, steps):
                yield clone


def clone_with(address: str, commit: str) -> Clone:
    """It can be had again later, with no --clones and no connection."""
    for clone in nearby_clones(address, commit):
        if clone.commit_id(commit):
            return kept(Clone(address, clone.folder), commit)
    if (clone := cached_clone(address)).folder.exists() and clone.commit_id(commit):
        return clone
    if home_of(commit).exists():
        return Clone(address, home_of(commit))
    clone = open_clone(address, Path.cwd())
    return kept(clone, clone.require(commit))


def kept(clone: Clone, commit: str) -> Clone:
    """The same clone, once the cache has this commit of it."""
    if not clone.is_cached and not home_of(commit).exists():
        announce(f"Taking {commit[:12]} from {clone.folder}")
        clone.complete(commit)
        keep(commit, packed(clone.folder, commit))
    return clone


def clone_to_read(location: str, revisions: Collection[str]) -> Clone:
    """One with history, for what a user names: a URL, or a path from the working folder."""
    names = [name for each in revisions for name in re.split(r"\.{2,3}", each) if name]
    for clone in nearby_clones(location, *names) if is_url(location) else ():
        if all(map(clone.commit_id, names)):
            return Clone(location, clone.folder)
    is_new = not cached_clone(location).folder.exists()
    clone = open_clone(location, Path.cwd())
    if not is_new and not all(_is_hash(name) and clone.commit_id(name) for name in names):
        clone.update()
    return clone


def commit_named(address: str, ref: str) -> str:
    """What a branch, a tag or a hash of that repository stands for now. Empty means its default."""
    if re.fullmatch(r"[0-9a-f]{40}|[0-9a-f]{64}", ref):
        return ref
    name = ref.removeprefix("origin/")
    # In a user's clone, a branch of the same name may hold work that nobody else can fetch.
    spellings = [f"refs/tags/{ref}", f"refs/remotes/origin/{name}", name]
    if not ref:
        spellings = ["refs/remotes/origin/master", "master", "refs/remotes/origin/HEAD", "HEAD"]
    for clone in nearby_clones(address, ref):
        if commit := next(filter(None, map(clone.commit_id, spellings)), None):
            return commit
    is_new = not cached_clone(address).folder.exists()
    clone = open_clone(address, Path.cwd())
    is_settled = clone.commit_id(ref if _is_hash(ref) else f"refs/tags/{ref}")
    if not is_new and not is_settled:
        clone.update()
    own = (spelling for spelling in spellings if not spelling.startswith("refs/remotes/"))
    return next(filter(None, map(clone.commit_id, own)), None) or clone.require(ref or "HEAD")


def _is_hash(revision: str) -> bool:
    return re.fullmatch(r"[0-9a-f]{7,64}", revision) is not None


def _is_clone_of(clone: Clone, place: Path, steps: list[str]) -> bool:
    wanted = "/".join(steps).lower()
    remotes = ["/".join(owner_and_name(url)).lower() for url in clone.remotes if is_remote(url)]
    spelt = "/".join(owner_and_name(str(place.absolute()))).lower().replace("__", "/")
    if wanted in remotes or f"/{spelt}".endswith(f"/{wanted}"):
        return True
    return not remotes and spelt.rpartition("/")[2] == steps[-1].lower()
