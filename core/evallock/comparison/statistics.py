"""Tests and intervals for pass rates, stratified by case.

The golden set is fixed, so the only noise is that of sampling each case again. Every function here
compares a case with itself, and says nothing about cases outside the set.
"""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from statistics import NormalDist, fmean
from typing import Literal, NamedTuple

from msgspec import Struct

Direction = Literal["worse", "better", "inconclusive"]

POWER = 0.8
_NEGLIGIBLE = 1e-18


class Tally(NamedTuple):
    passes: int
    total: int

    @property
    def rate(self) -> float:
        return self.passes / self.total


class Stratum(NamedTuple):
    a: Tally
    b: Tally

    @property
    def difference(self) -> float:
        return self.b.rate - self.a.rate


class Tails(NamedTuple):
    """The chance, if nothing changed, of B doing at least this badly, and at least this well."""

    worse: float
    better: float

    @property
    def two_sided(self) -> float:
        return min(1.0, 2 * min(self))


class Effect(Struct, frozen=True, kw_only=True):
    """B's pass rate minus A's, as a fraction, with each case counting equally."""

    difference: float
    interval: tuple[float, float]
    confidence: float
    p_value: float
    outcome: Direction


def estimate(strata: Sequence[Stratum], alpha: float, *, matched: bool = False) -> Effect:
    """Each direction gets half of `alpha`. A `matched` stratum is one reply, graded twice."""
    difference = mean_difference(strata)
    tails = exact_tails(strata)
    low, high = (matched_interval if matched else score_interval)(strata, alpha)
    outcome: Direction = "inconclusive"
    if tails.worse <= alpha / 2 and difference < 0:
        outcome = "worse"
    elif tails.better <= alpha / 2 and difference > 0:
        outcome = "better"
    else:
        # The interval is approximate and the test is exact, so the test decides about zero.
        low, high = min(low, 0.0), max(high, 0.0)
    return Effect(
        difference=difference,
        interval=(low, high),
        confidence=1 - alpha,
        p_value=tails.two_sided,
        outcome=outcome,
    )


def mean_difference(strata: Sequence[Stratum]) -> float:
    # Rounding lets gains and losses that cancel give exactly zero.
    return round(fmean(stratum.difference for stratum in strata), 12) + 0.0


def exact_tails(strata: Sequence[Stratum]) -> Tails:
    """The permutation test of B's passes within cases. For one case, it is Fisher's exact test."""
    lowest, chances, dropped = 0, [1.0], 0.0
    for a, b in strata:
        fewest, weights = _hypergeometric(a.total, b.total, a.passes + b.passes)
        lowest += fewest
        if len(weights) > 1:
            chances = _convolve(chances, weights)
            # Cutting the far tails keeps thousands of cases quick. Their mass goes to the p-value.
            kept = [i for i, chance in enumerate(chances) if chance > _NEGLIGIBLE]
            dropped += sum(chances[: kept[0]]) + sum(chances[kept[-1] + 1 :])
            lowest, chances = lowest + kept[0], chances[kept[0] : kept[-1] + 1]
    seen = sum(b.passes for _, b in strata) - lowest
    below, above = sum(chances[: max(seen + 1, 0)]), sum(chances[max(seen, 0) :])
    return Tails(min(1.0, below + dropped), min(1.0, above + dropped))


def score_interval(strata: Sequence[Stratum], alpha: float) -> tuple[float, float]:
    """Miettinen and Nurminen's interval, which has a width even when no repeat disagrees."""
    alike = Counter(strata)

    def variance(difference: float) -> float:
        return sum(n * _variance_at(stratum, difference) for stratum, n in alike.items())

    return _plausible_differences(strata, variance, alpha)


def matched_interval(strata: Sequence[Stratum], alpha: float) -> tuple[float, float]:
    """Tango's interval, in which only the pairs that disagree add noise."""
    pairs = len(strata)
    gains, losses = (sum(pair.difference == sign for pair in strata) for sign in (1, -1))

    def variance(difference: float) -> float:
        spread = difference * (1 - difference)
        linear = (2 * pairs - gains + losses) * difference - gains - losses
        root = math.sqrt(max(linear**2 + 8 * pairs * losses * spread, 0.0))
        return max((root - linear) / 2 + pairs * spread, 0.0)

    return _plausible_differences(strata, variance, alpha)


def detectable_drop(strata: Sequence[Stratum], alpha: float) -> float | None:
    """The smallest drop, spread over all cases, that the test finds four times in five."""
    z_alpha, z_power = NormalDist().inv_cdf(1 - alpha / 2), NormalDist().inv_cdf(POWER)
    alike = Counter(strata)
    passing = sum(a.rate for a, _ in strata)
    half_step = 0.5 * fmean(1 / a.total + 1 / b.total for a, b in strata)

    def spread(kept_a: float, kept_b: float) -> float:
        return math.sqrt(
            sum(
                n * (_noise(case, kept_a) / case.a.total + _noise(case, kept_b) / case.b.total)
                for case, n in alike.items()
            )
        )

    def detected(kept: float) -> bool:
        pooled = (1 + kept) / 2
        needed = z_alpha * spread(pooled, pooled) + z_power * spread(1, kept) + half_step
        return passing * (1 - kept) >= needed

    if not detected(0.0):
        return None
    return passing * (1 - _boundary(detected, 0.0, 1.0)) / len(strata)


def holm(p_values: Mapping[str, float], alpha: float) -> list[str]:
    """The names whose p-values hold up when corrected for how many there are."""
    held: list[str] = []
    for name in sorted(p_values, key=lambda name: p_values[name]):
        if p_values[name] > alpha / (len(p_values) - len(held)):
            break
        held.append(name)
    return sorted(held)


@cache
def _hypergeometric(a_total: int, b_total: int, passes: int) -> tuple[int, tuple[float, ...]]:
    """The fewest of a case's passes that B can hold, and the chance of each count from there."""
    fewest, most = max(0, passes - a_total), min(passes, b_total)
    ways = math.comb(a_total + b_total, passes)
    return fewest, tuple(
        math.comb(b_total, k) * math.comb(a_total, passes - k) / ways
        for k in range(fewest, most + 1)
    )


def _convolve(chances: Sequence[float], weights: Sequence[float]) -> list[float]:
    result = [0.0] * (len(chances) + len(weights) - 1)
    for shift, weight in enumerate(weights):
        for i, chance in enumerate(chances, shift):
            result[i] += chance * weight
    return result


def _plausible_differences(
    strata: Sequence[Stratum], variance: Callable[[float], float], alpha: float
) -> tuple[float, float]:
    """`variance` is that of the sum over the strata, if their mean were truly this difference."""
    seen = mean_difference(strata)
    z = NormalDist().inv_cdf(1 - alpha / 2)

    def plausible(difference: float) -> bool:
        return abs(seen - difference) * len(strata) <= z * math.sqrt(variance(difference))

    return _boundary(plausible, seen, -1.0), _boundary(plausible, seen, 1.0)


def _variance_at(stratum: Stratum, difference: float) -> float:
    a, b = stratum
    rate_b = _likeliest_b_rate(stratum, difference)
    rate_a = rate_b - difference
    total = a.total + b.total
    variance = rate_a * (1 - rate_a) / a.total + rate_b * (1 - rate_b) / b.total
    return max(variance, 0.0) * total / (total - 1)


def _likeliest_b_rate(stratum: Stratum, difference: float) -> float:
    """The maximum-likelihood rate of B given the difference: the root of a cubic."""
    a, b = stratum
    ratio = a.total / b.total
    cubic = 1 + ratio
    square = -(1 + ratio + b.rate + ratio * a.rate + difference * (ratio + 2)) / cubic
    linear = difference**2 + difference * (2 * b.rate + ratio + 1) + b.rate + ratio * a.rate
    linear /= cubic
    constant = -b.rate * difference * (1 + difference) / cubic
    v = square**3 / 27 - square * linear / 6 + constant / 2
    u = math.copysign(math.sqrt(max(square**2 / 9 - linear / 3, 0.0)), v)
    angle = (math.pi + math.acos(min(v / u**3, 1.0) if u else 0.0)) / 3
    return 2 * u * math.cos(angle) - square / 3


def _noise(stratum: Stratum, kept: float) -> float:
    """The variance of one sample of a case that keeps this share of its passes under A."""
    a, b = stratum
    known = a if a.total > 1 else Tally(a.passes + b.passes, a.total + b.total)
    unbiased = known.rate * (1 - known.rate) * known.total / (known.total - 1)
    return max(kept * known.rate - kept**2 * (known.rate - unbiased), 0.0)


def _boundary(holds: Callable[[float], bool], inside: float, outside: float) -> float:
    for _ in range(24):
        middle = (inside + outside) / 2
        inside, outside = (middle, outside) if holds(middle) else (inside, middle)
    return inside
