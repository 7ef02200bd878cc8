"""The index or a commit as a snapshot. It gives the same answers as the same files on disk."""

import posixpath
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Protocol

from evallock.project.paths import folder_of
from evallock.project.snapshot import (
    Listing,
    Snapshot,
    Unreadable,
    check_size,
    follow_links,
    join,
)
from evallock.text import decode

_LINK, _SUBMODULE = "120000", "160000"
_MISSES_BEFORE_FETCHING_AHEAD = 20


class GitEntry(NamedTuple):
    mode: str
    object_id: str


class GitObjects(Protocol):
    """What a snapshot needs of a repository."""

    def blobs(self, names: Sequence[str]) -> list[bytes | None]: ...

    def submodule(self, folder: Path, commit_id: str) -> "GitSnapshot | None": ...


class GitSnapshot(Snapshot):
    def __init__(self, repository: GitObjects, root: Path, entries: dict[str, GitEntry]) -> None:
        super().__init__(root)
        self.entries = entries
        self._repository = repository
        self._blobs: dict[str, bytes | None] = {}
        self._misses = 0
        self._submodules: dict[str, GitSnapshot | None] = {}

    def below(self, folder: str) -> "GitSnapshot":
        if folder == ".":
            return self
        prefix = f"{folder}/"
        entries = {
            path.removeprefix(prefix): entry
            for path, entry in self.entries.items()
            if path.startswith(prefix)
        }
        return GitSnapshot(self._repository, self.root / folder, entries)

    def changed_since(self, other: "GitSnapshot | None") -> set[str]:
        """The paths that were added, changed or removed."""
        before = other.entries if other else {}
        return {path for path, _ in self.entries.items() ^ before.items()}

    def prefetch(self, paths: Iterable[str]) -> None:
        wanted = {self.entries[path].object_id for path in paths if path in self.entries}
        missing = list(wanted - self._blobs.keys())
        self._blobs.update(zip(missing, self._repository.blobs(missing), strict=True))

    def object_id(self, path: str) -> str | None:
        entry = self.entries.get(path)
        return None if entry is None or entry.mode in (_LINK, _SUBMODULE) else entry.object_id

    def raw(self, path: str) -> bytes | None:
        holder, inner = (self, path) if self.object_id(path) else self._followed(path)
        content = holder._blob(inner) if holder.object_id(inner) else None
        check_size(path, len(content or b""))
        return content

    def _list(self, folder: str) -> Listing:
        try:
            holder, inner = self._followed(folder)
        except Unreadable:
            return Listing()
        files, folders = holder._tree.get(inner, Listing())
        links = {name for name in files if holder.entries[join(inner, name)].mode == _LINK}
        return Listing((files - links) | self._files_among(folder, links), folders)

    def _followed(self, path: str) -> tuple["GitSnapshot", str]:
        return self._locate(follow_links(path, self._link_at))

    def _link_at(self, path: str) -> str | None:
        holder, inner = self._locate(path)
        entry = holder.entries.get(inner)
        return decode(holder._blob(inner) or b"") if entry and entry.mode == _LINK else None

    def _locate(self, path: str) -> tuple["GitSnapshot", str]:
        """This snapshot or the submodule's that holds a path, and the path in there."""
        for top in self._submodule_paths:
            if f"{path}/".startswith(f"{top}/") and (submodule := self._submodule(top)):
                return submodule._locate(path[len(top) + 1 :] or ".")
        return self, path

    def _blob(self, path: str) -> bytes | None:
        object_id = self.entries[path].object_id
        if object_id not in self._blobs:
            self._misses += 1
            # Each miss starts git. After many, as when a golden set is new, fetch ahead.
            is_habit = self._misses > _MISSES_BEFORE_FETCHING_AHEAD
            self.prefetch(self._files_like(path) if is_habit else [path])
        return self._blobs[object_id]

    def _files_like(self, path: str) -> list[str]:
        top, _, _ = path.partition("/")
        suffix = posixpath.splitext(path)[1]
        return [other for other in self.entries if other.startswith(top) and other.endswith(suffix)]

    def _submodule(self, path: str) -> "GitSnapshot | None":
        if path not in self._submodules:
            commit_id = self.entries[path].object_id
            self._submodules[path] = self._repository.submodule(self.root / path, commit_id)
        return self._submodules[path]

    @cached_property
    def _submodule_paths(self) -> list[str]:
        return [path for path, entry in self.entries.items() if entry.mode == _SUBMODULE]

    @cached_property
    def _tree(self) -> dict[str, Listing]:
        files: defaultdict[str, set[str]] = defaultdict(set)
        folders: defaultdict[str, set[str]] = defaultdict(set)
        for path, entry in self.entries.items():
            members = folders if entry.mode == _SUBMODULE else files
            while path != ".":
                path, name = folder_of(path), path.rpartition("/")[2]
                if name in members[path]:
                    break
                members[path].add(name)
                members = folders
        return {
            folder: Listing(frozenset(files[folder]), frozenset(folders[folder]))
            for folder in files.keys() | folders.keys()
        }
