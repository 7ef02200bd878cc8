"""A double click on a lens sends its command twice. Both get the result of one job."""

import asyncio
import time
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

T = TypeVar("T")
# A quick job may be over before the second click.
_DOUBLE_CLICK_SECONDS = 0.6


class SharedJobs:
    def __init__(self) -> None:
        self._jobs: list[tuple[object, float, asyncio.Task[Any]]] = []

    async def once(self, subject: object, work: Callable[[], Coroutine[Any, Any, T]]) -> T:
        """`subject` is equal for two jobs only if they would give the same result."""
        recently = time.monotonic() - _DOUBLE_CLICK_SECONDS
        self._jobs = [
            (other, started, task)
            for other, started, task in self._jobs
            if not task.done() or (started > recently and _succeeded(task))
        ]
        for other, _, task in self._jobs:
            if other == subject:
                shared: T = await asyncio.shield(task)
                return shared
        own = asyncio.create_task(work())
        self._jobs.append((subject, time.monotonic(), own))
        return await own


def _succeeded(task: "asyncio.Task[Any]") -> bool:
    return not task.cancelled() and task.exception() is None
