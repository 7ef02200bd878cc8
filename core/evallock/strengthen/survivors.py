"""The patches that today's oracle passes and should not: mutants, and canaries that it misses."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from msgspec import structs

from evallock.audit.mutants import Mutant, mutants_of
from evallock.grading.applying import Edit
from evallock.patches import unified_diff
from evallock.repositories.roles import is_code
from evallock.strengthen.candidates import Candidate
from evallock.strengthen.inputs.constants import changed_lines
from evallock.strengthen.proposals import MutantCount, NewCheck, SurvivingMutant
from evallock.strengthen.trials import Trials
from evallock.verdicts import Verdict


def fixed_code(fix: Edit) -> dict[str, str]:
    return {path: text for path, text in (fix.before | fix.after).items() if text and is_code(path)}


def some_mutants(fix: Edit, most: int) -> list[Mutant]:
    """The nearest to the fix. If its own lines have too many, they are taken from all of them."""
    fixed = fixed_code(fix)
    found = mutants_of(fix.before, fixed) if most else []
    lines = {path: changed_lines(fix.before.get(path), text) for path, text in fixed.items()}
    own = [mutant for mutant in found if mutant.line in lines[mutant.path]]
    return [own[n * len(own) // most] for n in range(most)] if len(own) > most else found[:most]


class Survivors:
    """`canaries` maps the patches that are known to be wrong to their paths."""

    def __init__(
        self, fix: Edit, tried: Sequence[Mutant], canaries: Mapping[str, str], trials: Trials
    ) -> None:
        self._trials = trials
        mutants = {
            unified_diff(fix.before, fix.after | {mutant.path: mutant.text}): mutant
            for mutant in tried
        }
        patches = [*canaries, *mutants]
        grades = dict(zip(patches, trials.hidden_grades(patches), strict=True))
        self._built = sum(
            grades[diff].verdict not in (Verdict.BAD_PATCH, Verdict.TAMPERED)
            and grades[diff].hidden.reason != "build"
            for diff in mutants
        )
        names = {diff: f"the mutant at line {x.line} ({x.change})" for diff, x in mutants.items()}
        self._names = {
            diff: name
            for diff, name in (names | dict(canaries)).items()
            if grades[diff].hidden.status == "pass"
        }
        self._mutants = [
            SurvivingMutant(x.path, x.line, x.change, diff)
            for diff, x in mutants.items()
            if diff in self._names
        ]
        self._doomed: set[str] = set()

    def kills(self, candidates: Sequence[Candidate]) -> dict[Candidate, set[str]]:
        """The names of those that each candidate fails."""
        kills: defaultdict[Candidate, set[str]] = defaultdict(set)
        found = self._trials.of_patches([x.variant for x in candidates], [*self._names])
        for (diff, name), readings in zip(self._names.items(), found, strict=True):
            for candidate in candidates:
                if candidate.is_failed_by(readings.get(candidate.variant)):
                    kills[candidate].add(name)
                    self._doomed.add(diff)
        return dict(kills)

    def after(self, checks: Sequence[NewCheck]) -> tuple[MutantCount, tuple[SurvivingMutant, ...]]:
        """A mutant counts as killed only once the real test has failed it."""
        doomed = [x.diff for x in self._mutants if checks and x.diff in self._doomed]
        grades = zip(doomed, self._trials.hidden_grades(doomed, checks), strict=True)
        killed = {diff for diff, grade in grades if grade.hidden.status == "fail"}
        before = self._built - len(self._mutants)
        return MutantCount(self._built, before, before + len(killed)), tuple(
            structs.replace(x, is_killed_by_new_checks=x.diff in killed) for x in self._mutants
        )
