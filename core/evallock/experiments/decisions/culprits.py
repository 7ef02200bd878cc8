"""Which edits moved the score: a binary search whose every probe is a sequential test."""

import math
from collections.abc import Collection, Iterator, Sequence
from itertools import count, islice
from random import Random
from typing import NamedTuple

from msgspec import Struct

from evallock.comparison.statistics import Stratum, Tally, estimate
from evallock.experiments.decisions.draws import Arm, Draw, Sampler
from evallock.experiments.decisions.paired import Design, Paired

# The likelihood ratios at which a probe stops: while searching, and to name a culprit.
_SEARCH_ODDS = 25
_NAMING_ODDS = 100
_BATCH = 4
_ATTEMPTS = 3
_SMALLEST_BUDGET = 100
_DIFFUSE_LEVEL = 0.05

Edits = frozenset[int]


class Guilt(NamedTuple):
    """Edits that move these cases together, and not without each other."""

    edits: Edits
    cases: tuple[str, ...]


class Search(Struct, frozen=True):
    guilty: tuple[Guilt, ...]
    samples: int
    # Why some of the effect has no culprit. Empty when all of it has one.
    inconclusive: tuple[str, ...]


class _Target(NamedTuple):
    """Cases that are probed as one, with their pass rate under the old prompt and the new."""

    cases: tuple[str, ...]
    before: float
    after: float


class _Stuck(Exception):
    """The search can go no further on this target. The message says why."""


def default_budget(design: Design, suspects: int) -> int:
    """As many requests as the replay took, with a floor for small golden sets."""
    return max(design.requests + 2 * suspects * design.extra_repeats, _SMALLEST_BUDGET)


def find_culprits(
    sampler: Sampler, paired: Paired, reach: Sequence[Collection[str]], budget: int, seed: int
) -> Search:
    """`reach` holds, for each edit, the cases whose request it changes."""
    prober = _Prober(sampler, budget, seed)
    guilty: dict[Edits, tuple[str, ...]] = {}
    unexplained: dict[str, list[str]] = {}
    for target in _targets(paired):
        edits = [i for i, cases in enumerate(reach) if any(c in cases for c in target.cases)]
        try:
            for group in _Inquiry(prober, target, edits).groups(list(guilty)):
                guilty[group] = guilty.get(group, ()) + target.cases
        except _Stuck as stuck:
            unexplained.setdefault(str(stuck), []).extend(target.cases)
    return Search(
        tuple(Guilt(edits, tuple(sorted(cases))) for edits, cases in guilty.items()),
        prober.samples,
        tuple(f"{why} ({_some(cases)})." for why, cases in unexplained.items()),
    )


def _some(cases: Sequence[str]) -> str:
    return ", ".join(cases) if len(cases) <= 3 else f"{len(cases)} cases"


def _targets(paired: Paired) -> list[_Target]:
    """Each confirmed case alone, since each may have its own culprit. Then the rest, pooled."""
    fresh = {suspect.case: Stratum(suspect.a_tally, suspect.b_tally) for suspect in paired.suspects}
    targets = [_target([case], [fresh[case]]) for case in paired.confirmed]
    targets.sort(key=lambda target: target.after - target.before)
    rest = [row for row in paired.tested if row.case not in paired.confirmed and (row.a or row.b)]
    strata = [row.stratum for row in rest]
    moved = bool(rest) and paired.outcome != "inconclusive"
    if moved and estimate(strata, _DIFFUSE_LEVEL).outcome == paired.outcome:
        targets.append(_target([row.case for row in rest], strata))
    return targets


def _target(cases: Sequence[str], strata: Sequence[Stratum]) -> _Target:
    def rate(tallies: Sequence[Tally]) -> float:
        # Never 0 or 1, so that no single sample can end a probe.
        return (sum(t.passes for t in tallies) + 1) / (sum(t.total for t in tallies) + 2)

    return _Target(tuple(cases), rate([a for a, _ in strata]), rate([b for _, b in strata]))


class _Prober:
    def __init__(self, sampler: Sampler, budget: int, seed: int) -> None:
        self.sampler = sampler
        self.samples = 0
        self._budget = budget
        self._order = Random(seed)
        self._probes = count(1)

    def moves(self, edits: Edits, target: _Target, odds: float) -> bool:
        """Wald's test, on fresh samples, of the new prompt's pass rate against the old one's."""
        if not self.sampler.renders(edits, target.cases):
            raise _Stuck("A subset of the edits that the search needs does not render")
        draws = self._draws(Arm(f"probe-{next(self._probes)}", edits), target.cases)
        per_pass = math.log(target.after / target.before)
        per_failure = math.log((1 - target.after) / (1 - target.before))
        evidence = 0.0
        while abs(evidence) < math.log(odds):
            if self.samples + _BATCH > self._budget:
                raise _Stuck(f"The budget of {self._budget} requests ran out")
            self.samples += _BATCH
            scores = self.sampler.sample(list(islice(draws, _BATCH))).values()
            if not scores:
                raise _Stuck("Errors left the search no samples")
            evidence += sum(per_pass if score.passed else per_failure for score in scores)
        return evidence > 0

    def _draws(self, arm: Arm, cases: Sequence[str]) -> Iterator[Draw]:
        for repeat in count(1):
            yield from (Draw(arm, case, repeat) for case in self._order.sample(cases, len(cases)))


class _Inquiry:
    """The search on one target."""

    def __init__(self, prober: _Prober, target: _Target, edits: Sequence[int]) -> None:
        self._prober = prober
        self._target = target
        self._all = frozenset(edits)
        self._needs = {edit: self._smallest_that_renders(edit) for edit in edits}

    def groups(self, known: Sequence[Edits]) -> Iterator[Edits]:
        """Each group of edits that is enough to move the target."""
        if not self._all:
            raise _Stuck("No edit changes what the model gets")
        for group in known:
            if group <= self._all and self._moves(group, _SEARCH_ODDS):
                yield group
                return
        # An edit that needs others comes after them, so that they are tried without it first.
        left = sorted(self._all, key=lambda edit: (len(self._needs[edit]), edit))
        group = self._all if len(left) == 1 else self._isolate(left)
        while True:
            yield group
            left = [edit for edit in left if not self._needs[edit] & group]
            if not (left and self._moves(left, _NAMING_ODDS)):
                return
            group = self._isolate(left)

    def _isolate(self, edits: Sequence[int]) -> Edits:
        """Noise can send a search down the wrong half, so one that finds nothing starts again."""
        for _ in range(_ATTEMPTS):
            if group := self._bisect(edits):
                return group
        raise _Stuck("No subset of the edits had the effect again")

    def _bisect(self, edits: Sequence[int]) -> Edits | None:
        """The last edit of the shortest prefix that has the effect is needed. Keep it, go on."""
        needed: list[int] = []
        while edits:
            low, high = 0, len(edits)
            while high - low > 1:
                middle = (low + high) // 2
                moves = self._moves([*needed, *edits[:middle]], _SEARCH_ODDS)
                low, high = (low, middle) if moves else (middle, high)
            needed.append(edits[low])
            if self._moves(needed, _NAMING_ODDS):
                return self._without_bystanders(needed)
            edits = edits[:low]
        return None

    def _without_bystanders(self, needed: Sequence[int]) -> Edits:
        kept = list(needed)
        # The last one was seen to be needed just now.
        for edit in needed[:-1]:
            others = [other for other in kept if other != edit]
            if self._moves(others, _NAMING_ODDS):
                kept = others
        return self._closed(kept)

    def _moves(self, edits: Collection[int], odds: float) -> bool:
        return self._prober.moves(self._closed(edits), self._target, odds)

    def _closed(self, edits: Collection[int]) -> Edits:
        return frozenset().union(*(self._needs[edit] for edit in edits))

    def _smallest_that_renders(self, edit: int) -> Edits:
        """An `{% if %}` and its `{% endif %}` can only be tried together."""

        def renders(edits: Edits) -> bool:
            return self._prober.sampler.renders(edits, self._target.cases)

        alone = frozenset({edit})
        if renders(alone):
            return alone
        others = sorted(self._all - alone, key=lambda other: abs(other - edit))
        if pair := next((alone | {o} for o in others if renders(alone | {o})), None):
            return pair
        kept = self._all
        for other in reversed(others):
            if renders(kept - {other}):
                kept -= {other}
        return kept
