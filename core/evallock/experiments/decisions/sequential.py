"""The replay with a margin: sample pairs until they show harm, or rule it out.

The overall test takes its pairs from a stream that depends on the seed alone, so a resumed replay
only looks further along the same stream, and the test allows any number of looks.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import count
from random import Random

from msgspec import structs

from evallock.comparison.betting import Pairs, collapse_wealth, goal, p_value
from evallock.comparison.flip import rows_of, size_warnings, tally, verdict_shifts
from evallock.comparison.statistics import Direction, Effect, Stratum, mean_difference
from evallock.experiments.decisions.draws import Arm, Draw, Sampler
from evallock.experiments.decisions.paired import Design, Paired, Suspect
from evallock.runs.scores import Score
from evallock.text import some_of

# The most that each conclusion can be wrong. A false alarm is either of the last two.
CLEAR_LEVEL = 0.05
WORSE_LEVEL = 0.03
COLLAPSE_LEVEL = 0.01
# Every case gets this many pairs before a prompt is cleared, so that a collapse can show.
_ROUNDS = 2
_BLOCK = 4
# A case has not collapsed once betting on that has left less than this.
_SOUND = math.log(0.16)
_MOST_PAIRS_FOR_A_SUSPECT = 30
_MOST_ERRORS_FOR_A_SUSPECT = 3
# In a small set, the overall test gets this many pairs before one case may end the replay.
_FEWEST_PAIRS = 16

Pair = tuple[str, int]


def default_repeats(cases: int, margin: float) -> int:
    """Enough to settle most replays, even where every case is a coin flip."""
    return max(5, math.ceil(6 * (100 / margin) ** 2 / cases))


def tested_cases(design: Design) -> list[str]:
    return [case for case in design.cases if case not in design.set_aside]


def most_pairs(design: Design) -> int:
    return design.repeats * len(tested_cases(design))


def fewest_pairs_to_clear(design: Design, margin: float) -> int:
    """What it takes when no pair ever disagrees."""
    pairs = range(_ROUNDS * len(tested_cases(design)), most_pairs(design))
    return next((n for n in pairs if _ties_clear(n, margin)), most_pairs(design))


def can_clear(design: Design, margin: float) -> bool:
    return design.repeats >= _ROUNDS and _ties_clear(most_pairs(design), margin)


def _ties_clear(pairs: int, margin: float) -> bool:
    return Pairs(tied=pairs).wealth_above(-margin / 100) >= goal(CLEAR_LEVEL)


def run_sequential(
    sampler: Sampler,
    arms: tuple[Arm, Arm],
    design: Design,
    *,
    at_a_time: int = _BLOCK,
    name_cases: bool = False,
    on_look: Callable[[Effect], None] | None = None,
) -> Paired:
    """With `name_cases`, go on after `worse` until each case is known to have collapsed or not."""
    assert design.margin is not None
    replay = _Replay(sampler, arms, design, design.margin)
    blocks = _blocks(replay.cases, Random(design.seed))
    while replay.can_go_on and replay.overall() == "inconclusive" and not replay.collapsed():
        batch = next(blocks)
        while len(batch) < min(max(at_a_time, _BLOCK), replay.pairs_left):
            batch += next(blocks)
        replay.test(batch)
        if on_look and sum(replay.pairs):
            on_look(replay.effect())
    while replay.can_go_on and (name_cases or replay.outcome() != "worse"):
        if not (unsettled := replay.unsettled(_MOST_ERRORS_FOR_A_SUSPECT)):
            break
        replay.look_again(unsettled)
    return replay.result()


def _blocks(cases: Sequence[str], random: Random) -> Iterator[list[Pair]]:
    """Whole rounds, then random handfuls of cases.

    When cases differ, the rest of a round is no fair sample of the set. A whole round is, and so
    is a handful drawn afresh, so from the end of the rounds on each block is a fair bet.
    """
    for repeat in range(1, _ROUNDS + 1):
        order = random.sample(cases, len(cases))
        for start in range(0, len(order), _BLOCK):
            yield [(case, repeat) for case in order[start : start + _BLOCK]]
    repeats = {case: count(_ROUNDS + 1) for case in cases}
    while True:
        handful = random.sample(cases, min(_BLOCK, len(cases)))
        yield [(case, next(repeats[case])) for case in handful]


class _Replay:
    def __init__(
        self, sampler: Sampler, arms: tuple[Arm, Arm], design: Design, margin: float
    ) -> None:
        self.cases = tested_cases(design)
        # Those of the stream. A suspect's further pairs would bias the overall test.
        self.pairs = Pairs()
        self._streamed = 0
        self._sampler, self._arms, self._design, self._margin = sampler, arms, design, margin
        self._order = Random(design.seed)
        self._budget = most_pairs(design)
        self._a: dict[str, dict[str, Score]] = {}
        self._b: dict[str, dict[str, Score]] = {}
        self._asked: Counter[str] = Counter()
        self._errors: Counter[str] = Counter()
        self._wealth = dict.fromkeys(self.cases, 0.0)
        self._case_goal = goal(COLLAPSE_LEVEL / max(len(self.cases), 1))

    @property
    def pairs_left(self) -> int:
        return self._budget - self._asked.total()

    @property
    def can_go_on(self) -> bool:
        mostly_errors = self._errors.total() > max(2 * _BLOCK, self._asked.total() / 2)
        return self.pairs_left > 0 and not mostly_errors and not self._sampler.exhausted

    def test(self, batch: Sequence[Pair]) -> None:
        batch = batch[: self.pairs_left]
        self._streamed += len(batch)
        for a, b in self._sample(batch):
            self.pairs = self.pairs.plus(a.passed, b.passed)

    def look_again(self, cases: Sequence[str]) -> None:
        self._sample([(case, self._asked[case] + 1) for case in cases[: self.pairs_left]])

    def overall(self) -> Direction:
        if self.pairs.wealth_below(0) >= goal(WORSE_LEVEL):
            return "worse"
        if self._streamed < _ROUNDS * len(self.cases):
            return "inconclusive"
        if self.pairs.wealth_above(0) >= goal(CLEAR_LEVEL):
            return "better"
        cleared = self.pairs.wealth_above(-self._margin / 100) >= goal(CLEAR_LEVEL)
        return "no-worse" if cleared else "inconclusive"

    def collapsed(self) -> list[str]:
        if self._streamed < _FEWEST_PAIRS and self.can_go_on and self.overall() == "inconclusive":
            return []
        return [case for case, wealth in self._wealth.items() if wealth >= self._case_goal]

    def unsettled(self, most_errors: float = math.inf) -> list[str]:
        """The cases that may yet turn out to have collapsed."""
        return [
            case
            for case, wealth in self._wealth.items()
            if _SOUND < wealth < self._case_goal
            and len(self._a.get(case, ())) < _MOST_PAIRS_FOR_A_SUSPECT
            and self._errors[case] < most_errors
        ]

    def outcome(self) -> Direction:
        overall = self.overall()
        if overall == "worse" or self.collapsed():
            return "worse"
        return "inconclusive" if self.unsettled() else overall

    def effect(self) -> Effect:
        low, high = self.pairs.interval(CLEAR_LEVEL, WORSE_LEVEL)
        difference = mean_difference([self._stratum(case) for case in self._a])
        return Effect(
            # Cases count equally, as everywhere, though the stream drew some more than others.
            difference=min(max(difference, low), high),
            interval=(low, high),
            confidence=round(1 - CLEAR_LEVEL - WORSE_LEVEL, 3),
            p_value=p_value(max(self.pairs.wealth_below(0), self.pairs.wealth_above(0))),
            outcome=self.outcome(),
        )

    def result(self) -> Paired:
        rows = rows_of(self._a, self._b, self._design.set_aside)
        saw_every_case = len(rows) == len(self.cases)
        warnings = size_warnings(rows, repeats_matter=False) if saw_every_case else ()
        if self.outcome() == "inconclusive" and self.overall() != "inconclusive":
            warnings += (f"Too few pairs tell whether {some_of(self.unsettled())} collapsed.",)
        confirmed = tuple(sorted(self.collapsed()))
        return Paired(
            **structs.asdict(self.effect()),
            rows=rows,
            shifts=verdict_shifts(self._a, self._b, sorted(self._a)),
            detectable_drop=None,
            warnings=warnings,
            margin=self._margin,
            tested_pairs=sum(self.pairs),
            confirmed=confirmed,
            suspects=tuple(
                Suspect(case, *self._stratum(case), p_value(self._wealth[case]))
                for case in confirmed
            ),
        )

    def _sample(self, batch: Sequence[Pair]) -> list[tuple[Score, Score]]:
        """The pairs that no error broke."""
        draws = [Draw(arm, *pair) for pair in batch for arm in self._order.sample(self._arms, 2)]
        sampled, whole = self._sampler.sample(draws), []
        for case, repeat in batch:
            self._asked[case] += 1
            a, b = (sampled.get(Draw(arm, case, repeat)) for arm in self._arms)
            if a is None or b is None:
                self._errors[case] += 1
                continue
            self._a.setdefault(case, {})[str(repeat)] = a
            self._b.setdefault(case, {})[str(repeat)] = b
            self._wealth[case] = collapse_wealth(self._stratum(case))
            whole.append((a, b))
        return whole

    def _stratum(self, case: str) -> Stratum:
        return Stratum(tally(self._a[case]), tally(self._b[case]))
