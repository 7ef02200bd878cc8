"""Grading on this machine, for either kind of case."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Event

from evallock.errors import Cancelled, EvallockError, MachineFault
from evallock.grading.alterations import Alterations, SwitchResults
from evallock.grading.bundle import CaseBundle
from evallock.grading.job import GradingJob, JobResult
from evallock.grading.ordinary.judging import grade_ordinary
from evallock.grading.tools import Progress, unwatched
from evallock.host.machine import Machine
from evallock.project.outside import digest_of


class LocalJudge:
    def __init__(self, *, sandbox: bool, processors: int) -> None:
        self.processors = processors
        self._machine = Machine(sandbox=sandbox, jobs=processors)

    def work(self, job: GradingJob, stop: Event, progress: Progress = unwatched) -> JobResult:
        """Setting `stop`, from any thread, kills this job's processes and raises `Cancelled`."""
        with self._working(stop), _naming_lacks(job.bundle):
            _require_same_outside(job.bundle)
            if job.alterations:
                return self._switch(job.bundle, job.alterations, stop, progress)
            if job.bundle.tree is None:
                return grade_ordinary(self._machine, job, stop)
            # Importing these would slow every ordinary grade.
            if job.purpose == "grade":
                from evallock.grading.repository.judging import grade_in_repository

                return grade_in_repository(self._machine, job, stop)
            if job.purpose == "ask":
                from evallock.grading.repository.asking import asked_for

                return asked_for(self._machine, job.bundle, stop)
            from evallock.grading.repository.measuring import is_set_up, measure

            if job.purpose == "measure":
                return measure(self._machine, job.bundle, stop, progress)
            return is_set_up(self._machine, job.bundle, stop)

    def _switch(
        self, bundle: CaseBundle, alterations: Alterations, stop: Event, progress: Progress
    ) -> SwitchResults:
        from evallock.grading.switching.ordinary import switch_ordinary
        from evallock.grading.switching.repository import switch_in_repository

        if bundle.tree is None:
            return switch_ordinary(self._machine, bundle, alterations, stop)
        return switch_in_repository(self._machine, bundle, alterations, stop, progress)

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


@contextmanager
def _naming_lacks(bundle: CaseBundle) -> Iterator[None]:
    """What the tree lacks is the likeliest reason why its own fix fails."""
    try:
        yield
    except EvallockError as error:
        if type(error) is not EvallockError or not (bundle.tree and bundle.tree.advice):
            raise
        raise EvallockError("\n".join([*bundle.tree.advice, str(error)])) from error


def _require_same_outside(bundle: CaseBundle) -> None:
    """A worker has its own copy of each folder that the case names."""
    for path, digest in bundle.outside.items():
        if (found := digest_of(path, Path(bundle.root))) != digest:
            fault = "is not on this machine" if found is None else "has other content here and now"
            raise EvallockError(
                f"case `{bundle.case.id}` has no verdict: {path} {fault}. Its options name that "
                "path, so each machine that grades it needs the same files there."
            )
