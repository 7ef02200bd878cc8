"""Applies a reply's edits to the sources: all of them, or none."""

from collections import defaultdict
from collections.abc import Callable, Mapping

from msgspec import Struct

from evallock.patches.drafts import Draft, patched, widened
from evallock.patches.edits import Ambiguous, BadPatch, Edit, Hunk, squeeze
from evallock.patches.listings import Listing, choose_version, find_listings
from evallock.patches.outlines import Outline
from evallock.patches.paths import Scope
from evallock.patches.reply import read_reply

_FEW_CHARACTERS = 8
_NO_EDIT = (
    "The reply holds no edit: no diff, SEARCH/REPLACE block, Begin Patch envelope or whole file."
)


class Applied(Struct, frozen=True):
    # Only the files whose text changed. None is a deleted file.
    files: dict[str, str | None]
    repairs: tuple[str, ...]
    # Path, then line of the patched file, to the line of the reply that wrote or quoted it.
    origins: dict[str, dict[int, int]]


def apply_reply(
    reply: str,
    sources: Mapping[str, str | None],
    *,
    exists: Callable[[str], bool] = lambda path: False,
    strict: bool = False,
) -> Applied:
    """Patch `sources`, where None is a file that may be created. `exists` knows the other files.

    Raises OutsideSources, or else BadPatch. With `strict`, needing any repair is a BadPatch.
    """
    reading = read_reply(reply, filter(None, sources.values()))
    scope = Scope(sources, exists)
    for edit in reading.edits:
        scope.targets(edit)
    listings = list(find_listings(reading.listings, sources, scope))
    if reading.problems:
        raise reading.problems[0]

    tree = _Tree(sources, scope, reading.repairs)
    for edit in _without_repeats(reading.edits, listings, tree.repairs):
        tree.make(edit)
    tree.take_whole_files(listings)
    files = tree.changed_files()
    if not files:
        flaws = [x.flaw for x in listings if x.flaw and not x.is_quote and not reading.edits]
        nothing = "The patch changes nothing." if reading.edits or listings else _NO_EDIT
        raise flaws[0] if flaws else BadPatch(nothing)
    repairs = tuple(dict.fromkeys(tree.repairs))
    if strict and repairs:
        raise BadPatch(
            f"The patch is not a well-formed diff. Repairs needed: {'; '.join(repairs)}."
        )
    origins = {path: draft.origins for path in files if (draft := tree.drafts[path])}
    return Applied(files, repairs, origins)


def _without_repeats(edits: list[Edit], listings: list[Listing], repairs: list[str]) -> list[Edit]:
    """A chat reply may show an edit twice, or show a few of its lines to explain it."""
    kept: list[Edit] = []
    first_block: dict[object, int] = {}
    named = {change for edit in edits if not _is_bare(edit) for change in _changes(edit)}
    whole = [x.outline for x in listings if not x.flaw and not x.is_quote]
    for edit in edits:
        hunks = [(x.start, x.headings, *(step[:2] for step in x.steps)) for x in edit.hunks]
        is_repeat = (
            first_block.setdefault((edit.path, edit.action, *hunks), edit.block) != edit.block
        )
        is_excerpt = edit.path is None and (
            (_is_bare(edit) and _is_part_of(edit, named))
            or any(_is_shown_by(edit, outline) for outline in whole)
        )
        if is_repeat or is_excerpt:
            repairs.append(f"line {edit.line}: left out an edit that the reply gives twice")
        else:
            kept.append(edit)
    return kept


def _changes(edit: Edit) -> set[tuple[str, str]]:
    return {(step.mark, squeeze(step.text)) for hunk in edit.hunks for step in hunk.changes}


def _is_part_of(edit: Edit, changes: set[tuple[str, str]]) -> bool:
    texts = {sign: "\n".join(text for mark, text in changes if mark == sign) for sign in "+-"}
    others = _changes(edit) - changes
    # Part of a line must still say enough to be told from a new edit.
    return all(len(text) > _FEW_CHARACTERS and text in texts[mark] for mark, text in others)


def _is_bare(edit: Edit) -> bool:
    """Whether it is only marked lines, with no word of where they go."""
    is_placed = any(hunk.start is not None or hunk.headings for hunk in edit.hunks)
    return edit.path is None and edit.action == "change" and not is_placed


def _is_shown_by(edit: Edit, outline: Outline) -> bool:
    added = [step.text for hunk in edit.hunks for step in hunk.changes if step.mark == "+"]
    return bool(added) and Outline("\n".join(added)).code_lines <= outline.code_lines


class _Tree:
    """The sources, as the edits so far have left them."""

    def __init__(self, sources: Mapping[str, str | None], scope: Scope, repairs: list[str]) -> None:
        self.drafts = {path: None if x is None else Draft.of(x) for path, x in sources.items()}
        self.repairs = list(repairs)
        self._sources = sources
        self._scope = scope
        self._hunks: defaultdict[str, list[Hunk]] = defaultdict(list)

    def changed_files(self) -> dict[str, str | None]:
        texts = {path: None if draft is None else draft.text for path, draft in self.drafts.items()}
        return {path: text for path, text in texts.items() if text != self._sources[path]}

    def make(self, edit: Edit) -> None:
        """Make an edit to the one source that it can mean and that it fits."""
        results, refusals = {}, []
        for path in self._scope.targets(edit):
            try:
                results[path] = self._result(edit, path)
            except BadPatch as refusal:
                refusals.append(refusal)
        if not results:
            raise max(refusals, key=_helpfulness, default=BadPatch("The case has no sources."))
        if len(results) > 1 or any(isinstance(x, Ambiguous) for x in refusals):
            raise BadPatch("The edit fits several sources. It must name its file.", edit.line)
        [(path, (draft, repairs))] = results.items()
        if edit.action == "rename":
            self.drafts[self._origin(edit)] = None
        self.drafts[path] = draft
        self._hunks[path] += edit.hunks
        self.repairs += [*_path_repairs(edit, path), *repairs]

    def take_whole_files(self, listings: list[Listing]) -> None:
        edited = self.changed_files()
        for path in dict.fromkeys(listing.path for listing in listings):
            shown = [listing for listing in listings if listing.path == path]
            if edited or any(not x.is_quote and not x.flaw for x in listings):
                shown = [x for x in shown if not x.is_quote]
            if path in edited:
                _check_agreement(shown, f"{self._sources[path] or ''}\n{edited[path] or ''}")
            elif version := choose_version(shown):
                self.drafts[path] = version.draft
                line = version.lines[0].number
                self.repairs.append(f"line {line}: took the code as the whole of {path}")

    def _origin(self, edit: Edit) -> str:
        origins = self._scope.meanings(edit.old_path or "")
        if len(origins) != 1:
            raise BadPatch(f"{edit.old_path} could be any of {', '.join(origins)}.", edit.line)
        return origins[0]

    def _result(self, edit: Edit, path: str) -> tuple[Draft | None, list[str]]:
        if edit.action == "binary":
            raise BadPatch(f"The patch changes {path} as a binary file.", edit.line)
        draft = self.drafts[self._origin(edit) if edit.action in ("rename", "copy") else path]
        if edit.action == "create":
            return _created(edit, path, replaces=draft is not None)
        if draft is None and (not edit.hunks or edit.path is None or edit.hunks[0].old):
            raise BadPatch(f"The patch changes {path}, which does not exist yet.", edit.line)
        draft = draft or Draft()
        if edit.action == "search":
            return patched(draft, path, [widened(draft, edit.hunks[0])])
        if edit.action == "delete":
            if edit.hunks and patched(draft, path, edit.hunks)[0].text.strip():
                raise BadPatch(f"The patch deletes {path}, but not all of its lines.", edit.line)
            return None, []
        return self._changed(draft, path, edit.hunks)

    def _changed(self, draft: Draft, path: str, hunks: list[Hunk]) -> tuple[Draft, list[str]]:
        try:
            return patched(draft, path, hunks)
        except BadPatch:
            if not self._hunks[path]:
                raise
        # Two diffs of one file are either a series, or both written against the original.
        return patched(Draft.of(self._sources[path] or ""), path, self._hunks[path] + hunks)


def _created(edit: Edit, path: str, *, replaces: bool) -> tuple[Draft, list[str]]:
    draft, repairs = patched(Draft(), path, edit.hunks)
    if replaces:
        if line := Outline(draft.text).elision(Outline("")):
            raise BadPatch(f"The reply leaves out part of {path}.", draft.origins[line])
        repairs.append(f"line {edit.line}: replaced {path}, which the patch calls new")
    return draft, repairs


def _check_agreement(listings: list[Listing], old_and_new: str) -> None:
    edited = Outline(old_and_new)
    for listing in listings:
        if not listing.flaw and not listing.outline.code_lines <= edited.code_lines:
            message = f"The reply edits {listing.path}, and also gives a different version of it."
            raise BadPatch(message, listing.lines[0].number)


def _path_repairs(edit: Edit, path: str) -> list[str]:
    if edit.path is None:
        return [f"line {edit.line}: took the edit to be for {path}, the one source that it fits"]
    names = [edit.path.removeprefix("./")]
    if edit.old_path or edit.action in ("create", "delete"):
        # `diff -ru old new` puts a folder of its own before each path.
        names += [edit.old_path or "", edit.path.partition("/")[2]]
    return [] if path in names else [f"read the path {edit.path} as {path}"]


def _helpfulness(refusal: BadPatch) -> tuple[bool, int]:
    """Of the sources that an edit failed on, one with some text to show is the likely target."""
    return isinstance(refusal, Ambiguous), len(str(refusal))
