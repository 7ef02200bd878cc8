"""The globs in an ordinary case's `sources` and `show`, resolved to the project's files."""

from collections.abc import Iterator

from msgspec import structs

from evallock.cpp.lexer import is_header, is_unit
from evallock.project.document import Document
from evallock.project.globs import expand_glob, glob_pattern, is_glob
from evallock.project.includes import include_folders, reachable
from evallock.project.schema import Case
from evallock.project.snapshot import Snapshot

# These say how a patch is built or judged, and so are never its to change.
NEVER_COVERED = ("CMakeLists.txt", ".cmake", ".diff", ".patch")


def names_many(snapshot: Snapshot, entry: str) -> bool:
    """Whether an entry is a glob or a folder. A file's real name means that file."""
    return not snapshot.content(entry) and (is_glob(entry) or any(snapshot.listing(entry)))


def with_plain_sources(
    document: Document, snapshot: Snapshot, case: Case
) -> tuple[Case, tuple[str, ...]]:
    """The case with paths alone in `sources` and `show`, and the globs that `sources` had."""
    globs = tuple(entry for entry in case.sources if names_many(snapshot, entry))
    if globs:
        plain = structs.replace(case, sources=tuple(_sources(document, snapshot, case, globs)))
        _refuse_possible_helpers(document, snapshot, case, plain, globs)
        case = plain
    if case.show is not None:
        case = structs.replace(case, show=tuple(dict.fromkeys(_shown(document, case))))
    return case, globs


def _sources(
    document: Document, snapshot: Snapshot, case: Case, globs: tuple[str, ...]
) -> dict[str, None]:
    taken = {document.path, snapshot.file_of(case.prompt), *_parts_of_tests(case)}
    taken.update(canary.patch for canary in case.canaries)
    paths: list[str] = []
    for index, entry in enumerate(case.sources):
        if entry not in globs:
            paths.append(entry)
            continue
        matches = [
            path
            for path in expand_glob(snapshot, entry)
            if path not in taken and not path.endswith(NEVER_COVERED) and _is_text(snapshot, path)
        ]
        if not matches:
            advice = "A patch can still create such a file. Globs start at the project's root."
            document.report(
                ("sources", index), f"{entry} covers no file", advice, severity="warning"
            )
        paths += matches
    return dict.fromkeys(paths)


def _parts_of_tests(case: Case) -> tuple[str, ...]:
    return (*case.visible_files, *case.hidden_files, *case.support, *case.data, *case.hidden_data)


def _is_text(snapshot: Snapshot, path: str) -> bool:
    # Code that is no text is a fault to report, and not a file to pass over.
    content = snapshot.peek(path)
    return content is not None and (b"\0" not in content or is_unit(path) or is_header(path))


def _refuse_possible_helpers(
    document: Document, snapshot: Snapshot, written: Case, case: Case, globs: tuple[str, ...]
) -> None:
    """Among the tests, a header that only they include may be the library or may be the checks."""
    tests, folders = case.visible_files + case.hidden_files, include_folders(case)
    code = [path for path in case.sources if is_unit(path) or path in written.sources]
    for glob in globs:
        covers = glob_pattern([glob]).match
        if not any(map(covers, tests)):
            continue
        only = reachable(tests, folders, snapshot.peek) - reachable(code, folders, snapshot.peek)
        for path in sorted(filter(covers, only.intersection(case.sources))):
            document.report(
                ("sources", written.sources.index(glob)),
                f"{glob} covers the tests and {path}, which only they include",
                "If a patch may change it, name it in `sources`. If not, narrow the glob.",
            )


def _shown(document: Document, case: Case) -> Iterator[str]:
    for index, entry in enumerate(case.show or ()):
        covers = entry.__eq__ if entry in case.sources else glob_pattern([entry]).match
        matches = [path for path in case.sources if covers(path)]
        if not matches:
            advice = "`show` chooses among the files that `sources` covers."
            document.report(("show", index), f"{entry} is none of the sources", advice)
        yield from matches
