"""What was read from a snapshot, so that a later one can be shown to give the same answers."""

from collections.abc import Iterable

from msgspec import Struct

from evallock.project.snapshot import Content, Listing, Snapshot, Unreadable


class Reads(Struct, frozen=True):
    """Every path and folder that was asked for, present or not, with its answer."""

    files: dict[str, str]
    folders: dict[str, Listing]

    def hold_in(self, snapshot: Snapshot) -> bool:
        return all(_answer(snapshot, path) == old for path, old in self.files.items()) and all(
            snapshot.listing(folder) == old for folder, old in self.folders.items()
        )


class Recording(Snapshot):
    def __init__(self, base: Snapshot) -> None:
        super().__init__(base.root)
        self._base = base
        self.reads = Reads({}, self._listings)

    def raw(self, path: str) -> bytes | None:
        content = self.file(path)
        return content.raw if content else None

    def file(self, path: str) -> Content | None:
        if path not in self.reads.files:
            self.reads.files[path] = _answer(self._base, path)
        return self._base.file(path)

    def prefetch(self, paths: Iterable[str]) -> None:
        self._base.prefetch(paths)

    def _list(self, folder: str) -> Listing:
        return self._base.listing(folder)


def _answer(snapshot: Snapshot, path: str) -> str:
    if object_id := snapshot.object_id(path):
        return object_id
    try:
        content = snapshot.file(path)
    except Unreadable as error:
        return error.why
    return content.raw_digest if content else ""
