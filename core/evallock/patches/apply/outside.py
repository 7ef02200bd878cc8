"""What becomes of an edit outside the sources: it is refused as tampering, or dropped."""

from itertools import pairwise

from evallock.patches.edits import BadPatch, FileEdit, OutsideSources, ParsedReply, Unread
from evallock.patches.paths import EditableFiles


class OutsideEdits:
    def __init__(self, scope: EditableFiles, *, drop: bool) -> None:
        self.dropped: dict[str, None] = {}
        self._scope = scope
        self._drop = drop

    def add(self, path: str, line: int) -> None:
        if not self._drop:
            raise self._scope.outside(path, line)
        self.dropped[path] = None

    def kept(self, edits: list[FileEdit], *, is_exact: bool) -> list[FileEdit]:
        """The edits to the sources."""
        if self._drop:
            return [kept for edit in edits if (kept := self._kept(edit, is_exact))]
        for edit in edits:
            self._scope.targets(edit)
        return edits

    def kept_unread(self, unread: list[Unread]) -> list[Unread]:
        """Those that may change a source. A command is free to make scratch files."""
        kept = []
        for each in unread:
            if each.path is None or self._scope.meanings(each.path):
                kept.append(each)
            elif each.is_sure or (".." not in each.path and self._scope.is_other_file(each.path)):
                self.add(each.path, each.line)
        return kept

    def without_dropped_files(self, reply: str, diff: ParsedReply) -> str:
        """A git diff with blank lines for them, so that nothing in them is taken for an edit."""
        if not self._drop:
            return reply
        lines = reply.split("\n")
        spans = pairwise([*(edit.line - 1 for edit in diff.edits), len(lines)])
        for edit, (start, end) in zip(diff.edits, spans, strict=True):
            if not self._kept(edit, is_exact=True):
                lines[start:end] = [""] * (end - start)
        return "\n".join(lines)

    def _kept(self, edit: FileEdit, is_exact: bool) -> FileEdit | None:
        if edit.path is None or self._is_inside(edit, edit.path, is_exact):
            return edit
        origin = edit.old_path if edit.action in ("rename", "copy") else None
        is_from_source = origin is not None and bool(self._scope.meanings(origin))
        if origin and not is_from_source and self._scope.allows(edit.path):
            message = f"The patch makes {edit.path} from {origin}, which is not a source."
            raise BadPatch(f"{message} Make the diff with --no-renames.", edit.line)
        self.add(edit.path, edit.line)
        if origin and edit.action == "rename":
            if is_from_source:
                return FileEdit(edit.line, origin, action="delete", block=edit.block)
            self.add(origin, edit.line)
        return None

    def _is_inside(self, edit: FileEdit, path: str, is_exact: bool) -> bool:
        if edit.action == "mode" and not edit.hunks:
            return False
        if (
            is_exact
            and edit.action in ("create", "rename", "copy")
            and not self._scope.allows(path)
        ):
            return False
        try:
            targets = self._scope.targets(edit)
        except OutsideSources:
            return False
        # A program or an object file that was built beside the sources.
        return edit.action != "binary" or any(self._scope.text(x) is not None for x in targets)
