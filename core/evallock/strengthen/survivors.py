"""The patches that today's oracle passes and should not: mutants, and canaries that it misses."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from msgspec import structs

from evallock.audit.mutants import (
    Mutant,
    fixed_code,
    lines_of_fix,
    mutants_of,
    spread,
)
from evallock.audit.mutation import diff_of
from evallock.grading.applying import Edit
from evallock.strengthen.candidates import Candidate
from evallock.strengthen.proposals import MutantCount, NewCheck, SurvivingMutant
from evallock.strengthen.trials import Trials


def some_mutants(fix: Edit, most: int) -> list[Mutant]:
    """The nearest to the fix. If its own lines have too many, they are taken from all of them."""
    found, lines = mutants_of(fix.before, fixed_code(fix)) if most else [], lines_of_fix(fix)
    own = [mutant for mutant in found if mutant.line in lines[mutant.path]]
    return spread(own, most) if len(own) > most else found[:most]


class Survivors:
    """`canaries` maps the patches that are known to be wrong to their paths."""

    def __init__(
        self, fix: Edit, tried: Sequence[Mutant], canaries: Mapping[str, str], trials: Trials
    ) -> None:
        self._trials = trials
        fates = dict(zip(tried, trials.fates(fix, tried), strict=True))
        mutants = {diff_of(fix, x): x for x in tried if fates[x] in ("survived", "unreached")}
        grades = zip(canaries.items(), trials.hidden_grades([*canaries]), strict=True)
        self._names = {
            **{diff: f"the mutant at line {x.line} ({x.change})" for diff, x in mutants.items()},
            **dict(canary for canary, grade in grades if grade.hidden.status == "pass"),
        }
        self._built = [*fates.values()].count("killed") + len(mutants)
        self._mutants = [
            SurvivingMutant(x.path, x.line, x.change, diff) for diff, x in mutants.items()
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
