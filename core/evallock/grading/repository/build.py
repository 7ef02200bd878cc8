"""Building a repository's targets, each only when it is asked for.

evallock compiles, and the repository's own Makefiles do the rest: generating, archiving, linking.
"""

import posixpath
import re
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import groupby

from evallock.grading.repository.configuring import configure
from evallock.grading.repository.objects import Compiled, Objects
from evallock.grading.repository.targets import (
    Target,
    Unit,
    UnreadableBuild,
    in_build_order,
    read_targets,
)
from evallock.grading.repository.workspace import Workspace
from evallock.grading.run.diagnosis import build_failure
from evallock.host.build_cache import file_stamp
from evallock.host.machine import Memo
from evallock.host.processes import Finished
from evallock.verdicts import Location, Outcome

# Arguments: a folder of objects, the Makefile, an edit of it for sed, and the command of Make.
_MAKE = 'cp -Rf "$1"/. . && sed "$3" "$2" >"$2.graded" && shift 3 && exec "$@"'
# CMake lists a program's tests by running it after the link, for five seconds at most.
_NO_DISCOVERY = "/TEST_EXECUTABLE=/d"
_PATIENT_DISCOVERY = r"s/\(TEST_DISCOVERY_TIMEOUT=\)[0-9]*/\1600/"
# A build that runs its tests would make a failed test look like a failed build.
_NO_RUN_AFTER_LINK = r";\#^\t\(cd .* && \)\?\([^ ]*/\)\?\({name}\|ctest\)\( .*\)\?$#d"
_MISSING_FILE = re.compile(r"No such file or directory|file not found")


class Build:
    """A failure is an `Outcome`. If CMake itself fails, there are no targets."""

    def __init__(
        self, space: Workspace, usual_seconds: Callable[[Unit], float | None] = lambda unit: None
    ) -> None:
        self.space, self.objects = space, Objects(space, usual_seconds)
        self.targets: dict[str, Target] = {}
        self.configure_failure = self._configure()
        # The stamps of what each target made, as it was made.
        self.made: dict[str, list[object]] = {}
        self.test_programs: set[str | None] = set()
        self._once = Memo()
        self._pool = ThreadPoolExecutor(space.tools.machine.processors)
        space.tools.holds.callback(self._pool.shutdown, cancel_futures=True)

    def closure(self, names: Iterable[str]) -> list[Target]:
        return in_build_order(self.targets, names)

    def units(self, names: Iterable[str]) -> list[Unit]:
        return [unit for target in self.closure(names) for unit in target.units]

    def ahead(self, steps: Iterable[Callable[[], object]]) -> None:
        """Start on these as processors come free. Whoever needs a result asks for it again."""
        for step in steps:
            self._pool.submit(step)

    def compile_steps(self, names: Iterable[str]) -> list[Callable[[], object]]:
        # A program's own units are the slowest, so they start first.
        units = (unit for name in names for unit in reversed(self.units([name])))
        return [partial(self.compile, unit) for unit in dict.fromkeys(units)]

    def compile(self, unit: Unit) -> Compiled | Outcome:
        if failure := self.generate(unit.target):
            return failure
        product = self.objects.compile(unit)
        return self._failure(product) if isinstance(product, Finished) else product

    def make(self, *names: str) -> Outcome | None:
        """Build these and what they need. The failure is a plain build's first."""
        self.ahead(self.compile_steps(names))
        return self.configure_failure or self._make_in_order(names)

    def make_all(self) -> None:
        """As `make --keep-going` would."""
        self._once("all", self._make_all)

    def was_replaced(self, target: Target) -> bool:
        return self.made.get(target.name, self._stamps(target)) != self._stamps(target)

    def _configure(self) -> Outcome | None:
        done = configure(self.space)
        if not done.ok:
            self.space.tools.machine.require_disk_space()
            return _cmake_failure(done.stderr)
        try:
            self.targets = read_targets(self.space)
        except UnreadableBuild as error:
            return Outcome("fail", "build", str(error))
        _ = self.space.files_by_name  # As they are before anything is built.
        return None

    def _make_all(self) -> None:
        targets = [target for target in self.targets.values() if target.is_in_all]
        self.ahead(self.compile_steps(target.name for target in targets))
        # Only programs link side by side: a later target may need another without saying so.
        for are_programs, group in groupby(targets, lambda target: target.type == "EXECUTABLE"):
            steps = [partial(self._make_in_order, [target.name]) for target in group]
            self.ahead(steps if are_programs else ())
            for step in steps:
                step()

    def _make_in_order(self, names: Iterable[str]) -> Outcome | None:
        steps = (self._once(("make", t.name), partial(self._make, t)) for t in self.closure(names))
        return next(filter(None, steps), None)

    def generate(self, name: str) -> Outcome | None:
        """Make the files that a target's units may need before they compile."""

        def run() -> Outcome | None:
            for target in self.closure([name]):
                if target.name != name and target.type in ("UTILITY", "EXECUTABLE"):
                    failure = self._make_in_order([target.name])
                elif target.generates_files and target.type != "UTILITY":
                    failure = self._once(("rules", target.name), partial(self._run_rules, target))
                else:
                    continue
                if failure:
                    return failure
            return None

        return self._once(("generate", name), run)

    def _run_rules(self, target: Target) -> Outcome | None:
        needed = [t.name for t in self.closure(target.dependencies)]
        # Static libraries may depend on each other in a circle.
        failure = None if target.name in needed else self._make_in_order(needed)
        return failure or self._run_make(target, "depend", [])

    def _make(self, target: Target) -> Outcome | None:
        if failure := self.generate(target.name):
            return failure
        compiled = []
        for unit in target.units:
            product = self.objects.compile(unit)
            # A library's own build may have written the header since.
            if isinstance(product, Finished) and _MISSING_FILE.search(product.stderr):
                product = self.objects.retry(unit)
            if isinstance(product, Finished):
                return self._failure(product)
            compiled.append((unit, product))
        failure = self._run_make(target, "build", compiled)
        if failure is None:
            self.made[target.name] = self._stamps(target)
        return failure

    def _run_make(
        self, target: Target, goal: str, compiled: list[tuple[Unit, Compiled]]
    ) -> Outcome | None:
        space = self.space
        folder = space.tools.new_folder("objects")
        for unit, product in compiled:
            if lost := self.objects.place(unit, product, folder / unit.output):
                return self._failure(lost)
        makefile = f"{target.folder}/build.make"
        edits = _PATIENT_DISCOVERY if space.version.is_trusted else _NO_DISCOVERY
        if target.name in self.test_programs:
            name = re.sub(r"[^\w-]", ".", posixpath.basename(target.artifacts[0]))
            edits += _NO_RUN_AFTER_LINK.format(name=name)
        command = [space.tools.compiler.tool("make"), "-s", "-f", f"{makefile}.graded"]
        done_already = (*target.unwanted, *(unit.output for unit in target.units))
        command += [f"--old-file={output}" for output in done_already]
        script = ["sh", "-c", _MAKE, "sh", str(folder), makefile, edits, *command]
        done = space.run([*script, f"{target.folder}/{goal}"], readable=[folder])
        for unit, _ in compiled:
            (folder / unit.output).unlink()
        return None if done.ok else self._failure(space.plain(done))

    def _failure(self, finished: Finished) -> Outcome:
        self.space.tools.machine.require_disk_space()
        return build_failure(finished, self.space.version.tree.entries)

    def _stamps(self, target: Target) -> list[object]:
        return [file_stamp(path) for path in target.artifacts]


def _cmake_failure(words: str) -> Outcome:
    error = re.search(r"CMake Error(?: (?:at|in) (.+?)(?::(\d+))?(?: \(\w+\))?)?:\s*(.+)", words)
    if error is None:
        return Outcome("fail", "build", "CMake failed", words[-4000:])
    places = (Location(error[1], int(error[2])),) if error[2] else ()
    return Outcome("fail", "build", f"CMake: {error[3]}", words[error.start() :][:4000], places)
