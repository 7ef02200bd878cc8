"""A whole check of a snapshot, remembered by content.

A check is a pure function of what it reads. If all of that reads the same again, so does the
result, and only the hashing is left to do. No modification time is trusted.
"""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from evallock.checks import check_project
from evallock.checks.machine import machine_findings
from evallock.host.gc_pause import gc_paused
from evallock.host.storage import cache_folder, write_atomically
from evallock.lock.history import History
from evallock.project import Snapshot, load_project
from evallock.project.findings import Finding
from evallock.project.lockfile import Lock
from evallock.project.recording import Reads, Recording
from evallock.text import sha256


class CheckResult(Struct, frozen=True):
    findings: list[Finding]
    # None for a lock that lists no files, as a hand-written one.
    locked_files: int | None


class _Memo(Struct, frozen=True):
    code: str
    reads: Reads
    result: CheckResult
    lock_path: str
    # Only the part of the lock that speaks of the machine.
    lock: Lock


def check_snapshot(snapshot: Snapshot) -> CheckResult:
    """Every finding of the project at the snapshot's root, and the warnings on this machine."""
    slot, code = _slot(snapshot), _code_hash()
    memo = _recall(slot)
    if memo is None or memo.code != code or not memo.reads.hold_in(snapshot):
        history = History(snapshot.root)
        # Nearly all that a check allocates lives to its end, so each collection only walks it.
        with gc_paused():
            memo = _check(Recording(snapshot), history, code)
        # Locked text that git lacks today may be there tomorrow.
        if not history.has_missed:
            with suppress(OSError, UnicodeEncodeError):
                write_atomically(slot, msgspec.msgpack.encode(memo))
    warnings = machine_findings(snapshot, memo.lock_path, memo.lock)
    return CheckResult([*memo.result.findings, *warnings], memo.result.locked_files)


def _check(recording: Recording, history: History, code: str) -> _Memo:
    project = load_project(recording)
    lock = project.lock or Lock()
    findings = check_project(project, history)
    return _Memo(
        code=code,
        reads=recording.reads(),
        result=CheckResult(findings, None if lock.files is None else len(lock.files)),
        lock_path=project.settings.paths.lock,
        lock=Lock(toolchain=lock.toolchain, grader_version=lock.grader_version),
    )


def _recall(slot: Path) -> _Memo | None:
    try:
        return msgspec.msgpack.decode(slot.read_bytes(), type=_Memo)
    except (OSError, ValueError, msgspec.DecodeError):
        return None


def _slot(snapshot: Snapshot) -> Path:
    """256 slots bound the cache. Projects that share one lose only time."""
    owner = type(snapshot).__name__.encode() + os.fsencode(snapshot.root)
    return cache_folder() / "checks" / sha256(owner)[:2]


def _code_hash() -> str:
    """Another release, or an edited checkout, may find other things in the same files."""
    hasher = hashlib.sha256()
    for source in sorted(Path(__file__).parent.parent.rglob("*.py")):
        hasher.update(source.read_bytes())
    return hasher.hexdigest()
