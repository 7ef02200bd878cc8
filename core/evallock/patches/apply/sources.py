"""The sources, as a reply's edits so far have left them."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import PurePosixPath

from evallock.cpp.lexer import is_code
from evallock.patches.apply.drafts import (
    FileDraft,
    PlacedHunks,
    as_whole_lines,
    patched_exactly,
    plain,
)
from evallock.patches.apply.outlines import Outline
from evallock.patches.apply.whole_files import SourceBlock, choose_version
from evallock.patches.edits import Ambiguous, BadPatch, FileEdit, ReplyHunk
from evallock.patches.paths import EditableFiles

_NO_TARGET = "The edit does not say which file it is for."


class EditedSources:
    """With `is_exact`, it takes the edits of a git diff, and sees every byte of a file."""

    def __init__(self, scope: EditableFiles, repairs: list[str], *, is_exact: bool) -> None:
        self.repairs = list(repairs)
        # The files that something other than a diff has changed.
        self.not_by_diff: set[str] = set()
        self._scope = scope
        self._is_exact = is_exact
        self._drafts: dict[str, FileDraft | None] = {}
        self._unchanged: dict[str, FileDraft | None] = {}
        self._hunks: defaultdict[str, list[ReplyHunk]] = defaultdict(list)

    def changed_files(self) -> dict[str, str | None]:
        texts = {path: self._saved(path, draft) for path, draft in self._drafts.items()}
        changed = {path: text for path, text in texts.items() if text != self._scope.text(path)}
        order = [path for path in self._scope.paths if path in changed]
        return {path: changed[path] for path in (*order, *changed)}

    def draft(self, path: str) -> FileDraft | None:
        """A changed file, unless it is deleted."""
        return self._drafts[path]

    def check_new_paths(self) -> None:
        """No file system holds a file and a folder under one name."""
        written = {path for path, draft in self._drafts.items() if draft}
        new = [path for path in written if path not in self._scope.paths]
        files = written | (self._scope.paths.keys() - self._drafts.keys()) if new else set()
        for path in sorted(new):
            folders = set(map(str, PurePosixPath(path).parents[:-1]))
            others = folders - self._drafts.keys()
            is_folder = any(file.startswith(f"{path}/") for file in files)
            if is_folder or folders & files or any(map(self._scope.exists, others)):
                raise BadPatch(f"The patch creates {path}, where a file or a folder is in the way.")

    def make(self, edit: FileEdit) -> None:
        """Make an edit to the one source that it can mean and that it fits."""
        results, refusals = {}, []
        for path in self._scope.targets(edit):
            try:
                results[path] = self._result(edit, path)
            except BadPatch as refusal:
                refusals.append(refusal)
        if not results:
            raise max(refusals, key=_likelihood, default=BadPatch(_NO_TARGET, edit.line))
        if len(results) > 1 or any(isinstance(x, Ambiguous) for x in refusals):
            raise BadPatch("The edit fits several sources. It must name its file.", edit.line)
        [(path, change)] = results.items()
        # In a git diff, another file may already have taken the old name.
        if edit.action == "rename" and not (self._is_exact and self._origin(edit) in self._drafts):
            self._drafts[self._origin(edit)] = None
        is_replaced = edit.action == "create" and self._scope.text(path) is not None
        if edit.action in ("search", "write") or (is_replaced and not self._is_exact):
            self.not_by_diff.add(path)
        self._drafts[path] = change.make()
        self._hunks[path] += edit.hunks
        self.repairs += [*_path_repairs(edit, path), *change.repairs]

    def take_whole_files(self, source_blocks: list[SourceBlock]) -> None:
        self._take_versions(source_blocks)
        edited = self.changed_files()
        # A file that only loses definitions is no quote if the other edits move or undeclare them.
        quotes = [x for x in source_blocks if x.is_quote and not x.flaw and x.path not in edited]
        for block in quotes:
            lost = self._redeclared({block.path: block.outline.text})
            if lost and lost <= self._redeclared(edited):
                self._take(block)

    def _redeclared(self, files: Mapping[str, str | None]) -> set[str]:
        pairs = ((self._scope.text(path) or "", text or "") for path, text in files.items())
        changed = (Outline(old).declared ^ Outline(new).declared for old, new in pairs)
        return {name.rstrip("{;") for names in changed for name in names}

    def _take_versions(self, source_blocks: list[SourceBlock]) -> None:
        edited = self.changed_files()
        for path in dict.fromkeys(block.path for block in source_blocks):
            shown = [block for block in source_blocks if block.path == path]
            if edited or any(not x.is_quote and not x.flaw for x in source_blocks):
                shown = [x for x in shown if not x.is_quote]
            if path in edited:
                _check_agreement(shown, f"{self._scope.text(path) or ''}\n{edited[path] or ''}")
            elif version := choose_version(shown):
                self._take(version)

    def _take(self, block: SourceBlock) -> None:
        self._drafts[block.path] = block.draft
        self.not_by_diff.add(block.path)
        line = block.lines[0].number
        self.repairs.append(f"line {line}: took the code as the whole of {block.path}")

    def _original(self, path: str) -> FileDraft | None:
        text = self._scope.text(path)
        return None if text is None else FileDraft.of(text if self._is_exact else plain(text))

    def _draft(self, path: str) -> FileDraft | None:
        if path in self._drafts:
            return self._drafts[path]
        if path not in self._unchanged:
            self._unchanged[path] = self._original(path)
        return self._unchanged[path]

    def _saved(self, path: str, draft: FileDraft | None) -> str | None:
        if draft is None:
            return None
        return (draft if self._is_exact else draft.saved_like(self._scope.text(path) or "")).text

    def _origin(self, edit: FileEdit) -> str:
        origins = self._scope.meanings(edit.old_path or "")
        if len(origins) != 1:
            raise BadPatch(f"{edit.old_path} could be any of {', '.join(origins)}.", edit.line)
        return origins[0]

    def _result(self, edit: FileEdit, path: str) -> PlacedHunks:
        if edit.action == "binary":
            raise BadPatch(f"The patch changes {path} as a binary file.", edit.line)
        is_moved = edit.action in ("rename", "copy")
        if self._is_exact:
            draft = self._original(self._origin(edit)) if is_moved else self._draft(path)
            return PlacedHunks(_exact_result(edit, path, draft))
        draft = self._draft(self._origin(edit) if is_moved else path)
        if edit.action in ("create", "write"):
            change = PlacedHunks.of(FileDraft(), path, edit.hunks)
            if draft:
                _check_is_whole(edit, path, draft)
            if draft and edit.action == "create":
                repair = f"replaced {path}, which the patch calls new"
                change.repairs.append(f"line {edit.line}: {repair}")
            return change
        if draft is None and (not edit.hunks or edit.path is None or edit.hunks[0].old):
            raise BadPatch(f"The patch changes {path}, which does not exist yet.", edit.line)
        draft = draft or FileDraft()
        if edit.action == "search":
            return PlacedHunks.of(draft, path, [as_whole_lines(draft, path, edit.hunks[0])])
        if edit.action == "delete":
            rest = PlacedHunks.of(draft.copy(), path, edit.hunks).make() if edit.hunks else None
            if rest and rest.text.strip():
                raise BadPatch(f"The patch deletes {path}, but not all of its lines.", edit.line)
            return PlacedHunks(None)
        return self._changed(draft.copy() if is_moved else draft, path, edit.hunks)

    def _changed(self, draft: FileDraft, path: str, hunks: list[ReplyHunk]) -> PlacedHunks:
        try:
            return PlacedHunks.of(draft, path, hunks)
        except BadPatch:
            if not self._hunks[path]:
                raise
        # Two diffs of one file are either a series, or both written against the original.
        return PlacedHunks.of(self._original(path) or FileDraft(), path, self._hunks[path] + hunks)


def _exact_result(edit: FileEdit, path: str, draft: FileDraft | None) -> FileDraft | None:
    result = patched_exactly(draft or FileDraft(), path, edit.hunks)
    is_partial = edit.action == "delete" and edit.hunks and result.rows
    if (draft is None) != (edit.action == "create") or is_partial:
        raise BadPatch(f"The patch does not fit {path}.", edit.line)
    return None if edit.action == "delete" else result


def _check_is_whole(edit: FileEdit, path: str, replaced: FileDraft) -> None:
    old = Outline(replaced.text)
    new = Outline("\n".join(step.text for hunk in edit.hunks for step in hunk.steps))
    if is_code(path) and old.has_directives and not new.has_directives and new.fraction_of(old) < 1:
        raise BadPatch(f"The reply overwrites {path} with only a part of it.", edit.line)


def _check_agreement(source_blocks: list[SourceBlock], old_and_new: str) -> None:
    edited = Outline(old_and_new)
    for block in source_blocks:
        if not block.flaw and not block.outline.code_lines <= edited.code_lines:
            message = f"The reply edits {block.path}, and also gives a different version of it."
            raise BadPatch(message, block.lines[0].number)


def _path_repairs(edit: FileEdit, path: str) -> list[str]:
    if edit.path is None:
        return [f"line {edit.line}: took the edit to be for {path}, the one source that it fits"]
    names = [edit.path.removeprefix("./")]
    if edit.old_path or edit.action in ("create", "delete"):
        # `diff -ru old new` puts a folder of its own before each path.
        names += [edit.old_path or "", edit.path.partition("/")[2]]
    return [] if path in names else [f"read the path {edit.path} as {path}"]


def _likelihood(refusal: BadPatch) -> tuple[bool, int]:
    """Of the sources that an edit failed on, one with some text to show is the likely target."""
    return isinstance(refusal, Ambiguous), len(str(refusal))
