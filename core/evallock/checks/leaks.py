"""oracle-leak: a model would see code that is meant to be hidden."""

from collections.abc import Iterator

from evallock.leaks import Leak, LeakIndex, leaks_in_file, leaks_in_project
from evallock.leaks.index import Oracle
from evallock.project import Project
from evallock.project.cases import CaseFile, named_paths, read_case_file
from evallock.project.document import Document
from evallock.project.findings import Finding
from evallock.project.globs import glob_pattern
from evallock.project.paths import inside_project
from evallock.project.placing import placed
from evallock.project.shared_tests import withheld
from evallock.project.shown import SHOWN_KEYS, shown_files

_CODE = "oracle-leak"
_SWITCH = "Name another file, or put its secret part under an #if that `hidden_cxxflags` turns on."


def check_leaks(project: Project, index: LeakIndex) -> Iterator[Finding]:
    for path, leaks in leaks_in_project(project, index).items():
        yield from (_finding(project, index, path, leak) for leak in leaks)
    for file in project.case_files.values():
        yield from _shown_oracles(project, file, index)


def check_file_leaks(project: Project, path: str, index: LeakIndex) -> Iterator[Finding]:
    for leak in leaks_in_file(project, path, index):
        yield _finding(project, index, path, leak)
    if path in project.case_files:
        yield from _shown_oracles(project, read_case_file(project.snapshot, path), index)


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


def _shown_oracles(project: Project, file: CaseFile, index: LeakIndex) -> list[Finding]:
    """Where a case lists a hidden file, its own or another's, among those that a model sees."""
    if (case := file.case) is None:
        return []
    own = case.hidden_files + case.hidden_data
    exposed = {path for path in shown_files(case) if path in own or path in index.listed_oracles}
    if not exposed:
        return []
    exposed -= {overlap.path for overlap in case.allow_overlap}
    exposed -= {path for path in case.shared_tests if withheld(project.snapshot, case, path)}
    document = Document(project.snapshot, file.path, _CODE)
    for where, written in named_paths(document.parse_json()) if exposed else ():
        name = inside_project(written)
        if where[0] in SHOWN_KEYS and name in exposed:
            advice = _SWITCH if where[0] == "visible" and name in own else "Name another file here."
            document.report(where, f"{written} is an oracle, and a model sees `{where[0]}`", advice)
        elif where[0] == "sources" and name in file.source_globs:
            covered = filter(glob_pattern([written]).match, exposed.intersection(case.sources))
            for path in sorted(covered)[:1]:
                message = f"{written} covers the oracle {path}, and a model sees `sources`"
                document.report(where, message, "Narrow the glob.")
    return document.problems
