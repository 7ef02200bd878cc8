"""Grading on this machine, for either kind of case."""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event

from evallock.errors import Cancelled, MachineFault
from evallock.grading.bundle import CaseBundle
from evallock.grading.job import GradingJob, Measurement
from evallock.grading.pipeline.judging import grade_ordinary
from evallock.host.machine import Machine
from evallock.verdicts import Grade


class LocalJudge:
    def __init__(self, *, sandbox: bool, processors: int) -> None:
        self.processors = processors
        self._machine = Machine(sandbox=sandbox, jobs=processors)

    def judge(self, job: GradingJob, stop: Event) -> Grade:
        """Setting `stop`, from any thread, kills this job's processes and raises `Cancelled`."""
        with self._working(stop):
            if job.bundle.tree is None:
                return grade_ordinary(self._machine, job, stop)
            # Importing this would slow every ordinary grade.
            from evallock.grading.repository.judging import grade_in_repository

            return grade_in_repository(self._machine, job, stop)

    def measure(self, bundle: CaseBundle, stop: Event) -> Measurement:
        from evallock.grading.repository.measuring import measure

        with self._working(stop):
            return measure(self._machine, bundle, stop)

    def close(self) -> None:
        self._machine.close()

    @contextmanager
    def _working(self, stop: Event) -> Iterator[None]:
        if stop.is_set():
            raise Cancelled("grading was cancelled")
        try:
            self._machine.cache.prune()
            yield
        except OSError as error:
            raise MachineFault(
                f"grading failed: {error}. Check for free space, and that programs may run from "
                "TMPDIR and EVALLOCK_CACHE_DIR."
            ) from error
