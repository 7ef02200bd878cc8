"""One clone for each repository. A repository on this machine is read where it lies."""

import os
import re
import shutil
import tempfile
from contextlib import AbstractContextManager, suppress
from pathlib import Path

from msgspec import Struct

from evallock.host.storage import cache_folder
from evallock.repositories.git import RepositoryError, git
from evallock.text import decode, encode, plural, sha256
from evallock.text.patterns import lazy_pattern

# As git reads it: a scheme, or a host before the first slash. One letter is a Windows drive.
_URL = lazy_pattern(r"[^/\\:]{2,}:")


class Clone(Struct, frozen=True):
    # A URL, or an absolute path.
    origin: str
    folder: Path

    def commit_id(self, revision: str) -> str | None:
        try:
            arguments = "--verify", "-q", "--end-of-options", f"{revision}^{{commit}}"
            return self.ask("rev-parse", *arguments).strip()
        except RepositoryError:
            return None

    def require(self, revision: str) -> str:
        """The commit's full hash. It is fetched only if the clone lacks it."""
        if (found := self.commit_id(revision)) is None and is_url(self.origin):
            self.update()
            if self.commit_id(revision) is None and re.fullmatch(r"[0-9a-f]{40,64}", revision):
                # The commit of a pull request may be on no branch.
                with suppress(RepositoryError):
                    self._fetch(f"{revision}:refs/evallock/{revision}")
            found = self.commit_id(revision)
        if found is None:
            raise RepositoryError(
                f"{self.origin} has no commit `{revision}`. If it is a clone, fetch it there."
            )
        return found

    def update(self) -> None:
        if is_url(self.origin):
            self._fetch("+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")

    def complete(self, commit: str) -> None:
        """Fetch the files that a partial clone has put off, as a checkout would."""
        if not (absent := self._absent(commit)):
            return
        with suppress(RepositoryError):
            remote = self.ask("config", "--get-regexp", r"^remote\..*\.promisor$", "true").split()[
                0
            ]
            options = (
                "--quiet",
                "--no-tags",
                "--no-write-fetch-head",
                "--filter=blob:none",
                "--stdin",
            )
            source = remote.removeprefix("remote.").removesuffix(".promisor")
            command = "-c", "fetch.negotiationAlgorithm=noop", "fetch", *options, "--", source
            # A folder that was put off names more files once it is here.
            while absent:
                git(self.folder, *command, stdin=encode("\n".join(absent)))
                absent, before = self._absent(commit), absent
                if absent == before:
                    break
        if absent:
            raise RepositoryError(
                f"{self.origin} lacks {plural(len(absent), 'file')} of the commit {commit[:8]}, "
                "and cannot fetch them. Clone it again."
            )

    def git_path(self, name: str) -> Path:
        return self.folder / self.ask("rev-parse", "--git-path", name).removesuffix("\n")

    def ask(self, *arguments: str) -> str:
        # A folder inside the project that is no repository must not pass for the project's.
        variables = {"GIT_CEILING_DIRECTORIES": str(self.folder.parent)}
        return decode(git(self.folder, *arguments, variables=variables))

    def _absent(self, commit: str) -> list[str]:
        listed = self.ask(
            "rev-list", "--objects", "--no-walk", "--missing=print", "--quiet", commit
        )
        return [line[1:] for line in listed.split("\n") if line.startswith("?")]

    def _fetch(self, *refspecs: str) -> None:
        with _lock_on(self.folder):
            try:
                self.ask("-c", "gc.auto=0", "fetch", "--quiet", "--", self.origin, *refspecs)
            except RepositoryError as error:
                raise RepositoryError(f"cannot fetch from {self.origin}:\n{error}") from error


def is_url(location: str) -> bool:
    return _URL.match(location) is not None


def clones_folder() -> Path:
    return cache_folder() / "repositories"


def open_clone(location: str, root: Path) -> Clone:
    """`location` is a URL, or a path from `root`."""
    if is_url(location):
        return _cloned(location)
    folder = (root / os.path.expanduser(location)).resolve()
    if not folder.is_dir():
        raise RepositoryError(f"the repository {location} is not there: no folder {folder}.")
    clone = Clone(str(folder), folder)
    try:
        clone.ask("rev-parse", "--git-dir")
    except RepositoryError as error:
        raise RepositoryError(f"{location} is not the top of a git repository:\n{error}") from error
    return clone


def name_of(location: str) -> str:
    last = re.split(r"[/\\:]", re.sub(r"[/\\]*(\.git)?[/\\]*$", "", location))[-1]
    return re.sub(r"[^A-Za-z0-9_-]+", "-", last).strip("-") or "repository"


def _lock_on(folder: Path) -> AbstractContextManager[object]:
    from filelock import FileLock  # Slow to import, and an ordinary grade never needs it.

    return FileLock(f"{folder}.lock")


def _cloned(url: str) -> Clone:
    home = clones_folder()
    folder = home / f"{name_of(url)}-{sha256(encode(url))[:16]}.git"
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    with _lock_on(folder):
        if not folder.exists():
            draft = Path(tempfile.mkdtemp(prefix="draft-", dir=home))
            try:
                git(home, "clone", "--bare", "--quiet", "--", url, str(draft))
                draft.rename(folder)
            except RepositoryError as error:
                raise RepositoryError(f"cannot clone {url}:\n{error}") from error
            finally:
                shutil.rmtree(draft, ignore_errors=True)
    return Clone(url, folder)
