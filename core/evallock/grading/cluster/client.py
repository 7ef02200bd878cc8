"""Handing jobs to a Dask cluster."""

import logging
import time
from contextlib import suppress
from functools import cache
from threading import Event
from typing import TYPE_CHECKING, Any
from uuid import uuid4

from evallock.errors import Cancelled, EvallockError, MachineFault, UsageError
from evallock.grading.cluster.worker import Refusal, cancel_on_worker, fingerprint, judge_on_worker
from evallock.grading.pipeline.judging import GradingJob
from evallock.verdicts import Grade

if TYPE_CHECKING:
    from distributed import Future

_CONNECT_SECONDS = 15
_NO_WORKER_SECONDS = 60
_POLL_SECONDS = 0.5

_log = logging.getLogger("evallock")


class ClusterJudge:
    def __init__(self, address: str, *, sandbox: bool, processors: int | None) -> None:
        self._address, self._sandbox = address, sandbox
        self._client = _connect(address)
        self._refused: dict[str, str] = {}
        self._fingerprint = cache(fingerprint)
        try:
            self.processors = processors or sum(self._await_workers(Event()).values())
        except BaseException:
            self._client.close()
            raise

    def judge(self, job: GradingJob, stop: Event) -> Grade:
        expected = self._fingerprint(job.bundle.toolchain)
        while True:
            # Naming workers shuts out any that join later, so do it only once one was refused.
            workers = self._accepted_workers(expected, stop) if self._refused else None
            arguments = job, expected, self._sandbox, self._client.id
            future = self._client.submit(
                judge_on_worker, *arguments, key=f"grade-{uuid4()}", workers=workers
            )
            result = self._await(future, workers, stop)
            if isinstance(result, Grade):
                return result
            if result is not None and result.worker not in self._refused:
                self._refused[result.worker] = result.fingerprint
                _log.warning("refused the worker %s: it has %s", result.worker, result.fingerprint)

    def close(self) -> None:
        with suppress(OSError):
            self._client.run(cancel_on_worker, self._client.id, on_error="ignore")
        self._client.close()

    def _await(
        self, future: "Future[Any]", workers: list[str] | None, stop: Event
    ) -> Grade | Refusal | None:
        """None when every worker that could take the job has gone. Dask retries it otherwise."""
        try:
            while not stop.is_set():
                with suppress(TimeoutError):
                    result: Grade | Refusal = future.result(_POLL_SECONDS)
                    return result
                alive = self._await_workers(stop)
                if workers is not None and alive.keys().isdisjoint(workers):
                    return None
        except EvallockError:
            raise
        except Exception as error:  # Dask passes on anything, from a lost link to a failed import.
            raise MachineFault(
                f"the cluster at {self._address} could not grade: {error!r}. "
                "Check that it is up, and that its workers have this evallock installed."
            ) from error
        finally:
            future.release()  # type: ignore[no-untyped-call]
        raise Cancelled("grading was cancelled")

    def _accepted_workers(self, expected: str, stop: Event) -> list[str]:
        if accepted := [
            worker for worker in self._await_workers(stop) if worker not in self._refused
        ]:
            return accepted
        found = "".join(f"\n  {worker}: {has}" for worker, has in self._refused.items())
        raise MachineFault(
            f"every worker's toolchain differs from this machine's: {expected}. "
            f"Install the same compiler and evallock on them.{found}"
        )

    def _await_workers(self, stop: Event) -> dict[str, int]:
        """The thread count of each worker, once there is one."""
        deadline = time.monotonic() + _NO_WORKER_SECONDS
        while not (workers := self._client.nthreads()):
            if stop.wait(_POLL_SECONDS):
                raise Cancelled("grading was cancelled")
            if time.monotonic() > deadline:
                raise MachineFault(
                    f"the cluster has had no worker for {_NO_WORKER_SECONDS} s. "
                    f"Start one with `dask worker {self._address}`."
                )
        return dict(workers)


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError as error:
        raise EvallockError("--scheduler needs Dask. Install evallock's `dask` extra.") from error
    try:
        return Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
    except (ValueError, TypeError) as error:
        raise UsageError(f"`{address}` is no scheduler's address: {error}") from error
    except OSError as error:
        raise MachineFault(f"no Dask scheduler answers at {address}. Start one.") from error
