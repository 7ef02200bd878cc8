"""What runs on a cluster's worker. It needs no copy of the project, and keeps only cache."""

import platform
from importlib.metadata import version
from pathlib import Path
from threading import Event

from msgspec import Struct, structs

from evallock.grading.cluster.trees import as_kept, missing_parts
from evallock.grading.job import GradingJob, JobResult
from evallock.grading.local import LocalJudge
from evallock.host.compilers import banner
from evallock.verdicts import GRADER_VERSION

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


class MissingTree(Struct, frozen=True):
    worker: str
    commits: list[str]


class Done(Struct, frozen=True):
    worker: str
    result: JobResult


def release() -> str:
    return f"evallock {version('evallock')} (grader {GRADER_VERSION})"


def fingerprint(driver: str) -> Fingerprint:
    compiler = banner(driver, Path())
    return Fingerprint(compiler and compiler.strip(), platform.machine(), release())


def work_on_worker(
    job: GradingJob, expected: Fingerprint, sandbox: bool, client: str
) -> Done | Refusal | MissingTree:
    from distributed import get_worker

    worker, bundle = get_worker().address, job.bundle
    if (found := fingerprint(bundle.toolchain.driver)) != expected:
        return Refusal(worker, found)
    if bundle.tree is not None:
        if missing := missing_parts(bundle.tree):
            return MissingTree(worker, missing)
        bundle = structs.replace(bundle, tree=as_kept(bundle.tree))
    judge, stop = LocalJudge(sandbox=sandbox, processors=1), Event()
    _running[stop] = client
    try:
        return Done(worker, judge.work(structs.replace(job, bundle=bundle), stop))
    finally:
        del _running[stop]
        judge.close()


def cancel_on_worker(client: str) -> None:
    """Dask cannot stop a job that has started, so the jobs are told directly."""
    for stop, owner in list(_running.items()):
        if owner == client:
            stop.set()
