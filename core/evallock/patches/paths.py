"""Which source a path in a reply stands for."""

import posixpath
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property

from evallock.patches.edits import FileEdit, OutsideSources
from evallock.text import some_of
from evallock.text.patterns import lazy_pattern

_SIDE = lazy_pattern(r"^(?:[ab]/|/?path/to/)")
_BACKUP = lazy_pattern(r"(?:\.(?:orig|original|old|bak|new|fixed|modified)|~)$")
_MAX_NAME_BYTES = 255
_LISTED = 20


def without_side(path: str) -> str:
    return _SIDE.sub("", _normal(path))


def may_mean(named: str, source: str) -> bool:
    """Whether a path could stand for a source, given missing or extra leading folders."""
    named = _BACKUP.sub("", without_side(named))
    if _escapes(named):
        return False
    return f"/{named}".endswith(f"/{source}") or source.endswith(f"/{named.lstrip('/')}")


class EditableFiles:
    """The files that a patch may change, among the others of a project. Each is read on demand."""

    def __init__(
        self,
        sources: Mapping[str, str | None],
        exists: Callable[[str], bool],
        may_create: Callable[[str], bool] | None = None,
        shown: Sequence[str] | None = None,
    ) -> None:
        self.paths = dict.fromkeys(sources)
        self.shown = [x for x in (self.paths if shown is None else shown) if x in self.paths]
        self.exists = exists
        self._sources = sources
        self._may_create = may_create
        self._texts: dict[str, str | None] = {}

    def text(self, path: str) -> str | None:
        """A source as it was before the patch. None is a file that may be created."""
        if path not in self._texts:
            self._texts[path] = self._sources[path] if path in self.paths else None
        return self._texts[path]

    def meanings(self, named: str) -> list[str]:
        """The sources that a path could be. A path that is some other file is none of them."""
        nearest = self._nearest_file(named)
        if nearest in self.paths:
            return [nearest]
        name = _BACKUP.sub("", posixpath.basename(_normal(named)))
        found = [] if nearest else [x for x in self._by_name.get(name, []) if may_mean(named, x)]
        return [x for x in found if x in self.shown] or found or self._new(without_side(named))

    def is_other_file(self, named: str) -> bool:
        if _escapes(_normal(named)):
            return True
        return self._nearest_file(named) is not None and not self.meanings(named)

    def targets(self, edit: FileEdit) -> list[str]:
        """The sources that an edit could be for. Raises OutsideSources if it is for none."""
        if edit.path is None:
            return self.shown
        if edit.action == "link":
            raise OutsideSources(f"The patch makes {edit.path} a link.", edit.line)
        names = [edit.path, *filter(None, [edit.old_path])]
        if edit.action in ("rename", "copy"):
            unknown = [name for name in names if not self.meanings(name)]
        else:
            # `diff -u` compares a file with a copy of it, which may be on either side.
            names = [_BACKUP.sub("", name) if edit.old_path else name for name in names]
            unknown = [name for name in names if self.is_other_file(name)]
        found = next(filter(None, map(self.meanings, names)), [])
        if edit.action in ("create", "rename", "copy"):
            found = self._new(_normal(edit.path)) or found
        if edit.action == "create":
            # A new file elsewhere is just that, even if it has the name of an existing source.
            found = [path for path in found if path == edit.path or not self.text(path)]
        if unknown or not found:
            raise self.outside((unknown or names)[0], edit.line)
        return found

    def allows(self, path: str) -> bool:
        """Whether a patch may write to exactly this path."""
        return path in self.paths or bool(self._new(path))

    def outside(self, named: str, line: int) -> OutsideSources:
        allowed = some_of(list(self.paths), _LISTED)
        return OutsideSources(f"The patch touches {named}. It may change only {allowed}.", line)

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        paths = defaultdict(list)
        for path in self.paths:
            paths[path.rpartition("/")[2]].append(path)
        return paths

    def _new(self, path: str) -> list[str]:
        """The path, if it is a new file that a patch may create."""
        if self._may_create is None or _escapes(path) or path in self.paths:
            return []
        for part in path.split("/"):
            is_too_long = len(part.encode(errors="replace")) > _MAX_NAME_BYTES
            if is_too_long or part.lower() in ("", ".", "..", ".git"):
                return []
        return [path] if self._may_create(path) and not self.exists(path) else []

    def _nearest_file(self, named: str) -> str | None:
        """The project's file that is left when the fewest leading folders are dropped."""
        path = _normal(named)
        if _escapes(path):
            return None
        parts = path.strip("/").split("/")[-64:]
        tails = ("/".join(parts[index:]) for index in range(len(parts)))
        return next((tail for tail in tails if tail in self.paths or self.exists(tail)), None)


def _normal(path: str) -> str:
    path = path.replace("\\", "/")
    return posixpath.normpath(path[2:] if path.startswith(("a/../", "b/../")) else path)


def _escapes(path: str) -> bool:
    return path.partition("/")[0] == ".." or "\0" in path or not path.strip("./")
