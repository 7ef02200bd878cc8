"""The patches that the audit of one case grades, from their submission to its result."""

import shutil
from collections.abc import Callable, Iterator
from concurrent.futures import Future

from msgspec import Struct, structs

from evallock.audit import proofs
from evallock.audit.novelty import new_lines, new_statements
from evallock.audit.probes import Probe
from evallock.audit.results import CaseAudit, Proof
from evallock.errors import MachineFault
from evallock.grading import CaseBundle
from evallock.project import Project
from evallock.project.positions import json_span
from evallock.verdicts import Grade

Submit = Callable[[CaseBundle, str | None, str], Future[Grade]]
Wait = Callable[[Future[Grade]], Grade]


class AuditOptions(Struct, frozen=True, kw_only=True):
    repeats: int = 5
    # The most mutants to try for each case. With 0, some are tried on the fix's own lines alone.
    mutants: int = 0
    # Whether to measure the oracle's strength at all.
    strength: bool = True
    # Grade each canary once, and nothing else: quick enough for a commit.
    canaries_only: bool = False


class CasePatches:
    """Making one submits all of its patches, so that they are graded side by side."""

    def __init__(
        self, project: Project, bundle: CaseBundle, options: AuditOptions, submit: Submit
    ) -> None:
        self._project, self._bundle, self._options = project, bundle, options
        self._case = case = bundle.case
        self._path = project.case_paths[case.id]
        repeats = 1 if options.canaries_only else options.repeats
        patches: list[tuple[str, str | None]] = [
            (canary.patch, project.snapshot.text(canary.patch)) for canary in case.canaries
        ]
        if not options.canaries_only:
            patches.append(("the unpatched code", None))
        self._repeated = [
            [submit(bundle, text, name) for _ in range(repeats)] for name, text in patches
        ]
        self._exact: Future[Grade] | None = None
        if case.reference and not options.canaries_only:
            reference = project.snapshot.text(case.reference.patch)
            if shutil.which("valgrind") and not case.repository:
                self._exact = submit(_under_valgrind(bundle), reference, case.reference.patch)

    def result(self, probes: list[tuple[Probe, Future[Grade]]], wait: Wait) -> CaseAudit:
        grades = [[wait(future) for future in futures] for futures in self._repeated]
        canaries = [repeated[0] for repeated in grades[: len(self._case.canaries)]]
        found = [
            proofs.canary_proof(canary, grade, self._line("canaries", index))
            for index, (canary, grade) in enumerate(zip(self._case.canaries, canaries, strict=True))
        ]
        if self._options.canaries_only:
            return CaseAudit(self._case.id, self._path, tuple(found))
        is_solved = any(proof.check == "reference" and proof.status == "ok" for proof in found)
        found = [
            proofs.unpatched_proof(grades[-1][0]),
            *found,
            *self._reference_proofs(is_solved, wait),
            *([proofs.repeats_proof(grades)] if self._options.repeats > 1 else []),
            *self._oracle_proofs(canaries),
            *(proofs.sanitizer_proof(probe, wait(future)) for probe, future in probes),
        ]
        return CaseAudit(self._case.id, self._path, tuple(found))

    def _oracle_proofs(self, canaries: list[Grade]) -> Iterator[Proof]:
        project, case = self._project, self._case
        if not case.repository:
            novelty = new_statements(project, case) if case.visible_files else None
            yield proofs.oracle_proof(canaries, novelty, self._line("hidden"))
        elif case.visible_patch:
            novelty = new_lines(project, case.hidden_files[0], case.visible_patch)
            yield proofs.oracle_proof(canaries, novelty, self._line("hidden_patch"))

    def _reference_proofs(self, is_solved: bool, wait: Wait) -> Iterator[Proof]:
        if self._case.reference is None:
            yield proofs.NO_REFERENCE
        elif self._case.repository:
            return  # A library's own faults would fail the case, and Valgrind costs a whole build.
        elif self._exact is None:
            advice = "Install Valgrind to check the reference for them."
            yield Proof("uninit", "skipped", "some uninitialized reads go unseen", advice)
        elif is_solved:
            line = self._line("canaries", self._case.canaries.index(self._case.reference))
            try:
                yield proofs.uninit_proof(wait(self._exact), line)
            except MachineFault as fault:  # The case did not ask for Valgrind, so it may be sound.
                yield Proof("uninit", "skipped", "Valgrind could not run it", detail=str(fault))

    def _line(self, *where: str | int) -> int:
        return json_span(self._project.snapshot.text(self._path), where).line


def _under_valgrind(bundle: CaseBundle) -> CaseBundle:
    sanitizers = (*bundle.case.sanitizers, "valgrind")
    # This flag would turn Valgrind off too.
    flags = tuple(flag for flag in bundle.case.cxxflags if flag != "-fno-sanitize=all")
    case = structs.replace(bundle.case, sanitizers=sanitizers, cxxflags=flags)
    return structs.replace(bundle, case=case)
