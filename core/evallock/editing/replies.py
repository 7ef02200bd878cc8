"""Telling a patch or a model's saved reply from the other files in an editor."""

from collections.abc import Iterable
from pathlib import Path, PurePath
from typing import NamedTuple

from evallock.patches import BadPatch, may_mean, named_paths
from evallock.patches.reply import read_reply
from evallock.project import Case, Project

_PATCH_SUFFIXES = (".diff", ".patch")
_PROSE_SUFFIXES = ("", ".md", ".markdown", ".txt", ".out", ".reply")


class Candidates(NamedTuple):
    ids: list[str]
    # False where the reply names none of their sources, so that they are merely all there is.
    fit: bool


def is_patch(name: str, language: str) -> bool:
    return language == "diff" or name.lower().endswith(_PATCH_SUFFIXES)


def may_be_reply(name: str, text: str) -> bool:
    """A first look, which needs no project."""
    if PurePath(name).suffix.lower() not in _PROSE_SUFFIXES:
        return False
    try:
        parsed = read_reply(text)
    except BadPatch:
        return False
    return bool(parsed.edits) or any(block.fenced for block in parsed.code_blocks)


def is_reply_for(project: Project, text: str, path: Path | None) -> bool:
    """Whether prose edits a source, where a README or a task would merely show some code."""
    if path is not None and path.is_relative_to(project.root):
        own = path.relative_to(project.root).as_posix()
        if own in project.inputs:
            return any(x.patch == own for case in project.cases.values() for x in case.canaries)
    if named := named_paths(text):
        return _names_a_source(project.cases.values(), named)
    return bool(read_reply(text).edits)


def candidate_cases(project: Project, text: str, path: Path | None) -> Candidates:
    from evallock.grading import UnclearCase, infer_case

    try:
        case = infer_case(project, text, path)
    except UnclearCase as unclear:
        return Candidates(unclear.candidates, not unclear.fits_none)
    return Candidates([case.id], _names_a_source([case], named_paths(text)))


def _names_a_source(cases: Iterable[Case], named: Iterable[str]) -> bool:
    sources = [source for case in cases for source in case.editable]
    stems = {path: PurePath(path).name.partition(".")[0] for path in named}
    return any(
        stem in source and may_mean(path, source)
        for path, stem in stems.items()
        for source in sources
    )
