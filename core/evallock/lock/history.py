"""The locked text of a file. The lock holds only its hash, so the text is looked up in git."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from evallock.errors import EvallockError
from evallock.lock.hashes import content_matches, golden_matches
from evallock.project import Overlay, Settings, Snapshot, WorkingTree
from evallock.project.loading import golden_files
from evallock.project.paths import file_and_key, inside_project
from evallock.project.snapshot import Content

if TYPE_CHECKING:
    from evallock.project.git import GitRepository, LoggedCommit
    from evallock.project.parts import FilePart

_COMMITS_SEARCHED = 200
_GOLDEN_SETS_SEARCHED = 10
# Each deep search walks the history, so a mass edit gets only the cheap look at HEAD.
_DEEP_SEARCHES_AT_ONCE = 20
_BYTES_AT_ONCE = 2**24


class History:
    """Answers are kept by hash, so one History may serve for as long as an editor is open."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._contents: dict[str, bytes | None] = {}
        self._parts: dict[tuple[str, str], FilePart] = {}
        self._golden_sets: dict[str, dict[str, str] | None] = {}

    @cached_property
    def repository(self) -> "GitRepository | None":
        from evallock.project.git import GitRepository

        repository = GitRepository.around(self._root)
        return repository and repository.offline()

    @property
    def has_missed(self) -> bool:
        return None in self._contents.values() or None in self._golden_sets.values()

    def content(self, path: str, digest: str) -> bytes | None:
        self.prefetch({path: digest})
        return self._contents.get(digest)

    def part(self, name: str, digest: str) -> "FilePart | None":
        """A locked `FILE#KEY`, in the file that it was found in."""
        self.prefetch({name: digest})
        return self._parts.get((name, digest))

    def prefetch(self, digests: Mapping[str, str]) -> None:
        """Look for many files at once: on disk, in HEAD, in the index, then further back."""
        wanted = {path: digest for path, digest in digests.items() if digest not in self._contents}
        saved = WorkingTree(self._root)
        for path, digest in wanted.items():
            self._offer(path, digest, saved.content(path))
        if self._unfound(wanted) and self.repository is not None:
            self._search(self._unfound(wanted), ["HEAD", ""])
            for path, digest in list(self._unfound(wanted).items())[:_DEEP_SEARCHES_AT_ONCE]:
                commits = self.repository.commits_touching(_files_of(path), _COMMITS_SEARCHED)
                size = len(saved.peek(saved.file_of(path)) or b"")
                self._search_back(path, digest, commits, size)
        for digest in wanted.values():
            self._contents.setdefault(digest, None)

    def remember(self, snapshot: Snapshot, path: str) -> None:
        """Keep a file's present text, in case that it is the locked one and git never gets it."""
        if content := snapshot.content(path):
            self._contents[content.digest] = self._contents[content.raw_digest] = content.normal
            if content.part:
                self._parts[path, content.digest] = content.part

    def forget_misses(self) -> None:
        """Call when git may have changed, as after a fetch or a switch of branch."""
        # An editor's other thread may be adding to these, or about to read a miss.
        contents, golden_sets = self._contents.copy(), self._golden_sets.copy()
        self._contents = {key: found for key, found in contents.items() if found is not None}
        self._golden_sets = {key: found for key, found in golden_sets.items() if found}
        self.__dict__.pop("repository", None)

    def golden_set(self, settings: Settings, digest: str) -> dict[str, str] | None:
        """The hash of each file in the golden set that has this overall hash."""
        if digest not in self._golden_sets:
            self._golden_sets[digest] = None
            with suppress(EvallockError):  # A partial clone lacks old files.
                self._golden_sets[digest] = self._find_golden_set(settings, digest)
        return self._golden_sets.get(digest)

    def locking_commit(self, lock_path: str, digest: str) -> "LoggedCommit | None":
        """The commit since which the lock has held this hash."""
        if self.repository is None:
            return None
        commits = self.repository.commits_touching([lock_path], _COMMITS_SEARCHED)
        found = None
        for commit in commits:
            [lock] = self._blobs([f"{commit.id}:./{lock_path}"])
            if digest.encode() not in (lock or b""):
                break
            found = commit
        return found

    def merge_base(self, path: str) -> bytes | None:
        """What both sides of a conflicted file began from."""
        [content] = self._blobs([f":1:./{path}"])
        return content

    def ignored(self, paths: Iterable[str]) -> list[str]:
        with suppress(EvallockError):  # Git fails deep inside a folder that it ignores.
            return self.repository.ignored(paths) if self.repository else []
        return list(paths)

    def converted(self, paths: Collection[str]) -> list[str]:
        return self.repository.converted(paths) if paths and self.repository else []

    def restored(self, snapshot: Snapshot, digests: Mapping[str, str]) -> tuple[Overlay, list[str]]:
        """A snapshot with these files as they were locked, and the paths that git lacks."""
        drifted = {
            path: digest for path, digest in digests.items() if snapshot.digest(path) != digest
        }
        self.prefetch(drifted)
        contents = {path: self._contents.get(digest) for path, digest in drifted.items()}
        found = {path: content for path, content in contents.items() if content is not None}
        return Overlay(snapshot, found), sorted(contents.keys() - found.keys())

    def _find_golden_set(self, settings: Settings, digest: str) -> dict[str, str] | None:
        for snapshot in self._past_snapshots(settings):
            paths = golden_files(snapshot, settings)
            snapshot.prefetch(paths)
            if golden_matches(snapshot, settings, digest):
                for path in paths:
                    self.remember(snapshot, path)
                return {path: snapshot.digest(path) or "" for path in paths}
        return None

    def _past_snapshots(self, settings: Settings) -> Iterator[Snapshot]:
        yield WorkingTree(self._root)
        if self.repository is not None:
            paths = [settings.paths.golden]
            for commit in self.repository.commits_touching(paths, _GOLDEN_SETS_SEARCHED):
                yield self.repository.commit(commit.id)

    def _search_back(
        self, path: str, digest: str, commits: "list[LoggedCommit]", size: int
    ) -> None:
        step = 1 + _BYTES_AT_ONCE // (size + 1)
        for start in range(0, len(commits), step):
            if digest not in self._contents:
                self._search({path: digest}, [commit.id for commit in commits[start:][:step]])

    def _search(self, wanted: dict[str, str], places: list[str]) -> None:
        # A lock may hold any path at all, and git stops at one that leaves the repository.
        asked = [
            (place, name, path)
            for name in filter(inside_project, wanted)
            for path in _files_of(name)
            for place in places
        ]
        blobs = self._blobs([f"{place}:./{path}" for place, _, path in asked])
        for (_, name, path), blob in zip(asked, blobs, strict=True):
            if blob is not None and wanted[name] not in self._contents:
                whole, key = Content(blob), name[len(path) + 1 :]
                self._offer(name, wanted[name], whole.value_if_any(path, key) if key else whole)

    def _blobs(self, names: Sequence[str]) -> Sequence[bytes | None]:
        """The locked text is a courtesy: a repository that cannot give it fails no check."""
        if self.repository is not None:
            with suppress(EvallockError):
                return self.repository.blobs(names)
        return [None] * len(names)

    def _offer(self, name: str, digest: str, found: Content | None) -> None:
        if found and (content_matches(found.normal, digest) or found.raw_digest == digest):
            self._contents[digest] = found.normal
            if found.part:
                self._parts[name, digest] = found.part

    def _unfound(self, wanted: dict[str, str]) -> dict[str, str]:
        return {path: digest for path, digest in wanted.items() if digest not in self._contents}


def _files_of(name: str) -> list[str]:
    """In an earlier commit, a `FILE#KEY` may have been either a value or a file."""
    halves = file_and_key(name)
    return [halves[0], name] if halves else [name]
