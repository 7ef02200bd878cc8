"""Which worker gets a job of a repository case, whose first build costs many times a later one."""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from threading import Lock

from evallock.text import encode, sha256

# A worker that has built the case is preferred until it has this many more jobs for each thread.
_PATIENCE = 1.5


class Assignments:
    def __init__(self) -> None:
        self._jobs: Counter[str] = Counter()
        self._built: set[tuple[str, str]] = set()
        self._choosing = Lock()

    @contextmanager
    def worker_for(self, case: str, threads: Mapping[str, int]) -> Iterator[str]:
        def cost(worker: str) -> tuple[float, str]:
            waiting = self._jobs[worker] // threads[worker]
            # The hash breaks a tie in the same way for each client, so a later one finds the build.
            tie = sha256(encode(f"{case} {worker}"))
            return waiting + _PATIENCE * ((case, worker) not in self._built), tie

        with self._choosing:
            worker = min(threads, key=cost)
            self._jobs[worker] += 1
            self._built.add((case, worker))
        try:
            yield worker
        finally:
            with self._choosing:
                self._jobs[worker] -= 1
