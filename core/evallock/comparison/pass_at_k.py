"""The chance that at least one of k replies passes, averaged over a fixed set of cases."""

from collections import Counter
from collections.abc import Sequence
from math import comb
from statistics import NormalDist, fmean

from evallock.comparison.statistics import Tally, boundary


def pass_at(tallies: Sequence[Tally], k: int) -> float:
    """The unbiased estimator of Chen and others (2021). Every case needs k samples."""
    return fmean((comb(n, k) - comb(n - passes, k)) / comb(n, k) for passes, n in tallies)


def pass_at_interval(tallies: Sequence[Tally], k: int, alpha: float) -> tuple[float, float]:
    """Wilson's interval, with the most noise that any mix of easy and hard cases could give."""
    seen, z = pass_at(tallies, k), NormalDist().inv_cdf(1 - alpha / 2)
    # Hoeffding: a case's estimate varies no more than total / k separate tries would.
    cases_with = Counter(total / k for _, total in tallies)
    # Results come in steps, and half of one keeps the interval honest near 0 and 1.
    half_step = 0.5 / sum(tries * n for tries, n in cases_with.items())

    def plausible(rate: float) -> bool:
        gap = max(abs(seen - rate) - half_step, 0)
        return gap**2 <= z**2 * _largest_variance(cases_with, rate)

    return boundary(plausible, seen, 0.0), boundary(plausible, seen, 1.0)


def _largest_variance(cases_with: Counter[float], mean: float) -> float:
    """Cases with few tries add the most noise, so the worst mix has their rates nearest a half."""

    def rate(tries: float, pull: float) -> float:
        return min(max(0.5 + pull * tries, 0.0), 1.0)

    def is_too_low(pull: float) -> bool:
        return sum(n * rate(x, pull) for x, n in cases_with.items()) < mean * cases_with.total()

    pull = boundary(is_too_low, -0.5, 0.5)
    noise = sum(n * rate(x, pull) * (1 - rate(x, pull)) / x for x, n in cases_with.items())
    return noise / cases_with.total() ** 2
