"""Which patch files of a project are about its cases, and what verdict each must get."""

from collections.abc import Iterable, Iterator

from msgspec import Struct

from evallock.grading.batch import Submission
from evallock.grading.inference import cases_named_by
from evallock.project import Project
from evallock.verdicts import Verdict

PATCH_SUFFIXES = (".diff", ".patch")


class Expectation(Struct, frozen=True):
    submission: Submission
    verdict: Verdict


def expectations_for(project: Project, paths: Iterable[str]) -> Iterator[Expectation]:
    """A canary must get what it expects. Any other patch to a case's sources must pass."""
    canaries: dict[str, list[tuple[str, Verdict]]] = {}
    for case in project.cases.values():
        for canary in case.canaries:
            canaries.setdefault(canary.patch, []).append((case.id, canary.expect))
    tests = {p for case in project.cases.values() for p in (case.hidden_patch, case.visible_patch)}
    for path in sorted(set(paths) - tests):
        if path not in canaries and not path.endswith(PATCH_SUFFIXES):
            continue
        if project.snapshot.read(path) is None:
            continue
        reply = project.snapshot.text(path)
        for case_id, verdict in canaries.get(path, []):
            yield Expectation(Submission(path, reply, case_id), verdict)
        if path not in canaries and cases_named_by(project, reply):
            yield Expectation(Submission(path, reply), Verdict.PASS)
