"""What all the patches of one grader share: tools, sandbox, cache and processors."""

import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext, suppress
from pathlib import Path
from threading import BoundedSemaphore, Event, Lock
from typing import Any, TypeVar

from evallock.errors import Cancelled, MachineFault
from evallock.host.build_cache import BuildCache, cache_key
from evallock.host.process_usage import can_see_descendants
from evallock.host.processes import Budget, Finished, run_trusted, run_watched
from evallock.host.sandbox import Access, Sandbox, readable_system, working_kind
from evallock.host.storage import cache_folder
from evallock.host.toolchain import Compiler, find_toolchain

T = TypeVar("T")

_WARDEN = Path(__file__).parent / "native/warden.cpp"
_LEAST_FREE_BYTES = 64 << 20
_MOST_FILES_COUNTED = 20_000


class Memo:
    """Gives the result of `compute`, which only the first caller with that name runs."""

    def __init__(self) -> None:
        self._known: dict[str, Any] = {}
        self._locks: dict[str, Lock] = {}

    def __call__(self, name: object, compute: Callable[[], T]) -> T:
        key = cache_key(name)
        with self._locks.setdefault(key, Lock()):
            if key not in self._known:
                self._known[key] = compute()
            result: T = self._known[key]
            return result


class Machine:
    def __init__(self, *, sandbox: bool, jobs: int) -> None:
        if sys.platform != "linux" or not can_see_descendants():
            raise MachineFault(
                "grading needs Linux with a full /proc. Name a Dask scheduler in "
                "EVALLOCK_SCHEDULER, or use a dev container or WSL 2."
            )
        self._is_sandboxed = sandbox
        self.processors = jobs
        self._free_processors = BoundedSemaphore(jobs)
        self.once = Memo()
        # The signal that stops each job under way.
        self.jobs: set[Event] = set()
        self.scratch = Path(tempfile.mkdtemp(prefix="evallock-")).resolve()
        self.cache = BuildCache(self._usable_cache_folder())

    def close(self) -> None:
        self.cache.prune()
        remove_scratch(self.scratch)

    @property
    def share(self) -> int:
        """How many processors fall to each job."""
        return max(1, self.processors // max(1, len(self.jobs)))

    def compiler(self, driver: str) -> Compiler:
        return self.once(driver, lambda: find_toolchain(driver))

    def sandbox(
        self,
        compiler: Compiler,
        root: str,
        folders: Sequence[str] = (),
        private: Sequence[str] = (),
    ) -> Sandbox:
        """One that can also read `folders`, where a case keeps libraries outside the project."""
        return self.once(
            (compiler.identity, root, tuple(folders), tuple(private)),
            lambda: self._open_sandbox(compiler, [root, *private], folders),
        )

    def run(
        self,
        sandbox: Sandbox,
        command: Sequence[str],
        access: Access,
        budget: Budget,
        env: Mapping[str, str],
        *,
        stop: Event,
        stdin: bytes = b"",
        keep_fds: Sequence[int] = (),
        written_bytes: Callable[[], int] = lambda: 0,
        is_waiting: Callable[[], bool] = lambda: False,
    ) -> Finished:
        writable = str(access.writable)
        # A script waits for the compiles that it asks for, so it must hold no processor.
        with nullcontext() if access.is_script else self._free_processors:
            if stop.is_set():
                raise Cancelled("grading was cancelled")
            return run_watched(
                sandbox.wrap(command, access),
                cwd=access.cwd,
                env={**env, "HOME": writable, "TMPDIR": writable} | sandbox.environment,
                stdin=stdin,
                budget=budget,
                stop=stop,
                written_bytes=written_bytes,
                keep_fds=keep_fds,
                is_waiting=is_waiting,
            )

    def native(self, compiler: Compiler, source: Path, flags: Sequence[str]) -> Path:
        """One of evallock's own small C++ parts, built on first use."""
        name = source.stem

        def build() -> Path:
            key = cache_key(compiler.identity, source.read_bytes(), flags)
            product = Path(tempfile.mkdtemp(dir=self.scratch)) / name
            if self.cache.fetch(key, product):
                return product
            command = [compiler.path, "-std=c++17", "-w", str(source), *flags, "-o", str(product)]
            done = run_trusted(command, compiler.environment | {"TMPDIR": str(product.parent)})
            if not done.ok:
                self.require_disk_space()
                raise MachineFault(
                    f"{compiler.path} cannot build a small program. Install the C and C++ "
                    f"development packages (Debian: build-essential).\n{done.stderr[-2000:]}"
                )
            self.cache.store(key, [product])
            return product

        return self.once((compiler.identity, name, tuple(flags)), build)

    def require_disk_space(self) -> None:
        if shutil.disk_usage(self.scratch).free < _LEAST_FREE_BYTES:
            raise MachineFault(
                f"the disk under {self.scratch.parent} is full. Free space, or set TMPDIR."
            )

    def _open_sandbox(
        self, compiler: Compiler, hidden: list[str], folders: Sequence[str]
    ) -> Sandbox:
        # Without libstdc++ it links and starts sooner.
        warden = self.native(
            compiler, _WARDEN, ["-fno-exceptions", "-nodefaultlibs", "-lc", "-lgcc"]
        )
        private = [*map(Path, hidden), self.cache.folder, self.scratch, Path.home().resolve()]
        system = readable_system(
            [compiler.path, *compiler.tools.values()],
            [*compiler.search_folders, *folders],
            [path for path in private if path != Path("/")],
        )
        if not self._is_sandboxed:
            return Sandbox("none", warden, system)
        trial = Path(tempfile.mkdtemp(dir=self.scratch))
        return Sandbox(self.once("kind", lambda: working_kind(warden, trial)), warden, system)

    def _usable_cache_folder(self) -> Path:
        """A read-only home, as in many containers, costs speed and nothing else."""
        folder = cache_folder() / "build"
        with suppress(OSError):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            if os.access(folder, os.W_OK) and shutil.disk_usage(folder).free > _LEAST_FREE_BYTES:
                return folder
        return Path(tempfile.mkdtemp(dir=self.scratch))


def disk_use(folder: str) -> int:
    total, count, pending = 0, 0, [folder]
    while pending:
        # The program may be deleting these just now.
        with suppress(OSError), os.scandir(pending.pop()) as entries:
            for entry in entries:
                count += 1
                if count > _MOST_FILES_COUNTED:
                    return sys.maxsize
                if entry.is_dir(follow_symlinks=False):
                    pending.append(entry.path)
                else:
                    total += entry.stat(follow_symlinks=False).st_size
    return total


def remove_scratch(folder: Path) -> None:
    try:
        shutil.rmtree(folder)
    except (OSError, RecursionError):  # A test can leave folders closed, or nested without end.
        run_trusted(["chmod", "-R", "u+rwx", str(folder)])
        run_trusted(["rm", "-rf", str(folder)])
