"""The files on disk as a snapshot."""

import errno
import os
import stat
from pathlib import Path

from evallock.project.snapshot import (
    Listing,
    Snapshot,
    Unreadable,
    check_size,
    follow_links,
)
from evallock.text import decode, encode

# EINVAL is what Windows says of a name that it cannot hold, such as one with a `*`.
_ABSENT = (errno.ENOENT, errno.ENOTDIR, errno.EINVAL)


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
                return file.readall()
        except ValueError:
            return None
        except OSError as error:
            if error.errno in _ABSENT:
                return None
            raise Unreadable(path, f"cannot be read: {error.strerror}") from error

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
        try:
            entries = list(os.scandir(self._followed(folder)))
        except (OSError, Unreadable):  # `raw` says why, to a caller that needs the folder.
            return Listing()
        files = (decode(entry.name) for entry in entries if entry.is_file(follow_symlinks=False))
        links = (decode(entry.name) for entry in entries if entry.is_symlink())
        folders = (decode(entry.name) for entry in entries if entry.is_dir(follow_symlinks=False))
        return Listing(self._files_among(folder, links).union(files), frozenset(folders))
