"""When to check a whole project again. The larger it is, the longer the waits."""

import asyncio
import time
from contextlib import suppress

_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.2, 3.0
_PAUSE_PER_SECOND_OF_CHECKING = 3
# Many editors report no outside change, and none reports all, so the disk is polled as well.
_SHORTEST_POLL, _LONGEST_POLL = 1.0, 30.0
_POLL_PER_SECOND_OF_LOOKING = 40
# A branch switch is many events.
_BURST = 0.02


class Pace:
    def __init__(self) -> None:
        self._due: float | None = 0.0
        self._moved = asyncio.Event()
        self._pause, self._poll = _SHORTEST_PAUSE, _SHORTEST_POLL

    def record(self, seconds: float, *, changed: bool) -> None:
        """Note how long a check took, or a look at the disk that found nothing."""
        if changed:
            pause = seconds * _PAUSE_PER_SECOND_OF_CHECKING
            self._pause = min(max(pause, _SHORTEST_PAUSE), _LONGEST_PAUSE)
        else:
            poll = seconds * _POLL_PER_SECOND_OF_LOOKING
            self._poll = min(max(poll, _SHORTEST_POLL), _LONGEST_POLL)

    def buffer_changed(self, *, typing: bool, answered: bool) -> None:
        """Once the edited file has its diagnostics, the rest can wait until typing stops."""
        if typing:
            self._wait(self._pause if answered else _SHORTEST_PAUSE)
        else:
            self.hurry()

    def hurry(self) -> None:
        if self._due is None or self._due > time.monotonic() + _BURST:
            self._wait(_BURST)

    async def next_turn(self) -> None:
        if self._due is None:
            self._wait(self._poll)
        while (seconds := (self._due or 0) - time.monotonic()) > 0:
            self._moved.clear()
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    await self._moved.wait()
        self._due = None

    def _wait(self, seconds: float) -> None:
        self._due = time.monotonic() + seconds
        self._moved.set()
