"""Finding candidates. Only the reference runs here, so it can try many inputs for the few kept."""

from collections import Counter
from collections.abc import Sequence
from itertools import permutations
from random import Random

from evallock.audit.mutants import fixed_code
from evallock.grading.applying import Edit
from evallock.patches import unified_diff
from evallock.strengthen.candidates import Candidate, Expectations, agree, reproduces
from evallock.strengthen.choosing import features_of
from evallock.strengthen.inputs.variants import Variant, Variation
from evallock.strengthen.probing.branches import with_counted_branches
from evallock.strengthen.reading.scenarios import Scenario
from evallock.strengthen.trials import Readings, Trials

_MOST_SEEDS, _MOST_PARENTS, _MOST_KEPT = 80, 12, 200
# Compiling them is the cost, so a long scenario gets fewer variants in a round.
_MOST_VARIANTS, _FEWEST_VARIANTS, _BYTES_OF_VARIANTS = 300, 60, 45_000
_EXAMPLES_OF_A_FEATURE, _MOST_FURTHER_ROUNDS = 3, 2


class Explorer:
    def __init__(
        self, fix: Edit, trials: Trials, variation: Variation, expectations: Expectations
    ) -> None:
        self._trials, self._variation, self._expectations = trials, variation, expectations
        counting = with_counted_branches(fix.before, fixed_code(fix))
        self._counting = unified_diff(fix.before, fix.after | counting) if counting else None
        self.inputs_tried = 0

    def seeds(self, scenarios: Sequence[Scenario]) -> Readings:
        """The oracle's own scenarios that still work once they are cut out of their tests."""
        spread = scenarios[:: len(scenarios) // _MOST_SEEDS + 1]
        variants = [Variant(scenario, scenario.values) for scenario in spread]
        if not (readings := self._trials.of_reference(variants, self._counting)) and self._counting:
            self._counting = None  # Such as where the compiler must evaluate the function.
            readings = self._trials.of_reference(variants)
        first: dict[object, Variant] = {}
        for variant in variants:
            if reproduces(variant.scenario, readings.get(variant)):
                first.setdefault(variant.scenario.anchor, variant)
        return {variant: readings[variant] for variant in first.values()}

    def candidates(
        self, seeds: Readings, suggested: Sequence[Variant], random: Random
    ) -> list[Candidate]:
        """The reference runs each of them cleanly, and alike in two builds."""
        sizes = [x.end_byte - x.start_byte for seed in seeds for x in seed.scenario.statements]
        count = min(
            _MOST_VARIANTS, max(_FEWEST_VARIANTS, _BYTES_OF_VARIANTS * len(seeds) // sum(sizes))
        )
        first = [*suggested, *self._in_other_orders(seeds)]
        tried = [*dict.fromkeys([*first, *self._variation.variants([*seeds], count, random)])]
        found = self._tried(tried)
        # Where most inputs were refused, the few that were not show the way.
        admitted = [x.variant for x in found] if len(found) * 4 < len(tried) else []
        known = {branch for reading in seeds.values() for branch in reading.branches}
        for _ in range(_MOST_FURTHER_ROUNDS):
            if not (parents := _on_rare_paths(found, known) or admitted):
                break
            known |= {branch for candidate in found for branch in candidate.reading.branches}
            tried += (more := self._variation.variants(parents, count, random, tried))
            found, admitted = found + self._tried(more), []
        kept = self._most_varied(found, suggested, random)
        (again,) = self._trials.of_patches([x.variant for x in kept], [self._trials.reference])
        return [
            x
            for x in kept
            if x.variant in again and agree(x.variant.scenario, x.reading, again[x.variant])
        ]

    def _in_other_orders(self, seeds: Readings) -> list[Variant]:
        """Where three numbers give the same result in any order, that of the tests is chance.

        Two would not show it, since a fix may swap a range's ends although no task asks for that.
        """
        variation = self._variation
        turned = {
            Variant(seed.scenario, values): reading
            for seed, reading in seeds.items()
            if len(seed.values) == 3 and {*map(type, seed.values)} in ({int}, {float})
            for values in permutations(seed.values)
        }
        kinds = {x.scenario.roles for x in turned}
        results = {(*reading.values.values(),) for reading in turned.values()}
        if len(kinds) != 1 or len(results) < 2 or len(turned) > _MOST_VARIANTS:
            return []
        found = self._trials.of_reference([*turned])
        if not all(x in found and agree(x.scenario, turned[x], found[x]) for x in turned):
            return []
        variation.forget_order(*kinds)
        return [x for x in turned if variation.admits(x) and not variation.is_known(x)]

    def _tried(self, variants: Sequence[Variant]) -> list[Candidate]:
        readings = self._trials.of_reference(variants, self._counting)
        self.inputs_tried += len(readings)
        found = (self._expectations.candidate(*pair) for pair in readings.items())
        return [candidate for candidate in found if candidate]

    def _most_varied(
        self, found: list[Candidate], suggested: Sequence[Variant], random: Random
    ) -> list[Candidate]:
        """Every other version of the code must run them all, so a few of each kind will do."""
        features = {x: features_of(x.variant, x.reading, self._variation) for x in found}
        counts = Counter(feature for each in features.values() for feature in each)
        seen, ranks = Counter[object](), dict[Candidate, float]()
        for candidate in sorted(found, key=lambda x: x.variant.size):
            wanted = [x for x in features[candidate] if seen[x] < _EXAMPLES_OF_A_FEATURE]
            ranks[candidate] = sum(1 / counts[x] for x in wanted) + random.random() / 100
            seen.update(features[candidate])
        ranked = sorted(found, key=lambda x: (x.variant not in suggested, -round(ranks[x], 6)))
        return ranked[:_MOST_KEPT]


def _on_rare_paths(candidates: Sequence[Candidate], known: set[int]) -> list[Variant]:
    """A step from an input that takes a rare branch may take the branch behind it.

    That is worth a round only while the last one found a branch that was not `known`.
    """
    counts = Counter(branch for candidate in candidates for branch in candidate.reading.branches)
    rare = sorted((x for x in counts if counts[x] * 10 < len(candidates)), key=counts.__getitem__)
    rare = [] if known.issuperset(counts) else rare
    takers = ([x.variant for x in candidates if branch in x.reading.branches] for branch in rare)
    return [*dict.fromkeys(min(each, key=lambda x: x.size) for each in takers)][:_MOST_PARENTS]
