"""Whether one run of a ranking is better than another, on other cases like these too."""

from collections import Counter
from collections.abc import Mapping, Sequence
from statistics import fmean

from evallock.comparison.across_cases import (
    cases_needed,
    chance_of_at_most,
    lower_bound,
    upper_bound,
)
from evallock.comparison.statistics import JUST_OFF_ZERO, Effect, Stratum, Tally, exact_tails

# In points.
_LEADS_TO_PLAN_FOR = (20, 10, 5)


class Lead(Effect, frozen=True, kw_only=True):
    """The pass rate of `run`, minus that of one that ranks below it."""

    run: str
    against: str
    # By a true lead in points, the cases that show it four times in five.
    cases_needed: dict[str, int]


def lead_of(
    run: str,
    against: str,
    tallies: Mapping[str, Mapping[str, Tally]],
    cases: Sequence[str],
    alpha: float,
) -> Lead:
    """`tallies` is by run and case. A lead must hold however a case that one lacks would go."""
    upper, lower = tallies[run], tallies[against]

    def differences(upper_gap: float, lower_gap: float) -> list[float]:
        return [
            round(_rate(upper, case, upper_gap) - _rate(lower, case, lower_gap), 12)
            if case in upper or case in lower
            else 0.0
            for case in cases
        ]

    at_worst, at_best = differences(0, 1), differences(1, 0)
    strata = [Stratum(lower[case], upper[case]) for case in upper if case in lower]
    tail = chance_of_at_most(Counter(at_worst), 0.0, -1.0)
    if tail <= alpha / 2:  # What holds for other cases must hold for these very ones.
        tail = max(tail, exact_tails(strata).better)
    is_shown = tail <= alpha / 2
    low = lower_bound(at_worst, -1.0, alpha / 2)
    shared = [stratum.difference for stratum in strata] or [0.0]
    return Lead(
        run=run,
        against=against,
        difference=round(fmean(differences(0, 0)), 12) + 0.0,
        interval=(
            max(low, JUST_OFF_ZERO) if is_shown else min(low, 0.0),
            upper_bound(at_best, 1.0, alpha / 2),
        ),
        confidence=1 - alpha,
        p_value=min(1.0, 2 * tail),
        outcome="better" if is_shown else "inconclusive",
        cases_needed={str(x): cases_needed(shared, x / 100, alpha) for x in _LEADS_TO_PLAN_FOR},
    )


def _rate(tallies: Mapping[str, Tally], case: str, if_lacking: float) -> float:
    return tallies[case].rate if case in tallies else if_lacking
