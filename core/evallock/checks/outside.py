"""drift, outside: a folder or a toolchain file that a case names is not as it was locked.

These lie beyond the snapshot, so no remembered check can vouch for them.
"""

from collections.abc import Iterator, Mapping

from evallock.project import Snapshot
from evallock.project.findings import Finding
from evallock.project.lockfile import Lock
from evallock.project.outside import digest_of


def outside_findings(snapshot: Snapshot, named: Mapping[str, str], lock: Lock) -> Iterator[Finding]:
    """`named` has each path, with the file of a case that names it."""
    for path, case_file in sorted(named.items()):
        locked = lock.outside.get(path)
        current = digest_of(path, snapshot.root) if locked else None
        if locked is None:
            message, advice = "is not in the lock", "Run `evallock lock`, so that a change shows."
        elif current is None:
            message, advice = "is not on this machine", "The case cannot be graded here without it."
        elif current != locked:
            message = "or what it leads to changed since it was locked"
            advice = "Put it back as it was, or run `evallock lock` to accept it."
        else:
            continue
        before = snapshot.text(case_file).partition(path)
        yield Finding(
            code="drift" if current else "outside",
            severity="error" if current else "warning",
            path=case_file,
            line=before[0].count("\n") + 1 if before[1] else 1,
            message=f"{path} {message}",
            advice=advice,
            input=path if current else None,
        )
