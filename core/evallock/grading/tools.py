"""One job's use of the machine: its compiler, its scratch folder, and the signal that stops it."""

import re
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from threading import Event
from typing import Any, Self, TypeVar

from msgspec import Struct, structs

from evallock.errors import MachineFault
from evallock.host.build_cache import BuildCache, CacheEntry
from evallock.host.machine import Machine, Memo, remove_scratch
from evallock.host.processes import KILLED, Budget, Finished
from evallock.host.sandbox import Access
from evallock.host.toolchain import Compiler
from evallock.project.schema import Limits, Toolchain
from evallock.text.patterns import lazy_pattern

T = TypeVar("T")
# A step, how much of it is done, and how much there is if that is known.
Progress = Callable[[str, int, int | None], None]

_TOOL_MEMORY_BYTES = 4 << 30
# A file with a thousand tests can take that much to compile under the sanitizers.
_LARGE_TOOL_MEMORY_BYTES = 12 << 30
_TOOL_OUTPUT_BYTES = 32 << 20
_TOOL_THREADS = 512
_TOOL_SAMPLE_SECONDS = 0.2
TRUSTED_SECONDS = 900
_LEAST_PATCHED_SECONDS = 30
_MOST_THREADS = 32
# How the driver, and not a diagnostic about a source line, reports the loss of a child.
_STARVED = lazy_pattern(
    r"^[^\s:]+: (?:fatal )?error: .*(?:Killed|Resource temporarily unavailable)", re.MULTILINE
)


def unwatched(step: str, done: int, total: int | None) -> None:
    pass


class EitherStop(Event):
    def __init__(self, outer: Event) -> None:
        super().__init__()
        self._outer = outer

    def is_set(self) -> bool:
        return super().is_set() or self._outer.is_set()


class Tools(Struct, frozen=True):
    machine: Machine
    stop: Event
    compiler: Compiler
    limits: Limits
    # The project, which no sandbox may read.
    root: str
    scratch: Path
    holds: ExitStack
    # What this job has already worked out.
    once: Memo
    # Where the case keeps libraries outside the project.
    library_folders: tuple[str, ...] = ()
    # What no sandbox may read, besides the project.
    private_folders: tuple[str, ...] = ()
    progress: Progress = unwatched

    @property
    def cache(self) -> BuildCache:
        return self.machine.cache

    @property
    def build_seconds(self) -> float:
        """The least time that a build step gets if a patch reaches it."""
        return max(_LEAST_PATCHED_SECONDS, 3 * self.limits.seconds)

    def tool_budget(self, seconds: float) -> Budget:
        memory = max(_TOOL_MEMORY_BYTES, self.limits.memory_mb << 20)
        return Budget(seconds, memory, _TOOL_OUTPUT_BYTES, _TOOL_THREADS, _TOOL_SAMPLE_SECONDS)

    def stoppable(self) -> Self:
        """With a signal of its own, which ends its work and nothing else."""
        return structs.replace(self, stop=EitherStop(self.stop))

    def with_libraries(self, folders: Iterable[str]) -> Self:
        return structs.replace(self, library_folders=tuple(folders))

    def new_folder(self, prefix: str) -> Path:
        return Path(tempfile.mkdtemp(prefix=f"{prefix}-", dir=self.scratch))

    def cached(self, key: str) -> CacheEntry | None:
        """An entry that is not pruned until this job ends. A user may still delete it."""
        return self.cache.find(key, self.holds)

    def run(
        self,
        command: Sequence[str],
        access: Access,
        budget: Budget,
        env: Mapping[str, str],
        **options: Any,
    ) -> Finished:
        """Run anything in the sandbox. The options are those of `Machine.run`."""
        sandbox = self.machine.sandbox(
            self.compiler, self.root, self.library_folders, self.private_folders
        )
        env = {**self.compiler.environment, **env}
        return self.machine.run(sandbox, command, access, budget, env, stop=self.stop, **options)

    def run_tool(
        self,
        command: Sequence[str],
        output: Path,
        *,
        cwd: Path | None = None,
        readable: Sequence[Path] = (),
        stdin: bytes = b"",
        is_patched: bool = True,
        seconds: float | None = None,
        is_large: bool = False,
    ) -> Finished:
        """Run a build tool that can write to `output` alone."""
        budget = self.tool_budget(
            seconds or (self.build_seconds if is_patched else TRUSTED_SECONDS)
        )
        if is_large:
            memory = max(budget.memory_bytes, _LARGE_TOOL_MEMORY_BYTES)
            budget = structs.replace(budget, memory_bytes=memory)
        access = Access(cwd or output, output, [*readable, *([cwd] if cwd else [])])
        return unless_starved(self.run(command, access, budget, {}, stdin=stdin))


def unless_starved(finished: Finished) -> Finished:
    is_starved = _STARVED.search(finished.stderr) or finished.status == KILLED
    if is_starved and not finished.ok and not finished.exceeded:
        raise MachineFault(
            "a build tool was killed or could not start, as when memory or processes run "
            "out. Lower --jobs, or free some memory."
        )
    return finished


@contextmanager
def open_tools(
    machine: Machine, stop: Event, toolchain: Toolchain, limits: Limits, root: str
) -> Iterator[Tools]:
    compiler = machine.compiler(toolchain.driver)
    with ExitStack() as holds:
        scratch = Path(tempfile.mkdtemp(dir=machine.scratch))
        holds.callback(remove_scratch, scratch)
        tools = Tools(machine, stop, compiler, limits, root, scratch, holds, Memo()).stoppable()
        machine.jobs.add(tools.stop)
        try:
            yield tools
        finally:
            tools.stop.set()  # Work that was started ahead ends with the job.
            machine.jobs.discard(tools.stop)


def side_by_side(steps: Iterable[Callable[[], T]]) -> list[T]:
    """The machine limits how many processes run at once, so these threads only wait."""
    with ThreadPoolExecutor(_MOST_THREADS) as pool:
        return [future.result() for future in [pool.submit(step) for step in steps]]


def write_files(folder: Path, files: Mapping[str, bytes]) -> None:
    folder.mkdir(exist_ok=True)
    for path, content in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content)
