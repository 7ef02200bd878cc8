"""What was read from a snapshot, so that a later one can be shown to give the same answers."""

import hashlib
from collections.abc import Iterable

from msgspec import Struct

from evallock.project.snapshot import Listing, Snapshot, Unreadable
from evallock.text import encode


class Reads(Struct, frozen=True):
    """Every path and folder that was asked for, present or not, and one hash of the answers."""

    paths: list[str]
    folders: list[str]
    fingerprint: str

    def hold_in(self, snapshot: Snapshot) -> bool:
        return _fingerprint(snapshot, self.paths, self.folders) == self.fingerprint


class Recording(Snapshot):
    """Reads each file of another snapshot once, so an edit midway cannot blur the record."""

    def __init__(self, base: Snapshot) -> None:
        super().__init__(base.root)
        self._base = base
        self._answers: dict[str, bytes | Unreadable | None] = {}

    def raw(self, path: str) -> bytes | None:
        if path not in self._answers:
            try:
                self._answers[path] = self._base.raw(path)
            except Unreadable as error:
                self._answers[path] = error
        answer = self._answers[path]
        if isinstance(answer, Unreadable):
            raise answer
        return answer

    def object_id(self, path: str) -> str | None:
        return self._base.object_id(path)

    def prefetch(self, paths: Iterable[str]) -> None:
        self._base.prefetch(paths)

    def reads(self) -> Reads:
        paths, folders = list(self._answers), list(self._listings)
        return Reads(paths, folders, _fingerprint(self, paths, folders))

    def _list(self, folder: str) -> Listing:
        return self._base.listing(folder)


def _fingerprint(snapshot: Snapshot, paths: list[str], folders: list[str]) -> str:
    hasher = hashlib.sha256()
    for path in paths:
        kind, answer = _answer(snapshot, path)
        hasher.update(b"%s %d:%s" % (kind, len(answer), answer))
    for folder in folders:
        hasher.update(ascii([sorted(names) for names in snapshot.listing(folder)]).encode())
    return hasher.hexdigest()


def _answer(snapshot: Snapshot, path: str) -> tuple[bytes, bytes]:
    if object_id := snapshot.object_id(path):
        return b"object", object_id.encode()
    try:
        content = snapshot.raw(path)
    except Unreadable as error:
        return b"unreadable", encode(error.why)
    return (b"absent", b"") if content is None else (b"file", content)
