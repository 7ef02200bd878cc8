"""Compiling what a patched build is likely to ask for, on processors that it leaves idle."""

from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from threading import Event
from typing import Self

from evallock.errors import EvallockError
from evallock.grading.builds.workspace import Workspace
from evallock.grading.compiler.checkout import CheckoutCompilation
from evallock.grading.repository.control import ControlRun

_POLL_SECONDS = 0.02


class CompilingAhead:
    """The control's units that these files reach, slowest first. The build finds them cached."""

    def __init__(self, space: Workspace, known: ControlRun, changed: Collection[str]) -> None:
        self._tools = space.tools.stoppable()
        # Until this is set, one processor is kept for the tests of the fix.
        self.is_past_first_stage = Event()
        reached = [
            (number >= known.first_units, -facts.seconds, number, unit)
            for number, (unit, facts) in enumerate(known.record.units)
            if any(path in changed for path in facts.read)
        ]
        first: list[CheckoutCompilation] = []
        later: list[CheckoutCompilation] = []
        for is_later, _, _, unit in sorted(reached):
            (later if is_later else first).append(CheckoutCompilation(space, unit, self._tools))
        self._todo: list[tuple[Callable[[], object], bool]] = [
            (x.object_file, False) for x in first
        ]
        # With no other work, the search for tampering can have its text made beside the object.
        own = space.version.changed
        if not later and len(first) <= space.tools.machine.processors and own:
            self._todo += [(partial(x.segments, own), False) for x in first]
        self._todo += [(x.object_file, True) for x in later]
        self._pool = ThreadPoolExecutor(space.tools.machine.processors)

    def __enter__(self) -> Self:
        machine = self._tools.machine
        if len(machine.jobs) == 1 and self._todo:
            for number in range(machine.processors):
                self._pool.submit(self._work, is_kept=number == 0)
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()
        self._pool.shutdown()

    def stop(self) -> None:
        self._tools.stop.set()

    def _work(self, *, is_kept: bool) -> None:
        # Whatever goes wrong here, the build will meet it again.
        with suppress(EvallockError, IndexError, OSError):
            while not self._tools.stop.is_set():
                must_wait = is_kept and self._todo[0][1]
                if not must_wait or self.is_past_first_stage.wait(_POLL_SECONDS):
                    step, _ = self._todo.pop(0)
                    step()
