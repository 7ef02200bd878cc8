"""The files on disk as a snapshot, with those that a sparse checkout leaves to git."""

import errno
import os
import stat
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from evallock.errors import EvallockError
from evallock.project.snapshot import (
    Listing,
    Snapshot,
    Unreadable,
    check_size,
    follow_links,
)
from evallock.project.sparse import left_out
from evallock.text import decode, encode

# EINVAL is what Windows says of a name that it cannot hold, such as one with a `*`.
_ABSENT = (errno.ENOENT, errno.ENOTDIR, errno.EINVAL)
_NOT_CHECKED_OUT = "is outside this sparse checkout, and needs `git sparse-checkout add`"


class WorkingTree(Snapshot):
    """Names are UTF-8 whatever the locale, as they are in cases."""

    def __init__(self, root: Path) -> None:
        super().__init__(root)
        self._prefix = os.path.join(os.fsencode(root.absolute()), b"")
        self._plain_folders = {"": True}

    def raw(self, path: str) -> bytes | None:
        try:
            place, status = self._find(path)
            if not stat.S_ISREG(status.st_mode):  # Opening a FIFO would hang.
                if stat.S_ISDIR(status.st_mode):
                    os.scandir(place).close()  # Raises for a folder that would list as empty.
                return None
            check_size(path, status.st_size)
            with open(place, "rb", buffering=0) as file:
                # One system call, where `readall` makes four, unless the size has just changed.
                content = file.read(status.st_size + 1)
                return content if len(content) == status.st_size else content + file.readall()
        except ValueError:
            return None
        except OSError as error:
            if error.errno not in _ABSENT:
                raise Unreadable(path, f"cannot be read: {error.strerror}") from error
        return self._from_git(path)

    def prefetch(self, paths: Iterable[str]) -> None:
        if self._left_out:
            with suppress(EvallockError):  # Reading each says which one git lacks.
                self._left_out.prefetch(paths)

    @cached_property
    def _left_out(self) -> Snapshot | None:
        return left_out(self.root)

    def _from_git(self, path: str) -> bytes | None:
        if self._left_out is None:
            return None
        with suppress(EvallockError):
            content = self._left_out.raw(path)
            if content is not None or not self._left_out.object_id(path):
                return content
        raise Unreadable(path, _NOT_CHECKED_OUT)

    def _find(self, path: str) -> tuple[bytes, os.stat_result]:
        # Following a path costs more than reading the file, so do it only where there is a link.
        if self._is_plain(path.rpartition("/")[0]):
            place = self._prefix + encode(path)
            if not stat.S_ISLNK((status := os.lstat(place)).st_mode):
                return place, status
        place = self._followed(path)
        return place, os.lstat(place)

    def _followed(self, path: str) -> bytes:
        if path.startswith("/") or ".." in path.split("/"):
            raise Unreadable(path, "leaves the project")
        return self._prefix + encode(follow_links(path, self._link_at))

    def _link_at(self, path: str) -> str | None:
        try:
            return decode(os.readlink(self._prefix + encode(path))).replace(os.sep, "/")
        except (OSError, ValueError):
            return None

    def _is_plain(self, folder: str) -> bool:
        if folder not in self._plain_folders:
            parent, _, name = folder.rpartition("/")
            self._plain_folders[folder] = (
                name != ".." and self._is_plain(parent) and self._link_at(folder) is None
            )
        return self._plain_folders[folder]

    def _list(self, folder: str) -> Listing:
        here = self._list_on_disk(folder)
        if self._left_out is None:
            return here
        files, folders = self._left_out.listing(folder)
        return Listing(here.files | files, here.folders | folders)

    def _list_on_disk(self, folder: str) -> Listing:
        try:
            entries = list(os.scandir(self._followed(folder)))
        except (OSError, Unreadable):  # `raw` says why, to a caller that needs the folder.
            return Listing()
        files = (decode(entry.name) for entry in entries if entry.is_file(follow_symlinks=False))
        links = (decode(entry.name) for entry in entries if entry.is_symlink())
        folders = (decode(entry.name) for entry in entries if entry.is_dir(follow_symlinks=False))
        return Listing(self._files_among(folder, links).union(files), frozenset(folders))
