"""What runs on a cluster's worker. A job brings all that it needs, and leaves only cache."""

import platform
from importlib.metadata import version
from pathlib import Path
from threading import Event

from msgspec import Struct

from evallock.grading.pipeline.judging import GradingJob, LocalJudge
from evallock.host.compilers import banner
from evallock.verdicts import GRADER_VERSION, Grade

_running: dict[Event, str] = {}


class Fingerprint(Struct, frozen=True):
    """What two workers must share for their verdicts to be comparable."""

    # None where it is not installed.
    compiler: str | None
    processor: str
    release: str

    def __str__(self) -> str:
        return f"{self.compiler or 'no such compiler'} on {self.processor}, {self.release}"


class Refusal(Struct, frozen=True):
    worker: str
    fingerprint: Fingerprint


def release() -> str:
    return f"evallock {version('evallock')} (grader {GRADER_VERSION})"


def fingerprint(driver: str) -> Fingerprint:
    compiler = banner(driver, Path())
    return Fingerprint(compiler and compiler.strip(), platform.machine(), release())


def judge_on_worker(
    job: GradingJob, expected: Fingerprint, sandbox: bool, client: str
) -> Grade | Refusal:
    if (found := fingerprint(job.bundle.toolchain.driver)) != expected:
        from distributed import get_worker

        return Refusal(get_worker().address, found)
    judge, stop = LocalJudge(sandbox=sandbox, processors=1), Event()
    _running[stop] = client
    try:
        return judge.judge(job, stop)
    finally:
        del _running[stop]
        judge.close()


def cancel_on_worker(client: str) -> None:
    """Dask cannot stop a job that has started, so the jobs are told directly."""
    for stop, owner in list(_running.items()):
        if owner == client:
            stop.set()
