"""toolchain, grader: this machine differs from the one that wrote the lock.

These look beyond the snapshot, so they are warnings and stay out of `check_project`.
"""

from collections.abc import Iterator

from evallock.compilers import trusted_banner
from evallock.findings import Finding
from evallock.project import Project
from evallock.project.positions import KeyPath, json_span
from evallock.verdicts import GRADER_VERSION


def check_machine(project: Project) -> Iterator[Finding]:
    if project.lock is None:
        return
    toolchain, version = project.lock.toolchain, project.lock.grader_version
    if toolchain.cc and toolchain.cc_banner:
        found = trusted_banner(toolchain.cc, project.root)
        if found not in (None, toolchain.cc_banner):
            message = f"locked with `{toolchain.cc_banner}`, and this machine has `{found}`"
            yield _warning(project, "toolchain", ("toolchain", "cc_banner"), message)
    if version is not None and str(version) != GRADER_VERSION:
        message = f"locked with grader version {version}, and this is version {GRADER_VERSION}"
        yield _warning(project, "grader", ("grader_version",), message)


def _warning(project: Project, code: str, where: KeyPath, message: str) -> Finding:
    path = project.settings.paths.lock
    span = json_span(project.snapshot.text(path), where)
    return Finding(
        code=code,
        severity="warning",
        path=path,
        line=span.line,
        span=span,
        message=message,
        advice="Verdicts may differ from the baseline's. Run `evallock lock` to accept that.",
    )
