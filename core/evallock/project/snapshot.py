"""A project's files at one moment, wherever they come from."""

import posixpath
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from evallock.errors import EvallockError
from evallock.project.paths import JSONL, file_and_key, folder_of, inside_project
from evallock.text import decode, normalize, one_line, sha256

if TYPE_CHECKING:
    from evallock.project.parts import FilePart

MAX_FILE_BYTES = 64 * 2**20
MAX_JSONL_BYTES = 2**30
LEAVES_PROJECT = "is a link that is absolute or leaves the project"
_MAX_LINKS = 16


class Unreadable(EvallockError):
    """A file is there, but cannot serve as an input."""

    def __init__(self, path: str, why: str) -> None:
        super().__init__(path, why)
        self.path, self.why = path, why

    def __str__(self) -> str:
        return f"{one_line(self.path)} {self.why}"


class Listing(NamedTuple):
    files: frozenset[str] = frozenset()
    folders: frozenset[str] = frozenset()


class Content:
    """A file's bytes as stored, and as text: with no BOM, and with LF line ends."""

    def __init__(self, raw: bytes, part: "FilePart | None" = None) -> None:
        self.raw = raw
        # Where this is one value of a file, and not all of it.
        self.part = part
        self._values: dict[str, Content] = {}
        self._raw_digest = ""

    def value(self, path: str, key: str) -> "Content":
        """One value of this file, whose path tells its format. Raises `BadPart`."""
        if key not in self._values:
            from evallock.project.parts import read_part

            part = read_part(path, self.normal, key)
            self._values[key] = Content(part.text.encode(), part)
        return self._values[key]

    def value_if_any(self, path: str, key: str) -> "Content | None":
        from evallock.project.parts import BadPart

        try:
            return self.value(path, key)
        except BadPart:
            return None

    @cached_property
    def normal(self) -> bytes:
        return normalize(self.raw)

    @property
    def raw_digest(self) -> str:
        # Every check asks this of every file, and `cached_property` costs as much as a small hash.
        self._raw_digest = self._raw_digest or sha256(self.raw)
        return self._raw_digest

    @cached_property
    def digest(self) -> str:
        return self.raw_digest if self.normal == self.raw else sha256(self.normal)


def check_size(path: str, size: int) -> None:
    limit = MAX_JSONL_BYTES if path.endswith(JSONL) else MAX_FILE_BYTES
    if size > limit:
        raise Unreadable(path, f"is larger than the limit of {limit >> 20} MB")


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
    """Paths are normal and relative to `root`. What was read once never changes.

    `raw` and `file` know only files. The other ways to read also take `FILE#KEY`.
    """

    def __init__(self, root: Path) -> None:
        self.root = root
        self._contents: dict[str, Content | None] = {}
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

    def file(self, path: str) -> Content | None:
        """Like `raw`, read once. Every other way to read comes through here."""
        if path not in self._contents:
            raw = self.raw(path)
            self._contents[path] = None if raw is None else Content(raw)
        return self._contents[path]

    def content(self, path: str) -> Content | None:
        """None for an unreadable file too, which is for others to report."""
        try:
            return self.file(path) or self._value(path)
        except Unreadable:
            return None

    def part(self, name: str) -> "FilePart | None":
        """Where the value is, if the name is a `FILE#KEY` that has one."""
        content = self.content(name) if "#" in name else None
        return content.part if content else None

    def file_of(self, name: str) -> str:
        """The file that an input is, or is part of."""
        halves = file_and_key(name)
        is_part = halves and (self.part(name) or not self.content(name))
        return halves[0] if halves and is_part else name

    def read(self, path: str) -> bytes | None:
        """The text that is hashed, built and sent."""
        content = self.file(path) or self._value(path)
        return content.normal if content else None

    def peek(self, path: str) -> bytes | None:
        """Like `read`, for callers that leave it to others to report an unreadable file."""
        content = self.content(path)
        return content.normal if content else None

    def text(self, path: str) -> str:
        return decode(self.peek(path) or b"")

    def digest(self, path: str, *, exact: bool = False) -> str | None:
        """Of the text, or with `exact` of the bytes as stored."""
        content = self.content(path)
        return (content.raw_digest if exact else content.digest) if content else None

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

    def _value(self, name: str) -> Content | None:
        halves = file_and_key(name)
        whole = self.file(halves[0]) if halves else None
        return whole.value_if_any(*halves) if halves and whole else None

    def _files_among(self, folder: str, links: Iterable[str]) -> frozenset[str]:
        """A link to nothing or to a folder is no file. An unreadable one is, to be reported."""

        def is_file(name: str) -> bool:
            try:
                return self.raw(join(folder, name)) is not None
            except Unreadable:
                return True

        return frozenset(filter(is_file, links))


class Overlay(Snapshot):
    """Another snapshot with some files replaced, added or, given None, removed."""

    def __init__(self, base: Snapshot, changes: Mapping[str, bytes | None]) -> None:
        super().__init__(base.root)
        self.base = base
        self.changes = dict(changes)

    def raw(self, path: str) -> bytes | None:
        return self.changes[path] if path in self.changes else self.base.raw(path)

    def file(self, path: str) -> Content | None:
        return super().file(path) if path in self.changes else self.base.file(path)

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
