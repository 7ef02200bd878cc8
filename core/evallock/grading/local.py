"""Grading on this machine, for either kind of case."""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event

from evallock.errors import Cancelled, MachineFault
from evallock.grading.job import GradingJob, JobResult
from evallock.grading.ordinary.judging import grade_ordinary
from evallock.grading.tools import Progress, unwatched
from evallock.host.machine import Machine


class LocalJudge:
    def __init__(self, *, sandbox: bool, processors: int) -> None:
        self.processors = processors
        self._machine = Machine(sandbox=sandbox, jobs=processors)

    def work(self, job: GradingJob, stop: Event, progress: Progress = unwatched) -> JobResult:
        """Setting `stop`, from any thread, kills this job's processes and raises `Cancelled`."""
        with self._working(stop):
            if job.bundle.tree is None:
                return grade_ordinary(self._machine, job, stop)
            # Importing these would slow every ordinary grade.
            if job.purpose == "grade":
                from evallock.grading.repository.judging import grade_in_repository

                return grade_in_repository(self._machine, job, stop)
            from evallock.grading.repository.measuring import is_set_up, measure

            if job.purpose == "measure":
                return measure(self._machine, job.bundle, stop, progress)
            return is_set_up(self._machine, job.bundle, stop)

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
