"""oracle-leak: a model would see code that is meant to be hidden."""

from collections.abc import Iterator

from evallock.leaks import Leak, LeakIndex, leaks_in_file, leaks_in_project
from evallock.leaks.index import Oracle
from evallock.project import Case, Project
from evallock.project.cases import named_paths, read_case_file
from evallock.project.document import Document
from evallock.project.findings import Finding
from evallock.project.paths import inside_project
from evallock.project.placing import placed
from evallock.project.shown import SHOWN_KEYS, shown_files

_CODE = "oracle-leak"


def check_leaks(project: Project, index: LeakIndex) -> Iterator[Finding]:
    for path, leaks in leaks_in_project(project, index).items():
        yield from (_finding(project, index, path, leak) for leak in leaks)
    for path, file in project.case_files.items():
        if file.case is not None:
            yield from _shown_oracles(project, path, file.case, index)


def check_file_leaks(project: Project, path: str, index: LeakIndex) -> Iterator[Finding]:
    for leak in leaks_in_file(project, path, index):
        yield _finding(project, index, path, leak)
    if path in project.case_files and (case := read_case_file(project.snapshot, path).case):
        yield from _shown_oracles(project, path, case, index)


def _finding(project: Project, index: LeakIndex, path: str, leak: Leak) -> Finding:
    case_path = index.project.case_paths[leak.case]
    name = path if project.snapshot.part(path) else "this file"
    what = "part of the fix" if index.is_fix(Oracle(leak.case, leak.oracle)) else "code"
    finding = Finding(
        code=_CODE,
        path=path,
        line=leak.span.line,
        span=leak.span,
        message=f"a model would see this {what}, which is from {leak.oracle}:{leak.oracle_line}",
        advice=f"Remove it, or list {name} in `allow_overlap` in {case_path}.",
    )
    return placed(project.snapshot, finding)


def _shown_oracles(project: Project, path: str, case: Case, index: LeakIndex) -> list[Finding]:
    """Where a case lists a hidden file, its own or another's, among those that a model sees."""
    own = case.hidden_files + case.hidden_data
    exposed = {file for file in shown_files(case) if file in own or file in index.listed_oracles}
    if not exposed:
        return []
    exposed -= {overlap.path for overlap in case.allow_overlap}
    document = Document(project.snapshot, path, _CODE)
    for where, written in named_paths(document.parse_json()):
        if where[0] in SHOWN_KEYS and inside_project(written) in exposed:
            message = f"{written} is an oracle, and a model sees `{where[0]}`"
            document.report(where, message, "Name another file here.")
    return document.problems
