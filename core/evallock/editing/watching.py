"""A working tree that can tell whether the disk has changed since it was read."""

import os
import stat
import time
from pathlib import Path

from evallock.project import WorkingTree
from evallock.project.snapshot import Content, Listing
from evallock.text import encode

Stamp = tuple[int, ...]

_ABSENT: Stamp = ()
# Within one tick of a file system's clock, a second write leaves the same stamp.
_COARSEST_TICK_NS = 2 * 10**9


class WatchedTree(WorkingTree):
    """Other threads may go on reading while one thread calls `refreshed`."""

    def __init__(self, root: Path) -> None:
        super().__init__(root)
        self._file_stamps: dict[str, Stamp | None] = {}
        self._folder_stamps: dict[str, Stamp | None] = {}

    def file(self, path: str) -> Content | None:
        if path not in self._file_stamps:
            self._file_stamps[path] = self._stamp(path)
        return super().file(path)

    def listing(self, folder: str) -> Listing:
        if folder not in self._folder_stamps:
            self._folder_stamps[folder] = self._stamp(folder)
        return super().listing(folder)

    def refreshed(self) -> "WatchedTree":
        """This tree if all that it has read still holds, or else one that re-read the rest."""
        files, folders = self._file_stamps.copy(), self._folder_stamps.copy()
        touched_files, touched_folders = self._touched(files), self._touched(folders)
        fresh = WatchedTree(self.root)
        if all(self._same_file(fresh, path) for path in touched_files) and all(
            fresh.listing(folder) == self.listing(folder) for folder in touched_folders
        ):
            self._file_stamps.update(fresh._file_stamps)
            self._folder_stamps.update(fresh._folder_stamps)
            return self
        for path in (files.keys() - touched_files) & self._contents.copy().keys():
            fresh._file_stamps[path], fresh._contents[path] = files[path], self._contents[path]
        for folder in (folders.keys() - touched_folders) & self._listings.copy().keys():
            fresh._folder_stamps[folder] = folders[folder]
            fresh._listings[folder] = self._listings[folder]
        return fresh

    def _touched(self, stamps: dict[str, Stamp | None]) -> set[str]:
        return {path for path, old in stamps.items() if old is None or old != self._stamp(path)}

    def _same_file(self, other: "WatchedTree", path: str) -> bool:
        # An unreadable file has no content, like an absent one, but is never kept.
        new, old = other.content(path), self._contents.get(path)
        same_content = (new and new.raw) == (old and old.raw)
        return same_content and (path in other._contents) == (path in self._contents)

    def _stamp(self, path: str) -> Stamp | None:
        """None where only the content can tell: for a link, or a file that is very new."""
        try:
            status = os.lstat(self._prefix + encode(path))
        except (OSError, ValueError):
            return _ABSENT
        if stat.S_ISLNK(status.st_mode):
            return None
        # On Windows, the first of these is when the file was created.
        times = status.st_ctime_ns, status.st_mtime_ns
        if any(abs(time.time_ns() - then) < _COARSEST_TICK_NS for then in times):
            return None
        return *times, status.st_size, status.st_ino
