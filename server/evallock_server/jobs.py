"""Long work: on a thread of its own, with progress, and stopped when the user says so."""

import asyncio
import threading
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TYPE_CHECKING, TypeVar

from lsprotocol import types

from evallock.errors import Cancelled
from evallock_server.editor import Editor, plain

if TYPE_CHECKING:
    from evallock.grading import Grader

T = TypeVar("T")

# Apart from the event loop's own pool, so that a check never queues behind a build.
_THREADS = ThreadPoolExecutor(max_workers=8, thread_name_prefix="job")
_running: set["BackgroundJob"] = set()


class BackgroundJob:
    """What the work can use from its thread."""

    def __init__(self, title: str, show: Callable[[str, int], object]) -> None:
        self.title = title
        self.cancelled = threading.Event()
        # How far it has come, in words.
        self.progress = ""
        self._show, self._step = show, ""
        self._grader: Grader | None = None

    def report(self, done: int, total: int, things: str) -> None:
        earlier, self.progress = self.progress, f"{done} of {total} {things}"
        if self.progress != earlier:
            self._show(self.progress, 100 * done // max(total, 1))

    def report_step(self, step: str, done: int, total: int | None) -> None:
        count = f" ({done} of {total})" if total else ""
        if step + count != self._step:
            self._step = step + count
            self._show(plain(self._step), min(100 * done // total, 100) if total else 0)

    @contextmanager
    def grader(self) -> Iterator["Grader"]:
        from evallock.grading import Grader

        with Grader() as self._grader:
            if self.cancelled.is_set():
                raise Cancelled("The job was cancelled.")
            yield self._grader

    def cancel(self) -> None:
        self.cancelled.set()
        if self._grader is not None:
            self._grader.cancel()


async def run_job(
    editor: Editor,
    token: types.ProgressToken | None,
    title: str,
    work: Callable[[BackgroundJob], T],
    if_cancelled: str = "",
) -> T:
    """`token` is the one that came with the request, if any did."""
    loop, bar = asyncio.get_running_loop(), _Bar(editor)
    job = BackgroundJob(title, lambda *now: loop.call_soon_threadsafe(bar.report, *now))
    _running.add(job)

    def confirm(ended: "asyncio.Future[T]") -> None:
        """Only once the work has ended is it true that nothing more is sent."""
        _running.discard(job)
        if not ended.cancelled() and isinstance(ended.exception(), Cancelled):
            after = f" after {job.progress}" if job.progress else ""
            editor.tell(f"{title} was cancelled{after}. {if_cancelled}".rstrip())

    result = loop.run_in_executor(_THREADS, work, job)
    result.add_done_callback(confirm)
    opening = editor.in_background(bar.open(token, title, job.cancel))
    try:
        return await asyncio.shield(result)
    except asyncio.CancelledError:  # The request was cancelled, or the server is stopping.
        job.cancel()
        raise
    finally:
        opening.cancel()
        bar.close()


def running_titles() -> list[str]:
    return sorted({job.title for job in _running if not job.cancelled.is_set()})


def cancel_jobs(title: str | None = None) -> int:
    chosen = [job for job in _running if title in (None, job.title)]
    for job in chosen:
        job.cancel()
    return len(chosen)


def stop_jobs() -> None:
    """Kill every build, and wait until its scratch folder is gone."""
    cancel_jobs()
    _THREADS.shutdown(cancel_futures=True)


class _Bar:
    def __init__(self, editor: Editor) -> None:
        self._is_offered = editor.abilities.shows_progress
        self._progress = editor.connection.work_done_progress
        self._token: types.ProgressToken | None = None

    async def open(
        self, token: types.ProgressToken | None, title: str, on_cancel: Callable[[], None]
    ) -> None:
        if token is None:
            if not self._is_offered:
                return
            token = str(uuid.uuid4())
            await self._progress.create_async(token)
        self._token = token
        self._progress.begin(
            token, types.WorkDoneProgressBegin(title=plain(title), cancellable=True, percentage=0)
        )
        self._progress.tokens[token].add_done_callback(lambda _: on_cancel())

    def report(self, message: str, percent: int) -> None:
        if self._token is not None:
            report = types.WorkDoneProgressReport(message=message, percentage=percent)
            self._progress.report(self._token, report)

    def close(self) -> None:
        if self._token is not None:
            self._progress.end(self._token, types.WorkDoneProgressEnd())
            self._token = None
