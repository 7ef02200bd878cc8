"""Auditing many cases with one grader, with progress and a way to stop."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, wait
from functools import cache
from threading import Event
from typing import TypeVar

from msgspec import structs

from evallock.audit.case_patches import AuditOptions, CasePatches
from evallock.audit.fairness import fairness_proofs
from evallock.audit.probes import Probe, probes_for
from evallock.audit.results import CaseAudit, Proof
from evallock.audit.stored import store_mutation
from evallock.audit.strength import strength_of
from evallock.errors import Cancelled, EvallockError, MachineFault
from evallock.grading import CaseBundle, Grader, bundle_for
from evallock.grading.control import ControlFailure
from evallock.grading.tools import Progress, unwatched
from evallock.host.toolchain import find_toolchain
from evallock.importing.needs.proving import find_needs
from evallock.project import Project
from evallock.verdicts import Grade

T = TypeVar("T")

MUTANTS_ON_FIX = 40
_CANCEL_POLL_SECONDS = 0.1


def audit_cases(
    project: Project,
    case_ids: Iterable[str],
    grader: Grader,
    options: AuditOptions = AuditOptions(),  # noqa: B008 - Frozen.
    *,
    progress: Callable[[int, int], None] = lambda done, total: None,
    steps: Progress = unwatched,
    cancel: Event | None = None,
) -> Iterator[CaseAudit]:
    """Each case's result, in order, as soon as it is known.

    `progress` gets the patches graded and their total, on the calling thread, and `steps` hears of
    the mutants on any. Setting `cancel`, from any thread, cancels the grader and raises
    `Cancelled`.
    """
    auditor = _Auditor(project, grader, options, progress, steps, cancel or Event())
    try:
        started = deque(auditor.start(case_id) for case_id in case_ids)
        while started:
            yield started.popleft()()
    except (KeyboardInterrupt, Cancelled):
        grader.cancel()
        raise


class _Auditor:
    def __init__(
        self,
        project: Project,
        grader: Grader,
        options: AuditOptions,
        progress: Callable[[int, int], None],
        steps: Progress,
        cancel: Event,
    ) -> None:
        self._project, self._grader, self._options = project, grader, options
        self._progress, self._steps, self._cancel = progress, steps, cancel
        self._submitted = 0
        self._finished: list[Future[Grade]] = []
        self._probes: dict[object, Future[Grade]] = {}
        self._compiler = cache(find_toolchain)

    def start(self, case_id: str) -> Callable[[], CaseAudit]:
        """Submit a case's patches, and return what waits for its result."""
        self._check_cancel()
        if case_id not in self._project.cases:
            self._project.case(case_id)  # Raises, and names the nearest id.
        try:
            bundle = bundle_for(self._project, self._project.cases[case_id])
        except EvallockError as error:
            broken = self._unfinished(case_id, error)
            return lambda: broken
        probes = [] if self._options.canaries_only else self._start_probes(bundle)
        patches = CasePatches(self._project, bundle, self._options, self._submit)

        def finish() -> CaseAudit:
            try:
                return self._deepened(bundle, patches.result(probes, self._wait))
            except Cancelled:
                raise
            except EvallockError as error:
                return self._unfinished(case_id, error)

        return finish

    def _deepened(self, bundle: CaseBundle, audit: CaseAudit) -> CaseAudit:
        """With what can only be asked of a reference that passes."""
        case, options = self._project.cases[audit.case], self._options
        first = next((proof for proof in audit.proofs if proof.check == "reference"), None)
        if options.canaries_only or not case.reference or not first or first.status != "ok":
            return audit
        reference = self._project.snapshot.text(case.reference.patch)
        found = find_needs(self._grader, bundle, self._steps, self._wait)
        proofs = (*audit.proofs, *fairness_proofs(self._project, case, found))
        audit = structs.replace(audit, proofs=proofs)
        if options.strength:
            most, is_wide = options.mutants or MUTANTS_ON_FIX, bool(options.mutants)
            mutation = strength_of(
                self._grader, bundle, reference, most, self._steps, self._wait, beyond_fix=is_wide
            )
            store_mutation(self._project, case, mutation)
            audit = structs.replace(audit, mutation=mutation)
        return audit

    def _start_probes(self, bundle: CaseBundle) -> list[tuple[Probe, Future[Grade]]]:
        """Cases that are built alike share their probes."""
        started = []
        for probe in probes_for(bundle, self._compiler(bundle.toolchain.driver)):
            key = probe.patch, probe.bundle.case.cxxflags
            if key not in self._probes:
                self._probes[key] = self._submit(probe.bundle, probe.patch, probe.fault)
            started.append((probe, self._probes[key]))
        return started

    def _unfinished(self, case_id: str, error: EvallockError) -> CaseAudit:
        if isinstance(error, MachineFault):
            proof = Proof("case", "error", "this machine cannot grade it", detail=str(error))
        elif isinstance(error, ControlFailure) and self._project.cases[case_id].reference:
            proof = Proof("reference", "failed", "the reference fix fails", detail=str(error))
        else:
            proof = Proof("case", "failed", "the case cannot be graded", detail=str(error))
        return CaseAudit(case_id, self._project.case_paths[case_id], (proof,))

    def _submit(self, bundle: CaseBundle, patch: str | None, name: str) -> Future[Grade]:
        future = self._grader.submit(bundle, patch, name=name)
        self._submitted += 1
        future.add_done_callback(self._finished.append)
        return future

    def _wait(self, future: Future[T]) -> T:
        while not wait([future], _CANCEL_POLL_SECONDS).done and not future.cancelled():
            self._check_cancel()
            self._progress(len(self._finished), self._submitted)
        self._check_cancel()
        if future.cancelled():
            raise Cancelled("the audit was cancelled")
        self._progress(len(self._finished), self._submitted)
        return future.result()

    def _check_cancel(self) -> None:
        if self._cancel.is_set():
            raise Cancelled("the audit was cancelled")
