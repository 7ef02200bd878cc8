"""Grading several patches at a time, on this machine or on a cluster."""

import os
import signal
import sys
from concurrent.futures import Future, ThreadPoolExecutor
from threading import Event
from typing import Protocol, Self, cast

from evallock.grading.alterations import Alterations, SwitchResults
from evallock.grading.bundle import CaseBundle
from evallock.grading.job import GradingJob, JobResult, Measurement
from evallock.grading.local import LocalJudge
from evallock.grading.tools import Progress, unwatched
from evallock.host.placement import named_scheduler
from evallock.repositories.asked import Asked
from evallock.verdicts import Grade


class Judge(Protocol):
    processors: int

    def work(self, job: GradingJob, stop: Event, progress: Progress = ...) -> JobResult: ...
    def close(self) -> None: ...


def processor_count() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def _leave_signals_to_main() -> None:
    """A signal that lands on another thread does not wake a main thread that waits for a result."""
    if sys.platform != "win32":
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM, signal.SIGHUP})


class Grader:
    """Use it in a `with` block. Leaving the block stops whatever has not finished.

    `scheduler` is by default the one that the environment names. Empty means this machine.
    With `every_test`, a repository's tests go on once the verdict is known.
    """

    def __init__(
        self,
        *,
        sandbox: bool = True,
        jobs: int | None = None,
        scheduler: str | None = None,
        every_test: bool = False,
    ) -> None:
        self._stop, self._every_test = Event(), every_test
        self._judge: Judge
        scheduler = named_scheduler() if scheduler is None else scheduler
        if not scheduler:
            self._judge = LocalJudge(sandbox=sandbox, processors=jobs or processor_count())
        else:
            from evallock.grading.cluster.client import ClusterJudge

            self._judge = ClusterJudge(scheduler, sandbox=sandbox, processors=jobs)
        self.jobs = self._judge.processors
        # More patches than processors, to fill the gaps between one patch's steps.
        self._pool = ThreadPoolExecutor(
            self.jobs + self.jobs // 2, initializer=_leave_signals_to_main
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.cancel()
        self._pool.shutdown(cancel_futures=True)
        self._judge.close()

    def submit(
        self,
        bundle: CaseBundle,
        reply: str | None,
        *,
        name: str = "-",
        strict: bool = False,
        keep_output: bool = False,
        adds_checks: bool = True,
    ) -> Future[Grade]:
        """Start grading. A reply of None grades the unpatched sources.

        `keep_output` is for probing: an outcome has what its tests printed, and no check is added.
        Without `adds_checks`, only the sanitizers that the case asks for are run.
        The future raises an `EvallockError` for a fault of the machine or the case.
        """
        adds_checks &= not keep_output
        job = GradingJob(bundle, reply, name, strict, self._every_test, keep_output, adds_checks)
        return cast(Future[Grade], self._pool.submit(self._judge.work, job, self._stop))

    def grade(
        self, bundle: CaseBundle, reply: str | None, *, name: str = "-", strict: bool = False
    ) -> Grade:
        return self.submit(bundle, reply, name=name, strict=strict).result()

    def measure(self, bundle: CaseBundle, progress: Progress = unwatched) -> Measurement:
        """Find the lists of a repository case that has a reference fix, by running its tests."""
        job = GradingJob(bundle, None, "-", strict=False, purpose="measure")
        return cast(
            Measurement, self._pool.submit(self._judge.work, job, self._stop, progress).result()
        )

    def submit_alterations(
        self, bundle: CaseBundle, alterations: Alterations, progress: Progress = unwatched
    ) -> Future[SwitchResults]:
        """Try small changes to the reference fix on the oracle, all in one build."""
        job = GradingJob(bundle, None, "-", strict=False, alterations=alterations)
        future = self._pool.submit(self._judge.work, job, self._stop, progress)
        return cast(Future[SwitchResults], future)

    def is_set_up(self, bundle: CaseBundle) -> bool:
        """Whether a repository's build has all that it names, with the hidden tests alone."""
        job = GradingJob(bundle, None, "-", strict=False, purpose="set up")
        return bool(self._pool.submit(self._judge.work, job, self._stop).result())

    def asked_for(self, bundle: CaseBundle) -> Asked:
        """What a repository's build would download, beyond what its case has pinned."""
        job = GradingJob(bundle, None, "-", strict=False, purpose="ask")
        return cast(Asked, self._pool.submit(self._judge.work, job, self._stop).result())

    def cancel(self) -> None:
        """Kill every build and test, from any thread. Their futures raise `Cancelled`."""
        self._stop.set()
