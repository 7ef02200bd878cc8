"""What runs on a cluster's worker. A job brings all that it needs, and leaves only cache."""

import platform
from importlib.metadata import version
from pathlib import Path
from threading import Event

from msgspec import Struct

from evallock.grading.pipeline.judging import GradingJob, LocalJudge
from evallock.host.compilers import banner
from evallock.project.schema import Toolchain
from evallock.verdicts import GRADER_VERSION, Grade

_running: dict[Event, str] = {}


class Refusal(Struct, frozen=True):
    worker: str
    fingerprint: str


def fingerprint(toolchain: Toolchain) -> str:
    """What two machines must share for their verdicts to be comparable."""
    compiler = banner(toolchain.driver, Path()) or f"no {toolchain.driver}"
    release = f"evallock {version('evallock')} (grader {GRADER_VERSION})"
    return f"{compiler} on {platform.machine()}, {release}"


def judge_on_worker(job: GradingJob, expected: str, sandbox: bool, client: str) -> Grade | Refusal:
    if (found := fingerprint(job.bundle.toolchain)) != expected:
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
