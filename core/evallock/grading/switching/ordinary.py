"""An ordinary case's oracle, built once and run for each alteration."""

from functools import partial
from pathlib import Path
from threading import Event

from msgspec import structs

from evallock.grading.alterations import Alterations, SwitchResults
from evallock.grading.builds.plain.source_tree import SourceTree
from evallock.grading.bundle import CaseBundle
from evallock.grading.compiler.profiles import profiles_for
from evallock.grading.control import held_to
from evallock.grading.ordinary.judging import plan_for
from evallock.grading.ordinary.programs import build_program, run_program
from evallock.grading.switching.switchboard import MOST_BUILDS, Switchboard, choice, numbers_of
from evallock.grading.tests.launcher import read_account, run_alone, unless_killed
from evallock.grading.tests.results import TestResult
from evallock.grading.tools import open_tools, side_by_side
from evallock.host.machine import Machine
from evallock.text import encode
from evallock.verdicts import Outcome

_CHOICE = "evallock-mutant"


def switch_ordinary(
    machine: Machine, bundle: CaseBundle, alterations: Alterations, stop: Event
) -> SwitchResults:
    board, bundle = Switchboard(alterations), bundle.with_new_sources(alterations.texts)
    with open_tools(machine, stop, bundle.toolchain, bundle.limits, bundle.root) as tools:
        fixed = SourceTree(bundle, plan_for(tools, bundle), {}).trusted()
        tools, program = tools.with_libraries(fixed.plan.library_folders), fixed.plan.programs[-1]
        profile, *other_profiles = profiles_for(bundle, tools.compiler)
        for _ in range(MOST_BUILDS):
            tree = fixed.with_changes(fixed.changes | board.files())
            built = build_program(tools, tree, program, profile, is_inspected=False)
            if not isinstance(built, Outcome) or not board.give_up_on(built.detail):
                break
        if not isinstance(built, Path):
            return SwitchResults()
        binary, told = built, structs.replace(program, data=(*program.data, _CHOICE))

        def run(chosen: str) -> TestResult:
            given = tree.with_changes(tree.changes | {_CHOICE: encode(chosen)})
            data = {path: given.files[path] for path in told.data}
            # Most fail, and putting a failure into words takes longer than the test.
            first = unless_killed(partial(run_alone, tools, [str(binary)], profile, data))
            if not first.finished.ok:
                return TestResult(Outcome("fail"))
            return run_program(tools, given, told, profile, binary)

        if not (usual := run(choice(None))).has_passed:
            return SwitchResults()
        events = read_account(encode(usual.outcome.output), "reach").events
        steps = max(numbers_of("steps", events), default=0)
        results = side_by_side(partial(run, choice(index, steps)) for index in board.switched)
        passes = (held_to(result, usual).status == "pass" for result in results)
        reached = numbers_of("site", events)
        # A grade would go on to further sanitizers.
        doubtful = reached if other_profiles or usual.has_threads else ()
        return board.results(dict(zip(board.switched, passes, strict=True)), reached, doubtful)
