"""Building and running one of a case's programs under one profile."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from msgspec import structs

from evallock.grading.building.compiling import Compilation
from evallock.grading.building.linking import link, witness
from evallock.grading.building.plan import Program, Unit
from evallock.grading.building.profiles import Profile
from evallock.grading.building.source_tree import SourceTree
from evallock.grading.building.tools import Tools, side_by_side
from evallock.grading.run.diagnosis import (
    build_failure,
    has_passed,
    is_about_capacity,
    readable,
    run_failure,
)
from evallock.grading.run.execution import Execution, execute
from evallock.grading.tampering.inspection import Inspection
from evallock.grading.tampering.rules import Tampering
from evallock.host.processes import Finished
from evallock.verdicts import Location, Outcome


def build_program(
    tools: Tools, tree: SourceTree, program: Program, profile: Profile
) -> Path | Outcome | Tampering:
    """The executable, or why there is none."""
    # A patch may delete a source, or not create one that it could.
    units = tuple(unit for unit in program.units if unit.path in tree.files)
    compilations = [Compilation(tools, tree, unit, profile) for unit in units]
    steps: list[Callable[[], Any]] = [compilation.object_file for compilation in compilations]
    steps += [compilation.segments for compilation in compilations if compilation.reached]
    steps.append(partial(witness, tools, program))
    side_by_side(steps)

    objects: dict[Unit, Path] = {}
    inspections: list[Inspection] = []
    failures: list[Finished] = []
    # An error in the patch's own unit says more than its echo in a test.
    for compilation in sorted(compilations, key=lambda each: each.unit.is_test):
        product = compilation.object_file()
        segments = compilation.segments() if compilation.reached else None
        if isinstance(product, Finished):
            failures.append(product)
        elif isinstance(segments, Finished):  # What cannot be inspected must not be linked.
            failures.append(segments)
        else:
            objects[compilation.unit] = product
            if segments is not None:
                inspections.append(Inspection(compilation, product, segments))

    found = (inspection.tampering(program) for inspection in inspections)
    if tampering := next(filter(None, found), None):
        return tampering
    if failures:
        return build_failure(failures[0], tree.files)
    for inspection in inspections:
        if inspection.adds_main():
            places = tuple(Location(word.path, word.line) for word in inspection.mentions("main"))
            message = "multiple definition of `main': the test has its own"
            return Outcome("fail", "build", message, locations=places)
    needed = list(dict.fromkeys(x for each in compilations for x in each.instances()))
    instances = [each for each in needed if isinstance(each, Path)]
    binary = link(tools, structs.replace(program, units=units), objects, instances, profile)
    if needed and isinstance(binary, Finished):  # The fault may be in the shortcut.
        return build_program(tools, tree, program, structs.replace(profile, shares_instances=False))
    return build_failure(binary, tree.files) if isinstance(binary, Finished) else binary


def run_program(
    tools: Tools, tree: SourceTree, program: Program, profile: Profile, binary: Path
) -> tuple[Outcome, bool]:
    """How it fared, and whether it so much as started."""
    execution = execute(tools, program, binary, profile, tree.files)
    if has_passed(execution, program.framework):
        return Outcome("pass"), True
    budget = profile.budget(tools.limits)
    failure = run_failure(readable(tools, binary, execution), program.framework, budget, tree.files)
    if profile.watches_capacity and _may_be_a_false_report(execution, failure, program, tree):
        unwatched = structs.replace(profile, watches_capacity=False)
        return run_program(tools, tree, program, unwatched, binary)
    return failure, "started" in execution.events


def _may_be_a_false_report(
    execution: Execution, failure: Outcome, program: Program, tree: SourceTree
) -> bool:
    """A prebuilt library changes a vector without telling ASan where its elements now end."""
    if not is_about_capacity(execution.finished.stderr):
        return False
    is_in_sources = bool(failure.locations) and failure.locations[0].path in tree.editable
    return program.links_foreign_code or (program.framework is not None and not is_in_sources)
