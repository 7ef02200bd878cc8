"""Handing jobs to a Dask cluster."""

import logging
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from threading import Event, Lock
from typing import TYPE_CHECKING, Any
from uuid import uuid4

from evallock.errors import Cancelled, EvallockError, MachineFault, UsageError
from evallock.grading.bundle import CaseBundle
from evallock.grading.cluster.assignments import Assignments
from evallock.grading.cluster.requirement import none_fits, required_of
from evallock.grading.cluster.trees import keep, missing_parts, packed
from evallock.grading.cluster.worker import (
    Done,
    Fingerprint,
    MissingTree,
    Refusal,
    cancel_on_worker,
    fingerprint,
    work_on_worker,
)
from evallock.grading.job import GradingJob, JobResult
from evallock.grading.tools import Progress, unwatched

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
        self._refused: dict[str, object] = {}
        self._required: dict[tuple[str, str | None], Fingerprint] = {}
        self._surveying = Lock()
        self._assignments = Assignments()
        self._sending: dict[tuple[str, str], Lock] = {}
        try:
            self.processors = processors or sum(self._await_workers(Event()).values())
        except BaseException:
            self._client.close()
            raise

    def close(self) -> None:
        with suppress(OSError):
            self._client.run(cancel_on_worker, self._client.id, on_error="ignore")
        self._client.close()

    def work(self, job: GradingJob, stop: Event, progress: Progress = unwatched) -> JobResult:
        bundle = job.bundle
        expected = self._requirement(bundle.toolchain.driver, bundle.locked_banner, stop)
        arguments = job, expected, self._sandbox, self._client.id
        while True:
            # Naming workers shuts out any that join later, so do it only once one was refused.
            workers = self._accepted_workers(expected, stop) if self._refused else None
            with self._worker_for(bundle, expected, stop) as chosen:
                workers = chosen or workers
                future = self._client.submit(
                    work_on_worker, *arguments, key=f"grade-{uuid4()}", workers=workers
                )
                result = self._await(future, workers, stop)
                if isinstance(result, MissingTree):
                    self._send_tree(bundle, result)
            if isinstance(result, Done):
                return result.result
            if isinstance(result, Refusal):
                self._refuse(result.worker, result.fingerprint)

    @contextmanager
    def _worker_for(
        self, bundle: CaseBundle, expected: Fingerprint, stop: Event
    ) -> Iterator[list[str] | None]:
        """None leaves the choice to Dask, which knows nothing of what a worker has built."""
        if bundle.tree is None:
            yield None
            return
        threads = self._await_workers(stop)
        accepted = {x: threads.get(x, 1) for x in self._accepted_workers(expected, stop)}
        with self._assignments.worker_for(bundle.case.id, accepted) as worker:
            yield [worker]

    def _send_tree(self, bundle: CaseBundle, missing: MissingTree) -> None:
        assert bundle.tree is not None
        for part in (part for part in bundle.tree.parts if part.commit in missing.commits):
            # Jobs that start together all find the tree missing.
            with self._sending.setdefault((missing.worker, part.commit), Lock()):
                run = partial(self._client.run, workers=[missing.worker])
                try:
                    if part.commit in run(missing_parts, bundle.tree)[missing.worker]:
                        _log.debug("sending %s to the worker %s", part.commit, missing.worker)
                        run(keep, part.commit, packed(part))
                except (OSError, KeyError) as error:
                    if missing.worker in self._client.nthreads():
                        raise self._failure(error) from error

    def _requirement(self, driver: str, locked: str | None, stop: Event) -> Fingerprint:
        with self._surveying:
            if (driver, locked) not in self._required:
                self._await_workers(stop)
                try:
                    workers = self._client.run(fingerprint, driver, on_error="return")
                except OSError as error:
                    raise self._failure(error) from error
                required = self._required[driver, locked] = required_of(workers, driver, locked)
                for worker, has in workers.items():
                    if has != required:
                        self._refuse(worker, has)
            return self._required[driver, locked]

    def _refuse(self, worker: str, has: object) -> None:
        if worker not in self._refused:
            self._refused[worker] = has
            _log.warning("refused the worker %s: %s", worker, has)

    def _failure(self, error: Exception) -> MachineFault:
        return MachineFault(
            f"the cluster at {self._address} could not grade: {error!r}. "
            "Check that it is up, and that its workers have this evallock installed."
        )

    def _await(
        self, future: "Future[Any]", workers: list[str] | None, stop: Event
    ) -> Done | Refusal | MissingTree | None:
        """None when every worker that could take the job has gone. Dask retries it otherwise."""
        try:
            while not stop.is_set():
                with suppress(TimeoutError):
                    result: Done | Refusal | MissingTree = future.result(_POLL_SECONDS)
                    return result
                alive = self._await_workers(stop)
                if workers is not None and alive.keys().isdisjoint(workers):
                    return None
        except EvallockError:
            raise
        except Exception as error:  # Dask passes on anything, from a lost link to a failed import.
            raise self._failure(error) from error
        finally:
            future.release()  # type: ignore[no-untyped-call]
        raise Cancelled("grading was cancelled")

    def _accepted_workers(self, expected: Fingerprint, stop: Event) -> list[str]:
        if accepted := [
            worker for worker in self._await_workers(stop) if worker not in self._refused
        ]:
            return accepted
        raise none_fits(f"`{expected.compiler}` on {expected.processor}", self._refused)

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
        from distributed.versions import VersionMismatchWarning
    except ImportError as error:
        raise EvallockError(
            "grading on a cluster needs Dask. Install evallock's `dask` extra, or give the hook "
            "`additional_dependencies: [distributed]`."
        ) from error
    # A laptop seldom has the workers' Python. What a verdict depends on is compared separately.
    warnings.filterwarnings("ignore", category=VersionMismatchWarning)
    try:
        return Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
    except (ValueError, TypeError) as error:
        raise UsageError(f"`{address}` is no scheduler's address: {error}") from error
    except OSError as error:
        raise MachineFault(f"no Dask scheduler answers at {address}. Start one.") from error
