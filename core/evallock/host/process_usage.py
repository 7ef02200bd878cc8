"""What a process and its descendants are using, read from /proc."""

import os
from typing import NamedTuple


class ProcessUsage(NamedTuple):
    cpu_seconds: float
    resident_bytes: int
    threads: int
    # Whether any thread is running, or is waiting only for a processor or a disk.
    is_working: bool


def usage_below(pid: int, most_threads: int) -> ProcessUsage:
    """Stops counting past `most_threads`, so that a fork bomb cannot keep it busy."""
    ticks = pages = threads = 0
    is_working = False
    pending = [str(pid)]
    while pending and threads <= most_threads:
        folder = f"/proc/{pending.pop()}"
        try:
            fields = _stat(folder)
            ticks += sum(map(int, fields[11:15]))  # Its own time, and that of reaped children.
            pages += int(fields[21])
            for thread in os.listdir(f"{folder}/task"):
                threads += 1
                is_working |= _stat(f"{folder}/task/{thread}")[0] in (b"R", b"D")
                with open(f"{folder}/task/{thread}/children") as children:
                    pending += children.read().split()
        except (FileNotFoundError, ProcessLookupError, IndexError):
            is_working = True  # It ended just now.
    seconds, memory = ticks / os.sysconf("SC_CLK_TCK"), pages * os.sysconf("SC_PAGE_SIZE")
    return ProcessUsage(seconds, memory, threads, is_working)


def can_see_descendants() -> bool:
    return os.path.exists("/proc/thread-self/children")


def _stat(folder: str) -> list[bytes]:
    with open(f"{folder}/stat", "rb") as stat:
        return stat.read().rpartition(b")")[2].split()
