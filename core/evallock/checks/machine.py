"""toolchain, grader: this machine differs from the one that wrote the lock.

These look beyond the snapshot, so they stay out of `check_project`.
"""

from collections.abc import Iterator, Mapping

from evallock.checks.outside import outside_findings
from evallock.host.compilers import trusted_banner
from evallock.host.placement import builds_here
from evallock.lock.outside import named_outside
from evallock.project import Project, Snapshot
from evallock.project.findings import Finding
from evallock.project.lockfile import Lock
from evallock.project.positions import KeyPath, json_span
from evallock.verdicts import GRADER_VERSION


def check_machine(project: Project) -> Iterator[Finding]:
    named = named_outside(project) if project.lock else {}
    path = project.settings.paths.lock
    return machine_findings(project.snapshot, path, project.lock or Lock(), named)


def machine_findings(
    snapshot: Snapshot, path: str, lock: Lock, named: Mapping[str, str]
) -> Iterator[Finding]:
    yield from outside_findings(snapshot, named, lock)
    cc, locked = lock.toolchain.cc, (lock.toolchain.cc_banner or "").strip()
    found = trusted_banner(cc, snapshot.root) if cc and locked and builds_here() else None
    if found is not None and found.strip() != locked:
        message = f"locked with `{locked}`, and this machine has `{found}`"
        yield _warning(snapshot, path, "toolchain", ("toolchain", "cc_banner"), message)
    if lock.grader_version is not None and str(lock.grader_version) != GRADER_VERSION:
        message = f"locked with grader version {lock.grader_version}, and this is {GRADER_VERSION}"
        yield _warning(snapshot, path, "grader", ("grader_version",), message)


def _warning(snapshot: Snapshot, path: str, code: str, where: KeyPath, message: str) -> Finding:
    span = json_span(snapshot.text(path), where)
    return Finding(
        code=code,
        severity="warning",
        path=path,
        line=span.line,
        span=span,
        message=message,
        advice="Verdicts may differ from the baseline's. Run `evallock lock` to accept that.",
    )
