"""Auditing many cases with one grader, with progress and a way to stop."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, wait
from functools import cache
from threading import Event

from evallock.audit.case_patches import AuditOptions, CasePatches
from evallock.audit.probes import Probe, probes_for
from evallock.audit.results import CaseAudit, Proof
from evallock.errors import Cancelled, EvallockError, MachineFault
from evallock.grading import CaseBundle, Grader, bundle_for
from evallock.grading.control import ControlFailure
from evallock.host.toolchain import find_toolchain
from evallock.project import Project
from evallock.verdicts import Grade

_CANCEL_POLL_SECONDS = 0.1


def audit_cases(
    project: Project,
    case_ids: Iterable[str],
    grader: Grader,
    options: AuditOptions = AuditOptions(),  # noqa: B008 - Frozen.
    *,
    progress: Callable[[int, int], None] = lambda done, total: None,
    cancel: Event | None = None,
) -> Iterator[CaseAudit]:
    """Each case's result, in order, as soon as it is known.

    `progress` gets the patches graded and their total, on the calling thread. Setting `cancel`,
    from any thread, cancels the grader and raises `Cancelled`.
    """
    auditor = _Auditor(project, grader, options, progress, cancel or Event())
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
        cancel: Event,
    ) -> None:
        self._project, self._grader, self._options = project, grader, options
        self._progress, self._cancel = progress, cancel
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
                return patches.result(probes, self._wait)
            except Cancelled:
                raise
            except EvallockError as error:
                return self._unfinished(case_id, error)

        return finish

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

    def _wait(self, future: Future[Grade]) -> Grade:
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
