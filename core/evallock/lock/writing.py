"""Writing the lock. The same inputs give the same bytes, and keys of other tools survive."""

import json
from collections.abc import Collection
from typing import Any

import msgspec

from evallock.errors import EvallockError
from evallock.host.compilers import banner
from evallock.host.storage import write_atomically
from evallock.lock.changes import (
    FileChange,
    SettingChange,
    file_changes,
    is_golden,
    locked_hashes,
    prompt_keys,
    setting_changes,
)
from evallock.lock.conflict import merge_sides
from evallock.lock.evidence import EvidenceReader, record_evidence
from evallock.lock.hashes import EMPTY_SHA256, golden_hash, input_hashes
from evallock.lock.history import History
from evallock.project import BrokenProject, Overlay, Project, Snapshot, load_project
from evallock.project.globs import expand_glob
from evallock.project.loading import golden_files
from evallock.project.lockfile import CONFLICT_START, LOCK_VERSION, LockedSettings
from evallock.project.root import SETTINGS_FILE
from evallock.text import some_of
from evallock.verdicts import GRADER_VERSION

LockJson = dict[str, Any]


class Relocked(msgspec.Struct, frozen=True):
    path: str
    written: bool
    file_count: int
    files: list[FileChange]
    settings: list[SettingChange]
    notes: list[str]


def relock(
    snapshot: Snapshot,
    only: Collection[str] | None = None,
    read_evidence: EvidenceReader = lambda project: (),
) -> Relocked:
    """Accept every input as it is in the snapshot, or `only` these (see `Finding.input`)."""
    project, notes = _without_conflict(load_project(snapshot))
    if errors := [problem for problem in project.problems if problem.severity == "error"]:
        raise BrokenProject(errors)
    files: list[FileChange] = []
    settings: list[SettingChange] = []
    history = History(project.root)
    if project.lock is not None:
        files = file_changes(project, locked_hashes(project, history))
        settings = setting_changes(project.settings, project.lock)
    lock = _as_json(project)
    if only is None or project.lock is None:
        _accept_everything(lock, project)
    else:
        whole_golden_set = project.settings.paths.golden in only
        files = [
            c for c in files if c.path in only or (whole_golden_set and is_golden(project, c.path))
        ]
        settings = [change for change in settings if change.name in only]
        _accept_files(lock, project, files, only)
        _accept_settings(lock, project, settings)
    record_evidence(lock, project, history, read_evidence)
    path, content = project.settings.paths.lock, _serialize(lock)
    written = content != snapshot.peek(path)
    if written:
        write_atomically(project.root / path, content)
    notes += _notes(project, lock)
    return Relocked(path, written, len(lock.get("files", ())), files, settings, notes)


def update_lock(project: Project, **values: Any) -> None:
    """Set keys, such as `baseline_run_id`, and accept no drift by doing so."""
    if project.lock is None:
        problems = [problem for problem in project.problems if problem.code == "bad-lock"]
        raise BrokenProject(problems) if problems else missing_lock_error(project)
    lock = _as_json(project) | values
    write_atomically(project.root / project.settings.paths.lock, _serialize(lock))


def missing_lock_error(project: Project) -> EvallockError:
    return EvallockError(f"there is no {project.settings.paths.lock}. Run `evallock lock`.")


def _without_conflict(project: Project) -> tuple[Project, list[str]]:
    path = project.settings.paths.lock
    text = project.snapshot.text(path)
    if not CONFLICT_START.search(text):
        return project, []
    merged, lost = merge_sides(text, History(project.root).merge_base(path))
    if project.snapshot.peek(SETTINGS_FILE) is not None:
        lost = {k: value for k, value in lost.items() if not k.startswith(("decode", "toolchain"))}
    notes = ["Resolved the merge conflict in the lock."] + [
        f"Kept this branch's `{key}`. The other side had {json.dumps(value)}."
        for key, value in lost.items()
    ]
    return load_project(Overlay(project.snapshot, {path: _serialize(merged)})), notes


def _accept_everything(lock: LockJson, project: Project) -> None:
    snapshot, settings = project.snapshot, project.settings
    for path, key in prompt_keys(settings).items():
        lock[key] = snapshot.digest(path) or EMPTY_SHA256
    lock["golden_manifest_sha256"] = golden_hash(snapshot, settings)
    lock["decode"] = settings.decode
    lock.setdefault("model_id_reported", None)
    lock.setdefault("baseline_run_id", None)
    lock["grader_version"] = GRADER_VERSION
    _accept_compiler(lock, project)
    lock["toolchain"] |= {
        "std": settings.toolchain.std,
        "sanitizers": settings.toolchain.sanitizers,
    }
    lock["lock_version"] = LOCK_VERSION
    lock["settings"] = LockedSettings.of(settings).as_json()
    lock["files"] = input_hashes(project)


def _accept_compiler(lock: LockJson, project: Project) -> None:
    toolchain = lock["toolchain"] = lock.get("toolchain") or {}
    cc = project.settings.toolchain.cc
    # A machine with no compiler has no better banner to offer than the one that is there.
    known = toolchain.get("cc_banner") if toolchain.get("cc") == cc else None
    toolchain |= {"cc": cc, "cc_banner": banner(cc, project.root) or known or ""}


def _accept_files(
    lock: LockJson, project: Project, changes: list[FileChange], asked: Collection[str]
) -> None:
    snapshot, settings = project.snapshot, project.settings
    for path, key in prompt_keys(settings).items():
        if path in asked:
            lock[key] = snapshot.digest(path) or EMPTY_SHA256
    if lock.get("files") is None:
        golden_is_accepted = settings.paths.golden in asked
    else:
        files = lock["files"] | {change.path: change.current for change in changes}
        files |= {change.renamed_from: None for change in changes if change.renamed_from}
        lock["files"] = {path: files[path] for path in sorted(files) if files[path]}
        # One hash spans the set, so it moves only once every file of the set is accepted.
        remaining = file_changes(project, lock["files"])
        golden_is_accepted = not any(is_golden(project, change.path) for change in remaining)
    if golden_is_accepted:
        lock["golden_manifest_sha256"] = golden_hash(snapshot, settings)


def _accept_settings(lock: LockJson, project: Project, changes: list[SettingChange]) -> None:
    for change in changes:
        if change.name == "toolchain.cc":
            _accept_compiler(lock, project)
        elif change.table == "model":  # Half of one model and half of another is no model.
            lock["settings"]["model"] = LockedSettings.of(project.settings).as_json()["model"]
        else:
            holder = lock["settings"] if change.table in ("limits", "models") else lock
            table = holder.setdefault(change.table, {})
            table[change.key] = change.current
            if change.current is None:
                del table[change.key]
            if change.table == "models" and not table:
                del holder["models"]


def _notes(project: Project, lock: LockJson) -> list[str]:
    snapshot = project.snapshot
    scripted = [*prompt_keys(project.settings), *golden_files(snapshot, project.settings)]
    normalized = [
        path
        for path in dict.fromkeys([*scripted, *sorted(project.inputs)])
        if (content := snapshot.peek(path)) is not None and content != snapshot.raw(path)
    ]
    notes = []
    if normalized:
        notes.append(
            f"CRLF line ends or a BOM in {some_of(normalized)}. evallock ignores both, "
            "but a script that hashes raw bytes will see drift."
        )
    if ignored := History(project.root).ignored(project.inputs):
        notes.append(
            f"git ignores {some_of(ignored)}, so no commit will match this lock. "
            "Use `git add -f`, or `exclude` under [lock] in evallock.toml."
        )
    notes += [
        f"`{glob}` in `lock.include` matches no file."
        for glob in project.settings.lock.include
        if not expand_glob(snapshot, glob)
    ]
    if (lock.get("toolchain") or {}).get("cc_banner") == "":
        notes.append(f"Could not run `{project.settings.toolchain.cc}`, so no banner is locked.")
    return notes


def _as_json(project: Project) -> LockJson:
    return dict(json.loads(project.snapshot.text(project.settings.paths.lock) or "{}"))


def _serialize(lock: LockJson) -> bytes:
    ordered = lock | {key: _sorted(lock[key]) for key in ("decode", "settings") if key in lock}
    return (json.dumps(ordered, indent=2) + "\n").encode()


def _sorted(value: Any) -> Any:
    """Reordering a TOML table changes no input, so it must not change the lock."""
    return json.loads(json.dumps(value, sort_keys=True))
