"""Tests and intervals for pass rates, stratified by case.

The golden set is fixed, so the only noise is that of sampling each case again. Every function here
compares a case with itself, and says nothing about cases outside the set.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from statistics import NormalDist, fmean
from typing import Literal, NamedTuple

from msgspec import Struct

# Only a replay with a margin can say "no-worse".
Direction = Literal["worse", "better", "no-worse", "inconclusive"]

POWER = 0.8
_NEGLIGIBLE = 1e-18
JUST_OFF_ZERO = 1e-6
# With unequal repeats, the steps that one standard deviation of the difference is counted in.
_STEPS = 100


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
    tail = 1.0 if difference == 0 else tails.worse if difference < 0 else tails.better
    # The interval is approximate and the test is exact, so the test decides about zero.
    outcome: Direction
    if tail > alpha / 2:
        outcome, low, high = "inconclusive", min(low, 0.0), max(high, 0.0)
    elif difference < 0:
        outcome, high = "worse", min(high, -JUST_OFF_ZERO)
    else:
        outcome, low = "better", max(low, JUST_OFF_ZERO)
    return Effect(
        difference=difference,
        interval=(low, high),
        confidence=1 - alpha,
        p_value=min(1.0, 2 * tail),
        outcome=outcome,
    )


def mean_difference(strata: Sequence[Stratum]) -> float:
    # Rounding lets gains and losses that cancel give exactly zero.
    return round(fmean(stratum.difference for stratum in strata), 12) + 0.0


def exact_tails(strata: Sequence[Stratum]) -> Tails:
    """The permutation test of the mean difference, with samples shuffled within each case.

    For one case, it is Fisher's exact test.
    """
    by_weight: defaultdict[float, list[Stratum]] = defaultdict(list)
    for a, b in strata:
        # What it does to the case's difference when a pass moves from A to B.
        by_weight[1 / a.total + 1 / b.total].append(Stratum(a, b))
    groups = {weight: _sum_of(map(_b_passes, cases)) for weight, cases in by_weight.items()}
    spread = math.sqrt(sum(weight**2 * group.variance for weight, group in groups.items()))
    if len(groups) > 1 and spread:
        total = _sum_of(group.scaled(weight * _STEPS / spread) for weight, group in groups.items())
    else:
        total = _sum_of(groups.values())
    return total.tails


def score_interval(strata: Sequence[Stratum], alpha: float) -> tuple[float, float]:
    """Miettinen and Nurminen's interval, which has a width even when no repeat disagrees."""
    alike = Counter(strata)
    seen, z = mean_difference(strata), NormalDist().inv_cdf(1 - alpha / 2)

    def plausible(difference: float) -> bool:
        variance = sum(n * _variance_at(stratum, difference) for stratum, n in alike.items())
        return abs(seen - difference) * len(strata) <= z * math.sqrt(variance)

    return boundary(plausible, seen, -1.0), boundary(plausible, seen, 1.0)


def matched_interval(strata: Sequence[Stratum], alpha: float) -> tuple[float, float]:
    """The change in the score of these very replies, where only a flaky test is noise.

    It is Wilson's interval for the share of gains among the verdicts that changed.
    """
    gains, losses = (sum(pair.difference == sign for pair in strata) for sign in (1, -1))
    if not (changed := gains + losses):
        return 0.0, 0.0
    z = NormalDist().inv_cdf(1 - alpha / 2)
    reach = z * math.sqrt(4 * gains * losses / changed + z**2)
    scale = changed / (changed + z**2) / len(strata)
    seen = mean_difference(strata)
    low, high = ((gains - losses + side) * scale for side in (-reach, reach))
    return min(low, seen), max(high, seen)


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
    return passing * (1 - boundary(detected, 0.0, 1.0)) / len(strata)


def holm(p_values: Mapping[str, float], alpha: float) -> list[str]:
    """The names whose p-values hold up when corrected for how many there are."""
    held: list[str] = []
    for name in sorted(p_values, key=lambda name: p_values[name]):
        if p_values[name] > alpha / (len(p_values) - len(held)):
            break
        held.append(name)
    return sorted(held)


class _Shuffled(NamedTuple):
    """A count, as it was seen and as shuffling the samples could have made it."""

    seen: int
    # The chance of each count from 0, and what was left out of them for being negligible.
    chances: Sequence[float]
    dropped: float = 0.0

    @property
    def variance(self) -> float:
        mean = sum(count * chance for count, chance in enumerate(self.chances))
        return sum((count - mean) ** 2 * chance for count, chance in enumerate(self.chances))

    @property
    def tails(self) -> Tails:
        below, above = self.chances[: max(self.seen + 1, 0)], self.chances[max(self.seen, 0) :]
        return Tails(min(1.0, sum(below) + self.dropped), min(1.0, sum(above) + self.dropped))

    def scaled(self, factor: float) -> "_Shuffled":
        """What was seen is rounded as every shuffle is, so the test stays exact."""
        middle = (len(self.chances) - 1) / 2

        def place(count: int) -> int:
            # Rounded from the middle, so that swapping the sides mirrors the result.
            return round(middle * factor) + round((count - middle) * factor)

        chances = [0.0] * (place(len(self.chances) - 1) + 1)
        for count, chance in enumerate(self.chances):
            chances[place(count)] += chance
        return _Shuffled(place(self.seen), chances, self.dropped)


@cache
def _b_passes(stratum: Stratum) -> _Shuffled:
    """Counted from the fewest of the case's passes that B can hold."""
    a, b = stratum
    passes = a.passes + b.passes
    fewest, most = max(0, passes - a.total), min(passes, b.total)
    ways = math.comb(a.total + b.total, passes)
    chances = [
        math.comb(b.total, k) * math.comb(a.total, passes - k) / ways
        for k in range(fewest, most + 1)
    ]
    return _Shuffled(b.passes - fewest, chances)


def _sum_of(counts: Iterable[_Shuffled]) -> _Shuffled:
    seen, chances, dropped = 0, [1.0], 0.0
    for count in counts:
        seen, dropped = seen + count.seen, dropped + count.dropped
        if len(count.chances) > 1:
            chances = _convolve(chances, count.chances)
            # Cutting the far tails keeps thousands of cases quick. Their mass goes to the p-value.
            kept = [i for i, chance in enumerate(chances) if chance > _NEGLIGIBLE]
            dropped += sum(chances[: kept[0]]) + sum(chances[kept[-1] + 1 :])
            seen, chances = seen - kept[0], chances[kept[0] : kept[-1] + 1]
    return _Shuffled(seen, chances, dropped)


def _convolve(chances: Sequence[float], weights: Sequence[float]) -> list[float]:
    result = [0.0] * (len(chances) + len(weights) - 1)
    for shift, weight in enumerate(weights):
        for i, chance in enumerate(chances if weight else (), shift):
            result[i] += chance * weight
    return result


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


def boundary(holds: Callable[[float], bool], inside: float, outside: float) -> float:
    """Where `holds` stops holding, on the way from `inside` to `outside`."""
    for _ in range(24):
        middle = (inside + outside) / 2
        inside, outside = (middle, outside) if holds(middle) else (inside, middle)
    return inside
