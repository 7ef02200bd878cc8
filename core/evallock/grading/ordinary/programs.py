"""Building and running one of a case's programs under one profile."""

from collections.abc import Callable, Collection, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from msgspec import structs

from evallock.grading.builds.plain.compiling import PlainCompilation
from evallock.grading.builds.plain.plan import Program, mentions_main
from evallock.grading.builds.plain.source_tree import SourceTree
from evallock.grading.compiler.linking import link_program, witness
from evallock.grading.compiler.objects import Product
from evallock.grading.compiler.preprocessed import read_code
from evallock.grading.compiler.profiles import Profile
from evallock.grading.compiler.units import Unit
from evallock.grading.tampering.inspection import Inspection
from evallock.grading.tampering.rules import Tampering
from evallock.grading.tests.diagnosis import build_failure, is_about_capacity, run_failure
from evallock.grading.tests.launcher import Execution, run_alone, unless_killed
from evallock.grading.tests.results import TestResult
from evallock.grading.tests.single_tests import UNNAMED, passed_in
from evallock.grading.tests.transcripts import readable
from evallock.grading.tools import Tools, side_by_side
from evallock.host.processes import Finished
from evallock.text import decode
from evallock.verdicts import Location, Outcome


def build_program(
    tools: Tools, tree: SourceTree, program: Program, profile: Profile, *, is_inspected: bool = True
) -> Path | Outcome | Tampering:
    """The executable, or why there is none. Only evallock's own changes may go uninspected."""
    # A patch may delete a source, or not create one that it could.
    units = tuple(unit for unit in program.units if unit.path in tree.files)
    compilations = [PlainCompilation(tools, tree, unit, profile) for unit in units]
    steps: list[Callable[[], Any]] = [compilation.object_file for compilation in compilations]
    steps += [
        partial(each.segments, tree.editable)
        for each in compilations
        if each.reached and is_inspected
    ]
    steps.append(partial(witness, tools, program.units[0].flags))
    side_by_side(steps)

    objects: dict[Unit, Path] = {}
    failures: list[Outcome] = []
    # An error in the patch's own unit says more than its echo in a test.
    for compilation in sorted(compilations, key=lambda each: each.unit.is_test):
        product = compilation.object_file()
        found: Tampering | Finished | Outcome | None = (
            product if isinstance(product, Finished) else None
        )
        if isinstance(product, Product) and is_inspected:
            found = _inspect(compilation, product, program)
        if isinstance(found, Tampering):
            return found
        # What cannot be inspected must not be linked.
        if found:
            failures.append(
                build_failure(found, tree.files) if isinstance(found, Finished) else found
            )
        elif isinstance(product, Product):
            objects[compilation.unit] = product.file
    if failures:
        return failures[0]
    needed = list(dict.fromkeys(x for each in compilations for x in each.instances()))
    instances = [each for each in needed if isinstance(each, Path)]
    binary = _link(tools, structs.replace(program, units=units), objects, instances, profile)
    if needed and isinstance(binary, Finished):  # The fault may be in the shortcut.
        plain = structs.replace(profile, shares_instances=False)
        return build_program(tools, tree, program, plain, is_inspected=is_inspected)
    return build_failure(binary, tree.files) if isinstance(binary, Finished) else binary


def shadowing(
    tools: Tools, tree: SourceTree, created: Collection[str], profile: Profile
) -> Tampering | None:
    """Under a glob a patch names its own new files, and may name one after a test's header."""
    units = (unit for program in tree.plan.programs for unit in program.units if unit.is_test)
    for unit in dict.fromkeys(units) if created else ():
        patched = PlainCompilation(tools, tree, unit, profile)
        versions = [partial(patched.of, x) for x in (tree.with_changes({}), tree.trusted())]
        inspection = Inspection(patched, versions, created, tree.editable.__contains__)
        if found := inspection.shadowing(patched.files_read(), created):
            return found
    return None


def run_program(
    tools: Tools, tree: SourceTree, program: Program, profile: Profile, binary: Path
) -> TestResult:
    """Exit status 0 is not enough: the witness must have seen the whole run, and nothing amiss."""
    command = [str(binary), *(program.framework.arguments if program.framework else ())]
    data = {path: tree.files[path] for path in program.data}
    execution = unless_killed(partial(run_alone, tools, command, profile, data))
    finished, events = execution.finished, execution.accounts[0].events
    singles = passed_in(finished.stdout) if program.framework else {}
    outcome = Outcome("pass")
    is_whole = [x for x in events if x != "threads"] == ["started", "returned", "finished"]
    has_run_none = program.framework is not None and UNNAMED not in singles
    if not finished.ok or not is_whole or events["returned"] or has_run_none:
        shown, budget = readable(tools, finished, [binary]), profile.budget(tools.limits)
        outcome = run_failure(shown, events, program.framework, budget, tree.files)
        if profile.watches_capacity and _may_be_a_false_report(execution, outcome, program, tree):
            unwatched = structs.replace(profile, watches_capacity=False)
            return run_program(tools, tree, program, unwatched, binary)
    return TestResult(
        structs.replace(outcome, output=finished.stdout + finished.stderr),
        singles,
        has_started="started" in events,
        has_threads="threads" in events,
        seconds=finished.seconds,
        peak_bytes=execution.peak_bytes,
    )


def _inspect(
    patched: PlainCompilation, product: Product, program: Program
) -> Tampering | Finished | Outcome | None:
    tree, facts = patched.tree, product.facts
    if not patched.reached:
        return None
    inspection = Inspection(patched, [patched.original], tree.editable, tree.editable.__contains__)

    def own_texts() -> Iterator[str]:
        yield from filter(None, tree.bundle.sources.values())
        yield from map(decode, filter(None, tree.trusted().changes.values()))

    namespace = program.framework.namespace if program.framework else None
    found = inspection.in_code(facts, namespace, own_texts)
    if found := found or inspection.in_symbols(facts, min(patched.reached)):
        return found
    # A linker would take this main without a word where the test's comes from a library.
    had_main = "main" not in facts.symbols or mentions_main(
        tree.plan.files.get(patched.unit.path, b"")
    )
    if had_main or "main" in inspection.original_symbols():
        return None
    segments = patched.segments(tree.editable)
    words = [] if isinstance(segments, Finished) else read_code(segments).words
    places = tuple(Location(word.path, word.line) for word in words if word.text == "main")
    message = "multiple definition of `main': the test has its own"
    return Outcome("fail", "build", message, locations=places)


def _link(
    tools: Tools,
    program: Program,
    objects: Mapping[Unit, Path],
    instances: list[Path],
    profile: Profile,
) -> Path | Finished:
    compiler, folder = tools.compiler, tools.new_folder("program")
    ours = [witness(tools, program.units[0].flags), *instances]
    inputs = [*ours, *(objects[unit] for unit in program.units)]
    # How long a link takes is up to the case far more than to the patch.
    run = partial(tools.run_tool, output=folder, readable=inputs, is_patched=False)
    direct = [*ours, *(objects[unit] for unit in program.units if not unit.is_archived)]
    if members := [str(objects[unit]) for unit in program.units if unit.is_archived]:
        direct.append(folder / "libproject.a")
        if not (archived := run([compiler.tool("ar"), "qcs", str(direct[-1]), *members])).ok:
            return archived
    command = [compiler.path, *profile.flags(compiler, program.units[0].flags), "-w"]
    command += [*map(str, direct), *program.link_flags, "-o", str(folder / "test")]
    linked = link_program(compiler, command, run)
    return folder / "test" if linked.ok else linked


def _may_be_a_false_report(
    execution: Execution, failure: Outcome, program: Program, tree: SourceTree
) -> bool:
    """A prebuilt library changes a vector without telling ASan where its elements now end."""
    if not is_about_capacity(execution.finished.stderr):
        return False
    is_in_sources = bool(failure.locations) and failure.locations[0].path in tree.editable
    return program.links_foreign_code or (program.framework is not None and not is_in_sources)
