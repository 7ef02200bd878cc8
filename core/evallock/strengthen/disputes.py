"""Where a reply that passes today differs from the reference. Either may be the wrong one."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from evallock.strengthen.candidates import Candidate, Expectations
from evallock.strengthen.inputs.variants import Variation
from evallock.strengthen.proposals import Dispute, Dissent
from evallock.strengthen.trials import Readings, Trials

_SHRINKING_ROUNDS, _TRIED_IN_A_ROUND = 3, 40


class Ballot:
    """`voters` maps each distinct patch to its name."""

    def __init__(
        self,
        voters: Mapping[str, str],
        trials: Trials,
        variation: Variation,
        expectations: Expectations,
    ) -> None:
        self._voters, self._trials = voters, trials
        self._variation, self._expectations = variation, expectations
        self._readings: dict[str, Readings] = {patch: {} for patch in voters}

    def poll(self, candidates: Sequence[Candidate], patches: Sequence[str] | None = None) -> None:
        asked = [
            patch
            for patch in (self._voters if patches is None else patches)
            if any(x.variant not in self._readings[patch] for x in candidates)
        ]
        found = self._trials.of_patches([x.variant for x in candidates], asked)
        for patch, readings in zip(asked, found, strict=True):
            self._readings[patch] |= readings

    def dissenters(self, candidate: Candidate) -> list[str]:
        readings = self._readings.items()
        return [patch for patch, x in readings if candidate.is_failed_by(x.get(candidate.variant))]

    def disputes(
        self, candidates: Sequence[Candidate], excused: Sequence[str]
    ) -> dict[Dispute, tuple[str, ...]]:
        """Each with its dissenting patches. A patch is shown on its smallest failing input."""
        smallest: dict[str, Candidate] = {}
        self._note_smallest(candidates, smallest)
        smallest = {patch: x for patch, x in smallest.items() if patch not in excused}
        self._shrink(smallest)
        leads = sorted(dict.fromkeys(smallest.values()), key=lambda x: x.variant.size)
        self.poll(leads)
        found: dict[Dispute, tuple[str, ...]] = {}
        shown = set(excused)
        for candidate in leads:
            if shown.issuperset(self.dissenters(candidate)):
                continue
            check = candidate.check("settles a dispute")
            # The test's own comparison has the last word: it may allow for order or rounding.
            against = [x for x in self.dissenters(candidate) if not self._trials.passes(x, [check])]
            if not shown.issuperset(against) and self._trials.passes(
                self._trials.reference, [check]
            ):
                found[self._dispute(candidate, against)] = tuple(against)
                shown.update(against)
        return found

    def _note_smallest(
        self, candidates: Sequence[Candidate], smallest: dict[str, Candidate]
    ) -> None:
        for candidate in candidates:
            for patch in self.dissenters(candidate):
                if patch not in smallest or candidate.variant.size < smallest[patch].variant.size:
                    smallest[patch] = candidate

    def _shrink(self, smallest: dict[str, Candidate]) -> None:
        moving = list(smallest)
        for _ in range(_SHRINKING_ROUNDS):
            before = dict(smallest)
            simpler = [self._variation.simpler(smallest[patch].variant) for patch in moving]
            spread = (x[:: len(x) // _TRIED_IN_A_ROUND + 1] for x in simpler)
            readings = self._trials.of_reference(
                [*dict.fromkeys(x for each in spread for x in each)]
            )
            found = (self._expectations.candidate(*pair) for pair in readings.items())
            candidates = [candidate for candidate in found if candidate]
            self.poll(candidates, moving)
            self._note_smallest(candidates, smallest)
            moving = [patch for patch in moving if smallest[patch] is not before[patch]]

    def _dispute(self, candidate: Candidate, against: Sequence[str]) -> Dispute:
        by_result: defaultdict[str, list[str]] = defaultdict(list)
        for patch in against:
            result = candidate.result(self._readings[patch][candidate.variant])
            by_result[result].append(self._voters[patch])
        voted = sum(candidate.variant in readings for readings in self._readings.values())
        check = candidate.check("settles a dispute")
        return Dispute(
            id=check.id,
            input=candidate.input,
            reference=candidate.result(candidate.reading),
            others=tuple(Dissent(result, tuple(names)) for result, names in by_result.items()),
            with_reference=voted - len(against),
            against_reference=len(against),
            check=check,
        )
