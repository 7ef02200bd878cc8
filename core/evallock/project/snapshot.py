"""A project's files at one moment, wherever they come from."""

import errno
import os
import posixpath
import stat
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from evallock.errors import EvallockError
from evallock.project.paths import folder_of, inside_project
from evallock.text import decode, encode, normalize, sha256

MAX_FILE_BYTES = 64 * 2**20
TOO_LARGE = f"is larger than the limit of {MAX_FILE_BYTES >> 20} MB"
LEAVES_PROJECT = "is a link that is absolute or leaves the project"
_MAX_LINKS = 16
_OPEN_FLAGS = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK  # Opening a FIFO must not hang.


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


def follow_links(start: str, link_at: Callable[[str], str | None]) -> str:
    """The same file by a path with no link in it. One rule for all sources, so that they agree."""
    path = start
    for _ in range(_MAX_LINKS):
        links = ((head, link_at(head)) for head in accumulate(path.split("/"), join))
        head, target = next((link for link in links if link[1] is not None), (path, None))
        if target is None:
            return path
        followed = inside_project(posixpath.join(folder_of(head), target) + path[len(head) :])
        if followed is None:
            raise Unreadable(start, LEAVES_PROJECT)
        path = followed
    raise Unreadable(start, "is a link that goes round in a circle")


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

    def object_id(self, path: str) -> str | None:
        """A hash of the raw bytes, for sources that know one without reading them."""
        return None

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

    def _files_among(self, folder: str, links: Iterable[str]) -> frozenset[str]:
        """A link to nothing or to a folder is no file. An unreadable one is, to be reported."""

        def is_file(name: str) -> bool:
            try:
                return self.raw(join(folder, name)) is not None
            except Unreadable:
                return True

        return frozenset(filter(is_file, links))


class WorkingTree(Snapshot):
    """The files on disk. Their names are UTF-8 whatever the locale, as they are in cases."""

    def __init__(self, root: Path) -> None:
        super().__init__(root)
        self._prefix = os.path.join(os.fsencode(root.absolute()), b"")
        self._plain_folders = {"": True}

    def raw(self, path: str) -> bytes | None:
        try:
            descriptor = self._open(path)
        except (FileNotFoundError, NotADirectoryError, ValueError):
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
        # Following a path costs more than reading the file, so do it only where there is a link.
        if self._is_plain(path.rpartition("/")[0]):
            try:
                return os.open(self._prefix + encode(path), _OPEN_FLAGS)
            except OSError as error:
                if error.errno != errno.ELOOP:
                    raise
        return os.open(self._followed(path), _OPEN_FLAGS)

    def _followed(self, path: str) -> bytes:
        if path.startswith("/") or ".." in path.split("/"):
            raise Unreadable(path, "leaves the project")
        return self._prefix + encode(follow_links(path, self._link_at))

    def _link_at(self, path: str) -> str | None:
        try:
            return decode(os.readlink(self._prefix + encode(path)))
        except OSError:
            return None

    def _is_plain(self, folder: str) -> bool:
        if folder not in self._plain_folders:
            parent, _, name = folder.rpartition("/")
            self._plain_folders[folder] = (
                name != ".." and self._is_plain(parent) and self._link_at(folder) is None
            )
        return self._plain_folders[folder]

    def _list(self, folder: str) -> Listing:
        try:
            entries = list(os.scandir(self._followed(folder)))
        except (OSError, Unreadable):  # `raw` says why, to a caller that needs the folder.
            return Listing()
        files = (decode(entry.name) for entry in entries if entry.is_file(follow_symlinks=False))
        links = (decode(entry.name) for entry in entries if entry.is_symlink())
        folders = (decode(entry.name) for entry in entries if entry.is_dir(follow_symlinks=False))
        return Listing(self._files_among(folder, links).union(files), frozenset(folders))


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
                folders = folders if name in folders or content is None else folders | {name}
            elif (name in files) == (content is None):
                files = files ^ {name}
        return Listing(files, folders)
