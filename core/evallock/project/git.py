"""Git as a source of snapshots. The only module that imports GitPython.

It uses plumbing commands alone: GitPython's own readers ignore GIT_INDEX_FILE, and fail on
index v4, split and sparse indexes, SHA-256 repositories and reftable.
"""

import os
import posixpath
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from evallock.errors import EvallockError, UsageError
from evallock.project.paths import folder_of, inside_project
from evallock.project.snapshot import (
    LEAVES_PROJECT,
    MAX_FILE_BYTES,
    TOO_LARGE,
    Listing,
    Snapshot,
    Unreadable,
)

_LINK, _SUBMODULE = "120000", "160000"
_MAX_LINK_DEPTH = 16
_PATIENCE = 20


class GitFailed(EvallockError):
    pass


class Entry(NamedTuple):
    mode: str
    object_id: str


class Commit(NamedTuple):
    id: str
    author: str
    date: str
    subject: str


class Repository:
    """A git repository, seen from one folder of its work tree. Paths are relative to that."""

    def __init__(self, folder: Path, environment: dict[str, str]) -> None:
        from git import Git

        self.folder = folder
        self._git = Git(folder)
        self._environment = environment | {"GIT_LITERAL_PATHSPECS": "1", "GIT_OPTIONAL_LOCKS": "0"}

    @classmethod
    def around(cls, folder: Path) -> "Repository | None":
        if shutil.which("git") is None or not folder.is_dir():
            return None
        repository = cls(folder, _absolute_git_variables())
        inside = repository._ask("rev-parse", "--is-inside-work-tree")
        return repository if inside == "true" else None

    @classmethod
    def required(cls, folder: Path) -> "Repository":
        if repository := cls.around(folder):
            return repository
        raise EvallockError(f"this needs git, and a repository around {folder}.")

    def top(self) -> "Repository":
        folder = os.fsdecode(self._run("rev-parse", "--show-toplevel")).removesuffix("\n")
        return Repository(Path(folder), self._environment)

    def index(self) -> "GitSnapshot":
        """What a commit would hold now."""
        entries = {}
        for record in self._records("ls-files", "--stage", "-z"):
            details, _, path = record.partition("\t")
            mode, object_id, stage = details.split()
            if stage in ("0", "2"):
                entries[path] = Entry(mode, object_id)
        # `git add -N` leaves an empty entry that no commit will hold.
        for path in self._records(
            "diff-files", "--diff-filter=A", "--name-only", "--relative", "-z"
        ):
            entries.pop(path, None)
        return GitSnapshot(self, self.folder, entries)

    def commit(self, revision: str) -> "GitSnapshot":
        commit_id = self.resolve(revision)
        if commit_id is None:
            raise UsageError(f"git knows no commit `{revision}`. In a shallow clone, fetch it.")
        entries = {}
        for record in self._records("ls-tree", "-r", "-z", commit_id):
            details, _, path = record.partition("\t")
            mode, _, object_id = details.split()
            entries[path] = Entry(mode, object_id)
        return GitSnapshot(self, self.folder, entries)

    def resolve(self, revision: str) -> str | None:
        return self._ask("rev-parse", "--verify", "-q", "--end-of-options", revision + "^{commit}")

    def commits_touching(self, paths: Sequence[str], limit: int) -> list[Commit]:
        """Newest first, from HEAD and from the other side of a merge in progress."""
        options = [f"--max-count={limit}", "--format=%an%x00%as%x00%s", "--ignore-missing"]
        lines = self._ask("rev-list", *options, "HEAD", "MERGE_HEAD", "--", *paths) or ""
        records = iter(lines.split("\n"))
        return [
            Commit(header.removeprefix("commit "), *details.split("\0", 2))
            for header, details in zip(records, records, strict=False)
        ]

    def blobs(self, names: Sequence[str]) -> list[bytes | None]:
        """The content of objects, named by id or as `REVISION:./path`."""
        if not names:
            return []
        with tempfile.TemporaryFile() as request:  # A pipe would deadlock on a long list.
            request.write(os.fsencode("".join(f"{name}\n" for name in names)))
            request.seek(0)
            output = self._run("cat-file", "--batch", istream=request)
        contents: list[bytes | None] = []
        start = 0
        for _ in names:
            end = output.index(b"\n", start)
            *_, kind, size = output[start:end].split(b" ")
            start = end + 1
            if not size.isdigit():  # "NAME missing"
                contents.append(None)
                continue
            contents.append(output[start : start + int(size)] if kind == b"blob" else None)
            start += int(size) + 1
        return contents

    def submodule(self, path: str) -> "Repository | None":
        folder = self.folder / path
        if not (folder / ".git").exists():
            return None
        return Repository(folder, {"GIT_DIR": str(folder / ".git"), "GIT_WORK_TREE": str(folder)})

    def _records(self, *arguments: str) -> list[str]:
        return os.fsdecode(self._run(*arguments)).split("\0")[:-1]

    def _ask(self, *arguments: str) -> str | None:
        try:
            return os.fsdecode(self._run(*arguments)).rstrip("\n")
        except GitFailed:
            return None

    def _run(self, *arguments: str, istream: object = None) -> bytes:
        # A repository's own fsmonitor is a program, and looking at a project must run none.
        status, output, complaint = self._git.execute(  # type: ignore[call-overload]
            ["git", "-c", "core.fsmonitor=false", *arguments],
            istream=istream,
            env=self._environment,
            with_extended_output=True,
            with_exceptions=False,
            stdout_as_string=False,
            strip_newline_in_stdout=False,
        )
        if status != 0:
            raise GitFailed(f"`git {arguments[0]}` failed: {complaint}")
        return bytes(output)


def _absolute_git_variables() -> dict[str, str]:
    """A hook gets these relative to its own folder, and git is run from others."""
    names = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
    variables = {name: os.path.abspath(os.environ[name]) for name in names if os.environ.get(name)}
    if "GIT_DIR" in variables:
        variables.setdefault("GIT_WORK_TREE", os.getcwd())
    return variables


class GitSnapshot(Snapshot):
    """The index or a commit."""

    def __init__(self, repository: Repository, root: Path, entries: dict[str, Entry]) -> None:
        super().__init__(root)
        self.entries = entries
        self._repository = repository
        self._blobs: dict[str, bytes | None] = {}
        self._misses = 0
        self._submodules: dict[str, Snapshot | None] = {}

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

    def raw(self, path: str) -> bytes | None:
        target, rest = self._follow(path)
        if target is None:
            return None
        if self.entries[target].mode == _SUBMODULE:
            submodule = self._submodule(target)
            return submodule.raw(rest) if submodule and rest else None
        content = None if rest else self._blob(target)
        if content is not None and len(content) > MAX_FILE_BYTES:
            raise Unreadable(path, TOO_LARGE)
        return content

    def _list(self, folder: str) -> Listing:
        if folder in self._tree:
            return self._tree[folder]
        try:
            target, rest = self._follow(folder)
        except Unreadable:
            return Listing()
        if target is None:
            return self._tree.get(rest, Listing())
        submodule = self._submodule(target) if self.entries[target].mode == _SUBMODULE else None
        return submodule.listing(rest) if submodule else Listing()

    def _follow(self, start: str) -> tuple[str | None, str]:
        """Follow links. Gives the entry that the path is or lies in, and the rest of the path."""
        path = start
        for _ in range(_MAX_LINK_DEPTH):
            head = path
            while head not in self.entries and head != ".":
                head = folder_of(head)
            if head == ".":
                return None, path
            rest = path[len(head) + 1 :]
            if self.entries[head].mode != _LINK:
                return head, rest
            link = os.fsdecode(self._blob(head) or b"")
            followed = inside_project(posixpath.join(folder_of(head), link, rest))
            if followed is None:
                raise Unreadable(start, LEAVES_PROJECT)
            path = followed
        raise Unreadable(start, "is a link that goes round in a circle")

    def _blob(self, path: str) -> bytes | None:
        object_id = self.entries[path].object_id
        if object_id not in self._blobs:
            self._misses += 1
            # Each miss starts git. After many, as when a golden set is new, fetch ahead.
            self.prefetch(self._files_like(path) if self._misses > _PATIENCE else [path])
        return self._blobs[object_id]

    def _files_like(self, path: str) -> list[str]:
        top, _, _ = path.partition("/")
        suffix = posixpath.splitext(path)[1]
        return [other for other in self.entries if other.startswith(top) and other.endswith(suffix)]

    def _submodule(self, path: str) -> Snapshot | None:
        if path not in self._submodules:
            relative = (self.root / path).relative_to(self._repository.folder)
            repository = self._repository.submodule(str(relative))
            commit_id = self.entries[path].object_id
            self._submodules[path] = repository.commit(commit_id) if repository else None
        return self._submodules[path]

    @cached_property
    def _tree(self) -> dict[str, Listing]:
        files: defaultdict[str, set[str]] = defaultdict(set)
        folders: defaultdict[str, set[str]] = defaultdict(set)
        for path, entry in self.entries.items():
            members = folders if entry.mode == _SUBMODULE else files
            while (
                path != "." and (name := posixpath.basename(path)) not in members[folder_of(path)]
            ):
                path = folder_of(path)
                members[path].add(name)
                members = folders
        return {
            folder: Listing(frozenset(files[folder]), frozenset(folders[folder]))
            for folder in files.keys() | folders.keys()
        }
