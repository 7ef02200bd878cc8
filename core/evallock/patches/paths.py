"""Which source a path in a reply stands for."""

import posixpath
import re
from collections.abc import Callable, Mapping

from msgspec import Struct

from evallock.patches.edits import Edit, OutsideSources

_SIDE = re.compile(r"^(?:[ab]/|/?path/to/)")
_BACKUP = re.compile(r"(?:\.(?:orig|original|old|bak|new|fixed|modified)|~)$")


def without_side(path: str) -> str:
    return _SIDE.sub("", _normal(path))


def may_mean(named: str, source: str) -> bool:
    """Whether a path could stand for a source, given missing or extra leading folders."""
    named = _BACKUP.sub("", without_side(named))
    if _escapes(named):
        return False
    return f"/{named}".endswith(f"/{source}") or source.endswith(f"/{named.lstrip('/')}")


class Scope(Struct, frozen=True):
    """The files that a patch may change, among the others of a project."""

    sources: Mapping[str, str | None]
    exists: Callable[[str], bool]

    def meanings(self, named: str) -> list[str]:
        """The sources that a path could be. A path that is some other file is none of them."""
        if nearest := self._nearest_file(named):
            return [nearest] if nearest in self.sources else []
        return [source for source in self.sources if may_mean(named, source)]

    def is_other_file(self, named: str) -> bool:
        nearest = self._nearest_file(named)
        return _escapes(_normal(named)) or (nearest is not None and nearest not in self.sources)

    def targets(self, edit: Edit) -> list[str]:
        """The sources that an edit could be for. There is at least one, if there is any source."""
        if edit.path is None:
            return list(self.sources)
        if edit.action == "link":
            raise OutsideSources(f"The patch makes {edit.path} a link.", edit.line)
        names = [edit.path, *filter(None, [edit.old_path])]
        if edit.action in ("rename", "copy"):
            strangers = [name for name in names if not self.meanings(name)]
        else:
            # `diff -u` compares a file with a copy of it, which may be on either side.
            names = [_BACKUP.sub("", name) if edit.old_path else name for name in names]
            strangers = [name for name in names if self.is_other_file(name)]
        found = next(filter(None, map(self.meanings, names)), [])
        if edit.action == "create":
            # A new file elsewhere is just that, even if it has the name of an existing source.
            found = [path for path in found if path == edit.path or not self.sources[path]]
        if strangers or not found:
            raise self.outside((strangers or names)[0], edit.line)
        return found

    def outside(self, named: str, line: int) -> OutsideSources:
        allowed = ", ".join(self.sources)
        return OutsideSources(f"The patch touches {named}. It may change only {allowed}.", line)

    def _nearest_file(self, named: str) -> str | None:
        """The project's file that is left when the fewest leading folders are dropped."""
        path = _normal(named)
        if _escapes(path):
            return None
        parts = path.strip("/").split("/")[-64:]
        tails = ("/".join(parts[index:]) for index in range(len(parts)))
        return next((tail for tail in tails if tail in self.sources or self.exists(tail)), None)


def _normal(path: str) -> str:
    path = path.replace("\\", "/")
    return posixpath.normpath(path[2:] if path.startswith(("a/../", "b/../")) else path)


def _escapes(path: str) -> bool:
    return path.partition("/")[0] == ".." or "\0" in path or not path.strip("./")
