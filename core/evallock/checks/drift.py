"""drift: a file or a setting is not what the lock says."""

import json
from collections.abc import Iterator

from evallock.lock.changes import (
    FileChange,
    SettingChange,
    file_change,
    file_changes,
    locked_hashes,
    prompt_keys,
    setting_changes,
    stale_keys,
)
from evallock.lock.history import History
from evallock.project import Project
from evallock.project.findings import Finding, Span
from evallock.project.paths import folder_of
from evallock.project.positions import KeyPath, json_span, toml_span
from evallock.project.root import SETTINGS_FILE
from evallock.text import decode
from evallock.text.hunks import Hunk, hunks_between

_ACCEPT = "Run `evallock lock` to accept it."
_MEASURE = "Run `evallock replay` to measure the change, or `evallock lock` to accept it."
_CHANGED = "changed since it was locked"
_LARGEST_DIFFED = 2**20


def check_drift(project: Project, history: History) -> Iterator[Finding]:
    if project.lock is None:
        return
    changes = file_changes(project, locked_hashes(project, history))
    if project.unreadable_cases():
        # Such a case may still name these files. Its own error is the one to fix.
        changes = [c for c in changes if c.current or project.snapshot.digest(c.path) is None]
    history.prefetch({c.path: c.locked for c in changes if c.locked and c.current})
    lock_text = project.snapshot.text(project.settings.paths.lock) if changes else ""
    for change in changes:
        if change.current is None:
            yield _removal_finding(project, change.path, lock_text)
        else:
            yield from _file_findings(project, change, history)
    yield from _stale_key_findings(project, changes)
    yield from check_settings_drift(project)


def check_file_drift(project: Project, path: str, history: History) -> Iterator[Finding]:
    """The drift within one file, at a cost that does not grow with the project."""
    if change := file_change(project, history, path):
        yield from _file_findings(project, change, history)


def check_settings_drift(project: Project) -> Iterator[Finding]:
    if project.lock is not None:
        for change in setting_changes(project.settings, project.lock):
            yield _setting_finding(project, change)


def _removal_finding(project: Project, path: str, lock_text: str) -> Finding:
    gone = project.snapshot.digest(path) is None
    message = f"{path} {'was removed' if gone else 'is no longer an input'} since it was locked"
    accepts = _input_name(project, path)
    where: KeyPath = ("files", path)
    if project.lock is not None and project.lock.files is None:
        where = (prompt_keys(project.settings).get(path, "golden_manifest_sha256"),)
    return _on_lock(project, json_span(lock_text, where, key=True), message, accepts)


def _file_findings(project: Project, change: FileChange, history: History) -> Iterator[Finding]:
    path, accepts = change.path, _input_name(project, change.path)
    if change.locked is None:
        old = change.renamed_from
        message = f"renamed from {old} since it was locked" if old else "added since the last lock"
        yield Finding(code="drift", path=path, message=message, advice=_ACCEPT, input=accepts)
    else:
        locked = history.content(path, change.locked)
        hunks = _hunks(locked, project.snapshot.read(path))
        lines = project.snapshot.text(path).removesuffix("\n").split("\n") if hunks else []
        for hunk in hunks:
            yield _hunk_finding(project, path, hunk, lines)
        if not hunks:
            message = _CHANGED + (" (git does not have the locked text)" if locked is None else "")
            advice = _advice(project, path)
            yield Finding(code="drift", path=path, message=message, advice=advice, input=accepts)


def _hunks(locked: bytes | None, current: bytes | None) -> list[Hunk]:
    if locked is None or current is None:
        return []
    if any(b"\0" in content or len(content) > _LARGEST_DIFFED for content in (locked, current)):
        return []
    return hunks_between(decode(locked), decode(current))


def _hunk_finding(project: Project, path: str, hunk: Hunk, lines: list[str]) -> Finding:
    first = min(hunk.line, len(lines))
    last = first + max(len(hunk.new) - 1, 0)
    return Finding(
        code="drift",
        path=path,
        line=first,
        span=Span(first, 1, last, len(lines[last - 1]) + 1),
        message=f"only whitespace {_CHANGED}" if hunk.whitespace_only else _CHANGED,
        advice=_advice(project, path),
        # Findings reach logs and editor assistants, so they never quote an oracle.
        hunk=None if path in project.secrets else hunk,
        input=_input_name(project, path),
    )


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


def _input_name(project: Project, path: str) -> str:
    """A hand-written lock has one hash for the golden set, which is accepted as a whole."""
    hand_written = project.lock is not None and project.lock.files is None
    in_golden_set = hand_written and path not in prompt_keys(project.settings)
    return project.settings.paths.golden if in_golden_set else path


def _advice(project: Project, path: str) -> str:
    shapes_prompt = path in prompt_keys(project.settings) or path in project.tasks
    return _MEASURE if shapes_prompt and project.settings.model is not None else _ACCEPT
