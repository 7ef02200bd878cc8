"""Applies a reply's edits to the sources: all of them, or none."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Literal

from msgspec import Struct

from evallock.patches.apply.drafts import plain
from evallock.patches.apply.outside import OutsideEdits
from evallock.patches.apply.repeats import without_repeats
from evallock.patches.apply.sources import EditedSources
from evallock.patches.apply.whole_files import find_source_blocks
from evallock.patches.edits import BadPatch, Doubt, ParsedReply
from evallock.patches.paths import EditableFiles
from evallock.patches.read.captions import caption_of
from evallock.patches.read.cleaning import cleaned_versions
from evallock.patches.read.git_diffs import is_made_by_git, read_git_diff
from evallock.patches.read.reply import check_count, check_size, paths_in, read_reply
from evallock.patches.review.last_look import review, review_remainder
from evallock.verdicts import Outcome

_NO_EDIT = (
    "The reply holds no edit: no diff, SEARCH/REPLACE block, Begin Patch envelope or whole file."
)
_FORMS = "The reply must give a diff, a SEARCH/REPLACE block or the whole file."


class Applied(Struct, frozen=True):
    # Only the files whose text changed. None is a deleted file, or the old name of a renamed one.
    files: dict[str, str | None]
    repairs: tuple[str, ...]
    # Path, then line of the patched file, to the line of the reply that wrote or quoted it.
    origins: dict[str, dict[int, int]]
    # The paths of the edits that were left out for being outside the sources.
    dropped: tuple[str, ...] = ()
    doubts: tuple[Doubt, ...] = ()

    def doubt_about(self, *outcomes: Outcome) -> Doubt | None:
        """Code that the reply may have left out, if that could be why one of these failed."""
        reasons = {outcome.reason for outcome in outcomes if outcome.status == "fail"}
        fitting = (x for x in self.doubts if "build" in reasons or not x.is_about_build)
        return next(fitting, None) if reasons else None


def apply_reply(
    reply: str,
    sources: Mapping[str, str | None],
    *,
    exists: Callable[[str], bool] = lambda path: False,
    strict: bool = False,
    may_create: Callable[[str], bool] | None = None,
    outside: Literal["tamper", "drop"] = "tamper",
    shown: Sequence[str] | None = None,
    raw: bool = False,
) -> Applied:
    """Patch `sources`, where None is a file that may be created. `exists` knows the other files.

    `may_create` allows further new files. An edit without a path is for one of `shown`, by default
    any source, and no other source is read unless the reply names it. With `raw`, the sources have
    their own line ends and BOM, and a git diff's are taken as they stand.

    Raises OutsideSources, or else BadPatch. With `strict`, needing any repair is a BadPatch. With
    `outside="drop"`, a reply that is empty, or whose edits are all dropped, gives no `files`.
    """
    scope = EditableFiles(sources, exists, may_create, shown)
    outside_edits = OutsideEdits(scope, drop=outside == "drop")
    applied = None
    if diff := read_git_diff(reply, raw=raw):
        reply = outside_edits.without_dropped_files(reply, diff)
        # Blank lines stand in for dropped files, and count towards no limit.
        check_size("\n".join(filter(None, reply.split("\n"))) if outside_edits.dropped else reply)
        with suppress(BadPatch):
            applied = _apply(diff, scope, outside_edits)
    if applied is None and outside == "drop" and not reply.strip("\ufeff \t\r\n"):
        applied = Applied({}, (), {})
    applied = applied or _apply_or_clean(_read(reply, scope), scope, outside_edits)
    if strict and applied.repairs:
        needed = "; ".join(applied.repairs)
        raise BadPatch(f"The patch is not a well-formed diff. Repairs needed: {needed}.")
    return applied


def _read(reply: str, scope: EditableFiles) -> ParsedReply:
    """The sources' lines tell code from prose, but which sources matter is known only after."""
    parsed = read_reply(reply, _texts(scope, scope.shown))
    named = {path for name in paths_in(parsed) for path in scope.meanings(name)}
    if named.issubset(scope.shown):
        return parsed
    return read_reply(reply, _texts(scope, [*scope.shown, *named]))


def _texts(scope: EditableFiles, paths: list[str]) -> list[str]:
    return [plain(text) for path in paths if (text := scope.text(path))]


def _apply_or_clean(
    parsed: ParsedReply, scope: EditableFiles, outside_edits: OutsideEdits
) -> Applied:
    try:
        return _apply(parsed, scope, outside_edits)
    except BadPatch:
        for version in cleaned_versions(parsed):
            with suppress(BadPatch):
                return _apply(version, scope, outside_edits)
        raise


def _apply(parsed: ParsedReply, scope: EditableFiles, outside_edits: OutsideEdits) -> Applied:
    edits = outside_edits.kept(parsed.edits, is_exact=parsed.is_exact)
    check_count(ParsedReply(edits))
    source_blocks = list(find_source_blocks(parsed.code_blocks, scope, outside_edits.add))
    unread = outside_edits.kept_unread(parsed.unread)
    if parsed.problems:
        raise parsed.problems[0]
    if unread:
        message = f"evallock reads no edit from {unread[0].what}, so it applies none of the reply."
        raise BadPatch(f"{message} {_FORMS}", unread[0].line)

    tree = EditedSources(scope, parsed.repairs, is_exact=parsed.is_exact)
    for edit in without_repeats(edits, source_blocks, tree.repairs):
        tree.make(edit)
    tree.take_whole_files(source_blocks)
    tree.check_new_paths()
    files = tree.changed_files()
    if not files:
        if flaws := [x.flaw for x in source_blocks if x.flaw and not x.is_quote and not edits]:
            raise flaws[0]
        if not outside_edits.dropped:
            raise BadPatch("The patch changes nothing." if edits or source_blocks else _NO_EDIT)
    drafts = {path: draft for path in files if (draft := tree.draft(path))}
    hashes = {edit.path: edit.new_hash for edit in edits if edit.new_hash and parsed.is_exact}
    # The text of a real file has no fault of format, whatever it holds.
    typed = {x: d for x, d in drafts.items() if not is_made_by_git(hashes.get(x, ""), d.text)}
    whole = {id(each.block) for each in source_blocks if not each.flaw}
    snippets = [
        block
        for block in parsed.code_blocks
        if id(block) not in whole and caption_of(block).path not in outside_edits.dropped
    ]
    doubts = review(scope, typed, tree.not_by_diff, snippets)
    if files and not parsed.is_exact:
        snippet_ids = set(map(id, snippets))
        used = {x.number for b in parsed.code_blocks if id(b) not in snippet_ids for x in b.lines}
        review_remainder(scope, files, parsed.remainder, used)
    origins = {path: draft.origins for path, draft in drafts.items()}
    repairs, dropped = tuple(dict.fromkeys(tree.repairs)), tuple(outside_edits.dropped)
    return Applied(files, repairs, origins, dropped, tuple(doubts))
