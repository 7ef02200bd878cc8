"""A last look, for faults of format in the patched files and for edits that were not read."""

from collections.abc import Collection, Mapping
from functools import partial

from msgspec import structs

from evallock.cpp.lexer import is_code
from evallock.patches.apply.drafts import FileDraft, plain
from evallock.patches.apply.elisions import Rewrite
from evallock.patches.edits import BadPatch, Block
from evallock.patches.paths import EditableFiles
from evallock.patches.review.leftovers import Leftovers
from evallock.patches.review.other_forms import OtherForms, files_named_in
from evallock.patches.review.stray_text import check_for_stray_text


def review(
    scope: EditableFiles,
    drafts: Mapping[str, FileDraft],
    not_by_diff: Collection[str],
    code_blocks: list[Block],
) -> None:
    def old(path: str) -> str:
        return plain(scope.text(path) or "")

    def paths() -> list[str]:
        return list(dict.fromkeys([*scope.shown, *drafts]))

    def patched_sources(but: str = "") -> list[str]:
        return [drafts[x].text if x in drafts else old(x) for x in paths() if x != but]

    for path, draft in drafts.items():
        is_diff = path not in not_by_diff
        rewrite = Rewrite(old(path), draft.text, is_cpp=is_code(path))
        line = rewrite.worded_elision(is_diff=is_diff)
        if not line and not is_diff:
            line = rewrite.silent_elision(partial(patched_sources, but=path))
        if line:
            text, origin = draft.rows[line - 1]
            message = f"The reply leaves out part of {path}, and has a remark in its place."
            raise BadPatch(f"{message}\n  {text.strip()[:200]}", origin)
        if is_code(path):
            check_for_stray_text(path, old(path), draft, is_diff=is_diff)
    if drafts and any(block.fenced for block in code_blocks):
        written = [text for draft in drafts.values() for text, origin in draft.rows if origin]
        leftovers = Leftovers([old(path) for path in paths()], patched_sources(), written)
        for block in code_blocks:
            leftovers.check(block)


def review_remainder(
    scope: EditableFiles,
    files: Mapping[str, str | None],
    remainder: list[Block],
    used_lines: Collection[int],
) -> None:
    def is_source(name: str) -> bool:
        return any(scope.text(path) is not None or path in files for path in scope.meanings(name))

    def sources() -> tuple[list[str], list[str]]:
        named = (path for name in files_named_in(remainder) for path in scope.meanings(name))
        old = {path: scope.text(path) for path in (*scope.shown, *files, *named)}
        return list(filter(None, old.values())), list(filter(None, (old | dict(files)).values()))

    forms = OtherForms(sources, is_source)
    for block in remainder:
        lines = [line for line in block.lines if line.number not in used_lines]
        forms.check(structs.replace(block, lines=lines))
