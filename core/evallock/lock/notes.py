"""What a person should know about a lock that was just written."""

from collections.abc import Iterator

from evallock.lock.changes import FileChange, prompt_keys
from evallock.lock.history import History
from evallock.project import Project
from evallock.project.globs import expand_include
from evallock.text import some_of

KEEP_LINE_ENDS = "Mark test data `-text` in .gitattributes, so that git leaves its line ends alone."


def notes_on(project: Project, history: History, accepted: list[FileChange]) -> Iterator[str]:
    snapshot = project.snapshot
    if project.settings.lock.require_replay and (unguarded := _only_included(project, accepted)):
        yield (
            f"`require_replay` does not cover {some_of(unguarded)}. "
            "A replay varies only the template, the system prompt, the tasks and [decode]."
        )
    normalized = [
        path
        for path in sorted(project.inputs - project.data_files)
        if (content := snapshot.content(path)) and content.normal != content.raw
    ]
    if normalized:
        yield (
            f"CRLF line ends or a BOM in {some_of(normalized)}. evallock ignores both, "
            "but a script that hashes raw bytes will see drift."
        )
    with_crlf = [path for path in project.data_files if b"\r\n" in (project.bytes_of(path) or b"")]
    if converted := history.converted(project.inputs.intersection(with_crlf)):
        yield (
            f"git stores {some_of(converted)} with other line ends than the tests read here, "
            f"so no commit will match this lock. {KEEP_LINE_ENDS}"
        )
    if ignored := history.ignored(set(map(snapshot.file_of, project.inputs))):
        yield (
            f"git ignores {some_of(ignored)}, so no commit will match this lock. "
            "Use `git add -f`, or `exclude` under [lock] in evallock.toml."
        )
    for glob in project.settings.lock.include:
        if not expand_include(snapshot, glob):
            yield f"`{glob}` in `lock.include` matches no file."


def _only_included(project: Project, changes: list[FileChange]) -> list[str]:
    files = project.case_files.values()
    others = {*prompt_keys(project.settings), *project.golden_rows, *project.case_files}
    others = others.union(*(file.public | file.secret for file in files))
    return [x.path for x in changes if x.locked and x.current and x.path not in others]
