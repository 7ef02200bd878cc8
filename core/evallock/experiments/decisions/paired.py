"""The paired design: one test over all cases, then a second look at the suspect ones."""

from collections.abc import Sequence
from itertools import pairwise
from random import Random
from typing import NamedTuple

from msgspec import Struct, structs

from evallock.comparison.flip import ALPHA, CaseRow, Comparison, compare, tally
from evallock.comparison.statistics import Stratum, Tally, exact_tails, holm
from evallock.experiments.decisions.draws import Arm, Draw, Sampler, draws_of, scores_of
from evallock.runs.scores import Scores

# Two passes in five.
SUSPECT_DROP = 0.4


class Levels(NamedTuple):
    """The chances of a false alarm. The overall test spends half of its own on `better`."""

    overall: float = ALPHA
    suspects: float = ALPHA / 2


class Design(Struct, frozen=True, kw_only=True):
    cases: tuple[str, ...]
    repeats: int
    seed: int = 0
    set_aside: tuple[str, ...] = ()
    # The drop to rule out, in points. With one, `repeats` is the most that the average case gets.
    margin: float | None = None

    @property
    def extra_repeats(self) -> int:
        return max(10, self.repeats)

    @property
    def most_suspects(self) -> int:
        return min(len(self.cases), max(20, len(self.cases) // 4))

    @property
    def requests(self) -> int:
        return 2 * len(self.cases) * self.repeats

    @property
    def most_extra_requests(self) -> int:
        return 2 * self.most_suspects * self.extra_repeats

    @property
    def most_shuffled_requests(self) -> int:
        """In a same-prompt replay, each suspect brings the case before it along."""
        return 2 * min(len(self.cases), 2 * self.most_suspects) * self.extra_repeats


class Suspect(Struct, frozen=True):
    """A case that fell, and how it fared in fresh repeats, or with a margin in all its pairs."""

    case: str
    a_tally: Tally
    b_tally: Tally
    p_value: float


class Paired(Comparison, frozen=True, kw_only=True):
    confirmed: tuple[str, ...]
    suspects: tuple[Suspect, ...]
    # In points, where sampling went on until the answer was known.
    margin: float | None = None
    # With a margin, the first pairs, which give the interval. The rest went to single cases.
    tested_pairs: int | None = None

    @property
    def is_undecided(self) -> bool:
        return self.margin is not None and self.outcome == "inconclusive"

    @property
    def alarming(self) -> bool:
        return self.outcome == "worse" or bool(self.confirmed)


class Sides(NamedTuple):
    a: Scores
    b: Scores


def run_paired(
    sampler: Sampler, a: Arm, b: Arm, design: Design, levels: Levels
) -> tuple[Paired, Sides]:
    order = Random(design.seed)

    def interleaved(a: Arm, b: Arm, cases: Sequence[str], repeats: int) -> Sides:
        draws = draws_of((a, b), cases, repeats)
        order.shuffle(draws)
        return _sample(sampler, a, b, draws)

    sides = interleaved(a, b, design.cases, design.repeats)
    comparison = compare(*sides, set_aside=design.set_aside, alpha=levels.overall)
    fallen = [row for row in comparison.tested if _drop(row) >= SUSPECT_DROP]
    cases = _largest(fallen, design)
    extra = interleaved(a.extra(), b.extra(), cases, design.extra_repeats)
    suspects = [_suspect(case, extra, either_way=False) for case in cases]
    return _with_suspects(comparison, suspects, len(fallen), levels), sides


def run_shuffled(sampler: Sampler, a: Arm, b: Arm, design: Design, levels: Levels) -> Paired:
    """One prompt, in two orders of the cases.

    Each side keeps its order through every repeat. State that leaks from one request to the next
    then shows as a difference between the sides, where interleaving would hide it as noise.
    """
    shuffler = Random(design.seed)
    orders = {arm: shuffler.sample(design.cases, len(design.cases)) for arm in (a, b)}
    draws = [draw for arm in orders for draw in draws_of([arm], orders[arm], design.repeats)]
    sides = _sample(sampler, a, b, draws)
    comparison = compare(*sides, set_aside=design.set_aside, alpha=levels.overall)
    moved = [row for row in comparison.tested if abs(_drop(row)) >= SUSPECT_DROP]
    cases = _largest(moved, design)
    draws = [
        draw
        for arm, order in orders.items()
        for draw in draws_of([arm.extra()], _with_predecessors(cases, order), design.extra_repeats)
    ]
    extra = _sample(sampler, a.extra(), b.extra(), draws)
    suspects = [_suspect(case, extra, either_way=True) for case in cases]
    return _with_suspects(comparison, suspects, len(moved), levels)


def _sample(sampler: Sampler, a: Arm, b: Arm, draws: Sequence[Draw]) -> Sides:
    sampled = sampler.sample(draws)
    return Sides(scores_of(a, sampled), scores_of(b, sampled))


def _drop(row: CaseRow) -> float:
    return round(-row.stratum.difference, 9)


def _largest(rows: Sequence[CaseRow], design: Design) -> list[str]:
    ranked = sorted(rows, key=lambda row: -abs(_drop(row)))
    return [row.case for row in ranked[: design.most_suspects]]


def _with_predecessors(cases: Sequence[str], order: Sequence[str]) -> list[str]:
    before = {later: earlier for earlier, later in pairwise([order[-1], *order])}
    wanted = {*cases, *(before[case] for case in cases)}
    return [case for case in order if case in wanted]


def _suspect(case: str, extra: Sides, *, either_way: bool) -> Suspect:
    a, b = (tally(side.get(case, {})) for side in extra)
    tails = exact_tails([Stratum(a, b)])
    return Suspect(case, a, b, tails.two_sided if either_way else tails.worse)


def _with_suspects(
    comparison: Comparison, suspects: Sequence[Suspect], eligible: int, levels: Levels
) -> Paired:
    if eligible > len(suspects):
        warning = f"Of {eligible} suspect cases, the {len(suspects)} largest got extra repeats."
        comparison = structs.replace(comparison, warnings=(*comparison.warnings, warning))
    p_values = {suspect.case: suspect.p_value for suspect in suspects}
    return Paired(
        **structs.asdict(comparison),
        confirmed=tuple(holm(p_values, levels.suspects)),
        suspects=tuple(suspects),
    )
