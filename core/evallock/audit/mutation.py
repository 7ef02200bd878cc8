"""Which mutants an oracle fails: from one build where that can tell, and else from a grade each."""

import re
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Any, Literal, NamedTuple

from evallock.audit.mutants import Mutant, fixed_code, lines_of_fix
from evallock.cpp.unset import may_read_unset
from evallock.grading import CaseBundle, Grader
from evallock.grading.alterations import Alteration, Alterations, SwitchResults
from evallock.grading.applying import Edit
from evallock.grading.tools import Progress, unwatched
from evallock.patches import unified_diff
from evallock.verdicts import Grade, Verdict

_ASSIGNMENT = re.compile(r"without `[^=(]+(?<![-+*/%&|^<>])=(?!=)")
# `unreached` survives too. `invalid` does not build.
Fate = Literal["killed", "survived", "unreached", "invalid"]


class MutantFates(NamedTuple):
    # One for each mutant, in order.
    fates: list[Fate]
    # Of the fix's lines that have a statement, whether a test reaches each. None is unknown.
    reached: dict[tuple[str, int], bool] | None
    # How many needed a build of their own.
    graded: int


def diff_of(fix: Edit, mutant: Mutant) -> str:
    """Against the unpatched sources, like any canary."""
    return unified_diff(fix.before, fix.after | {mutant.path: mutant.text})


def try_mutants(
    grader: Grader,
    bundle: CaseBundle,
    fix: Edit,
    mutants: Sequence[Mutant],
    progress: Progress = unwatched,
    wait: Callable[[Future[Any]], Any] = Future.result,
) -> MutantFates:
    """`fix` is the edit that the bundle's reference makes, and only the oracle judges."""
    each = tuple(Alteration(x.path, x.start, x.end, x.replacement) for x in mutants)
    alterations = Alterations(fixed_code(fix), each, lines_of_fix(fix))
    found: SwitchResults = wait(grader.submit_alterations(bundle, alterations, progress))
    fates: dict[int, Fate] = {
        index: "unreached" if index in found.idle else "survived" if passes else "killed"
        for index, passes in found.passes.items()
        if not passes or index in found.idle or not _needs_valgrind(bundle, fix, mutants[index])
    }
    grades = {
        index: grader.submit(
            bundle,
            diff_of(fix, mutant),
            name=mutant.change,
            adds_checks=not _is_spared(bundle, mutant),
        )
        for index, mutant in enumerate(mutants)
        if index not in fates
    }
    for done, (index, grade) in enumerate(grades.items()):
        progress("Grading the mutants that need a build", done, len(grades))
        fates[index] = fate_of(wait(grade))
    return MutantFates([fates[n] for n in range(len(mutants))], found.reached, len(grades))


def fate_of(grade: Grade) -> Fate:
    if grade.verdict in (Verdict.BAD_PATCH, Verdict.TAMPERED) or grade.hidden.reason == "build":
        return "invalid"
    return "survived" if grade.hidden.status == "pass" else "killed"


def _is_spared(bundle: CaseBundle, mutant: Mutant) -> bool:
    """A repository's tests take as long under Valgrind as hundreds of its mutants do without."""
    return bundle.tree is not None and may_read_unset(mutant.source, mutant.text, ())


def _needs_valgrind(bundle: CaseBundle, fix: Edit, mutant: Mutant) -> bool:
    """Whether it removes an assignment, and its grade would look for a value that is never set."""
    if bundle.tree or mutant.replacement != ";" or not _ASSIGNMENT.match(mutant.change):
        return False
    others = [text for path, text in fixed_code(fix).items() if path != mutant.path]
    return may_read_unset(fix.before.get(mutant.path) or "", mutant.text, others)
