"""Tests on pairs of samples that stay valid however often they are looked at.

Each is a gambler who starts with 1 and bets on every pair against a claim. While the claim is true
the bets are fair at best, so the chance that the wealth ever reaches 1/x is at most x (Ville's
inequality). Wealth is kept as its logarithm.
"""

import math
from typing import NamedTuple

from evallock.comparison.statistics import Stratum, boundary

# The share of its wealth that is bet on each pair, and how much of the start is bet that way.
# Small stakes suit noisy cases and small margins, and large ones suit a clear answer.
_STAKES = {0.06: 0.04, 0.2: 0.16, 0.5: 0.7, 0.85: 0.1}
# A collapse is bet on as if A and B passed this often.
_COLLAPSE = 0.9, 0.05


class Pairs(NamedTuple):
    """How many pairs B lost (A alone passed), tied and gained."""

    lost: int = 0
    tied: int = 0
    gained: int = 0

    def plus(self, a_passed: bool, b_passed: bool) -> "Pairs":
        lost, tied, gained = a_passed > b_passed, a_passed == b_passed, a_passed < b_passed
        return Pairs(self.lost + lost, self.tied + tied, self.gained + gained)

    def wealth_above(self, difference: float) -> float:
        """From betting that B's pass rate minus A's is above this."""
        payouts = [(count, payout / (1 + difference)) for payout, count in enumerate(self)]
        wealths = [
            math.log(share) + sum(n * math.log1p(stake * (payout - 1)) for n, payout in payouts)
            for stake, share in _STAKES.items()
        ]
        most = max(wealths)
        return most + math.log(sum(math.exp(wealth - most) for wealth in wealths))

    def wealth_below(self, difference: float) -> float:
        return Pairs(self.gained, self.tied, self.lost).wealth_above(-difference)

    def interval(self, low_level: float, high_level: float) -> tuple[float, float]:
        """The differences that betting has not ruled out. Each end has its chance of error."""
        seen = (self.gained - self.lost) / max(sum(self), 1)
        low = boundary(lambda x: x <= -1 or self.wealth_above(x) < goal(low_level), seen, -1.0)
        high = boundary(lambda x: x >= 1 or self.wealth_below(x) < goal(high_level), seen, 1.0)
        return low, high


def collapse_wealth(case: Stratum) -> float:
    """From betting, on each pair of one case, that A passes and B fails.

    The two bets of a pair are together fair at best whenever B is as good as A, at any pass rate.
    """
    even = sum(_COLLAPSE) / 2
    return sum(
        passes * math.log(rate / even) + (total - passes) * math.log((1 - rate) / (1 - even))
        for (passes, total), rate in zip(case, _COLLAPSE, strict=True)
    )


def goal(level: float) -> float:
    """The wealth that refutes a claim, with this chance of error."""
    return -math.log(level)


def p_value(wealth: float) -> float:
    return math.exp(-min(max(wealth, 0.0), 700))
