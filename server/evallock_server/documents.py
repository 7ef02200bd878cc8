"""The editor's open buffers, and the URIs that name files."""

import os
import re
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import unquote, urlsplit

from evallock.editing.buffers import Buffer


def path_of(uri: str) -> Path | None:
    """None for a buffer that is no file, such as an untitled one."""
    parts = urlsplit(uri)
    if parts.scheme != "file" or "%00" in parts.path:
        return None
    path = unquote(parts.path, errors="surrogateescape")
    if sys.platform == "win32":
        if drive := re.match(r"/([A-Za-z]):", path):  # VS Code writes `/c%3A/`, and others `/C:/`.
            path = f"{drive[1].upper()}:{path[3:] or '/'}"
        elif parts.netloc not in ("", "localhost"):
            path = f"//{unquote(parts.netloc)}{path}"
    return Path(os.path.abspath(path))


def canonical(uri: str) -> str:
    """Editors disagree on which characters of a path to escape."""
    path = path_of(uri)
    return uri if path is None else path.as_uri()


@dataclass(frozen=True)
class OpenDocument:
    # As the editor spells it.
    uri: str
    path: Path | None
    language: str
    version: int
    text: str
    buffer: Buffer


class Documents:
    def __init__(self) -> None:
        self._open: dict[str, OpenDocument] = {}

    def open(self, uri: str, language: str, version: int, text: str) -> OpenDocument:
        path = path_of(uri)
        buffer = Buffer.opened(path, text.encode(errors="replace"))
        self._open[canonical(uri)] = document = OpenDocument(
            uri, path, language, version, text, buffer
        )
        return document

    def edit(self, old: OpenDocument, version: int, text: str) -> None:
        buffer = old.buffer.edited(old.path, text.encode(errors="replace"))
        self._open[canonical(old.uri)] = replace(old, version=version, text=text, buffer=buffer)

    def save(self, old: OpenDocument) -> None:
        self._open[canonical(old.uri)] = replace(old, buffer=old.buffer.saved(old.path))

    def remove(self, uri: str) -> None:
        self._open.pop(canonical(uri), None)

    def get(self, uri: str) -> OpenDocument | None:
        return self._open.get(canonical(uri))

    def spelling(self, uri: str) -> str:
        document = self.get(uri)
        return uri if document is None else document.uri

    def paths(self) -> list[Path]:
        return [document.path for document in self._open.values() if document.path]

    def buffers_below(self, root: Path) -> dict[str, Buffer]:
        return {
            document.path.relative_to(root).as_posix(): document.buffer
            for document in self._open.values()
            if document.path and document.path.is_relative_to(root)
        }
