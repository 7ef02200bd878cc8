"""How a project differs from its lock."""

import json
from typing import Any

from msgspec import Struct

from evallock.lock.hashes import EMPTY_SHA256, digest_as_locked, file_matches, golden_matches
from evallock.lock.history import History
from evallock.project import Project
from evallock.project.loading import golden_files
from evallock.project.lockfile import Lock, LockedSettings
from evallock.project.paths import folder_of
from evallock.project.schema import Settings, Toolchain


class FileChange(Struct, frozen=True):
    """`locked` is None for an added file, and `current` for a removed one."""

    path: str
    locked: str | None
    current: str | None
    renamed_from: str | None = None


class SettingChange(Struct, frozen=True):
    """None stands for a value that is not set."""

    table: str
    key: str
    locked: Any
    current: Any

    @property
    def name(self) -> str:
        return f"{self.table}.{self.key}"


def prompt_keys(settings: Settings) -> dict[str, str]:
    """The lock's own key for each of the two prompt files."""
    return {
        settings.paths.template: "prompt_template_sha256",
        settings.paths.system: "system_prompt_sha256",
    }


def locked_hashes(project: Project, history: History) -> dict[str, str]:
    """The locked hash of each file. A hand-written lock has none for files that cases name."""
    lock, snapshot, settings = project.lock or Lock(), project.snapshot, project.settings
    if lock.files is not None:
        return lock.files
    hashes = {}
    for path, key in prompt_keys(settings).items():
        if digest := getattr(lock, key):
            hashes[path] = snapshot.digest(path) if file_matches(snapshot, path, digest) else digest
    if golden := lock.golden_manifest_sha256:
        current = {path: snapshot.digest(path) for path in golden_files(snapshot, settings)}
        unchanged = golden_matches(snapshot, settings, golden)
        hashes |= current if unchanged else history.golden_set(settings, golden) or current
    return {path: digest for path, digest in hashes.items() if digest}


def covered_files(project: Project) -> frozenset[str]:
    """The present files that this lock has a say in."""
    lock = project.lock or Lock()
    if lock.files is not None:
        return project.inputs
    paths = [path for path, key in prompt_keys(project.settings).items() if getattr(lock, key)]
    if lock.golden_manifest_sha256:
        paths += golden_files(project.snapshot, project.settings)
    return frozenset(paths)


def file_change(project: Project, history: History, path: str) -> FileChange | None:
    """How one present file differs, without hashing the golden set as `locked_hashes` may."""
    lock, settings = project.lock or Lock(), project.settings
    locked = current = _current_hash(project, lock, path)
    if lock.files is not None:
        locked = lock.files.get(path) if path in project.inputs else current
    elif key := prompt_keys(settings).get(path):
        if (digest := getattr(lock, key)) and not file_matches(project.snapshot, path, digest):
            locked = digest
    elif lock.golden_manifest_sha256 and is_golden(project, path):
        known = history.golden_set(settings, lock.golden_manifest_sha256)
        locked = current if known is None else known.get(path)
    return None if current in (locked, None) else FileChange(path, locked, current)


def _current_hash(project: Project, lock: Lock, path: str) -> str | None:
    if path in (lock.files or ()) and path not in project.mixed_diffs:
        return digest_as_locked(project.snapshot, lock, path)
    return project.digest(path)


def accepted_as(project: Project, path: str) -> str:
    """A hand-written lock has one hash for the golden set, which is accepted as a whole."""
    hand_written = project.lock is not None and project.lock.files is None
    return project.settings.paths.golden if hand_written and is_golden(project, path) else path


def new_case_files(project: Project, changes: list[FileChange]) -> dict[str, list[str]]:
    """For each case that the lock lacks, those of its files that the lock lacks too."""
    added = {change.path for change in changes if change.locked is None}
    files = (project.case_files.get(c.path) for c in changes if not (c.locked or c.renamed_from))
    return {
        file.path: sorted(added & (file.public | file.secret) - {file.path})
        for file in files
        if file and file.case
    }


def is_in_new_case(project: Project, path: str) -> bool:
    locked = project.lock.files if project.lock else None
    return locked is not None and any(
        file.path not in locked and (path in file.public or path in file.secret)
        for file in project.case_files.values()
    )


def is_golden(project: Project, path: str) -> bool:
    return path.endswith(".json") and folder_of(path) == project.settings.paths.golden


def changes_of(project: Project, history: History) -> tuple[list[FileChange], list[SettingChange]]:
    if project.lock is None:
        return [], []
    files = file_changes(project, locked_hashes(project, history))
    return files, setting_changes(project.settings, project.lock)


def file_changes(project: Project, locked: dict[str, str]) -> list[FileChange]:
    lock, digest = project.lock or Lock(), project.snapshot.digest
    hashes = ((path, _current_hash(project, lock, path)) for path in covered_files(project))
    current = {path: found for path, found in hashes if found}
    differing = sorted({path for path, _ in current.items() ^ locked.items()})
    removed = [path for path in differing if path not in current]
    vacated = {locked[path]: path for path in removed if digest(path) is None}
    changes = [
        FileChange(
            path,
            locked.get(path),
            current[path],
            None if path in locked else vacated.pop(current[path], None),
        )
        for path in differing
        if path in current
    ]
    renamed = {change.renamed_from for change in changes}
    return changes + [
        FileChange(path, locked[path], None) for path in removed if path not in renamed
    ]


def stale_keys(project: Project) -> list[str]:
    """Which of the three hashes that the hand-rolled script reads do not fit the files."""
    lock, snapshot, settings = project.lock or Lock(), project.snapshot, project.settings
    stale = [
        key
        for path, key in prompt_keys(settings).items()
        if (digest := getattr(lock, key)) is not None
        and (path in project.inputs or snapshot.digest(path) is None)
        and not file_matches(snapshot, path, digest or EMPTY_SHA256)
    ]
    golden = lock.golden_manifest_sha256
    # The hash spans files that the settings leave out. Where `files` vouches for the others,
    # those may change freely.
    if golden is not None and (lock.files is None or not settings.lock.exclude):
        stale += [] if golden_matches(snapshot, settings, golden) else ["golden_manifest_sha256"]
    return stale


def setting_changes(settings: Settings, lock: Lock) -> list[SettingChange]:
    locked_toolchain = lock.toolchain.as_settings()
    toolchain = {key: getattr(settings.toolchain, key) for key in locked_toolchain}
    tables = {"toolchain": (_canonical(locked_toolchain), _canonical(toolchain))}
    if lock.decode is not None:
        tables["decode"] = lock.decode, settings.decode
    if lock.settings is not None:
        sides = lock.settings.as_json(), LockedSettings.of(settings).as_json()
        for table in LockedSettings.__struct_fields__:
            tables[table] = sides[0].get(table) or {}, sides[1].get(table) or {}
    return [
        SettingChange(table, key, locked.get(key), current.get(key))
        for table, (locked, current) in tables.items()
        for key in sorted(locked.keys() | current.keys())
        if _differ(locked.get(key), current.get(key))
    ]


def without_nulls(value: Any) -> Any:
    """TOML has no null, so a key that is null counts as one that is not set."""
    if isinstance(value, dict):
        return {key: without_nulls(member) for key, member in value.items() if member is not None}
    return [without_nulls(item) for item in value] if isinstance(value, list | tuple) else value


def _differ(locked: Any, current: Any) -> bool:
    # Python holds that True equals 1, and JSON that 1.0 does not. A provider holds the reverse.
    def comparable(value: Any) -> str:
        text = json.dumps(without_nulls(value))
        return json.dumps(json.loads(text, parse_float=_whole_or_float), sort_keys=True)

    return comparable(locked) != comparable(current)


def _whole_or_float(text: str) -> float:
    return int(float(text)) if float(text).is_integer() else float(text)


def _canonical(toolchain: dict[str, Any]) -> dict[str, Any]:
    canonical = dict(toolchain)
    if "cc" in toolchain:
        canonical["cc"] = Toolchain(cc=toolchain["cc"]).driver
    if "sanitizers" in toolchain:
        canonical["sanitizers"] = sorted(set(toolchain["sanitizers"]))
    return canonical
