"""Writing the lock. The same inputs give the same bytes, and keys of other tools survive."""

import json
import os
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import msgspec

from evallock.errors import EvallockError
from evallock.host.compilers import banner
from evallock.host.placement import builds_here
from evallock.host.storage import cache_folder, write_atomically
from evallock.lock.changes import (
    FileChange,
    SettingChange,
    accepted_as,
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
from evallock.lock.naming import named_inputs
from evallock.lock.notes import notes_on
from evallock.lock.outside import outside_after, outside_changes, outside_hashes
from evallock.project import (
    BrokenProject,
    Overlay,
    Project,
    Settings,
    Snapshot,
    WorkingTree,
    load_project,
)
from evallock.project.lockfile import CONFLICT_START, LOCK_VERSION, LockedSettings, read_lock
from evallock.project.root import SETTINGS_FILE
from evallock.project.settings import read_settings
from evallock.text import sha256
from evallock.verdicts import GRADER_VERSION

LockJson = dict[str, Any]
_WAIT_SECONDS = 120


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
    start: Path | None = None,
) -> Relocked:
    """Accept every input as it is in the snapshot, or `only` those that these words name.

    Paths among the words are relative to `start`, or else to the project's root.
    """
    path = (read_settings(snapshot)[0] or Settings()).paths.lock
    with _sole_writer(snapshot, path) as current:
        project, notes = _without_conflict(load_project(current))
        if errors := [problem for problem in project.problems if problem.severity == "error"]:
            raise BrokenProject(errors)
        files: list[FileChange] = []
        settings: list[SettingChange] = []
        history = History(project.root)
        if project.lock is not None:
            files = file_changes(project, locked_hashes(project, history))
            files += outside_changes(project)
            settings = setting_changes(project.settings, project.lock)
        lock = _as_json(project)
        if only is None or project.lock is None:
            _accept_everything(lock, project)
            _accept_outside(lock, outside_hashes(project))
        else:
            names = named_inputs(project, files, settings, only, start or project.root)
            _accept_files(lock, project, files, names)
            files = [change for change in files if accepted_as(project, change.path) in names]
            _accept_outside(lock, outside_after(project, names))
            settings = [change for change in settings if change.name in names]
            _accept_settings(lock, project, settings)
        record_evidence(lock, project, history, read_evidence)
        written = _write(current, path, lock)
    notes += notes_on(project, history, files)
    if (lock.get("toolchain") or {}).get("cc_banner") == "":
        cc = project.settings.toolchain.cc
        why = f"Could not run `{cc}`" if builds_here() else "Patches are not built on this machine"
        notes.append(f"{why}, so no banner is locked.")
    return Relocked(path, written, len(lock.get("files", ())), files, settings, notes)


def update_lock(project: Project, **values: Any) -> None:
    """Set keys, such as `baseline_run_id`, and accept no drift by doing so."""
    path = project.settings.paths.lock
    with _sole_writer(project.snapshot, path) as current:
        lock, problems = read_lock(current, path)
        if lock is None:
            raise BrokenProject(problems) if problems else missing_lock_error(project)
        _write(current, path, _as_json(project.with_snapshot(current)) | values)


def missing_lock_error(project: Project) -> EvallockError:
    return EvallockError(f"there is no {project.settings.paths.lock}. Run `evallock lock`.")


@contextmanager
def _sole_writer(snapshot: Snapshot, path: str) -> Iterator[Snapshot]:
    """Waits for any other writer, and gives the snapshot with the lock as that one left it."""
    from filelock import FileLock, Timeout

    name = sha256(os.fsencode(os.path.normcase(snapshot.root.resolve())))[:24]
    with ExitStack() as held:
        try:
            held.enter_context(FileLock(cache_folder() / "locking" / name, timeout=_WAIT_SECONDS))
        except Timeout as error:
            raise EvallockError(f"another evallock is still writing {path}. Try again.") from error
        except OSError:
            pass  # The home may be read-only. `_write` still refuses to undo another's work.
        yield Overlay(snapshot, {path: WorkingTree(snapshot.root).raw(path)})


def _write(before: Snapshot, path: str, lock: LockJson) -> bool:
    content = _serialize(lock)
    if WorkingTree(before.root).raw(path) != before.raw(path):
        raise EvallockError(f"{path} changed while it was being locked. Try again.")
    if is_new := content != before.peek(path):
        write_atomically(before.root / path, content)
    return is_new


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
    lock["byte_exact"] = sorted(project.data_files & lock["files"].keys())


def _accept_outside(lock: LockJson, hashes: dict[str, str]) -> None:
    """A lock has no such key until a case names a folder, so other locks keep their bytes."""
    lock["outside"] = hashes
    if not hashes:
        del lock["outside"]


def _accept_compiler(lock: LockJson, project: Project) -> None:
    toolchain = lock["toolchain"] = lock.get("toolchain") or {}
    cc = project.settings.toolchain.cc
    # A machine that builds nothing has no better banner to offer than the one that is there.
    known = toolchain.get("cc_banner") if toolchain.get("cc") == cc else None
    found = banner(cc, project.root) if builds_here() else None
    toolchain |= {"cc": cc, "cc_banner": found or known or ""}


def _accept_files(
    lock: LockJson, project: Project, changes: list[FileChange], names: set[str]
) -> None:
    snapshot, settings = project.snapshot, project.settings
    for path, key in prompt_keys(settings).items():
        if path in names:
            lock[key] = snapshot.digest(path) or EMPTY_SHA256
    # One hash spans the set, so it moves only once every file of the set is accepted.
    waiting = [c for c in changes if accepted_as(project, c.path) not in names]
    golden_is_accepted = not any(is_golden(project, change.path) for change in waiting)
    if lock.get("files") is None:
        golden_is_accepted = settings.paths.golden in names
    else:
        gone = names | {change.renamed_from for change in changes if change.path in names}
        files = {path: digest for path, digest in lock["files"].items() if path not in gone}
        files |= {path: project.digest(path) for path in names & project.inputs}
        lock["files"] = {path: files[path] for path in sorted(files) if files[path]}
        exact = set(lock.get("byte_exact") or ()) - gone | (names & project.data_files)
        if exact or "byte_exact" in lock:
            lock["byte_exact"] = sorted(exact & lock["files"].keys())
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


def _as_json(project: Project) -> LockJson:
    return dict(json.loads(project.snapshot.text(project.settings.paths.lock) or "{}"))


def _serialize(lock: LockJson) -> bytes:
    ordered = lock | {key: _sorted(lock[key]) for key in ("decode", "settings") if key in lock}
    return (json.dumps(ordered, indent=2) + "\n").encode()


def _sorted(value: Any) -> Any:
    """Reordering a TOML table changes no input, so it must not change the lock."""
    return json.loads(json.dumps(value, sort_keys=True))
