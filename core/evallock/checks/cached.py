"""A whole check of a snapshot, remembered by content.

A check is a pure function of what it reads. If all of that reads the same again, so does the
result, and only the hashing is left to do. No modification time is trusted.
"""

from msgspec import Struct

from evallock.checks import check_project
from evallock.checks.machine import machine_findings
from evallock.host.gc_pause import gc_paused
from evallock.lock.history import History
from evallock.lock.outside import named_outside
from evallock.project import Snapshot, load_project
from evallock.project.findings import Finding
from evallock.project.lockfile import Lock
from evallock.project.recording import Reads, Recording
from evallock.project.result_cache import recall, remember


class CheckResult(Struct, frozen=True):
    findings: list[Finding]
    # None for a lock that lists no files, as a hand-written one.
    locked_files: int | None


class _Memo(Struct, frozen=True):
    reads: Reads
    result: CheckResult
    lock_path: str
    # Only the part of the lock that speaks of the machine.
    lock: Lock
    named_outside: dict[str, str]


def check_snapshot(snapshot: Snapshot) -> CheckResult:
    """Every finding of the project at the snapshot's root, and the warnings on this machine."""
    name = f"check-{type(snapshot).__name__}"
    memo = recall(snapshot.root, name, _Memo)
    if memo is None or not memo.reads.hold_in(snapshot):
        history = History(snapshot.root)
        # Nearly all that a check allocates lives to its end, so each collection only walks it.
        with gc_paused():
            memo = _check(Recording(snapshot), history)
        # Locked text that git lacks today may be there tomorrow.
        if not history.has_missed:
            remember(snapshot.root, name, memo)
    warnings = machine_findings(snapshot, memo.lock_path, memo.lock, memo.named_outside)
    return CheckResult([*memo.result.findings, *warnings], memo.result.locked_files)


def _check(recording: Recording, history: History) -> _Memo:
    project = load_project(recording)
    lock = project.lock or Lock()
    findings = check_project(project, history)
    return _Memo(
        reads=recording.reads,
        result=CheckResult(findings, None if lock.files is None else len(lock.files)),
        lock_path=project.settings.paths.lock,
        lock=Lock(
            toolchain=lock.toolchain, grader_version=lock.grader_version, outside=lock.outside
        ),
        named_outside=named_outside(project) if project.lock else {},
    )
