"""Under Landlock, changes the modes and dates of files for an agent, but only of its own.

Landlock has no rule for these. The file is opened once, checked, and changed through that same
descriptor, so nothing that the agent swaps in the meantime can turn the change elsewhere.
"""

import ctypes
import errno
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

# From <fcntl.h> and <limits.h>.
_HERE, _NO_FOLLOW, _EMPTY_PATH, _LONGEST_PATH = -100, 0x100, 0x1000, 4096
_TWO_TIMES = 32
_OWN_PROCESS = re.compile(rb"^/proc/(?:self|thread-self)(?=/)|^/dev(?=/fd/)")


def change_metadata(call: str, pid: int, arguments: Sequence[int], own: Path) -> None:
    """Carries out the system call of this name, or raises the error that it is to give."""
    folder, pointer, change, flags, *_ = arguments
    if call == "chmod":
        folder, pointer, change, flags = _HERE, folder, pointer, 0
    elif call == "fchmod":
        pointer, change, flags = 0, pointer, 0
    elif call == "fchmodat":
        flags = 0
    with _opened(pid, ctypes.c_int(folder).value, pointer, flags) as file:
        if not Path(os.readlink(file)).is_relative_to(own):
            raise OSError(errno.EPERM, "not the agent's own file")
        if call != "utimensat":
            os.chmod(file, change & 0o1777)
            return
        times = read_memory(pid, change, _TWO_TIMES).ljust(_TWO_TIMES, b"\0") if change else None
        if ctypes.CDLL(None, use_errno=True).utimensat(_HERE, file.encode(), times, 0):
            raise OSError(ctypes.get_errno(), "utimensat")


def read_memory(pid: int, pointer: int, length: int) -> bytes:
    """Less, where the memory ends."""
    try:
        with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
            return os.pread(memory.fileno(), length, pointer)
    except OverflowError as error:
        raise OSError(errno.EFAULT, "no such address") from error


@contextmanager
def _opened(pid: int, folder: int, pointer: int, flags: int) -> Iterator[str]:
    """A name that stands for the file itself, wherever it may move."""
    name = read_memory(pid, pointer, _LONGEST_PATH).partition(b"\0")[0] if pointer else b""
    if pointer and not name and not flags & _EMPTY_PATH:
        raise OSError(errno.ENOENT, "no name")
    process = b"/proc/%d" % pid
    start = process + (b"/cwd" if folder == _HERE else b"/fd/%d" % folder)
    path = os.path.join(start, _OWN_PROCESS.sub(process, name)) if name else start
    file = os.open(path, os.O_PATH | (os.O_NOFOLLOW if name and flags & _NO_FOLLOW else 0))
    try:
        yield f"/proc/self/fd/{file}"
    finally:
        os.close(file)
