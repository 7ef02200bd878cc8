"""Build products, kept by content.

An entry is a folder that appears by one rename, so a kill leaves no half of one. Whoever uses an
entry holds a shared lock on it, which keeps pruning away. Sandboxes never get to write here.
A user may delete any of it at any time, so a failure to store is no error.
"""

import os
import shutil
import tempfile
import time
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from threading import Lock
from typing import TypeVar
from weakref import WeakValueDictionary

import msgspec

from evallock.errors import UsageError
from evallock.text import sha256

T = TypeVar("T")

_FORMAT = 3
_MANIFEST, _VALUE = "manifest", "value"
# The objects of one C++ repository can take gigabytes.
_LEAST_DEFAULT_MB, _MOST_DEFAULT_MB = 2 << 10, 20 << 10
# The tally file grows by a byte for each of these that is stored, which tells when to prune.
_TALLY_UNIT = 16 << 10
# Larger files are precompiled headers: slow to sum, and a build that fails with one is redone.
_LARGEST_SUMMED = 8 << 20
_ABANDONED_SECONDS = 3600
_WISHES_NEEDED = 2


class _Manifest(msgspec.Struct, frozen=True):
    # The size and checksum of each product, and the size and times of each system header used.
    products: dict[str, tuple[int, int]]
    system_files: dict[str, tuple[int, int, int] | None]


class CacheEntry(msgspec.Struct, frozen=True):
    folder: Path
    system_files: list[str]


def cache_key(*parts: object) -> str:
    return sha256(msgspec.msgpack.encode((_FORMAT, parts), order="deterministic"))


class BuildCache:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        limit = os.environ.get("EVALLOCK_CACHE_MB", str(_default_limit_mb(folder)))
        if not limit.isdecimal():
            raise UsageError(f"EVALLOCK_CACHE_MB must be a whole number, not `{limit}`.")
        self._limit = int(limit) << 20
        self._locks: WeakValueDictionary[str, Lock] = WeakValueDictionary()
        self._locks_guard = Lock()

    def building(self, key: str) -> Lock:
        """Held around a look-up and its build, so that threads do not build one thing twice."""
        with self._locks_guard:
            return self._locks.setdefault(key, Lock())

    def find(self, key: str, holds: ExitStack) -> CacheEntry | None:
        """The entry, if it is intact and current. It stays in place until `holds` closes."""
        folder = self.folder / key
        with ExitStack() as hold, suppress(FileNotFoundError, msgspec.DecodeError):
            hold.enter_context(_locked(folder, alone=False))
            manifest = msgspec.msgpack.decode((folder / _MANIFEST).read_bytes(), type=_Manifest)
            products = {name: _summary(folder / name) for name in manifest.products}
            if _Manifest(products, _stamps(manifest.system_files)) == manifest:
                os.utime(folder)
                holds.push(hold.pop_all())
                return CacheEntry(folder, list(manifest.system_files))
        return None

    def may_have(self, key: str) -> bool:
        """Quicker than `find`, since it does not check the entry."""
        return (self.folder / key).exists()

    def fetch(self, key: str, target: Path) -> bool:
        """Put the product with the name of `target` there, where it outlives the cache."""
        with ExitStack() as hold, suppress(FileNotFoundError):
            if entry := self.find(key, hold):
                try:
                    target.hardlink_to(entry.folder / target.name)
                except OSError:  # Another file system.
                    shutil.copy(entry.folder / target.name, target)
                return True
        return False

    def store(self, key: str, products: Iterable[Path], system_files: Iterable[str] = ()) -> None:
        with suppress(OSError):
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._store(key, products, system_files)

    def _store(self, key: str, products: Iterable[Path], system_files: Iterable[str]) -> None:
        draft = Path(tempfile.mkdtemp(prefix="draft-", dir=self.folder))
        try:
            summaries = {path.name: _summary(Path(shutil.copy(path, draft))) for path in products}
            manifest = _Manifest(summaries, _stamps(system_files))
            (draft / _MANIFEST).write_bytes(msgspec.msgpack.encode(manifest))
            self._publish(draft, self.folder / key)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
        with (self.folder / "tally").open("ab") as tally:
            tally.write(b"." * (sum(size for size, _ in summaries.values()) // _TALLY_UNIT + 1))

    def remembered(self, key: str, kind: type[T]) -> T | None:
        with ExitStack() as hold, suppress(FileNotFoundError, msgspec.DecodeError):
            if entry := self.find(key, hold):
                return msgspec.msgpack.decode((entry.folder / _VALUE).read_bytes(), type=kind)
        return None

    def remember(self, key: str, value: object, system_files: Iterable[str] = ()) -> None:
        with suppress(OSError, UnicodeError), tempfile.TemporaryDirectory() as folder:
            Path(folder, _VALUE).write_bytes(msgspec.msgpack.encode(value))
            self.store(key, [Path(folder, _VALUE)], system_files)

    def is_wanted_often(self, key: str) -> bool:
        """Note one more wish for something that only pays off if it is used several times."""
        folder = self.folder / f"wishes-{key}"
        with suppress(OSError):
            folder.mkdir(exist_ok=True)
            with (folder / "count").open("ab") as count:
                count.write(b".")
                return count.tell() >= _WISHES_NEEDED
        return False

    def prune(self) -> None:
        """Once enough has been added, drop the entries that were used longest ago."""
        with suppress(FileNotFoundError):
            if (self.folder / "tally").stat().st_size * _TALLY_UNIT > self._limit / 10:
                (self.folder / "tally").unlink()
                self._shrink(self._limit * 9 // 10)

    def _publish(self, draft: Path, folder: Path) -> None:
        with suppress(OSError):  # Another process got there first, with the same content.
            if folder.exists():
                self._discard(folder)
            draft.rename(folder)

    def _discard(self, folder: Path) -> bool:
        try:
            with _locked(folder, alone=True):
                doomed = folder.rename(self.folder / f"draft-{os.urandom(8).hex()}")
        except (BlockingIOError, FileNotFoundError):
            return False
        shutil.rmtree(doomed, ignore_errors=True)
        return True

    def _shrink(self, target: int) -> None:
        entries = []
        for folder in self.folder.iterdir():
            with suppress(FileNotFoundError, NotADirectoryError):
                used = folder.stat().st_mtime
                if not folder.name.startswith("draft-"):
                    size = sum(file.stat().st_blocks * 512 for file in (folder, *folder.iterdir()))
                    entries.append((used, size, folder))
                elif used < time.time() - _ABANDONED_SECONDS:
                    shutil.rmtree(folder, ignore_errors=True)
        total = sum(size for _, size, _ in entries)
        for _, size, folder in sorted(entries):
            if total > target and self._discard(folder):
                total -= size


def _default_limit_mb(folder: Path) -> int:
    with suppress(OSError):
        share = (shutil.disk_usage(folder).free >> 20) // 4
        return min(max(share, _LEAST_DEFAULT_MB), _MOST_DEFAULT_MB)
    return _LEAST_DEFAULT_MB


@contextmanager
def _locked(folder: Path, *, alone: bool) -> Iterator[None]:
    import fcntl  # Windows has none, and imports this module to grade on a cluster.

    how = fcntl.LOCK_EX | fcntl.LOCK_NB if alone else fcntl.LOCK_SH
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(descriptor, how)
        if not os.path.samestat(os.fstat(descriptor), folder.stat()):
            raise FileNotFoundError(folder)  # It was replaced while this waited.
        yield
    finally:
        os.close(descriptor)


def _summary(path: Path) -> tuple[int, int]:
    size = path.stat().st_size
    return size, zlib.crc32(path.read_bytes()) if size <= _LARGEST_SUMMED else 0


def file_stamp(path: str) -> tuple[int, int, int] | None:
    """Changes whenever the content does: no program can set a file's ctime."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _stamps(paths: Iterable[str]) -> dict[str, tuple[int, int, int] | None]:
    return {path: file_stamp(path) for path in paths}
