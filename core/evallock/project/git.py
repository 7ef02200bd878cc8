"""Git as a source of snapshots. The only module that imports GitPython.

It uses plumbing commands alone: GitPython's own readers ignore GIT_INDEX_FILE, and fail on
index v4, split and sparse indexes, SHA-256 repositories and reftable.
"""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from evallock.errors import EvallockError, UsageError
from evallock.project.git_snapshot import GitEntry, GitSnapshot
from evallock.text import decode, encode

__all__ = ["GitFailed", "GitRepository", "GitSnapshot", "LoggedCommit"]

_WITH_CRLF = ("crlf", "mixed")
# Windows has a short limit on a command line.
_PATHS_AT_ONCE = 100
# Git's ids of the empty file and the empty tree, in SHA-1 and in SHA-256 repositories.
_EMPTY_TREE_FOR_EMPTY_BLOB = {
    algorithm(b"blob 0\0").hexdigest(): algorithm(b"tree 0\0").hexdigest()
    for algorithm in (hashlib.sha1, hashlib.sha256)
}


class GitFailed(EvallockError):
    pass


class LoggedCommit(NamedTuple):
    id: str
    author: str
    date: str
    subject: str


class GitRepository:
    """A git repository, seen from one folder of its work tree. Paths are relative to that."""

    def __init__(self, folder: Path, environment: dict[str, str]) -> None:
        try:
            from git import Git
        except ImportError as error:  # GitPython runs `git version` as it loads.
            said = str(error).rpartition("stderr:")[2].strip(" '\n")
            raise EvallockError(f"git does not work here: {said}") from error

        self.folder = folder
        self._git = Git(folder)
        self._environment = environment | {"GIT_LITERAL_PATHSPECS": "1", "GIT_OPTIONAL_LOCKS": "0"}

    @classmethod
    def around(cls, folder: Path) -> "GitRepository | None":
        try:
            return cls.required(folder)
        except GitFailed:
            return None

    @classmethod
    def required(cls, folder: Path) -> "GitRepository":
        needed = f"this needs git, and a repository around {folder}."
        if shutil.which("git") is None or not folder.is_dir():
            raise GitFailed(needed)
        repository = cls(folder, _absolute_git_variables())
        try:
            repository.top()
        except GitFailed as error:
            raise GitFailed(f"{needed} {error}") from error
        return repository

    def offline(self) -> "GitRepository":
        """A partial clone fetches what it lacks, through programs that its settings name."""
        variables = {"GIT_ALLOW_PROTOCOL": "none", "GIT_NO_LAZY_FETCH": "1"}
        return GitRepository(self.folder, self._environment | variables)

    def top(self) -> "GitRepository":
        folder = os.fsdecode(self._run("rev-parse", "--show-toplevel")).removesuffix("\n")
        return GitRepository(Path(folder), self._environment)

    def index(self) -> GitSnapshot:
        """What a commit would hold now."""
        entries = {}
        for record in self._records("ls-files", "--stage", "-z"):
            details, _, path = record.partition("\t")
            mode, object_id, stage = details.split()
            if stage in ("0", "2"):
                entries[path] = GitEntry(mode, object_id)
        for path in self._intended_only(entries):
            del entries[path]
        return GitSnapshot(self, self.folder, entries)

    def left_out(self) -> GitSnapshot:
        """The files of the index that a sparse checkout does not write."""
        entries = {}
        for record in self._records("ls-files", "--stage", "-t", "-z"):
            details, _, path = record.partition("\t")
            tag, mode, object_id, _ = details.split()
            if tag == "S":
                entries[path] = GitEntry(mode, object_id)
        return GitSnapshot(self, self.folder, entries)

    def commit(self, revision: str) -> GitSnapshot:
        commit_id = self.resolve(revision)
        if commit_id is None:
            raise UsageError(f"git knows no commit `{revision}`. In a shallow clone, fetch it.")
        entries = {}
        for record in self._records("ls-tree", "-r", "-z", commit_id):
            details, _, path = record.partition("\t")
            mode, _, object_id = details.split()
            entries[path] = GitEntry(mode, object_id)
        return GitSnapshot(self, self.folder, entries)

    def resolve(self, revision: str) -> str | None:
        return self._ask("rev-parse", "--verify", "-q", "--end-of-options", revision + "^{commit}")

    def commits_touching(self, paths: Sequence[str], limit: int) -> list[LoggedCommit]:
        """Newest first, from HEAD and from the other side of a merge in progress."""
        options = [f"--max-count={limit}", "--format=%an%x00%as%x00%s", "--ignore-missing"]
        names = (os.fsdecode(encode(path)) for path in paths)
        lines = self._ask("rev-list", *options, "HEAD", "MERGE_HEAD", "--", *names) or ""
        records = iter(lines.split("\n"))
        return [
            LoggedCommit(header.removeprefix("commit "), *details.split("\0", 2))
            for header, details in zip(records, records, strict=False)
        ]

    def blobs(self, names: Sequence[str]) -> list[bytes | None]:
        """The content of objects, named by id or as `REVISION:./path`."""
        if not names:
            return []
        with tempfile.TemporaryFile() as request:  # A pipe would deadlock on a long list.
            request.write(encode("".join(f"{name}\n" for name in names)))
            request.seek(0)
            output = self._run("cat-file", "--batch", "--buffer", istream=request)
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

    def ignored(self, paths: Iterable[str]) -> list[str]:
        """Those of these files that `git add` would skip."""
        options = ["--others", "--ignored", "--exclude-standard", "--directory", "-z"]
        found = set(self._records("ls-files", *options))
        return sorted(
            path
            for path in (paths if found else ())
            if not found.isdisjoint(["./", path, *(f"{up}/" for up in PurePosixPath(path).parents)])
        )

    def converted(self, paths: Collection[str]) -> list[str]:
        """Those of these files whose CRLF line ends `git add` would turn into LF."""
        automatic = self._ask("config", "--type=bool-or-str", "core.autocrlf") in ("true", "input")
        options = ["--eol", "--cached", "--others", "--exclude-standard", "-z"]
        names = sorted(os.fsdecode(encode(path)) for path in paths)
        found = []
        for start in range(0, len(names), _PATHS_AT_ONCE):
            for record in self._records(
                "ls-files", *options, "--", *names[start:][:_PATHS_AT_ONCE]
            ):
                details, _, path = record.partition("\t")
                stored, on_disk, rule, *_ = (word.partition("/")[2] for word in details.split())
                # Left to guess, git spares a binary file, and one that it has with CRLF already.
                guesses = rule == "text=auto" or (automatic and not rule)
                if rule == "text" or (guesses and on_disk != "-text" and stored not in _WITH_CRLF):
                    found.append(path)
        return sorted(found)

    def submodule(self, folder: Path, commit_id: str) -> GitSnapshot | None:
        """None where the submodule is not checked out, or lacks the commit."""
        if not (folder / ".git").exists():
            return None
        variables = {"GIT_DIR": str(folder / ".git"), "GIT_WORK_TREE": str(folder)}
        repository = GitRepository(folder, variables)
        return repository.commit(commit_id) if repository.resolve(commit_id) else None

    def _intended_only(self, entries: dict[str, GitEntry]) -> set[str]:
        """`git add -N` leaves an empty entry that no commit will hold."""
        empty = {p for p, entry in entries.items() if entry.object_id in _EMPTY_TREE_FOR_EMPTY_BLOB}
        if not empty:
            return empty
        # Comparing with the work tree instead would run the repository's clean filters.
        empty_tree = _EMPTY_TREE_FOR_EMPTY_BLOB[entries[min(empty)].object_id]
        options = ["--cached", "--ita-invisible-in-index", "--name-only", "--relative", "-z"]
        return empty.difference(self._records("diff-index", *options, empty_tree))

    def _records(self, *arguments: str) -> list[str]:
        return decode(self._run(*arguments)).split("\0")[:-1]

    def _ask(self, *arguments: str) -> str | None:
        try:
            return decode(self._run(*arguments)).rstrip("\n")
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
