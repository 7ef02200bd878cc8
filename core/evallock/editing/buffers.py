"""An editor's text of a file, and how it relates to the file on the disk."""

import os
import stat
from pathlib import Path
from typing import NamedTuple

from evallock.project.snapshot import MAX_FILE_BYTES
from evallock.text import normalize


class Buffer(NamedTuple):
    content: bytes
    # Whether the file existed when the buffer was last opened, edited or saved.
    had_file: bool
    # The file as the editor last read or wrote it, and its size and time then.
    base: bytes | None = None
    stamp: tuple[int, int] | None = None

    @classmethod
    def opened(cls, file: Path | None, content: bytes) -> "Buffer":
        stamp = _stamp(file)
        return cls(content, stamp is not None, _read(file, stamp), stamp)

    def edited(self, file: Path | None, content: bytes) -> "Buffer":
        """An editor that reloads a file reports that as an edit, and some report no save."""
        stamp = _stamp(file)
        if stamp != self.stamp:
            on_disk = _read(file, stamp)
            if on_disk in (normalize(content), normalize(self.content), self.base):
                return Buffer(content, stamp is not None, on_disk, stamp)
        return self._replace(content=content, had_file=stamp is not None)

    def saved(self, file: Path | None) -> "Buffer":
        # The disk may have changed again since the save, so it does not tell what was written.
        return Buffer(self.content, _stamp(file) is not None, normalize(self.content))

    def has_edits(self, saved: bytes | None) -> bool:
        """Whether it is more than an editor's reading of the file, as that is now or was then."""
        if saved is None:
            return not self.had_file  # Editors keep the buffer of a deleted file open.
        shown = normalize(self.content)
        return not any(_reads_as(text, shown) for text in (saved, self.base) if text is not None)

    def is_outdated(self, saved: bytes | None) -> bool:
        """Whether the file has changed behind the editor, as in a switch of branch."""
        if saved is None or self.base is None:
            return False
        return not _reads_as(saved, self.base) and not _reads_as(saved, normalize(self.content))


def _reads_as(saved: bytes, shown: bytes) -> bool:
    if shown == saved or (saved, shown) == (b"", b"\n"):
        return True
    # Where the file is not UTF-8, the buffer does not tell what a save would write.
    is_utf8 = saved.decode(errors="replace").encode() == saved
    return not is_utf8 or shown.replace(b"\r", b"\n") == saved.replace(b"\r", b"\n")


def _stamp(file: Path | None) -> tuple[int, int] | None:
    try:
        status = os.stat(file or "")
    except (OSError, ValueError):
        return None
    return (status.st_size, status.st_mtime_ns) if stat.S_ISREG(status.st_mode) else None


def _read(file: Path | None, stamp: tuple[int, int] | None) -> bytes | None:
    if file is None or stamp is None or stamp[0] > MAX_FILE_BYTES:
        return None
    try:
        return normalize(file.read_bytes())
    except OSError:
        return None
