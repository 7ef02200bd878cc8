"""The sandbox of an agent: what it can read, and the environment that it starts with."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Event

from filelock import FileLock, Timeout

from evallock.agents.assignment import Assignment
from evallock.agents.installation import Installation
from evallock.agents.privacy import SYSTEM_SETTINGS, Privacy
from evallock.agents.workspace import GIT_ENVIRONMENT, SampleFolders
from evallock.errors import Cancelled, MachineFault
from evallock.host.machine import Machine
from evallock.host.sandbox import Access, readable_system
from evallock.host.storage import cache_folder

_GATE = Path(__file__).parent / "native/gate.cpp"
# Under bubblewrap each sample has a loopback of its own, so any port will do.
_PRIVATE_PORT = 28080


class Confinement:
    def __init__(
        self,
        machine: Machine,
        root: Path,
        privacy: Privacy,
        installation: Installation,
        assignment: Assignment,
    ) -> None:
        compiler = self._compiler = assignment.compiler
        self._gate = machine.native(compiler, _GATE, ["-fno-exceptions", "-nodefaultlibs", "-lc"])
        try:
            sandbox = machine.sandbox(compiler, str(root.resolve()))
        except MachineFault as error:
            raise MachineFault(f"an agent always needs the sandbox, and {error}") from error
        folders = [*compiler.search_folders, *assignment.folders]
        readable = _outermost(
            readable_system(
                [compiler.path, *compiler.tools.values()],
                [*folders, *SYSTEM_SETTINGS, *map(str, installation.files)],
                [*privacy.hidden(), *assignment.installed_copies, machine.scratch],
            )
        )
        self._sandbox = sandbox.reading(readable)
        self.kind = sandbox.kind
        system = compiler.environment["PATH"].split(os.pathsep)
        self._path = [*(x for x in map(str, installation.programs) if x not in system), *system]
        # None where the gateway must listen on this machine's loopback.
        self.private_port = _PRIVATE_PORT if sandbox.kind == "bubblewrap" else None

    @contextmanager
    def turn(self, stop: Event) -> Iterator[None]:
        """Landlock cannot hide command lines, which may hold a fix. So agents take turns there."""
        if self.kind != "landlock":
            yield
            return
        lock = FileLock(cache_folder() / "agents.lock")
        while not lock.is_locked:
            if stop.is_set():
                raise Cancelled("stopped.")
            with suppress(Timeout):
                lock.acquire(timeout=0.2)
        try:
            yield
        finally:
            lock.release()

    def command(self, words: Sequence[str], workspace: SampleFolders, channel: int) -> list[str]:
        gate = [str(self._gate), str(channel), str(self.private_port or "ask")]
        readable = [workspace.readable, self._gate]
        calls = [workspace.desk.calls]
        access = Access(
            workspace.tree, workspace.writable, readable, is_agent=True, also_writable=calls
        )
        return self._sandbox.wrap([*gate, *words], access)

    def environment(self, workspace: SampleFolders) -> dict[str, str]:
        """Nothing is inherited, so no key or other secret comes along."""
        return {
            **self._compiler.environment,
            **GIT_ENVIRONMENT,
            "PATH": os.pathsep.join([str(workspace.programs), *self._path]),
            "LC_ALL": "C.UTF-8",
            "CXX": self._compiler.path,
            "HOME": str(workspace.home),
            "TMPDIR": str(workspace.temporary),
            "EVALLOCK_WORKSPACE": str(workspace.tree),
            "EVALLOCK_PROMPT_FILE": str(workspace.prompt_file),
        }


def _outermost(paths: Iterable[Path]) -> list[Path]:
    """Bubblewrap cannot mount on a link inside a folder that it has mounted."""
    every = dict.fromkeys(paths)
    return [path for path in every if every.keys().isdisjoint(path.parents)]
