"""bad-file: a prompt would quote a file that is not UTF-8, which no provider takes."""

from collections.abc import Iterable, Iterator

from evallock.project import Project
from evallock.project.findings import Finding
from evallock.project.shown import quoted_files


def check_encodings(project: Project) -> Iterator[Finding]:
    return _check(project, {path for case in project.cases.values() for path in quoted_files(case)})


def check_file_encoding(project: Project, path: str) -> Iterator[Finding]:
    """Only a file that has the fault makes this look at the cases."""
    for finding in _check(project, [path]):
        if any(path in quoted_files(case) for case in project.cases.values()):
            yield finding


def _check(project: Project, paths: Iterable[str]) -> Iterator[Finding]:
    # A compiler takes any bytes, so a project that only grades may keep such files.
    for path in paths if project.settings.asks_a_model else ():
        try:
            (project.snapshot.peek(path) or b"").decode()
        except UnicodeDecodeError as error:
            yield Finding(
                code="bad-file",
                path=path,
                line=error.object.count(b"\n", 0, error.start) + 1,
                message="the file is not UTF-8, so a prompt cannot quote it",
                advice="Save it as UTF-8.",
            )
