"""Grading patches on this machine, several at a time."""

import os
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Self

from evallock.errors import Cancelled, MachineFault
from evallock.grading.judging import judge
from evallock.grading.machine import Machine
from evallock.grading.task import Task
from evallock.verdicts import Grade

_PRUNE_EVERY = 50


def processor_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Grader:
    """Use it in a `with` block. Leaving the block stops whatever has not finished."""

    def __init__(self, *, sandbox: bool = True, jobs: int | None = None) -> None:
        self.jobs = jobs or processor_count()
        self._machine = Machine(sandbox=sandbox, jobs=self.jobs)
        # One more than there are processors, to fill the gaps between a patch's steps.
        self._pool = ThreadPoolExecutor(self.jobs + 1, thread_name_prefix="grade")
        self._submitted = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.cancel()
        self._pool.shutdown(cancel_futures=True)
        self._machine.close()

    def submit(
        self, task: Task, reply: str | None, *, name: str = "-", strict: bool = False
    ) -> Future[Grade]:
        """Start grading. A reply of None grades the unpatched sources.

        The future raises an `EvallockError` for a fault of the machine or the case.
        """
        self._submitted += 1
        prunes = self._submitted % _PRUNE_EVERY == 0
        return self._pool.submit(self._grade, task, reply, name, strict, prunes)

    def grade(
        self, task: Task, reply: str | None, *, name: str = "-", strict: bool = False
    ) -> Grade:
        return self.submit(task, reply, name=name, strict=strict).result()

    def cancel(self) -> None:
        """Kill every build and test, from any thread. Their futures raise `Cancelled`."""
        self._machine.stop.set()

    def _grade(self, task: Task, reply: str | None, name: str, strict: bool, prunes: bool) -> Grade:
        if self._machine.stop.is_set():
            raise Cancelled("grading was cancelled")
        try:
            if prunes:
                self._machine.cache.prune()
            return judge(self._machine, task, reply, name, strict=strict)
        except OSError as error:
            raise MachineFault(
                f"grading failed: {error}. Check for free space, and that programs may run from "
                "TMPDIR and EVALLOCK_CACHE_DIR."
            ) from error
