"""Answering the programs that native/caller.cpp stands in for in a sandbox.

The sandbox can write to the folder of calls, so nothing there is followed or believed.
"""

import os
import shutil
import stat
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Thread
from typing import NamedTuple

from evallock.host.machine import Machine
from evallock.host.toolchain import Compiler
from evallock.text import decode, encode

_CALLER = Path(__file__).parent / "native/caller.cpp"
_NAME_LENGTH = 6
_LONGEST_CALL = 8 << 20
_MOST_CALLS = 256


class ProgramCall(NamedTuple):
    folder: str
    environment: dict[str, str]
    words: list[str]


class CallAnswer(NamedTuple):
    status: int = 0
    stderr: str = ""
    stdout: str = ""
    # The caller writes these, so that they land only where its sandbox lets them.
    files: Mapping[str, bytes] = {}
    executables: bool = False
    # If there is one, the caller becomes this command.
    command: Sequence[str] = ()


class CallDesk:
    """Puts programs with these names in HOME/given/bin. A sandbox must be able to write `calls`."""

    def __init__(
        self, machine: Machine, compiler: Compiler, home: Path, names: Iterable[str]
    ) -> None:
        self.programs, self.calls = home / "given/bin", home / "calls"
        self.programs.mkdir(parents=True, exist_ok=True)
        self.calls.mkdir()
        flags = ["-fno-exceptions", "-nodefaultlibs", "-lc", "-lgcc"]
        shutil.copy(machine.native(compiler, _CALLER, flags), self.programs / "evallock-caller")
        for name in names:
            (self.programs / name).symlink_to("evallock-caller")
        self._working: set[bytes] = set()
        self._errors: list[BaseException] = []

    def is_working(self) -> bool:
        return bool(self._working)

    @contextmanager
    def answering(self, handle: Callable[[ProgramCall], CallAnswer]) -> Iterator[None]:
        """What `handle` raises is raised here, once the block has ended."""
        folder = os.open(self.calls, os.O_RDONLY | os.O_DIRECTORY)
        with suppress(FileNotFoundError):
            os.unlink("bell", dir_fd=folder)
        os.mkfifo("bell", dir_fd=folder)
        bell = os.open("bell", os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW, dir_fd=folder)
        # The listener ends when this closes, which is after the sandbox has gone.
        ours = os.open("bell", os.O_WRONLY | os.O_NOFOLLOW, dir_fd=folder)
        os.set_blocking(bell, True)
        listener = Thread(target=self._listen, args=(folder, bell, handle), daemon=True)
        listener.start()
        try:
            yield
        finally:
            os.close(ours)
            listener.join()
            os.close(folder)
        if self._errors:
            raise self._errors.pop(0)

    def _listen(self, folder: int, bell: int, handle: Callable[[ProgramCall], CallAnswer]) -> None:
        with open(bell, "rb") as rings, ThreadPoolExecutor(_MOST_CALLS) as pool:
            while name := rings.read(_NAME_LENGTH):
                if name.isalnum():
                    pool.submit(self._answer, folder, name, handle)

    def _answer(
        self, folder: int, name: bytes, handle: Callable[[ProgramCall], CallAnswer]
    ) -> None:
        def opener(path: str, flags: int) -> int:
            flags &= ~(os.O_CREAT | os.O_TRUNC)
            return os.open(path, flags | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)

        with (
            suppress(OSError, ValueError),
            open(name, "rb", opener=opener) as question,
            open(name + b".answer", "wb", opener=opener) as line,
        ):
            if stat.S_ISFIFO(os.fstat(line.fileno()).st_mode):
                call = _read_call(question.read(_LONGEST_CALL) or b"")
                os.set_blocking(line.fileno(), True)
                for op, content in _steps(self._handled(name, call, handle)):
                    line.writelines([b"%b %d\n" % (op, len(content)), content])

    def _handled(
        self, name: bytes, call: ProgramCall, handle: Callable[[ProgramCall], CallAnswer]
    ) -> CallAnswer:
        if self._errors:
            return CallAnswer(1)
        self._working.add(name)
        try:
            return handle(call)
        except Exception as error:  # noqa: BLE001
            self._errors.append(error)
            return CallAnswer(1)
        finally:
            self._working.discard(name)


def _read_call(content: bytes) -> ProgramCall:
    folder, *rest = decode(content).split("\0")[:-1]
    gap = rest.index("")
    return ProgramCall(
        folder, dict(entry.partition("=")[::2] for entry in rest[:gap]), rest[gap + 1 :]
    )


def _steps(answer: CallAnswer) -> Iterator[tuple[bytes, bytes]]:
    for path, content in answer.files.items():
        yield from ((b"x" if answer.executables else b"f", encode(path)), (b"w", content))
    yield from ((b"1", encode(answer.stdout)), (b"2", encode(answer.stderr)))
    yield from ((b"a", encode(word)) for word in answer.command)
    if not answer.command:
        yield b"s", b"%d" % answer.status
