"""Telling a patch or a model's saved reply from the other files in an editor.

Only `candidate_cases` may read a case's repository. The rest is asked at each move of the cursor.
"""

from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path, PurePath, PurePosixPath
from typing import NamedTuple

from evallock.cpp.lexer import is_code
from evallock.patches import BadPatch, OutsideSources, apply_reply, may_mean, named_paths
from evallock.patches.apply.outlines import Outline
from evallock.patches.read.reply import read_reply
from evallock.project import Case, Project
from evallock.repositories.git import RepositoryError
from evallock.repositories.roles import Sources, is_prose

_PATCH_SUFFIXES = (".diff", ".patch")
_DOCUMENT_SUFFIXES = (".md", ".markdown", ".txt")
_PROSE_SUFFIXES = ("", ".out", ".reply", *_DOCUMENT_SUFFIXES)
_TELLING_LENGTH = 16
_CPP = ("", "c", "cc", "cpp", "c++", "cxx", "h", "hpp")
_MOST_TRIED = 20
# The likeness of any code to sources that declare nothing yet.
_UNTELLING = 0.01
_SOURCES_REMEMBERED = 20_000


class Candidates(NamedTuple):
    ids: list[str]
    # False where the reply names none of their sources, so that they are merely all there is.
    fit: bool


def is_patch(name: str, language: str) -> bool:
    return language == "diff" or name.lower().endswith(_PATCH_SUFFIXES)


def may_be_reply(name: str, text: str) -> bool:
    """A first look, which needs no project."""
    return bool(text) and (PurePath(name).suffix.lower() in _PROSE_SUFFIXES or is_code(name))


def is_reply_for(project: Project, text: str, path: Path | None) -> bool:
    """Whether a file edits a source, where a README or a task would merely show some code."""
    own = PurePosixPath(path.name if path else "untitled")
    if path is not None and path.is_relative_to(project.root):
        own = PurePosixPath(path.relative_to(project.root).as_posix())
        if str(own) in project.inputs:
            cases = project.cases.values()
            return any(x.patch == str(own) for case in cases for x in case.canaries)
    try:
        parsed = read_reply(text)
    except BadPatch:
        return False
    named = named_paths(text)
    if _names_a_source(project.cases.values(), named) and not is_code(own.name):
        return True
    if parsed.edits:
        return not named
    blocks = (block for block in parsed.code_blocks if block.fenced and block.language in _CPP)
    code = {line.text.strip() for block in blocks for line in block.lines}
    if code and not is_prose(str(own.with_suffix(""))):
        is_document = own.suffix.lower() in _DOCUMENT_SUFFIXES
        unread = (case for case in project.cases.values() if case.repository)
        if any(not is_document or _may_have(project, case, code) for case in unread):
            return True
    return bool(_cases_rewritten_by(project, text))


def _may_have(project: Project, case: Case, code: set[str]) -> bool:
    """The canaries' diffs are all that can be seen of a repository without reading it."""
    known = [_lines_of_diff(project.snapshot.text(canary.patch)) for canary in case.canaries]
    return not any(known) or any(not lines.isdisjoint(code) for lines in known)


@lru_cache(_SOURCES_REMEMBERED)
def _lines_of_diff(diff: str) -> frozenset[str]:
    """Less those that any program might have."""
    lines = (line[1:].strip() for line in diff.splitlines() if line.startswith((" ", "+", "-")))
    return frozenset(x for x in lines if len(x) >= _TELLING_LENGTH and "#include <" not in x)


def candidate_cases(project: Project, text: str, path: Path | None) -> Candidates:
    from evallock.grading import UnclearCase, infer_case

    try:
        found = Candidates([infer_case(project, text, path).id], True)
    except UnclearCase as unclear:
        found = Candidates(unclear.candidates, not unclear.fits_none)
    except RepositoryError:  # The reply may be for another case, or another project.
        return _by_paths(project, text)
    if _names_a_source((project.cases[id_] for id_ in found.ids), named_paths(text)):
        return found
    if rewritten := [id_ for id_ in _cases_rewritten_by(project, text) if id_ in found.ids]:
        return Candidates(rewritten, True)
    return Candidates(found.ids, found.fit and len(found.ids) > 1)


def named_cases(project: Project, text: str, path: Path | None) -> Candidates:
    """As `candidate_cases`, but a repository case is judged by the paths that the reply names."""
    if not any(case.repository for case in project.cases.values()):
        return candidate_cases(project, text, path)
    return _by_paths(project, text)


def _by_paths(project: Project, text: str) -> Candidates:
    named = named_paths(text)
    ids = [case.id for case in project.cases.values() if _names_a_source([case], named)]
    return Candidates(ids or list(project.cases), bool(ids))


def _names_a_source(cases: Iterable[Case], named: list[str]) -> bool:
    stems = {path: PurePath(path).name.partition(".")[0] for path in named}

    def names(case: Case) -> bool:
        if case.repository and any(map(Sources(case.sources).__contains__, named)):
            return True
        sources = (case.show or ()) if case.repository else case.editable
        return any(stem in x and may_mean(path, x) for path, stem in stems.items() for x in sources)

    return any(map(names, cases))


def _cases_rewritten_by(project: Project, text: str) -> list[str]:
    """The ordinary cases that would take the reply's code as the new text of a source."""
    try:
        blocks = read_reply(text).code_blocks
    except BadPatch:
        return []
    codes = ("\n".join(line.text for line in block.lines) for block in blocks)
    declared = {name for code in codes for name in Outline(code).declared}

    def likeness(case: Case) -> float:
        outlines = (_declared(project.snapshot.text(path)) for path in case.local_sources)
        return max((len(x & declared) / len(x) for x in outlines if x), default=_UNTELLING)

    cases = [case for case in project.cases.values() if declared and not case.repository]
    likely = sorted(filter(likeness, cases), key=likeness, reverse=True)[:_MOST_TRIED]
    return [case.id for case in likely if _changes(project, case, text)]


@lru_cache(_SOURCES_REMEMBERED)
def _declared(source: str) -> set[str]:
    return Outline(source).declared


def _changes(project: Project, case: Case, reply: str) -> bool:
    sources: dict[str, str | None] = {p: project.snapshot.text(p) for p in case.local_sources}
    try:
        return bool(apply_reply(reply, sources | dict.fromkeys(case.new_sources)).files)
    except (BadPatch, OutsideSources):
        return False


def holds_tests(project: Project, file: Path) -> bool:
    """A repository case keeps its tests as diffs, which are no patches to grade."""
    path = file.relative_to(project.root).as_posix() if file.is_relative_to(project.root) else ""
    return any(path in (x.hidden_patch, x.visible_patch) for x in project.cases.values())
