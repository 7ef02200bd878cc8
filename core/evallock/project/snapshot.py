"""A project's files at one moment, wherever they come from."""

import errno
import os
import stat
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from evallock.errors import EvallockError
from evallock.text import decode, normalize, sha256

MAX_FILE_BYTES = 64 * 2**20
TOO_LARGE = f"is larger than the limit of {MAX_FILE_BYTES >> 20} MB"
LEAVES_PROJECT = "is a link that leaves the project"


class Unreadable(EvallockError):
    """A file is there, but cannot serve as an input."""

    def __init__(self, path: str, why: str) -> None:
        super().__init__(path, why)
        self.path, self.why = path, why

    def __str__(self) -> str:
        return f"{self.path} {self.why}"


class Listing(NamedTuple):
    files: frozenset[str] = frozenset()
    folders: frozenset[str] = frozenset()


def join(folder: str, name: str) -> str:
    return name if folder in ("", ".") else f"{folder}/{name}"


class Snapshot(ABC):
    """Paths are normal and relative to `root`. What was read once never changes."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._contents: dict[str, bytes | None] = {}
        self._digests: dict[str, str] = {}
        self._listings: dict[str, Listing] = {}

    @abstractmethod
    def raw(self, path: str) -> bytes | None:
        """The bytes as stored, or None where there is no file. May raise `Unreadable`."""

    @abstractmethod
    def _list(self, folder: str) -> Listing: ...

    def prefetch(self, paths: Iterable[str]) -> None:  # noqa: B027
        """A hint that these will be read, for sources that are faster in bulk."""

    def read(self, path: str) -> bytes | None:
        """The bytes that are hashed, built and sent."""
        if path not in self._contents:
            raw = self.raw(path)
            self._contents[path] = None if raw is None else normalize(raw)
        return self._contents[path]

    def peek(self, path: str) -> bytes | None:
        """Like `read`, for callers that leave it to others to report an unreadable file."""
        try:
            return self.read(path)
        except Unreadable:
            return None

    def text(self, path: str) -> str:
        return decode(self.peek(path) or b"")

    def digest(self, path: str) -> str | None:
        if path not in self._digests:
            content = self.peek(path)
            if content is None:
                return None
            self._digests[path] = sha256(content)
        return self._digests[path]

    def listing(self, folder: str) -> Listing:
        if folder not in self._listings:
            self._listings[folder] = self._list(folder or ".")
        return self._listings[folder]

    def walk(self, folder: str) -> Iterator[str]:
        """Files at any depth, but not in dot folders or CMake build trees."""
        files, folders = self.listing(folder)
        if "CMakeCache.txt" in files and folder != ".":
            return
        yield from (join(folder, name) for name in sorted(files))
        for name in sorted(folders):
            if not name.startswith("."):
                yield from self.walk(join(folder, name))


class WorkingTree(Snapshot):
    def __init__(self, root: Path) -> None:
        super().__init__(root)
        self._prefix = os.path.join(os.path.realpath(root), "")
        self._plain_folders = {"": True}

    def raw(self, path: str) -> bytes | None:
        try:
            descriptor = self._open(path)
        except (FileNotFoundError, NotADirectoryError):
            return None
        except OSError as error:
            raise Unreadable(path, f"cannot be read: {error.strerror}") from error
        try:
            status = os.fstat(descriptor)
            if not stat.S_ISREG(status.st_mode):
                return None
            if status.st_size > MAX_FILE_BYTES:
                raise Unreadable(path, TOO_LARGE)
            return os.read(descriptor, status.st_size)
        finally:
            os.close(descriptor)

    def _open(self, path: str) -> int:
        flags = os.O_RDONLY | os.O_NONBLOCK  # Opening a FIFO must not hang.
        # Resolving a path costs more than reading the file, so do it only where there is a link.
        if self._has_no_link(path.rpartition("/")[0]):
            try:
                return os.open(self._prefix + path, flags | os.O_NOFOLLOW)
            except OSError as error:
                if error.errno != errno.ELOOP:
                    raise
        target = os.path.realpath(self._prefix + path)
        if not target.startswith(self._prefix):
            raise Unreadable(path, LEAVES_PROJECT)
        return os.open(target, flags)

    def _has_no_link(self, folder: str) -> bool:
        if folder not in self._plain_folders:
            parent_is_plain = self._has_no_link(folder.rpartition("/")[0])
            is_link = os.path.islink(self._prefix + folder)
            self._plain_folders[folder] = parent_is_plain and not is_link
        return self._plain_folders[folder]

    def _list(self, folder: str) -> Listing:
        try:
            entries = list(os.scandir(self._prefix + folder))
        except (FileNotFoundError, NotADirectoryError):
            return Listing()
        return Listing(
            frozenset(entry.name for entry in entries if entry.is_file()),
            frozenset(entry.name for entry in entries if entry.is_dir(follow_symlinks=False)),
        )


class Overlay(Snapshot):
    """Another snapshot with some files replaced, added or, given None, removed."""

    def __init__(self, base: Snapshot, changes: Mapping[str, bytes | None]) -> None:
        super().__init__(base.root)
        self.base = base
        self.changes = dict(changes)

    def raw(self, path: str) -> bytes | None:
        return self.changes[path] if path in self.changes else self.base.raw(path)

    def read(self, path: str) -> bytes | None:
        return super().read(path) if path in self.changes else self.base.read(path)

    def digest(self, path: str) -> str | None:
        return super().digest(path) if path in self.changes else self.base.digest(path)

    def prefetch(self, paths: Iterable[str]) -> None:
        self.base.prefetch(paths)

    def _list(self, folder: str) -> Listing:
        files, folders = self.base.listing(folder)
        prefix = join(folder, "")
        for path, content in self.changes.items():
            if not path.startswith(prefix):
                continue
            name, is_deeper, _ = path.removeprefix(prefix).partition("/")
            if is_deeper:
                folders = folders if name in folders else folders | {name}
            elif (name in files) == (content is None):
                files = files ^ {name}
        return Listing(files, folders)
