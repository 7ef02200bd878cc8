"""Tells an edit from a second showing of it."""

from evallock.patches.apply.outlines import Outline
from evallock.patches.apply.whole_files import SourceBlock
from evallock.patches.edits import FileEdit, without_spaces

_FEW_CHARACTERS = 8


def without_repeats(
    edits: list[FileEdit], source_blocks: list[SourceBlock], repairs: list[str]
) -> list[FileEdit]:
    """A chat reply may show an edit twice, or show a few of its lines to explain it."""
    kept: list[FileEdit] = []
    first_block: dict[object, int] = {}
    named = {change for edit in edits if not _is_bare(edit) for change in _changes(edit)}
    whole = [x.outline for x in source_blocks if not x.flaw and not x.is_quote]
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


def _changes(edit: FileEdit) -> set[tuple[str, str]]:
    return {(step.mark, without_spaces(step.text)) for hunk in edit.hunks for step in hunk.changes}


def _is_part_of(edit: FileEdit, changes: set[tuple[str, str]]) -> bool:
    texts = {sign: "\n".join(text for mark, text in changes if mark == sign) for sign in "+-"}
    others = _changes(edit) - changes
    # Part of a line must still say enough to be told from a new edit.
    return all(len(text) > _FEW_CHARACTERS and text in texts[mark] for mark, text in others)


def _is_bare(edit: FileEdit) -> bool:
    """Whether it is only marked lines, with no word of where they go."""
    is_placed = any(hunk.start is not None or hunk.headings for hunk in edit.hunks)
    return edit.path is None and edit.action == "change" and not is_placed


def _is_shown_by(edit: FileEdit, outline: Outline) -> bool:
    added = [step.text for hunk in edit.hunks for step in hunk.changes if step.mark == "+"]
    return bool(added) and Outline("\n".join(added)).code_lines <= outline.code_lines
