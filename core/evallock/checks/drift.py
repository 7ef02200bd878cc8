"""drift: a file or a setting is not what the lock says."""

import json
from collections.abc import Iterator, Sequence
from itertools import chain, islice

from msgspec import structs

from evallock.lock.changes import (
    FileChange,
    SettingChange,
    accepted_as,
    file_change,
    file_changes,
    is_in_new_case,
    locked_hashes,
    new_case_files,
    prompt_keys,
    setting_changes,
    stale_keys,
)
from evallock.lock.history import History
from evallock.lock.notes import KEEP_LINE_ENDS
from evallock.project import Project
from evallock.project.findings import Finding, Span
from evallock.project.named_parts import part_problem
from evallock.project.paths import JSONL, folder_of
from evallock.project.placing import placed
from evallock.project.positions import KeyPath, json_span, toml_span
from evallock.project.root import SETTINGS_FILE
from evallock.project.snapshot import Unreadable
from evallock.text import decode, plural, some_of
from evallock.text.hunks import Hunk, by_key, by_row, hunks_between

_ACCEPT = "Run `evallock lock` to accept it."
_MEASURE = "Run `evallock replay` to measure the change, or `evallock lock` to accept it."
_CHANGED = "changed since it was locked"
_MOST_HUNKS = 1000


def check_drift(project: Project, history: History) -> Iterator[Finding]:
    return (placed(project.snapshot, found) for found in _drift(project, history))


def check_file_drift(project: Project, path: str, history: History) -> Iterator[Finding]:
    """The drift within one input. Only an added file makes this look at the other cases."""
    return (placed(project.snapshot, found) for found in _file_drift(project, path, history))


def _drift(project: Project, history: History) -> Iterator[Finding]:
    if project.lock is None:
        return
    changes = file_changes(project, locked_hashes(project, history))
    if project.unreadable_cases():
        # Such a case may still name these files. Its own error is the one to fix.
        changes = [c for c in changes if c.current or project.snapshot.digest(c.path) is None]
    history.prefetch({c.path: c.locked for c in changes if c.locked and c.current})
    lock_text = project.snapshot.text(project.settings.paths.lock) if changes else ""
    new_cases = new_case_files(project, changes)
    in_new_cases = set().union(*new_cases.values()) - new_cases.keys()
    for change in changes:
        if change.current is None:
            if not _is_unreadable(project, change.path):
                yield _removal_finding(project, change.path, lock_text)
        elif change.locked:
            yield from _edit_findings(project, change.path, change.locked, history)
        elif change.path not in in_new_cases:
            yield _addition_finding(project, change, new_cases.get(change.path, ()))
    yield from _stale_key_findings(project, changes)
    yield from check_settings_drift(project)


def _file_drift(project: Project, path: str, history: History) -> Iterator[Finding]:
    change = file_change(project, history, path)
    if change and change.locked:
        yield from _edit_findings(project, path, change.locked, history)
    elif change and (file := project.case_files.get(path)):
        others = (file_change(project, history, other) for other in file.public | file.secret)
        files = new_case_files(project, [change, *filter(None, others)]).get(path, ())
        yield _addition_finding(project, change, files)
    elif change and not is_in_new_case(project, path):
        yield _addition_finding(project, change)


def check_settings_drift(project: Project) -> Iterator[Finding]:
    if project.lock is not None:
        changes = setting_changes(project.settings, project.lock)
        # The name of another agent says it all, and its command would fill a screen.
        has_new_agent = any(change.name == "model.agent" for change in changes)
        for change in changes:
            if not (has_new_agent and change.name in ("model.command", "model.env")):
                yield _setting_finding(project, change)


def _is_unreadable(project: Project, name: str) -> bool:
    """Such an input is not gone, and has an error of its own."""
    snapshot = project.snapshot
    try:
        if snapshot.read(name) is not None or name not in project.inputs_in(snapshot.file_of(name)):
            return False
    except Unreadable as error:
        return any(error.why in problem.message for problem in project.problems)
    return part_problem(snapshot, name, is_prompt=False) is not None


def _removal_finding(project: Project, path: str, lock_text: str) -> Finding:
    gone = project.snapshot.digest(path) is None
    message = f"{path} {'was removed' if gone else 'is no longer an input'} since it was locked"
    accepts = accepted_as(project, path)
    where: KeyPath = ("files", path)
    if project.lock is not None and project.lock.files is None:
        where = (prompt_keys(project.settings).get(path, "golden_manifest_sha256"),)
    return _on_lock(project, json_span(lock_text, where, key=True), message, accepts)


def _addition_finding(project: Project, change: FileChange, files: Sequence[str] = ()) -> Finding:
    """`files` are those that come with a new case."""
    path, old = change.path, change.renamed_from
    message = f"renamed from {old} since it was locked" if old else "added since the last lock"
    if files:
        message = f"this case was {message}, with {plural(len(files), 'file')}: {some_of(files)}"
    accepts = accepted_as(project, path)
    return Finding(code="drift", path=path, message=message, advice=_ACCEPT, input=accepts)


def _edit_findings(project: Project, path: str, digest: str, history: History) -> Iterator[Finding]:
    locked, current = history.content(path, digest), project.snapshot.peek(path) or b""
    whole = Finding(
        code="drift",
        path=path,
        message=_CHANGED,
        advice=_advice(project, path),
        input=accepted_as(project, path),
    )
    if locked is None:
        yield structs.replace(whole, message=f"{_CHANGED} (git does not have the locked text)")
    elif locked == current:
        message = f"only its line ends or BOM {_CHANGED}, and tests read it byte for byte"
        advice = f"If you did that: {_ACCEPT} If git did: {KEEP_LINE_ENDS}"
        yield structs.replace(whole, message=message, advice=advice)
    elif b"\0" in locked or b"\0" in current:
        yield whole
    else:
        yield from _hunk_findings(project, whole, decode(locked), decode(current))


def _hunk_findings(project: Project, whole: Finding, locked: str, text: str) -> Iterator[Finding]:
    path = project.snapshot.file_of(whole.path)
    hunks, has_rows = iter(hunks_between(locked, text)), path.endswith(JSONL)
    hunks = chain.from_iterable(map(by_row, hunks)) if has_rows else hunks
    lines = text.removesuffix("\n").split("\n")
    if (part := project.snapshot.part(whole.path)) and not part.is_string:
        hunks = chain.from_iterable(map(by_key, hunks))
    for hunk in islice(hunks, _MOST_HUNKS):
        first = min(hunk.line, len(lines))
        last = first + max(len(hunk.new) - 1, 0)
        yield structs.replace(
            whole,
            line=first,
            span=Span(first, 1, last, len(lines[last - 1]) + 1),
            message=_what_changed(hunk, has_rows),
            # Findings reach logs and editor assistants, so they never quote an oracle.
            hunk=None if path in project.secrets else hunk,
        )
    if rest := list(hunks):
        message = f"{_CHANGED} in {plural(len(rest), 'more place')}, from here on"
        yield structs.replace(whole, line=min(rest[0].line, len(lines)), message=message)


def _what_changed(hunk: Hunk, is_row: bool) -> str:
    if hunk.whitespace_only:
        return f"only whitespace {_CHANGED}"
    if not is_row:
        return _CHANGED
    if not hunk.new:
        return f"row {hunk.old_line} was removed since it was locked"
    return f"row {hunk.line} {_CHANGED if hunk.old else 'was added since the last lock'}"


def _stale_key_findings(project: Project, changes: list[FileChange]) -> Iterator[Finding]:
    golden = project.settings.paths.golden
    covers = {key: path for path, key in prompt_keys(project.settings).items()}
    changed = {path for change in changes for path in (change.path, change.renamed_from) if path}
    explained = changed | {folder_of(path) for path in changed}
    for key in stale_keys(project):
        subject = covers.get(key, golden)
        if subject not in explained:
            what = f"the golden set ({golden}/*.json)" if subject == golden else subject
            message = f"{what} does not have the locked hash"
            if key in covers and subject in ((project.lock and project.lock.files) or ()):
                role = "system prompt" if subject == project.settings.paths.system else "template"
                message += f" of the {role}, as when [paths] comes to name it"
            yield _on_lock(project, _key_span(project, (key,)), message, subject)


def _setting_finding(project: Project, change: SettingChange) -> Finding:
    locked, current = (
        "not set" if value is None else json.dumps(value, ensure_ascii=False)
        for value in (change.locked, change.current)
    )
    message = f"`{change.name}` {_CHANGED}: it was {locked}, and is now {current}"
    if project.snapshot.peek(SETTINGS_FILE) is None:
        span = _key_span(project, ("settings", change.table, change.key))
        return _on_lock(project, span, message, change.name)
    span = toml_span(project.snapshot.text(SETTINGS_FILE), (change.table, change.key))
    can_replay = project.settings.model is not None and change.table == "decode"
    return Finding(
        code="drift",
        path=SETTINGS_FILE,
        line=span.line,
        span=span,
        message=message,
        advice=_MEASURE if can_replay else _ACCEPT,
        input=change.name,
    )


def _key_span(project: Project, where: KeyPath) -> Span:
    return json_span(project.snapshot.text(project.settings.paths.lock), where, key=True)


def _on_lock(project: Project, span: Span, message: str, accepts: str) -> Finding:
    return Finding(
        code="drift",
        path=project.settings.paths.lock,
        line=span.line,
        span=span,
        message=message,
        advice=_ACCEPT,
        input=accepts,
    )


def _advice(project: Project, path: str) -> str:
    shapes_prompt = path in prompt_keys(project.settings) or path in project.tasks
    return _MEASURE if shapes_prompt and project.settings.model is not None else _ACCEPT
