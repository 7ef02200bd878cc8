"""Choosing a few of the candidates: those that catch the most, and are least like the tests."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence, Set
from operator import ne

from evallock.strengthen.candidates import Candidate
from evallock.strengthen.inputs.strings import tokens_of
from evallock.strengthen.inputs.variants import Variant, Variation
from evallock.strengthen.probing.readings import Reading
from evallock.strengthen.reading.literals import Value, leaves_of
from evallock.text import some_of

# More than a few are kept only for a wrong patch, or for a branch that nothing else takes.
_FEWEST_CHECKS, _FEW_CHECKS, MOST_CHECKS = 3, 12, 16
# Past this many, new kinds of input are not worth the reading.
_MOST_LINES = 60
_MOST_FROM_A_MODEL = 3
_WEIGHTS = {"branch": 8.0, "use of a branch": 4.0}

Feature = tuple[object, ...]


class Selection:
    """`tested` has the oracle's own inputs."""

    def __init__(
        self,
        candidates: Sequence[Candidate],
        tested: Mapping[Variant, Reading],
        variation: Variation,
    ) -> None:
        self._candidates = candidates
        self._features = {x: features_of(x.variant, x.reading, variation) for x in candidates}
        self._counts = Counter(feature for each in self._features.values() for feature in each)
        self._covered = {x for pair in tested.items() for x in features_of(*pair, variation)}
        self._appeal = {x: _appeal_of(x, tested, variation) for x in candidates}
        self._chosen: dict[Candidate, str] = {}

    def choose(
        self,
        kills: Mapping[Candidate, Set[str]],
        showing_the_fault: Sequence[Candidate],
        suggested: Collection[Variant],
    ) -> dict[Candidate, str]:
        """Each with its reason. `kills` names the wrong patches that a candidate fails."""
        alive = {name for names in kills.values() for name in names}
        while alive and len(self._chosen) < _FEW_CHECKS:
            best = max(kills, key=lambda x: (len(alive & kills[x]), self._novelty(x)))
            self._take(best, f"fails {some_of(sorted(alive & kills[best]), 1)}")
            alive -= kills[best]
        for candidate in _furthest_in_each_test(showing_the_fault):
            self._take(candidate, "shows the original fault with other input")
        theirs = [x for x in self._candidates if x.variant in suggested]
        for candidate in sorted(theirs, key=self._novelty, reverse=True)[:_MOST_FROM_A_MODEL]:
            self._take(candidate, "has the model's input")
        while len(self._chosen) < MOST_CHECKS and self._lines() < _MOST_LINES:
            wanted = [x for x in self._candidates if self._new_kinds(x)]
            if len(self._chosen) >= _FEW_CHECKS:
                wanted = [x for x in wanted if "branch" in self._new_kinds(x)]
            if not wanted:
                break
            best = max(wanted, key=self._novelty)
            is_a_path = not self._new_kinds(best).isdisjoint(_WEIGHTS)
            self._take(
                best, "takes a new path through the fix" if is_a_path else "is a new kind of input"
            )
        # Even where the tests have every kind of input, a patch may know just theirs.
        for candidate in sorted(self._candidates, key=self._appeal.__getitem__, reverse=True):
            if len(self._chosen) < _FEWEST_CHECKS:
                self._take(candidate, "is an input that the tests lack")
        return self._chosen

    def _lines(self) -> int:
        return sum(candidate.check("").code.count("\n") + 1 for candidate in self._chosen)

    def _new_kinds(self, candidate: Candidate) -> set[object]:
        return {feature[0] for feature in self._features[candidate] - self._covered}

    def _novelty(self, candidate: Candidate) -> float:
        new = self._features[candidate] - self._covered
        weight = sum(_WEIGHTS.get(str(x[0]), 1) / self._counts[x] ** 0.25 for x in new)
        return float(round(weight * self._appeal[candidate], 6))

    def _take(self, candidate: Candidate, reason: str) -> None:
        if len(self._chosen) < MOST_CHECKS:
            self._chosen.setdefault(candidate, reason)
            self._covered |= self._features[candidate]


def features_of(variant: Variant, reading: Reading, variation: Variation) -> set[Feature]:
    """The kinds of input and the branches that it is an example of, with its kind of result."""
    outcome = _outcome_of(reading)
    features: set[Feature] = {("input", trait, outcome) for trait in variation.traits(variant)}
    for branch, hits in reading.branches.items():
        times = min(hits.bit_length(), 3)
        uses = outcome, times, (outcome, times)
        features |= {("branch", branch), *(("use of a branch", branch, use) for use in uses)}
    return features | {("path", frozenset(reading.branches), outcome)}


def _appeal_of(
    candidate: Candidate, tested: Mapping[Variant, Reading], variation: Variation
) -> float:
    """A short input reads best, and one within the tests' own range is the fairest.

    Where a test's input changes in one place and gives another kind of result, that place alone
    decides, and nothing else in the input can hide a patch's mistake about it.
    """
    variant, outcome = candidate.variant, _outcome_of(candidate.reading)
    is_a_near_miss = any(
        _outcome_of(reading) != outcome and _differs_in_one_place(x.values, variant.values)
        for x, reading in tested.items()
        if x.scenario.roles == variant.scenario.roles
    )
    appeal = (1 + is_a_near_miss) / (1 + variation.strays(variant))
    return float(appeal / (8 + variant.size[0]) ** 0.25)


def _differs_in_one_place(one: Value, other: Value) -> bool:
    ours, theirs = _pieces_of(one), _pieces_of(other)
    return len(ours) == len(theirs) and sum(map(ne, ours, theirs)) == 1


def _pieces_of(value: Value) -> list[Value]:
    split = (tokens_of(x) if isinstance(x, str) else [x] for x in leaves_of(value))
    return [piece for each in split for piece in each]


def _outcome_of(reading: Reading) -> tuple[object, ...]:
    return tuple(map(_kind_of, reading.values.values()))


def _kind_of(result: Value) -> object:
    if isinstance(result, int | float):
        return (result > 0) - (result < 0)
    return bool(result)


def _furthest_in_each_test(candidates: Sequence[Candidate]) -> list[Candidate]:
    """A patch that knows a part of a test's input fails a check in which that part differs."""
    by_test: defaultdict[object, list[Candidate]] = defaultdict(list)
    for candidate in candidates:
        by_test[candidate.variant.scenario.body].append(candidate)
    rounds: list[list[Candidate]] = [[], []]
    for group in by_test.values():
        moved = {candidate: _moved_parts(candidate.variant) for candidate in group}
        # The first is the test over again with other names and numbers, and so the fairest.
        alike = [x for x in group if _form(x.variant.values) == _form(x.variant.scenario.values)]
        for chosen, choices in zip(rounds, (alike or group, group), strict=True):
            best = max(choices, key=lambda x: (len(moved[x]), -x.variant.size[0]))
            if moved[best]:
                chosen.append(best)
            moved = {candidate: parts - moved[best] for candidate, parts in moved.items()}
    return [candidate for chosen in rounds for candidate in chosen][: _FEW_CHECKS // 2]


def _form(values: Value) -> list[str]:
    return [re.sub("[A-Za-z0-9]+", "a", x) if isinstance(x, str) else "" for x in leaves_of(values)]


def _moved_parts(variant: Variant) -> set[object]:
    moved = set[object]()
    for old, new in zip(variant.scenario.inputs, variant.values, strict=True):
        before, after = _pieces_of(old.value), _pieces_of(new)
        moved |= {(old.role, piece) for piece in set(before) - set(after)}
        sizes = [len(x) if isinstance(x, str | tuple) else x for x in (old.value, new)]
        aspects = {"start": before[:1] != after[:1], "end": before[-1:] != after[-1:]}
        aspects["size"] = sizes[0] != sizes[1]
        moved |= {(old.role, (name,)) for name, differs in aspects.items() if differs}
    return moved
