"""One clone for each repository. A repository on this machine is read where it lies."""

import os
import re
import shutil
import tempfile
from contextlib import AbstractContextManager, suppress
from pathlib import Path

from msgspec import Struct

from evallock.host.network import is_offline
from evallock.host.storage import cache_folder
from evallock.repositories.addresses import is_remote, is_url, name_of, owner_and_name
from evallock.repositories.connecting import connection_to
from evallock.repositories.git import RepositoryError, git
from evallock.text import decode, encode, plural, sha256

_EVERY_REF = "+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"


class Clone(Struct, frozen=True):
    # A URL, or an absolute path.
    origin: str
    folder: Path

    @property
    def is_cached(self) -> bool:
        """Whether evallock made it, and so may fetch into it."""
        return self.folder.parent == clones_folder()

    @property
    def remotes(self) -> list[str]:
        """The addresses that it came from, with that of `origin` first."""
        if is_url(self.origin):
            return [self.origin]
        try:
            listed = self.ask("config", "--local", "-z", "--get-regexp", r"^remote\..*\.url$")
        except RepositoryError:
            return []
        entries = [entry.partition("\n") for entry in listed.split("\0")[:-1]]
        return [url for _, _, url in sorted(entries, key=lambda x: x[0] != "remote.origin.url")]

    @property
    def may_name_local_files(self) -> bool:
        """A repository from elsewhere must not make evallock read a folder of this machine."""
        return not any(map(is_remote, self.remotes))

    def commit_id(self, revision: str) -> str | None:
        try:
            arguments = "--verify", "-q", "--end-of-options", f"{revision}^{{commit}}"
            return self.ask("rev-parse", *arguments).strip()
        except RepositoryError:
            return None

    def require(self, revision: str) -> str:
        """The commit's full hash. It is fetched only if the clone lacks it."""
        if (found := self.commit_id(revision)) is None and self.is_cached:
            self._fetch(*_EVERY_REF)
            if self.commit_id(revision) is None and re.fullmatch(r"[0-9a-f]{40,64}", revision):
                # The commit of a pull request may be on no branch.
                with suppress(RepositoryError):
                    self._fetch(f"{revision}:refs/evallock/{revision}")
            found = self.commit_id(revision)
        if found is None:
            advice = self.shallow_advice() or "If it is a clone, fetch it there."
            raise RepositoryError(f"{self.origin} has no commit `{revision}`. {advice}")
        return found

    def update(self) -> None:
        if self.is_cached and not (is_offline() and is_remote(self.origin)):
            self._fetch(*_EVERY_REF)

    def shallow_advice(self) -> str | None:
        if self.ask("rev-parse", "--is-shallow-repository").strip() != "true":
            return None
        return f"The clone is shallow: run `git fetch --unshallow` in {self.folder}."

    def has_lost_parents(self, commit: str) -> bool:
        """Git shows the oldest commits of a shallow clone as if they had no parent."""
        header = self.ask("cat-file", "commit", commit).partition("\n\n")[0]
        return "\nparent " in header and self.commit_id(f"{commit}^") is None

    def complete(self, commit: str) -> None:
        """Fetch the files that a partial clone has put off, as a checkout would."""
        if not (absent := self._absent(commit)):
            return
        why = ""
        try:
            key = self.ask("config", "--get-regexp", r"^remote\..*\.promisor$", "true").split()[0]
            remote = key.removeprefix("remote.").removesuffix(".promisor")
            url = self.ask("ls-remote", "--get-url", "--", remote).strip()
            options = "--quiet", "--no-tags", "--no-write-fetch-head", "--filter=blob:none"
            command = "-c", "fetch.negotiationAlgorithm=noop", "fetch", *options, "--stdin"
            with connection_to(url, "fetch from", ""):
                # A folder that was put off names more files once it is here.
                while absent:
                    git(self.folder, *command, "--", remote, stdin=encode("\n".join(absent)))
                    absent, before = self._absent(commit), absent
                    if absent == before:
                        break
        except RepositoryError as error:
            why = f"\n{error}"
        if absent:
            raise RepositoryError(
                f"{self.folder} lacks {plural(len(absent), 'file')} of the commit {commit[:8]}, "
                f"and cannot fetch them. Clone it again, whole.{why}"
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
        with _lock_on(self.folder), connection_to(self.origin, "fetch from", _supply(self.origin)):
            self.ask("-c", "gc.auto=0", "fetch", "--quiet", "--", self.origin, *refspecs)


def clones_folder() -> Path:
    return cache_folder() / "repositories"


def open_clone(location: str, root: Path) -> Clone:
    """`location` is a URL, or a path from `root`."""
    if is_url(location):
        return _cloned(location)
    folder = (root / os.path.expanduser(location)).resolve()
    if not folder.is_dir():
        where = "" if str(folder) == location else f": no folder {folder}"
        raise RepositoryError(f"the repository {location} is not there{where}.")
    clone = Clone(str(folder), folder)
    try:
        clone.ask("rev-parse", "--git-dir")
    except RepositoryError as error:
        raise RepositoryError(f"{location} is not the top of a git repository:\n{error}") from error
    return clone


def cached_clone(url: str) -> Clone:
    """Its folder exists only if the repository was cloned before."""
    return Clone(url, clones_folder() / f"{name_of(url)}-{sha256(encode(url))[:16]}.git")


def _supply(url: str) -> str:
    return f"Put a clone at FOLDER/{'/'.join(owner_and_name(url))}, and pass --clones FOLDER."


def _lock_on(folder: Path) -> AbstractContextManager[object]:
    from filelock import FileLock  # Slow to import, and an ordinary grade never needs it.

    return FileLock(f"{folder}.lock")


def _cloned(url: str) -> Clone:
    clone, home = cached_clone(url), clones_folder()
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    with _lock_on(clone.folder):
        if not clone.folder.exists():
            draft = Path(tempfile.mkdtemp(prefix="draft-", dir=home))
            try:
                with connection_to(url, "clone", _supply(url)):
                    git(home, "clone", "--bare", "--quiet", "--", url, str(draft))
                draft.rename(clone.folder)
            finally:
                shutil.rmtree(draft, ignore_errors=True)
    return clone
