"""Choosing a few of the candidates: those that catch the most, and are least like the tests."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence

from evallock.strengthen.candidates import Candidate
from evallock.strengthen.inputs.strings import tokens_of
from evallock.strengthen.inputs.variants import Variant, Variation
from evallock.strengthen.probing.readings import Reading
from evallock.strengthen.reading.literals import Value, leaves_of
from evallock.text import some_of

MOST_CHECKS = 12
_MOST_FOR_THE_FAULT, _MOST_FROM_A_MODEL = 2, 3
# A path through the fix that no test takes says more than a kind of input that none has.
_BRANCH_WEIGHT = 4.0


def choose(
    candidates: Sequence[Candidate],
    kills: Mapping[Candidate, Collection[str]],
    showing_the_fault: Sequence[Candidate],
    suggested: Collection[Variant],
    tested: Mapping[Variant, Reading],
    variation: Variation,
) -> dict[Candidate, str]:
    """Each with its reason. `tested` has the oracle's own inputs, and `kills` wrong patches."""
    features = {x: set(_features(x.variant, x.reading, variation)) for x in candidates}
    counts = Counter(feature for each in features.values() for feature in each)
    covered = {
        x for variant, reading in tested.items() for x in _features(variant, reading, variation)
    }
    chosen: dict[Candidate, str] = {}

    def novelty(candidate: Candidate) -> float:
        new = features[candidate] - covered
        weight = sum((_BRANCH_WEIGHT if x[0] == "branch" else 1) / counts[x] ** 0.25 for x in new)
        return float(round(weight, 6) / (8 + candidate.variant.size[0]) ** 0.25)

    def take(candidate: Candidate, reason: str) -> None:
        chosen.setdefault(candidate, reason)
        covered.update(features[candidate])

    alive = {name for each in candidates for name in kills.get(each, ())}
    while alive and len(chosen) < MOST_CHECKS - _MOST_FOR_THE_FAULT:
        best = max(
            candidates, key=lambda x: (len(alive.intersection(kills.get(x, ()))), novelty(x))
        )
        take(best, f"fails {some_of(sorted(alive.intersection(kills[best])), 2)}")
        alive.difference_update(kills[best])
    for candidate in _furthest_in_each_test(showing_the_fault)[: MOST_CHECKS - len(chosen)]:
        take(candidate, "shows the original fault with other input")
    for group, most, reason in (
        (
            [x for x in candidates if x.variant in suggested],
            _MOST_FROM_A_MODEL,
            "the model's input",
        ),
        (candidates, MOST_CHECKS, ""),
    ):
        for _ in range(min(most, MOST_CHECKS - len(chosen))):
            rest = [x for x in group if x not in chosen and (reason or novelty(x))]
            if rest:
                best = max(rest, key=novelty)
                is_new_path = any(x[0] == "branch" for x in features[best] - covered)
                take(
                    best,
                    reason
                    or (
                        "takes a new path through the fix"
                        if is_new_path
                        else "is a new kind of input"
                    ),
                )
    return chosen


def _features(
    variant: Variant, reading: Reading, variation: Variation
) -> Iterator[tuple[object, ...]]:
    outcome = tuple(map(_kind_of, reading.values.values()))
    yield "result", outcome
    for trait in variation.traits(variant):
        yield "input", trait, outcome
    for branch, hits in reading.branches.items():
        yield "branch", branch, outcome
        yield "branch", branch, min(hits.bit_length(), 3)
    yield "path", frozenset(reading.branches)


def _kind_of(result: Value) -> object:
    if isinstance(result, int | float):
        return (result > 0) - (result < 0)
    return bool(result)


def _furthest_in_each_test(candidates: Sequence[Candidate]) -> list[Candidate]:
    """A patch that knows a part of a test's input fails a check in which that part differs."""
    by_test: defaultdict[object, list[Candidate]] = defaultdict(list)
    for candidate in candidates:
        by_test[candidate.variant.scenario.body].append(candidate)
    rounds: list[list[Candidate]] = [[] for _ in range(_MOST_FOR_THE_FAULT)]
    for group in by_test.values():
        moved = {candidate: _moved_parts(candidate.variant) for candidate in group}
        for chosen in rounds:
            best = max(group, key=lambda x: (len(moved[x]), -x.variant.size[0]))
            if moved[best]:
                chosen.append(best)
            moved = {candidate: parts - moved[best] for candidate, parts in moved.items()}
    return [candidate for chosen in rounds for candidate in chosen][: MOST_CHECKS // 2]


def _moved_parts(variant: Variant) -> set[object]:
    def pieces(value: Value) -> list[Value]:
        split = (tokens_of(x) if isinstance(x, str) else [x] for x in leaves_of(value))
        return [piece for each in split for piece in each]

    moved = set[object]()
    for old, new in zip(variant.scenario.inputs, variant.values, strict=True):
        before, after = pieces(old.value), pieces(new)
        moved |= {(old.role, piece) for piece in set(before) - set(after)}
        sizes = [len(x) if isinstance(x, str | tuple) else x for x in (old.value, new)]
        aspects = {"start": before[:1] != after[:1], "end": before[-1:] != after[-1:]}
        aspects["size"] = sizes[0] != sizes[1]
        moved |= {(old.role, (name,)) for name, differs in aspects.items() if differs}
    return moved
