"""A last look, for faults of format in the patched files and for edits that were not read."""

from collections.abc import Callable, Collection, Iterator, Mapping
from functools import partial

from msgspec import structs

from evallock.cpp.lexer import is_code
from evallock.patches.apply.definitions import LostDefinitions
from evallock.patches.apply.drafts import FileDraft, plain
from evallock.patches.apply.elisions import Rewrite
from evallock.patches.edits import BadPatch, Block, Doubt
from evallock.patches.paths import EditableFiles
from evallock.patches.review.leftovers import Leftovers
from evallock.patches.review.other_forms import OtherForms, files_named_in
from evallock.patches.review.stray_text import check_for_stray_text
from evallock.text import some_of


def review(
    scope: EditableFiles,
    drafts: Mapping[str, FileDraft],
    not_by_diff: Collection[str],
    code_blocks: list[Block],
) -> list[Doubt]:
    def old(path: str) -> str:
        return plain(scope.text(path) or "")

    def paths(but: str = "") -> list[str]:
        return [path for path in dict.fromkeys([*scope.shown, *drafts]) if path != but]

    def patched_sources(but: str = "") -> list[str]:
        return [drafts[x].text if x in drafts else old(x) for x in paths(but)]

    def others(path: str) -> tuple[str, str]:
        return "\n".join(map(old, paths(path))), "\n".join(patched_sources(path))

    doubts: list[Doubt] = []
    for path, draft in drafts.items():
        is_diff = path not in not_by_diff
        doubts += _omissions(path, old(path), draft, partial(others, path), is_diff)
        if is_code(path):
            check_for_stray_text(path, old(path), draft, is_diff=is_diff)
    if drafts and any(block.fenced for block in code_blocks):
        written = [text for draft in drafts.values() for text, origin in draft.rows if origin]
        leftovers = Leftovers([old(path) for path in paths()], patched_sources(), written)
        for block in code_blocks:
            leftovers.check(block)
    return doubts


def _omissions(
    path: str, old: str, draft: FileDraft, others: Callable[[], tuple[str, str]], is_diff: bool
) -> Iterator[Doubt]:
    """Raises BadPatch where there is no doubt."""
    rewrite = Rewrite(old, draft.text, is_cpp=is_code(path), is_diff=is_diff)
    lost = LostDefinitions(old if is_code(path) else "", draft.text, others)
    worded = rewrite.worded_elision()
    for remark, is_sure in [(worded, True)] if worded else rewrite.unworded_elisions(lost):
        text, line = draft.rows[remark.row]
        what = f"leaves out part of {path}, and has a remark in its place.\n  {text.strip()[:200]}"
        if is_sure:
            raise BadPatch(f"The reply {what}", line)
        yield Doubt(f"The reply fails as it stands. It {what}", line)
    is_whole_file = not is_diff and draft.rows and all(line for _, line in draft.rows)
    if is_whole_file and (names := lost.unexplained(lost.names)):
        listed = some_of([f"`{name}`" for name in sorted(lost.names)])
        message = f"The reply fails as it stands. Its {path} leaves out {listed}."
        yield Doubt(message, draft.rows[0][1], not any(map(lost.is_still_declared, names)))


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
