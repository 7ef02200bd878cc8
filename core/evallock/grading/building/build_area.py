"""A scratch copy of one version of a case's files, and the means to run tools on it."""

import os
import re
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from threading import Lock

from evallock.cpp.lexer import is_header
from evallock.errors import MachineFault
from evallock.grading.building.plan import Plan, Unit
from evallock.grading.bundle import CaseBundle
from evallock.host.machine import Machine
from evallock.host.processes import KILLED, Budget, Finished
from evallock.host.sandbox import Access
from evallock.project.includes import INCLUDE_FLAGS, flag_values, reachable
from evallock.project.paths import inside_project

_TOOL_MEMORY_BYTES = 4 << 30
_TOOL_OUTPUT_BYTES = 32 << 20
_TOOL_THREADS = 512
_TOOL_SAMPLE_SECONDS = 0.2
_TRUSTED_SECONDS = 900
_LEAST_PATCHED_SECONDS = 30
# How the driver, and not a diagnostic about a source line, reports the loss of a child.
_STARVED = re.compile(
    r"^[^\s:]+: (?:fatal )?error: .*(?:Killed|Resource temporarily unavailable)", re.MULTILINE
)


class BuildArea:
    def __init__(
        self,
        machine: Machine,
        bundle: CaseBundle,
        plan: Plan,
        changes: Mapping[str, bytes | None],
        scratch: Path,
        holds: ExitStack,
    ) -> None:
        self.machine, self.bundle, self.plan, self.holds = machine, bundle, plan, holds
        self.changed = frozenset(changes)
        merged = {**plan.files, **changes}
        self.files = {path: content for path, content in merged.items() if content is not None}
        self.compiler = machine.compiler(bundle.toolchain.driver)
        self.outside_folders = _outside_folders(plan)
        self._scratch = scratch
        self._tree: Path | None = None
        self._staging = Lock()

    def variant(self, changes: Mapping[str, bytes | None], plan: Plan | None = None) -> "BuildArea":
        return BuildArea(
            self.machine, self.bundle, plan or self.plan, changes, self._scratch, self.holds
        )

    def new_folder(self, prefix: str) -> Path:
        return Path(tempfile.mkdtemp(prefix=f"{prefix}-", dir=self._scratch))

    def inputs_of(self, unit: Unit) -> set[str]:
        """The project files that a unit may read."""
        forced = filter(None, map(inside_project, flag_values(unit.flags, ["-include"])))
        return reachable([unit.path, *forced], unit.folders, self.files.get) & self.files.keys()

    @property
    def tree(self) -> Path:
        """The files that a compiler may see. No secret one is ever written here."""
        with self._staging:
            if self._tree is None:
                tree = self.new_folder("build") / "tree"
                write_files(tree, {path: self.files[path] for path in self.staged_paths()})
                self._tree = tree
            return self._tree

    def staged_paths(self) -> set[str]:
        units = {unit for program in self.plan.programs for unit in program.units}
        paths = {path for unit in units for path in self.inputs_of(unit)}
        return paths.union(filter(is_header, self.files)) - self.bundle.secret

    def run_tool(
        self,
        command: Sequence[str],
        output: Path,
        *,
        cwd: Path | None = None,
        readable: Sequence[Path] = (),
        stdin: bytes = b"",
        is_patched: bool = True,
    ) -> Finished:
        """Run a build tool that can write to `output` alone."""
        seconds = max(_LEAST_PATCHED_SECONDS, 3 * self.bundle.limits.seconds)
        budget = Budget(
            seconds if is_patched else _TRUSTED_SECONDS,
            max(_TOOL_MEMORY_BYTES, self.bundle.limits.memory_mb << 20),
            _TOOL_OUTPUT_BYTES,
            _TOOL_THREADS,
            _TOOL_SAMPLE_SECONDS,
        )
        finished = self.machine.run(
            self.machine.sandbox(self.compiler, self.bundle.root, self.outside_folders),
            command,
            Access(cwd or output, output, [*readable, *([cwd] if cwd else [])]),
            budget,
            self.compiler.environment,
            stdin=stdin,
        )
        starved = _STARVED.search(finished.stderr) or finished.status == KILLED
        if starved and not finished.ok and not finished.exceeded:
            raise MachineFault(
                "a build tool was killed or could not start, as when memory or processes run "
                "out. Lower --jobs, or free some memory."
            )
        return finished


def write_files(folder: Path, files: Mapping[str, bytes]) -> None:
    folder.mkdir(exist_ok=True)
    for path, content in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content)


def _outside_folders(plan: Plan) -> list[str]:
    """Where the case's own flags say that libraries are installed."""
    named: set[str] = set()
    for program in plan.programs:
        named.update(flag_values(program.link_flags, ["-L"]))
        named.update(os.path.dirname(flag) for flag in program.link_flags if flag.startswith("/"))
        for flags in {unit.flags for unit in program.units}:
            named.update(flag_values(flags, INCLUDE_FLAGS))
    return sorted(folder for folder in named if os.path.isabs(folder))
