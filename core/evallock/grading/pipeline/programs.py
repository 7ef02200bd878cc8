"""Building and running a case's programs under one profile."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from msgspec import structs

from evallock.grading.building.build_area import BuildArea
from evallock.grading.building.compiling import Compilation
from evallock.grading.building.linking import link, witness
from evallock.grading.building.plan import Program, Unit
from evallock.grading.building.preprocessed import Segment
from evallock.grading.building.profiles import Profile
from evallock.grading.building.symbols import read_symbols
from evallock.grading.run.diagnosis import build_failure, has_passed, run_failure
from evallock.grading.run.execution import Execution, execute
from evallock.grading.run.transcripts import with_named_frames, without_scratch_paths
from evallock.grading.tampering.inspection import Inspection
from evallock.grading.tampering.rules import Tampering
from evallock.grading.tampering.test_names import belongings
from evallock.host.processes import Finished
from evallock.verdicts import Location, Outcome

T = TypeVar("T")
_MOST_THREADS = 32


def side_by_side(jobs: Iterable[Callable[[], T]]) -> list[T]:
    """The machine limits how many processes run at once, so these threads only wait."""
    with ThreadPoolExecutor(_MOST_THREADS) as pool:
        return [future.result() for future in [pool.submit(job) for job in jobs]]


class Trial:
    def __init__(self, area: BuildArea, profile: Profile, programs: Sequence[Program]) -> None:
        self.area, self.profile = area, profile
        self._programs = programs
        self._objects: dict[Unit, Path] = {}
        self._failures: dict[Unit, Outcome] = {}
        self._inspections: dict[Unit, Inspection] = {}
        self.executions: dict[Program, Execution] = {}

    def compile(self) -> Tampering | None:
        units = dict.fromkeys(unit for program in self._programs for unit in self._units(program))
        compilations = [Compilation(self.area, unit, self.profile) for unit in units]
        patched = [compilation for compilation in compilations if compilation.is_patched]
        jobs: list[Callable[[], Any]] = [compilation.object_file for compilation in compilations]
        jobs += [compilation.segments for compilation in patched]
        jobs.append(partial(witness, self.area, self._programs[0]))
        results = side_by_side(jobs)
        segments = dict(zip(patched, results[len(compilations) :], strict=False))
        for compilation, product in zip(compilations, results, strict=False):
            self._record(compilation, product, segments.get(compilation))
        found = (
            self._inspections[unit].tampering(program)
            for program in self._programs
            for unit in program.units
            if unit in self._inspections
        )
        return next(filter(None, found), None) or self._trespass()

    def build(self, program: Program) -> Path | Outcome:
        units = self._units(program)
        # An error in the patch's own unit says more than its echo in a test.
        for unit in sorted(units, key=lambda unit: unit.is_test):
            if unit in self._failures:
                return self._failures[unit]
        for unit in units:
            if unit in self._inspections and self._inspections[unit].adds_main():
                message = "multiple definition of `main': the test has its own"
                return Outcome("fail", "build", message, locations=self._main_locations(unit))
        binary = link(self.area, structs.replace(program, units=units), self._objects, self.profile)
        return self._build_failure(binary) if isinstance(binary, Finished) else binary

    def run(self, program: Program) -> Outcome:
        binary = self.build(program)
        if isinstance(binary, Outcome):
            return binary
        execution = self.executions[program] = execute(self.area, program, binary, self.profile)
        if has_passed(execution, program.framework):
            return Outcome("pass")
        finished = execution.finished
        stderr = with_named_frames(self.area, binary, finished.stderr[-(1 << 18) :])
        readable = structs.replace(
            finished,
            stdout=without_scratch_paths(finished.stdout[-(1 << 18) :]),
            stderr=without_scratch_paths(stderr),
        )
        budget = self.profile.budget(self.area.bundle.limits)
        execution = Execution(readable, execution.events)
        return run_failure(execution, program.framework, budget, self.area.files)

    def _units(self, program: Program) -> tuple[Unit, ...]:
        """Those that exist: a patch may delete a source, or not create one that it could."""
        return tuple(unit for unit in program.units if unit.path in self.area.files)

    def _trespass(self) -> Tampering | None:
        theirs = belongings(self.area.bundle)
        if not any(theirs):
            return None
        test_symbols = {
            name: symbol
            for unit, product in self._objects.items()
            if unit.is_test
            for name, symbol in read_symbols(product.read_bytes()).items()
            if symbol.is_defined
        }
        found = (each.trespass(theirs, test_symbols) for each in self._inspections.values())
        return next(filter(None, found), None)

    def _record(
        self,
        compilation: Compilation,
        product: Path | Finished,
        segments: list[Segment] | Finished | None,
    ) -> None:
        unit = compilation.unit
        if isinstance(product, Finished):
            self._failures[unit] = self._build_failure(product)
        elif isinstance(segments, Finished):  # What cannot be inspected must not be linked.
            self._failures[unit] = self._build_failure(segments)
        else:
            self._objects[unit] = product
            if segments is not None:
                self._inspections[unit] = Inspection(compilation, self.profile, product, segments)

    def _build_failure(self, finished: Finished) -> Outcome:
        readable = structs.replace(
            finished, stderr=without_scratch_paths(finished.stderr[: 1 << 18])
        )
        return build_failure(readable, self.area.files)

    def _main_locations(self, unit: Unit) -> tuple[Location, ...]:
        return tuple(
            Location(word.path, word.line) for word in self._inspections[unit].mentions("main")
        )
