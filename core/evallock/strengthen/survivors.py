"""The mutants of the reference that today's oracle passes."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from evallock.audit.mutants import Mutant, mutants_of
from evallock.grading.applying import Edit
from evallock.patches import unified_diff
from evallock.repositories.roles import is_code
from evallock.strengthen.proposals import SurvivingMutant
from evallock.strengthen.trials import Trials
from evallock.verdicts import Verdict

MutantChoice = Callable[[list[Mutant]], Sequence[Mutant]]


class MutantTrial(NamedTuple):
    built: int
    survivors: list[SurvivingMutant]


def fixed_code(fix: Edit) -> dict[str, str]:
    return {path: text for path, text in (fix.before | fix.after).items() if text and is_code(path)}


def try_mutants(fix: Edit, choice: MutantChoice, trials: Trials) -> MutantTrial:
    mutants = [
        SurvivingMutant(
            x.path, x.line, x.change, unified_diff(fix.before, fix.after | {x.path: x.text})
        )
        for x in choice(mutants_of(fix.before, fixed_code(fix)))
    ]
    built = [
        (mutant, grade)
        for mutant, grade in zip(
            mutants, trials.hidden_grades([x.diff for x in mutants]), strict=True
        )
        if grade.verdict not in (Verdict.BAD_PATCH, Verdict.TAMPERED)
        and grade.hidden.reason != "build"
    ]
    return MutantTrial(len(built), [x for x, grade in built if grade.hidden.status == "pass"])
