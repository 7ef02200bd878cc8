"""Which sentences moved the score: a binary search whose every probe is a sequential test.

It finds the edits first, and then the sentences within them.
"""

import math
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from itertools import count, islice
from random import Random
from typing import NamedTuple

from msgspec import Struct

from evallock.comparison.statistics import Stratum, Tally, estimate, exact_tails
from evallock.experiments.decisions.draws import Arm, Draw, Sampler
from evallock.experiments.decisions.paired import Design, Paired

# The likelihood ratios at which a probe stops: while searching, and to name a culprit.
_SEARCH_ODDS = 25
_NAMING_ODDS = 100
_BATCH = 4
_ATTEMPTS = 3
_SMALLEST_BUDGET = 100
_DIFFUSE_LEVEL = 0.05
# A case is named for an effect on the whole set only if it moved this clearly by itself.
_OWN_MOVE_LEVEL = 0.025

Edits = frozenset[int]


class Group(NamedTuple):
    """Sentences that move the score together, and not without each other."""

    sentences: Edits
    # Those that are shown to have moved. A small move of many cases shows in none.
    cases: tuple[str, ...]


class Search(Struct, frozen=True):
    guilty: tuple[Group, ...]
    samples: int
    # Why some of the effect has no culprit. Empty when all of it has one.
    inconclusive: tuple[str, ...]
    helpful: tuple[Group, ...] = ()


class _Target(NamedTuple):
    """Cases that are probed as one, with their pass rate under the old prompt and the new."""

    cases: tuple[str, ...]
    before: float
    after: float
    # Of several cases, those that look to have moved by themselves.
    clearest: tuple["_Target", ...] = ()


class _Stuck(Exception):
    """The search can go no further on this target. The message says why."""


def default_budget(design: Design, suspects: int, parts: Sequence[Edits]) -> int:
    """As many requests as the replay took, or twice that if an edit has several sentences."""
    searches = 2 if any(len(sentences) > 1 for sentences in parts) else 1
    return searches * max(design.requests + 2 * suspects * design.extra_repeats, _SMALLEST_BUDGET)


def find_culprits(
    sampler: Sampler,
    paired: Paired,
    reach: Sequence[Collection[str]],
    parts: Sequence[Edits],
    budget: int,
    seed: int,
) -> Search:
    """For each edit, `reach` has the cases whose request it changes, and `parts` its sentences."""
    prober = _Prober(sampler, budget, seed)
    guilty: dict[Edits, list[str]] = {}
    helpful: dict[Edits, list[str]] = {}
    for target in _targets(paired):
        found = helpful if target.after > target.before else guilty
        edits = [
            sentences
            for sentences, cases in zip(parts, reach, strict=True)
            if any(case in cases for case in target.cases)
        ]
        with prober.until_stuck(target):
            for group in _groups(prober, target, edits, list(found)):
                named = found.setdefault(group, [])
                # Where the group is all that changed, the replay has tried just that.
                is_all = group == frozenset().union(*edits)
                for case in target.clearest:
                    if is_all or prober.moves(group, case, _SEARCH_ODDS):
                        named += case.cases
                named += target.cases if len(target.cases) == 1 else ()

    def groups(found: dict[Edits, list[str]]) -> tuple[Group, ...]:
        return tuple(Group(group, tuple(sorted(set(cases)))) for group, cases in found.items())

    reasons = tuple(f"{why} ({_some(cases)})." for why, cases in prober.unexplained.items())
    return Search(groups(guilty), prober.samples, reasons, groups(helpful))


def _groups(
    prober: "_Prober", target: _Target, edits: Sequence[Edits], known: Sequence[Edits]
) -> Iterator[Edits]:
    """Each group of sentences that is enough to move the target."""
    if not edits:
        raise _Stuck("No edit changes what the model gets")
    everything = frozenset().union(*edits)
    if again := [
        group
        for group in known
        if group == everything or (group < everything and prober.moves(group, target, _SEARCH_ODDS))
    ]:
        yield from again
        return
    for whole in _Bisection(prober, target, edits).groups():
        narrowed: list[Edits] = []
        with prober.until_stuck(target):
            sentences = [frozenset({sentence}) for sentence in sorted(whole)]
            # With a sentence to each edit, the search has been made already.
            if any(len(edit & whole) > 1 for edit in edits):
                # What was found stays in the list if the search then gets stuck.
                narrowed.extend(_Bisection(prober, target, sentences).groups())
        # A sentence that other cases have shown is a better answer than all of its edit.
        yield from narrowed or ([] if any(group < whole for group in known) else [whole])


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
        own = {row.case: fresh.get(row.case, row.stratum) for row in rest}
        clearest = tuple(
            _target([case], [stratum])
            for case, stratum in own.items()
            if _moved_clearly(stratum, up=paired.outcome == "better")
        )
        targets.append(_target([row.case for row in rest], strata)._replace(clearest=clearest))
    return targets


def _moved_clearly(case: Stratum, *, up: bool) -> bool:
    tails, fewest = exact_tails([case]), min(case.a.total, case.b.total)
    if (tails.better if up else tails.worse) <= _OWN_MOVE_LEVEL:
        return True
    # With few repeats no move is that unlikely, and all to none is the clearest there is.
    return fewest > 1 and case.difference == (1 if up else -1)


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
        # The cases that a search got stuck on, by the reason.
        self.unexplained: dict[str, list[str]] = {}

    @contextmanager
    def until_stuck(self, target: _Target) -> Iterator[None]:
        try:
            yield
        except _Stuck as stuck:
            cases = self.unexplained.setdefault(str(stuck), [])
            cases += [case for case in target.cases if case not in cases]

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


class _Bisection:
    """The search on one target. Each of its "edits" is some sentences that are tried as one."""

    def __init__(self, prober: _Prober, target: _Target, edits: Sequence[Edits]) -> None:
        self._prober = prober
        self._target = target
        self._edits = edits
        self._all = frozenset(range(len(edits)))
        self._needs = {edit: self._smallest_that_renders(edit) for edit in self._all}

    def groups(self) -> Iterator[Edits]:
        """The sentences of each group of edits that is enough to move the target."""
        # An edit that needs others comes after them, so that they are tried without it first.
        left = sorted(self._all, key=lambda edit: (len(self._needs[edit]), edit))
        group = self._all if len(left) == 1 else self._isolate(left)
        while True:
            yield self._sentences(group)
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
        return self._prober.moves(self._sentences(self._closed(edits)), self._target, odds)

    def _sentences(self, edits: Edits) -> Edits:
        return frozenset().union(*(self._edits[edit] for edit in edits))

    def _closed(self, edits: Collection[int]) -> Edits:
        return frozenset().union(*(self._needs[edit] for edit in edits))

    def _smallest_that_renders(self, edit: int) -> Edits:
        """An `{% if %}` and its `{% endif %}` can only be tried together."""

        def renders(edits: Edits) -> bool:
            return self._prober.sampler.renders(self._sentences(edits), self._target.cases)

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
