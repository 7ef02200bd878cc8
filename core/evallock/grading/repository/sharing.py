"""A repository job's share of the machine. It starts work ahead, which must end with it."""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event

from msgspec import structs

from evallock.grading.building.tools import Tools, open_tools
from evallock.grading.bundle import CaseBundle
from evallock.host.machine import Machine


class _EitherStop(Event):
    """Ends the work that was started ahead and is no longer needed, or the whole job."""

    def __init__(self, job: Event) -> None:
        super().__init__()
        self._job = job

    def is_set(self) -> bool:
        return super().is_set() or self._job.is_set()


@contextmanager
def tools_for(machine: Machine, stop: Event, bundle: CaseBundle) -> Iterator[Tools]:
    assert bundle.tree is not None
    # A clone has the later commits, and so the fix.
    clones = tuple(folder for part in bundle.tree.parts for folder in (part.clone, part.objects))
    own_stop, jobs = _EitherStop(stop), jobs_on(machine)
    with open_tools(machine, own_stop, bundle.toolchain, bundle.limits, bundle.root) as tools:
        jobs.add(own_stop)
        try:
            yield structs.replace(tools, private_folders=clones)
        finally:
            own_stop.set()
            jobs.discard(own_stop)


def jobs_on(machine: Machine) -> set[Event]:
    return machine.once("repository jobs", set)
