"""The lock's `evidence`: the last change of the prompt, and what a replay made of it."""

import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

import msgspec
from msgspec import Struct, structs

from evallock.lock.changes import prompt_keys
from evallock.lock.history import History
from evallock.lock.moved_prompts import own_name, task_names, with_locked_cases
from evallock.project import Project
from evallock.project.lockfile import Lock
from evallock.text import sha256

KEY = "evidence"
# Stands beside the paths of the prompt's files, for the decode parameters.
DECODE = "[decode]"


class HashChange(Struct, frozen=True):
    before: str
    after: str


class Evidence(Struct, frozen=True, kw_only=True, omit_defaults=True):
    changes: dict[str, HashChange]
    outcome: Literal["unmeasured", "worse", "better", "no-worse", "inconclusive"]
    difference: float | None = None
    interval: tuple[float, float] | None = None
    confirmed: tuple[str, ...] = ()
    cases: int | None = None
    repeats: int | None = None
    # In points: the replay's own margin, and the one that `[gate]` had when the change was locked.
    margin: float | None = None
    required_margin: float | None = None
    # A person's reason for taking the change whatever the outcome. evallock never writes it.
    accepted: str = ""

    @property
    def shows_harm(self) -> bool:
        return self.outcome == "worse" or bool(self.confirmed)

    @property
    def allows_change(self) -> bool:
        return bool(self.accepted.strip()) or (not self.shows_harm and self._is_enough)

    @property
    def _is_enough(self) -> bool:
        if self.outcome == "unmeasured" or self.required_margin is None:
            return self.outcome != "unmeasured"
        if self.margin is not None and self.outcome == "inconclusive":
            return False
        if self.margin is not None and self.margin <= self.required_margin:
            return True
        return self.interval is not None and self.interval[0] > -self.required_margin / 100


# What replays have measured, oldest first. Runs are stored a layer up, so callers pass this in.
EvidenceReader = Callable[[Project], Sequence[Evidence]]


def decode_hash(decode: Mapping[str, Any]) -> str:
    return sha256(json.dumps(decode, sort_keys=True).encode())


def locked_prompt_hashes(project: Project, lock: Lock) -> dict[str, str]:
    """The lock's hash of each input that a replay varies."""
    hashes = {path: digest for path, digest in (lock.files or {}).items() if path in project.tasks}
    for path, key in prompt_keys(project.settings).items():
        if digest := getattr(lock, key):
            hashes[path] = digest
    return hashes if lock.decode is None else hashes | {DECODE: decode_hash(lock.decode)}


def recorded_evidence(project: Project) -> Evidence | None:
    """Raises `msgspec.ValidationError` if the key holds something else."""
    lock = json.loads(project.snapshot.text(project.settings.paths.lock) or "{}")
    return msgspec.convert(lock[KEY], Evidence) if KEY in lock else None


def record_evidence(
    new_lock: dict[str, Any], project: Project, history: History, read_evidence: EvidenceReader
) -> None:
    """Put into the lock that is about to replace the project's what is known of the change."""
    try:
        recorded = recorded_evidence(project)
    except msgspec.ValidationError:
        return  # The key is another tool's.
    lock, required = msgspec.convert(new_lock, Lock), project.settings.lock.require_replay
    old, new = (locked_prompt_hashes(project, side) for side in (project.lock or Lock(), lock))
    # A refused change stays open, so a second edit cannot launder it.
    is_open = recorded and required and not (recorded.allows_change and is_current(recorded, old))
    refused = recorded.changes if recorded and is_open else {}
    old |= {name: change.before for name, change in refused.items()}
    tasks = _task_changes(project, history, lock, refused)
    old |= {name: change.before for name, change in tasks.items()}
    new |= {name: change.after for name, change in tasks.items()}
    changes = changes_between(old, new)
    if recorded and not changes and not is_open:
        changes = recorded.changes if is_current(recorded, new) else {}
    margin = project.settings.gate.margin if required else None
    evidence = (
        _best_evidence(changes, recorded, read_evidence(project), margin) if changes else None
    )
    if evidence and (required or evidence.outcome != "unmeasured"):
        new_lock[KEY] = msgspec.to_builtins(evidence)
    else:
        new_lock.pop(KEY, None)


def changes_between(old: Mapping[str, str], new: Mapping[str, str]) -> dict[str, HashChange]:
    shared = sorted(old.keys() & new.keys())
    return {name: HashChange(old[name], new[name]) for name in shared if old[name] != new[name]}


def is_current(evidence: Evidence, hashes: Mapping[str, str]) -> bool:
    changes = evidence.changes.items()
    return all(hashes.get(name, change.after) == change.after for name, change in changes)


def _task_changes(
    project: Project, history: History, new_lock: Lock, refused: Mapping[str, HashChange]
) -> dict[str, HashChange]:
    """The hash of each case's task in the two locks, whichever file the case names in each."""
    old_files, new_files = (lock.files or {} for lock in (project.lock or Lock(), new_lock))
    before, now = (
        {id_: case.prompt for id_, case in with_locked_cases(project, history, files).cases.items()}
        for files in (old_files, new_files)
    )
    changes = {}
    for case, name in task_names(before, now).items():
        path = before.get(case, now[case])
        own = refused.get(own_name(case, path))
        earlier = own or refused.get(path)
        old, new = earlier.before if earlier else old_files.get(path), new_files.get(now[case])
        if old and new:
            changes[own_name(case, now[case]) if own and old != new else name] = HashChange(
                old, new
            )
    return changes


def _best_evidence(
    changes: dict[str, HashChange],
    recorded: Evidence | None,
    stored: Sequence[Evidence],
    required_margin: float | None,
) -> Evidence:
    """Harm outweighs any number of better results. A change that passed is not judged again."""
    known = [recorded] if recorded and recorded.changes == changes else []
    measured = [evidence for evidence in stored if evidence.changes == changes]
    if known and known[0].accepted.strip():
        return known[0]
    if harm := next((evidence for evidence in [*known, *measured] if evidence.shows_harm), None):
        return harm
    if known and known[0].allows_change:
        return known[0]
    judged = [
        structs.replace(evidence, required_margin=required_margin)
        for evidence in [*reversed(measured), *known]
        if evidence.outcome != "unmeasured"
    ]
    unmeasured = Evidence(changes=changes, outcome="unmeasured")
    return max(judged, key=lambda evidence: evidence.allows_change, default=unmeasured)
